"""Reading files: our own format, and the ways that any file gets saved."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.runs import read_files
from storage.errors import TooLargeError, UserError
from storage.model.item_batches import pack_items
from storage.model.runs import Check, Item
from tests.support.runs import compare, jsonl, measured, read

HEADER = {
    "format": "runcompare/1",
    "name": "café",
    "project": "shop",
    "dataset": "faq",
    "config": {"model": "m"},
}
ITEMS = [
    {
        "id": "q1",
        "input": "Größe?",
        "output": {"size": "M"},
        "expected": "M",
        "duration_s": 7.1,
        "cost": 0.02,
        "tokens": 53000,
        "calls": 14,
        "tags": ["sizes"],
        "checks": {
            "cites": True,
            "grounded": {"passed": False, "score": 0.4, "reason": "No source"},
            "tone": None,
            "bleu": 0.7,
        },
    },
    {"id": "q2", "error": "timeout", "duration_s": 60, "checks": {"cites": False}},
    {"id": "q3", "passed": True, "cached": True, "duration_s": 0.9, "cost": 0.01, "checks": {"cites": False}},
]
WHOLE = json.dumps({**HEADER, "items": ITEMS}, ensure_ascii=False, indent=2)
LINES = jsonl([HEADER, *ITEMS])


def test_every_field_is_read():
    ((run, items),) = read(WHOLE.encode())
    assert (run.name, run.project, run.dataset, run.config, run.warnings) == (
        "café",
        "shop",
        "faq",
        {"model": "m"},
        (),
    )
    checks = (
        Check("cites", True),
        Check("grounded", False, 0.4, "No source"),
        Check("tone"),
        Check("bleu", score=0.7),
    )
    assert items[0] == Item(
        "q1", "Größe?", {"size": "M"}, "M", None, 7.1, 0.02, 53000, 14, False, ("sizes",), checks
    )
    assert [item.outcome for item in items] == [False, False, True]


def test_totals_leave_errors_out_of_checks_and_duration():
    totals = measured(LINES)[0].totals
    assert (totals.items, totals.errors, totals.items_passed) == (3, 1, 1)
    assert (totals.checks_passed, totals.checks_total, totals.checks_unscored) == (1, 3, 1)
    assert (totals.avg_duration_s, totals.total_cost) == (pytest.approx(4.0), pytest.approx(0.03))
    assert totals.missing == {"total_tokens": 1, "total_calls": 1}


def test_what_a_file_does_not_hold_is_unknown():
    totals = measured([{"id": 1, "output": "x"}])[0].totals
    unknown = (
        totals.pass_rate,
        totals.items_passed,
        totals.total_cost,
        totals.avg_duration_s,
        totals.total_tokens,
    )
    assert unknown == (None,) * 5


def test_verdicts_without_checks_give_the_pass_rate():
    rows = [
        {"id": 1, "passed": True},
        {"id": 2, "passed": False},
        {"id": 3, "error": "x"},
        {"id": 4, "passed": True},
    ]
    assert measured(rows)[0].totals.pass_rate == 0.5


SAVED = {
    "json lines": LINES,
    "utf-8 mark": WHOLE.encode("utf-8-sig"),
    "utf-16": WHOLE.encode("utf-16"),
    "utf-16 with no mark": WHOLE.encode("utf-16-le"),
    "utf-16 big-endian": LINES.decode().encode("utf-16-be"),
    "windows-1252": WHOLE.encode("cp1252"),
    "crlf and blank lines": b"\r\n" + LINES.replace(b"\n", b"\r\n\r\n"),
    "gzip": gzip.compress(LINES),
    "joined files": jsonl([HEADER, ITEMS[0]]) + b"\xef\xbb\xbf" + jsonl(ITEMS[1:]),
    "capital keys": WHOLE.replace('"id"', '"ID"')
    .replace('"items"', '"Items"')
    .replace('"passed"', '"Passed"')
    .encode(),
    "values as text": WHOLE.replace("7.1", '"7.1"')
    .replace("true", '"PASS"')
    .replace("false", '"no"')
    .encode(),
    "values with units": WHOLE.replace("7.1", '"7100 ms"')
    .replace("0.02", '"$0.02"')
    .replace("53000", '"53,000"')
    .replace("0.4", '"40%"')
    .encode(),
    "pasted from a chat": f"```json\n{WHOLE}\n```\n".encode(),
    "under a comment": b"// nightly\n" + LINES,
    "with a key": WHOLE.replace(
        '"model": "m"', '"model": "m", "API_KEY": "x", "headers": {"a": "b"}'
    ).encode(),
    "nan": WHOLE.replace("null", "NaN").encode(),
    "whole numbers as floats": WHOLE.replace("53000", "5.3e4").encode(),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(content):
    assert read(content) == read(WHOLE.encode())


def test_awkward_characters_survive_storage():
    content = (
        b'{"id": "a", "output": "nul \\u0000, half \\ud83d, whole \\ud83d\\ude00, \xe2\x80\xa8"}\n{"id": "b"}'
    )
    run, items = read(content)[0]
    assert items[0].output == "nul \0, half \ufffd, whole 😀, \u2028"
    assert read_files.prepare_batch(run, list(pack_items(items))).run.totals.items == 2


def test_ids_are_text_and_an_input_stands_in_for_one():
    rows = [
        {"id": 7},
        {"id": 7.0},
        {"id": " 7"},
        {"input": {"a": 1, "b": 2}},
        {"input": {"b": 2, "a": 1}},
        {"id": 0},
    ]
    totals = measured(rows)[0].totals
    assert (totals.items, totals.distinct_items) == (6, 3)


def test_accents_and_colour_codes_do_not_make_names_differ():
    def saved(word, name):
        return {
            "name": name,
            "items": [{"id": word, "checks": {word: True}}, {"input": word, "passed": True}],
        }

    comparison = compare(saved("caf\u00e9", "caf\u00e9"), saved("cafe\u0301", "\x1b[32mcafe\u0301\x1b[0m"))
    (candidate,) = comparison.candidates
    assert (candidate.matched, candidate.shared_checks, candidate.inputs_changed) == (2, 1, 0)
    assert comparison.runs[0].name == comparison.runs[1].name


def test_a_field_that_is_not_read_is_reported():
    ((run, _),) = read([{"id": 1, "latency_ms": 5, "checks": {"a": {"pass": True}}}])
    assert "“checks.*.pass” and “latency_ms”" in run.warnings[0].text


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("small.json", "small"),
        ("gpt-4.1.jsonl.gz", "gpt-4.1"),
        ("out/tuesday/results.json", "tuesday"),
        (None, "run"),
    ],
)
def test_the_name_defaults_to_the_files(file, name):
    assert read([{"id": 1}], file)[0].run.name == name


def test_labels_override_the_file():
    ((run, _),) = read(LINES, labels={"name": "other", "config": {"seed": "1"}})
    assert (run.name, run.project, run.config) == ("other", "shop", {"model": "m", "seed": "1"})


BAD = {
    "empty": (b"", "holds no items"),
    "blank": (b" \n", "holds no items"),
    "no items": (b'{"name": "a", "items": []}', "holds no items"),
    "cut off": (WHOLE.encode()[:-40], "may be cut off"),
    "cut-off line": (LINES[:-20], "line 4"),
    "comma": (b'{"items": [\n{"id": 1},]}', "line 2"),
    "cut-off gzip": (gzip.compress(LINES)[:-9], "gzip data is damaged"),
    "prose": (b"Dear all,\nthe run is done.\nMore soon.\n", "no format that runcompare reads"),
    "picture": (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "no format that runcompare reads"),
    "other json": (b'{"hello": "world"}', "tried promptfoo, inspect, deepeval, pydantic-evals, lm-eval"),
    "newer": (b'{"format": "runcompare/2", "items": [{"id": 1}]}', "Upgrade"),
    "no id": (jsonl([{"id": 1}, {"output": "x"}]), "In line 2, “id” should be given"),
    "ambiguous number": (
        b'[{"id": 1, "duration_s": "1,200"}]',
        'In item 1, “duration_s” should be written so that it cannot be both 1200 and 1.2, not "1,200"',
    ),
    "other currency": (jsonl([{"id": 1, "cost": "0,02 €"}]), "in US dollars"),
    "negative": (b'[{"id": 1, "cost": -1}]', "zero or more"),
    "unclear check": (b'[{"id": 1, "checks": {"tone": "so-so"}}]', "“tone” should be true, false"),
    "status": (b'{"status": "done", "items": [{"id": 1}]}', "not a status"),
    "link": (b'{"link": "javascript:alert(1)", "items": [{"id": 1}]}', "http(s)"),
    "long name": (json.dumps({"name": "x" * 301, "items": ITEMS}).encode(), "Shorten it to 300"),
    "two runs": (jsonl([{"items": ITEMS}] * 2), "several whole runs"),
    "deep": (b'[{"id": 1, "input": ' + b"[" * 10**5 + b"]" * 10**5 + b"}]", "nested too deeply"),
}


@pytest.mark.parametrize(("content", "cause"), BAD.values(), ids=BAD)
def test_bad_input_names_the_file_and_the_cause(content, cause):
    with pytest.raises(UserError, match=r"^run\.json: ") as refusal:
        read(content)
    assert cause in refusal.value.message


def test_the_limit_holds_after_unpacking():
    with pytest.raises(TooLargeError, match="RUNCOMPARE_MAX_FILE_MB"):
        read(gzip.compress(b" " * 3_000_000), max_bytes=1_000_000)


KEYS = st.sampled_from(
    [
        *(
            "items",
            "id",
            "input",
            "checks",
            "passed",
            "score",
            "cost",
            "tokens",
            "tags",
            "error",
            "config",
            "name",
        ),
        *(
            "results",
            "promptIdx",
            "success",
            "response",
            "tokenUsage",
            "total",
            "testCase",
            "vars",
            "prompts",
        ),
        *(
            "gradingResult",
            "componentResults",
            "assertion",
            "metadata",
            "provider",
            "prompt",
            "table",
            "head",
        ),
    ]
)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4)
)
RECORDS = st.dictionaries(KEYS, VALUES, max_size=5)


@given(
    st.binary()
    | VALUES
    | st.lists(RECORDS.map(lambda record: {"id": "a", **record}), max_size=3)
    | st.lists(RECORDS.map(lambda record: {"promptIdx": 0, "success": True, **record}), max_size=3)
)
def test_any_content_is_read_or_clearly_refused(content):
    try:
        run, columns = measured(content)
    except UserError:
        return
    assert run.totals.items == len(columns.item) > 0
