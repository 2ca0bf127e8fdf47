"""The fast ways of reading give what the forgiving one does."""

import codecs
import gzip
import json
import os
import pty
import select
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.runs import read_files
from storage.errors import UserError
from storage.formats.common.limits import Limits
from storage.formats.common.progress import ignore_progress
from storage.formats.common.result_file import ResultFile
from storage.formats.evals import files, native
from storage.formats.evals.native_plain import plain_item
from storage.formats.evals.native_stream import NativeStream
from storage.model.columns import UNKNOWN, Columns
from storage.model.item_batches import batch_items
from storage.model.runs import Check, Item
from storage.text import fingerprint
from tests.support.load import written
from tests.support.paths import ROOT
from tests.support.runs import item, jsonl

TEXT = st.sampled_from(["", " ", "a", " b ", "e\u0301", "é", "false", "N/A", "1", "\u2028x\x1f", "pass"])
AMOUNT = st.sampled_from([None, 0, -0.0, 1, 7, 0.25, 1e15])
SCORE, VERDICT = AMOUNT | st.just(-2.5), st.sampled_from([None, True, False])
JSON = st.recursive(TEXT | SCORE | VERDICT, lambda v: st.lists(v) | st.dictionaries(TEXT, v), max_leaves=3)
CHECK = st.fixed_dictionaries(
    {}, optional={"passed": VERDICT, "score": SCORE, "reason": TEXT, "threshold": SCORE}
)
STEP = st.fixed_dictionaries(
    {"kind": st.sampled_from(["tool", "retrieval", "model"])},
    optional=dict.fromkeys(("name", "input", "output", "error", "duration_s"), JSON),
)
USUAL = st.fixed_dictionaries(
    {"id": st.sampled_from(["q1", " q2", "e\u0301", 7, "7"])},
    optional={
        **dict.fromkeys(("input", "output", "expected"), JSON),
        **dict.fromkeys(("duration_s", "cost"), AMOUNT),
        **dict.fromkeys(("tokens", "calls"), st.sampled_from([None, 0, 12])),
        "error": st.none() | TEXT,
        "cached": st.booleans(),
        "passed": VERDICT,
        "steps": st.none() | st.lists(STEP, max_size=2),
        "context": st.none() | TEXT | st.lists(TEXT | st.fixed_dictionaries({"text": TEXT}), max_size=2),
        "link": st.sampled_from([None, "", "https://me@traces.example/1"]),
        "tags": st.lists(TEXT, max_size=3),
        "checks": st.dictionaries(TEXT, VERDICT | SCORE | CHECK, max_size=3),
    },
)
ODD_VALUE = JSON | st.sampled_from([2e15, 10**30, -1, 3.0, "1,200", "7s", {"a": {"Score": 1}}, {"a": 10**16}])
ODD_FIELD = st.sampled_from([*Item.__struct_fields__, " ID", "Cost", "items", "name", "question"])
UNUSUAL = st.builds(lambda one, key, value: one | {key: value}, USUAL, ODD_FIELD, ODD_VALUE)
ODD_LINES = [
    *(b"", b" \t", b"\xc2\xa0", b"[]", b"7", b"```", b'{"id": 1} {"id": 2}', b'{"id":\r1}', b'{"id": "cut'),
    *(b'{"id": 1, "cost": NaN}', b'{"id": 1, "output": "\\ud83d"}', b'{"id": 1, "input": 1e999}'),
    *(b'{"id": "caf\xe9"}', codecs.BOM_UTF8 + b'{"id": 1}', b'{"input": "Why?"}', b'{"id": 1, "id": 2}'),
    b'{"id": 1, "promptIdx": 0, "success": true}',
]
HEADERS = [[], [], [{"name": "n", "config": {"a": 1}, "odd": 1}], [{"format": "runcompare/2"}]]


@settings(max_examples=300)
@given(USUAL | UNUSUAL)
def test_the_typed_decoder_reads_an_item_as_the_forgiving_reader_does(record):
    if fast := plain_item(json.dumps(record).encode()):
        unknown = set()
        assert (repr(fast), unknown) == (repr(native.read_item(record, unknown)), set())


@given(USUAL)
def test_the_typed_decoder_takes_every_usual_item(record):
    assert plain_item(json.dumps(record).encode())


def outcome(read):
    try:
        return read()
    except UserError:
        return "refused"


def both_ways(file):
    def whole():
        contents = files.read_file(file, {}, Limits())
        measured = [(*read_files.measure(*one), one.items) for one in contents.runs]
        return [(run, columns.to_bytes(), items) for run, columns, items in measured], contents.digest

    def streamed():
        runs, digest = read_files.prepare_file(file, {}, Limits())
        return [
            (run, numbers, [i for b in batches for i in batch_items(b)]) for run, numbers, batches in runs
        ], digest

    return outcome(streamed), outcome(whole)


@settings(max_examples=200)
@given(
    st.sampled_from(HEADERS),
    st.sampled_from([[], [{"id": 0}] * 25, [item(0)] * 3]),
    st.lists(USUAL, max_size=4),
    st.lists(st.sampled_from(ODD_LINES) | UNUSUAL.map(lambda one: json.dumps(one).encode()), max_size=2),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.sampled_from([bytes, gzip.compress, codecs.BOM_UTF8.__add__, lambda content: content + b"\n\n"]),
    st.sampled_from([(), (), (("id", "input"),)]),
)
@pytest.mark.slow
def test_a_streamed_file_is_the_same_run(tmp_path, header, start, usual, odd, end, saved, mapping):
    lines = [json.dumps(one, ensure_ascii=False).encode() for one in header + start + usual] + odd
    streamed, whole = both_ways(ResultFile(written(tmp_path, saved(end.join(lines))), "run", mapping=mapping))
    assert streamed == whole


def test_a_file_of_many_blocks_is_streamed_with_its_repeats_and_line_numbers(tmp_path):
    items = [item(n % 900, n % 7 > 0, output="a" * 900, tags=[f"t{n // 700}"]) for n in range(2000)]
    content = jsonl([{"name": "n"}, *items, item(1, cost="$0.50", checks={"late": 0.5})])
    file, shares = ResultFile(written(tmp_path, content), "run"), []
    sizes = list(map(len, NativeStream(file, Limits(), shares.append)))
    assert (len(sizes) > 3, sum(sizes), shares, shares[-1]) == (True, 2001, sorted(set(shares)), 1)
    streamed, whole = both_ways(file)
    assert streamed == whole != "refused"
    written(tmp_path, content + b'\n{"id": 1, "cost": "much"}')
    with pytest.raises(UserError, match="In line 2,004, “cost”"):
        list(NativeStream(file, Limits(), ignore_progress))


@given(st.lists(USUAL, max_size=6), st.integers(0, 6))
def test_columns_hold_what_their_items_say(records, cut):
    items = [plain_item(json.dumps(record).encode()) for record in records * 2]
    columns = Columns.of(items)
    assert columns.outcome.tolist() == [UNKNOWN if one.outcome is None else one.outcome for one in items]
    assert columns.input_hash.tolist() == [
        0 if one.input in (None, "") else fingerprint(one.input) for one in items
    ]
    checks = zip(columns.check_row, columns.check_name, columns.check_score, strict=True)
    assert [
        (row, columns.check_names[name], None if np.isnan(score) else score) for row, name, score in checks
    ] == [
        (row, check.name, check.score)
        for row, one in enumerate(items)
        if one.error is None
        for check in one.checks
    ]
    assert Columns.joined([Columns.of(items[:cut]), Columns.of(items[cut:])]).to_bytes() == columns.to_bytes()


def test_inputs_keep_the_hashes_that_stored_runs_have():
    inputs = ["Why?", "e\u0301", {"b": 1, "a": [2.5, None]}]
    columns = Columns.of([Item("q", one, checks=(Check("a"),)) for one in inputs])
    assert columns.input_hash.tolist() == [7388025087160056862, 13243893533763790158, 7810275980384118624]


@pytest.mark.slow
def test_files_that_are_read_at_once_keep_their_order_and_their_errors(tmp_path):
    large = [
        written(tmp_path, jsonl([item(1, output="a" * 10**5)] * count), f"{count}.jsonl")
        for count in (99, 90)
    ]
    bad = written(tmp_path, large[0].read_bytes() + b"{", "bad.jsonl")

    def show(*paths):
        command = [
            sys.executable,
            "-c",
            "from handlers.cli.main import main; main()",
            "show",
            "--json",
            *paths,
        ]
        return subprocess.run(command, capture_output=True, text=True, cwd=ROOT)

    done = show(*large)
    assert ([run["totals"]["items"] for run in json.loads(done.stdout)["runs"]], done.stderr) == (
        [99, 90],
        "",
    )
    done = show(large[1], bad)
    assert done.returncode == 2
    assert done.stderr.startswith("Error: bad.jsonl: The JSON is broken at line 100,")


def test_progress_is_shown_on_a_terminal():
    script = (
        "from handlers.cli.progress import show_progress\n"
        "with show_progress('Reading [a].jsonl') as progress: progress(0.4); input()"
    )
    ours, theirs = pty.openpty()
    root, env, shown = ROOT, os.environ | {"TERM": "xterm"}, b""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stderr=theirs, cwd=root, env=env
    ) as child:
        os.close(theirs)
        while b"40%" not in shown and select.select([ours], [], [], 30)[0]:
            shown += os.read(ours, 4096)
        child.communicate(b"\n")
    os.close(ours)
    assert (b"Reading [a].jsonl" in shown, b"40%" in shown, child.returncode) == (True, True, 0)
