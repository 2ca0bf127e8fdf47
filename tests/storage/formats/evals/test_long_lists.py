"""A tool's file that is streamed gives the runs, digest and errors of one that is parsed whole."""

import codecs
import gzip
import json
import re
from itertools import accumulate, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.tool_data import write_inspect, write_promptfoo
from bot.runs import read_files
from storage.errors import TooLargeError, UserError
from storage.formats.common.json_brackets import BracketScanner
from storage.formats.common.limits import Limits
from storage.formats.common.long_lists import NotStreamedError
from storage.formats.common.progress import ignore_progress
from storage.formats.common.result_file import ResultFile
from storage.formats.evals.files import read_file
from storage.formats.evals.tool_stream import stream_file
from storage.formats.labelling import errors_naming_file
from tests.support.load import written
from tests.support.runs import item, jsonl

CHUNK = 400
TEXT = 'café } ] \\" {[ – \\'


def result(n):
    inner = {
        "pass": n % 3 > 0,
        "score": 0.5,
        "reason": TEXT,
        "assertion": {"type": "equals", "weight": n % 5},
    }
    parts = [
        {"pass": True, "metadata": {"assertionSet": {"metric": "set"}}, "componentResults": [inner]},
        inner,
        inner | {"metadata": {"graderError": n % 4 == 0, "http": {}}, "namedScores": {"own": 1}},
    ]
    gradings = [{"pass": True, "componentResults": parts}, inner, {"tokensUsed": {}}, None]
    return {
        **{"promptIdx": n % 2, "testIdx": 99 - n // 2, "success": n % 3 > 0, "latencyMs": n, "cost": 0.5},
        **{"provider": {"id": f"m{n % 2}", "label": "x" * (n % 2)}, "prompt": {"display": "v1", "raw": TEXT}},
        **(
            {"testCase": {"description": f"t{n // 4}", "vars": {"q": n // 2}}}
            if n % 7
            else {"vars": {"q": n}}
        ),
        **({"error": TEXT, "failureReason": n % 3} if n % 5 == 0 else {"error": "Late"} if n % 4 > 1 else {}),
        "namedScores": {"own": 0.5} if n % 2 else {},
        "gradingResult": gradings[n % 4],
        "tokenUsage": {"numRequests": 2},
        "response": {
            **{"output": TEXT, "cached": n == 9, "metadata": {"toolCalls": [{"name": "search"}]}},
            "tokenUsage": {"prompt": n, "completion": 2} | ({"total": 50} if n % 2 else {}),
        },
    }


def sample(n):
    usage = {"m": {"input_tokens": n, "output_tokens": 1}}
    return {"id": n, "epoch": 1, "input": TEXT, "output": {"completion": TEXT * 4}, "model_usage": usage}


ROWS = range(40)
TESTS = [{"vars": {"q": TEXT * 4}} for _ in ROWS]
PROMPTS = [{"label": "v1", "raw": TEXT, "provider": f"m{n}"} for n in (0, 1)]
SUMMARY = {"version": 3, "prompts": PROMPTS, "results": list(map(result, ROWS)), "stats": {}}
FILES = {
    "promptfoo": {"evalId": "e", "results": SUMMARY, "config": {"tests": TESTS}},
    "promptfoo's summary": SUMMARY | {"table": {"head": {}, "body": TESTS}},
    "promptfoo's results": SUMMARY["results"],
    "inspect": {
        "status": "success",
        "eval": {"task": "quiz", "model": "m"},
        "samples": list(map(sample, ROWS)),
        "reductions": [
            {"scorer": name, "samples": [{"sample_id": n, "value": n % 2, "answer": TEXT * 2} for n in ROWS]}
            for name in "ab"
        ],
    },
    "deepeval": {
        "testRunData": {"testCases": [{"name": f"q{n}", "input": TEXT * 4, "metricsData": []} for n in ROWS]}
    },
    "pydantic-evals": {
        "cases": [{"name": f"q{n}", "inputs": TEXT * 4, "assertions": {}, "task_duration": 1} for n in ROWS]
    },
    "native": {"name": "run", "items": [item(n, output=TEXT, other=n) for n in ROWS]},
}


def backwards(value):
    if isinstance(value, dict):
        return {key: backwards(value[key]) for key in reversed(value)}
    return list(map(backwards, value)) if isinstance(value, list) else value


def text_of(value, **options):
    return json.dumps(value, ensure_ascii=False, **options)


def late(text, old, new):
    """Replace the first match in the second half, which is in a part that is streamed."""
    half = len(text) // 2
    assert old in text[half:]
    return text[:half] + text[half:].replace(old, new, 1)


FORMS = {
    "compact": lambda value: text_of(value, separators=(",", ":")).encode(),
    "keys backwards": lambda value: text_of(backwards(value)).encode(),
    "windows": lambda value: codecs.BOM_UTF8 + text_of(value, indent=1).replace("\n", "\r\n").encode(),
    "gzip": lambda value: gzip.compress(json.dumps(value).encode()),
    "utf-16": lambda value: text_of(value).encode("utf-16"),
    "cp1252": lambda value: text_of(value).encode("cp1252"),
    "nan": lambda value: late(text_of(value), '{"', '{"a": NaN, "b": [-Infinity, 1e999], "').encode(),
    "surrogate": lambda value: text_of(value).replace("–", "\\ud83d").encode(),
}


def outcome(read):
    try:
        return repr(read())
    except UserError as error:
        return error.code, error.message


def both_ways(folder, content, **limits):
    file, limits = ResultFile(written(folder, content), "run"), Limits(**limits)

    def streamed():
        with errors_naming_file(file):
            return stream_file(file, {}, limits, ignore_progress, CHUNK)

    return outcome(streamed), outcome(lambda: read_file(file, {}, limits))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", FILES)
def test_a_streamed_file_gives_the_same_runs(tmp_path, kind, form):
    streamed, whole = both_ways(tmp_path, FORMS[form](FILES[kind]))
    assert streamed == whole
    assert whole.count("Item(") == len(ROWS)


FAULTS = {
    "cut off": lambda text: text[: len(text) * 2 // 3],
    "cut off in the last list": lambda text: text[:-400],
    "a stray word": lambda text: late(text, '"cost": 0.5', '"cost": 0.5 x'),
    "a stray word in a list that is not read": lambda text: (
        text[:-2000] + late(text[-2000:], '"vars"', 'x"vars"')
    ),
    "a bad value": lambda text: late(text, '"cost": 0.5', '"cost": "much"'),
    "a bad shape": lambda text: late(text, '"gradingResult": null', '"gradingResult": [1]'),
    "a bad value, then cut off": lambda text: text.replace('"cost": 0.5', '"cost": -1')[:-400],
    "two stray words": lambda text: late(text, '"cost": 0.5', '"cost": x')[:-1] + "x}",
}


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_streamed_file_gives_the_same_error(tmp_path, fault, indent):
    streamed, whole = both_ways(tmp_path, FAULTS[fault](text_of(FILES["promptfoo"], indent=indent)))
    assert streamed == whole
    assert re.search(r"broken at line|In result \d\d", whole[1])


@pytest.mark.parametrize(
    ("end", "limits", "said"),
    [
        (b"", {}, "Item("),
        (b'{"promptIdx": "one"}\n', {}, "In result 41"),
        (b'{"promptIdx": "one"}\n\n{"cut', {}, "broken at line 43"),
        (b"", {"items": 39}, "39 items"),
    ],
)
def test_promptfoos_json_lines_are_streamed(tmp_path, end, limits, said):
    streamed, whole = both_ways(tmp_path, jsonl(SUMMARY["results"]) + end, **limits)
    assert streamed == whole
    assert said in str(whole)


@pytest.mark.parametrize("kind", FILES)
def test_the_limits_hold(tmp_path, kind):
    content = text_of(FILES[kind]).encode()
    if kind == "inspect":
        assert "Item(" in both_ways(tmp_path, content, bytes=len(content) // 4 + 4000)[0]
    else:
        assert len(set(both_ways(tmp_path, content, bytes=len(content) - 1))) == 1
    file = ResultFile(written(tmp_path, content), "run")
    with pytest.raises(TooLargeError, match="39 items"):
        stream_file(file, {}, Limits(items=39), ignore_progress, CHUNK)


@pytest.mark.parametrize(
    "content",
    [
        text_of({"results": [{"id": n, "answer": TEXT * 9, "ok": True} for n in ROWS]}).encode(),
        text_of(FILES["native"] | {"config": {"tests": TESTS}}).encode(),
        text_of(SUMMARY, indent=1).encode() + b"\n{}",
        gzip.compress(text_of(SUMMARY).encode())[:-9],
        late(text_of(SUMMARY), '"raw": ', f'"deep": {"[" * 200}{"]" * 200}, "raw": ').encode(),
    ],
    ids=["a table", "another tool's list", "two values", "gzip cut off", "too deep"],
)
def test_other_files_are_left_to_be_read_whole(tmp_path, content):
    with pytest.raises(NotStreamedError):
        both_ways(tmp_path, content)


def test_a_file_that_changes_between_the_passes_is_left_to_be_read_whole(tmp_path):
    path = written(tmp_path, text_of(SUMMARY))

    def rewrite(share):
        if share > 0.5:
            path.write_text(text_of(SUMMARY).replace("0.5", "0.25"), encoding="utf-8")

    with pytest.raises(NotStreamedError):
        stream_file(ResultFile(path, "run"), {}, Limits(), rewrite, CHUNK)


@pytest.mark.parametrize(("write", "count"), [(write_promptfoo, 120), (write_inspect, 40)])
def test_a_large_file_is_streamed_as_it_is_uploaded(tmp_path, write, count):
    path, shares = write(tmp_path / "run.json", count, 1), []
    # This byte is invalid, and comes after the sample by which the encoding is named.
    start, _, end = path.read_bytes().rpartition(b"Ticket 3")
    file = ResultFile(written(tmp_path, start + b"Ticket \xff" + end), "run")
    ((run, columns, items),), digest = read_files.read(
        file, {}, Limits(), with_text=True, progress=shares.append
    )
    whole = read_file(file, {}, Limits())
    same_run, same_columns = read_files.measure(*whole.runs[0])
    assert (run, items, digest) == (same_run, whole.runs[0].items, whole.digest)
    assert columns.to_bytes() == same_columns.to_bytes()
    assert any(0.6 < share < 1 for share in shares[1:])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_inspect_log_in_json_may_be_four_times_the_size_limit(tmp_path, pack):
    content = write_inspect(tmp_path / "run.json", 60, 1).read_bytes()
    file, quarter = ResultFile(written(tmp_path, pack(content)), "run"), (len(content) + 3) // 4
    assert read_files.prepare_file(file, {}, Limits(bytes=quarter))[0][0].run.totals.items == 60
    with pytest.raises(TooLargeError, match="RUNCOMPARE_MAX_FILE_MB"):
        read_files.prepare_file(file, {}, Limits(bytes=quarter - 1))


@pytest.mark.slow
@settings(max_examples=300)
@given(
    st.sampled_from(list(FILES)),
    st.sampled_from([None, 1]),
    st.lists(
        st.tuples(st.floats(0.05, 1), st.integers(0, 3), st.text('"\\{}[],:1\n', max_size=2)), max_size=2
    ),
    st.sampled_from([1, 1, 0.9, 0.6]),
)
def test_whatever_the_damage_streaming_changes_nothing(tmp_path, kind, indent, edits, kept):
    text = text_of(FILES[kind], indent=indent)
    for share, removed, added in edits:
        place = int(len(text) * share)
        text = text[:place] + added + text[place + removed :]
    try:
        streamed, whole = both_ways(tmp_path, text[: int(len(text) * kept)])
    except NotStreamedError:
        assert edits
    else:
        assert streamed == whole


@given(st.lists(st.text('\\"{}[]é', max_size=70), max_size=4), st.lists(st.integers(1, 70), max_size=9))
def test_brackets_are_found_whatever_strings_hold_and_wherever_a_chunk_ends(texts, sizes):
    content, scanner = text_of([{text: [text]} for text in texts]).encode(), BracketScanner()
    chunks = (content[start:end] for start, end in pairwise([0, *accumulate(sizes), None]))
    levels = [level for chunk in chunks if chunk for level in scanner.scan(chunk).levels.tolist()]
    assert levels == [1, *[2, 3, 2, 1] * len(texts), 0]
