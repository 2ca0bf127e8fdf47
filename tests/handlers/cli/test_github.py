"""The labels that `push` gives a run under each GitHub Actions event, and which runs become baselines."""

import json

import pytest

from tests.support.runs import run

OURS, FORK = {"id": 1, "default_branch": "main"}, {"id": 2}
QUEUE = "gh-readonly-queue/main/pr-7-0a1b2c"
MERGE_REF = {"GITHUB_REF": "refs/pull/7/merge", "GITHUB_REF_NAME": "7/merge", "GITHUB_SHA": "merge"}
HEAD_REF = {"GITHUB_HEAD_REF": "fix"}


def pull(number=7, branch="fix", head=OURS, base=OURS):
    return {
        "number": number,
        "head": {"ref": branch, "sha": "head", "repo": head},
        "base": {"ref": "main", "sha": "default", "repo": base},
    }


def after(event, branch, *pulls, head=OURS):
    earlier = {"event": event, "head_branch": branch, "head_sha": "head", "head_repository": head}
    return "workflow_run", {"workflow_run": earlier | {"pull_requests": pulls}}, {}


def on_ref(event, ref):
    return event, {}, {"GITHUB_REF": ref, "GITHUB_REF_NAME": ref.split("/", 2)[-1], "GITHUB_SHA": "head"}


PULL = {"pull_request": pull()}
COMMENT = "issue_comment", {"issue": {"number": 7, "pull_request": {"url": "https://git.example/7"}}}, {}
FROM_A_FORK = after("pull_request", "main", head=FORK)
NOTHING = (None, None, "unknown")
# Each has the event's name, its file and other variables; then the branch, commit and pull request.
JOBS = {
    "pull request": (("pull_request", PULL, MERGE_REF | HEAD_REF), ("fix", "head", "7")),
    "pull request, no file": (("pull_request", None, MERGE_REF | HEAD_REF), ("fix", None, "7")),
    "target": (("pull_request_target", PULL, HEAD_REF), ("fix", "head", "7")),
    "target, no file": (("pull_request_target", None, HEAD_REF), ("fix", None, "unknown")),
    "review": (("pull_request_review", PULL, MERGE_REF), ("fix", "head", "7")),
    "review comment": (("pull_request_review_comment", PULL, MERGE_REF), ("fix", "head", "7")),
    "merge queue": (on_ref("merge_group", f"refs/heads/{QUEUE}"), (QUEUE, "head", "7")),
    "comment": (COMMENT, (None, None, "7")),
    "comment on an issue": (("issue_comment", {"issue": {"number": 7}}, {}), ("main", "default", None)),
    "after a pull request": (
        after("pull_request", "fix", pull(3, base=FORK), pull()),
        ("fix", "head", "7"),
    ),
    "after two pull requests": (after("pull_request", "fix", pull(), pull(8)), ("fix", "head", "unknown")),
    "after a fork's main": (FROM_A_FORK, ("main", "head", "unknown")),
    "after a deleted fork": (after("pull_request", "main", head=None), ("main", "head", "unknown")),
    "after a target": (after("pull_request_target", "main", pull()), ("fix", None, "7")),
    "after a fork's target": (after("pull_request_target", "main", head=FORK), NOTHING),
    "after a review on the default branch": (after("pull_request_review", "main"), NOTHING),
    "after a push to main": (after("push", "main", pull(3, "main", base=FORK)), ("main", "head", None)),
    "after a push to a branch": (after("push", "fix", pull()), ("fix", "head", None)),
    "after a merge queue": (after("merge_group", QUEUE), (QUEUE, "head", "7")),
    "after a comment": (after("issue_comment", "main"), NOTHING),
    "after a chain": (after("workflow_run", "main"), NOTHING),
    "check suite": (("check_suite", {}, {}), NOTHING),
    "deployment of a commit": (on_ref("deployment", ""), (None, "head", "unknown")),
    "push, no file": (("push", None, {}), ("main", "default", None)),
    "tag": (on_ref("push", "refs/tags/v1.0"), ("v1.0", "head", None)),
    "tag called main": (on_ref("push", "refs/tags/main"), ("refs/tags/main", "head", None)),
}


async def push(world, job, *flags, content=None):
    """Returns the stored run's branch, commit and pull request, and the finished command."""
    name, event, variables = job
    path = world.folder / "event.json"
    path.unlink(missing_ok=True)
    if event is not None:
        path.write_bytes(
            event if isinstance(event, bytes) else json.dumps({"repository": OURS, **event}).encode()
        )
    (world.folder / "results.json").write_text(json.dumps(content or run("ci")))
    env = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_EVENT_NAME": name,
        "GITHUB_EVENT_PATH": str(path),
        "GITHUB_REF": "refs/heads/main",
        "GITHUB_REF_NAME": "main",
        "GITHUB_HEAD_REF": "",
        "GITHUB_SHA": "default",
    }
    done = await world.cli("push", "results.json", "--json", *flags, env=env | variables)
    assert done.code == 0, done.err
    (stored,) = json.loads(done.out)["runs"]
    return (stored["branch"], stored["commit"], stored["pull_request"]), done


@pytest.mark.parametrize(("job", "wanted"), JOBS.values(), ids=JOBS)
async def test_a_run_is_labelled_with_what_was_tested(world, job, wanted):
    labels, done = await push(world, job)
    assert labels == wanted
    assert ("keeps it off the main line" in done.err) == (wanted[2] == "unknown")


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (("workflow_run", None, {}), "event.json: No such file"),
        (("issue_comment", None, {"GITHUB_EVENT_PATH": ""}), "GITHUB_EVENT_PATH is not set"),
        (("issue_comment", b'{"issue": {"numb', {}), "does not hold a GitHub event"),
        (("workflow_run", b'{"workflow_run": 3}', {}), "does not hold a GitHub event"),
        (("issue_comment", {}, {}), "not known what this issue_comment event tested"),
    ],
)
async def test_an_unreadable_event_is_named_and_keeps_the_run_off_the_main_line(world, job, cause):
    labels, done = await push(world, job)
    assert (labels, cause in done.err) == (NOTHING, True), done.err


async def test_flags_win_but_a_failed_look_up_does_not(world):
    flags = ("--pull-request", "9", "--branch", "mine", "--commit", "abc")
    labels, done = await push(world, FROM_A_FORK, *flags)
    assert (labels, done.err) == (("mine", "abc", "9"), "")
    labels, done = await push(world, after("workflow_run", "main"), "--pull-request=none", "--branch=main")
    assert (labels, done.err) == (("main", None, None), "")
    for failed in ("", "null"):
        labels, _ = await push(world, FROM_A_FORK, "--pull-request", failed)
        assert labels == ("main", "head", "unknown")


async def test_only_the_run_after_a_push_to_main_becomes_the_baseline(world):
    await push(world, after("push", "main"), content=run("first"))
    others = [COMMENT, FROM_A_FORK, after("issue_comment", "main"), after("push", "fix")]
    for number, job in enumerate([*others, ("workflow_run", None, {})]):
        await push(world, job, content=run(f"other-{number}"))
    _, done = await push(world, ("push", {}, {}), "--gate", content=run("second"))
    (report,) = json.loads(done.out)["reports"]
    assert [side["name"] for side in report["runs"]] == ["first", "second"]
