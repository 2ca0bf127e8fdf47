"""Tokens that are limited to projects, or to pushing."""

import json
import re

import pytest

from tests.support import ci
from tests.support.runs import item, jsonl, run
from tests.support.tokens import limited


async def test_a_push_only_token_gates_its_run_and_reads_no_item(world):
    made = await world.cli("token", "shop ci", "--project", "shop", "--push-only")
    table, secret = re.search(r"(\[tokens.*?)\n\n.*=(\S+)", made.out, re.DOTALL).groups()
    assert secret not in table
    await world.configure(table)
    await ci.main_line(world)
    (world.folder / "pr.json").write_text(json.dumps(ci.nightly(ci.BROKEN, config={"prompt": "Be brief"})))
    arguments = ("push", "pr.json", "--pull-request", "4", "--gate", "--markdown", "out.md")
    for more in ([], ["--dry-run"], ["--baseline", "r1"], ["--shard", "1/1", "--batch", "7"]):
        pushed = await world.cli(*arguments, "--json", *more, env={"RUNCOMPARE_API_TOKEN": secret})
        said = pushed.out + (world.folder / "out.md").read_text()
        assert (pushed.code, "broke 15 of 100" in said) == (1, True), pushed
        assert not re.search("Question|Answer|Reason \\d", said)


@pytest.mark.both_databases
async def test_a_project_token_cannot_touch_another_project_by_any_option(world):
    secret, table = limited("shop-ci", "shop")
    await world.configure(table)
    theirs = run("theirs", project="legal")
    await world.upload(theirs, headers={"Idempotency-Key": "1"})
    await world.upload(theirs, shard="1/2", batch="7")
    for options in ({}, {"dry_run": "true"}, {"shard": "2/2", "batch": "7"}, {"project": "legal"}):
        status, body = await world.upload(theirs, token=secret, **options)
        assert (status, "limited to shop" in body["error"]["message"]) == (403, True)
    ours = run("ours", project="shop")
    for options in ({"baseline": "r1"}, {"amend": "r1"}, {"baseline": "their"}):
        status, body = await world.upload(ours, token=secret, **options)
        assert (status, "theirs" in str(body)) == (404, False)
    for options in ({"headers": {"Idempotency-Key": "1"}}, {"shard": "2/2", "batch": "7"}):
        status, body = await world.upload(ours, token=secret, **options)
        assert (status, body["runs"][0]["name"]) == (201, "ours")
    assert (await world.api("PUT", "/runs/r2/items/1", secret, data=jsonl([item(1)]))).status == 404
    assert world.sql("select count(*) from runs where project = 'legal'") == [(2,)]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('projects = ["shop"]', "tokens.ci.sha256 must be the hash"),
        (f'sha256 = "{"a" * 64}"\nprojects = []', "tokens.ci.projects must be a list"),
        (f'sha256 = "{"a" * 64}"\nproject = ["shop"]', "Did you mean projects?"),
    ],
)
async def test_a_mistake_in_a_tokens_table_stops_the_service(idle_world, lines, cause):
    (idle_world.folder / "runcompare.toml").write_text(f"[tokens.ci]\n{lines}")
    served = await idle_world.cli("serve", env=idle_world.environment)
    assert (served.code, cause in served.err) == (2, True), served
