"""At each limit a file is read. Past it, it is refused by the setting's name, and in little memory."""

import bz2
import gzip
import json
import os
import subprocess
import sys
import zipfile
import zlib
from io import BytesIO

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.table_data import write_table
from bot.runs import read_files
from storage.errors import TooLargeError, UserError
from storage.formats.common.limits import MEGABYTE, Limits
from storage.formats.common.result_file import ResultFile
from storage.formats.common.row_count import check_lists
from storage.model.labels import read_labels
from storage.model.runs import Run, Totals
from tests.support import samples
from tests.support.load import JMETER_HEADER, jmeter_csv, jmeter_row, written
from tests.support.paths import ROOT
from tests.support.runs import item, jsonl
from tests.support.samples import EVALS, LOADS

BOMB_MB = 310
"""More than the memory of tests/support/capped.py."""
SPACES = b" " * MEGABYTE
THREE = jsonl(map(item, range(3)))


def read(folder, content, labels=None, called="run", companions=(), **limits):
    file = ResultFile(written(folder, content), called, companions=companions)
    return [one.run for one in read_files.prepare_file(file, labels or {}, Limits(**limits))[0]]


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("kind", ["json lines", "json", "csv", "jmeter csv", "gatling binary"])
def test_bytes(tmp_path, kind, pack):
    content = (EVALS | LOADS)[kind](20)
    assert read(tmp_path, pack(content), bytes=len(content))[0].totals.items == 20
    with pytest.raises(TooLargeError, match="RUNCOMPARE_MAX_FILE_MB"):
        read(tmp_path, pack(content), bytes=len(content) - 1)


def test_a_load_test_shares_its_bytes_with_its_companions(tmp_path):
    content, cpu = jmeter_csv(20), "time,cpu_percent\n" + "".join(f"{n},40\n" for n in range(20))
    companions, size = (ResultFile(written(tmp_path, cpu, "cpu.csv"), "cpu.csv"),), len(content) + len(cpu)
    assert read(tmp_path, content, companions=companions, bytes=size)[0].totals.load.cpu_percent == 40
    with pytest.raises(TooLargeError, match="RUNCOMPARE_MAX_FILE_MB"):
        read(tmp_path, content, companions=companions, bytes=size - 1)


@pytest.mark.parametrize("kind", EVALS)
def test_items(tmp_path, kind):
    assert read(tmp_path, EVALS[kind](12), items=12)[0].totals.items == 12
    with pytest.raises(TooLargeError, match=r"^run: .* 12 items.*RUNCOMPARE_MAX_ITEMS"):
        read(tmp_path, EVALS[kind](13), items=12)


def junit(count):
    cases = "".join(f'<testcase name="q{n}"/>' * 2 for n in range(count))
    return f'<testsuite tests="{count}">{cases}</testsuite>'


def by_metric(count, heading="metric"):
    return f"id,{heading},score\n" + "".join(f"q{n},{m},0.5\n" for n in range(count) for m in ("tone", "fit"))


MORE_ROWS = {
    "title, units and totals": lambda count: (
        "Nightly\nid,passed,latency\n,,ms\n"
        + "".join(f"q{n},true,250\n\n# a note\nid,passed,latency\n" for n in range(count - 1))
        + "last,false,250\nTotal,,3000\n"
    ),
    "metrics": by_metric,
    "metrics in JSON": lambda count: jsonl(
        {"id": n, "metric": m, "score": 0.5, "question": "Why?"}
        for n in range(count)
        for m in ("tone", "fit")
    ),
    "retries": junit,
    "header": lambda count: jsonl([{"name": "run"}, *map(item, range(count))]) + b"\n" * 9,
}


@pytest.mark.parametrize("kind", MORE_ROWS)
def test_rows_that_are_no_items_do_not_count(tmp_path, kind):
    assert read(tmp_path, MORE_ROWS[kind](12), items=12)[0].totals.items == 12
    with pytest.raises(TooLargeError, match="12 items"):
        read(tmp_path, MORE_ROWS[kind](13), items=12)


def test_the_rows_of_a_mapped_metric_do_not_count(tmp_path):
    file = ResultFile(written(tmp_path, by_metric(12, "Art")), "run", mapping=(("metric", "Art"),))
    assert read_files.prepare_file(file, {}, Limits(items=12))[0][0].run.totals.items == 12


@pytest.mark.parametrize(("suffix", "most"), [("csv", 50), ("json", 50), ("jsonl", 50), ("xlsx", 100_000)])
def test_too_many_rows_are_refused_before_the_columns_are_worked_out(tmp_path, suffix, most):
    file = ResultFile(write_table(tmp_path / f"run.{suffix}", most + 1), "run", mapping=(("id", "absent"),))
    with pytest.raises(TooLargeError, match="RUNCOMPARE_MAX_ITEMS"):
        read_files.prepare_file(file, {}, Limits(items=most))


@pytest.mark.slow
def test_a_long_workbook_at_the_limit_is_not_refused_for_its_rows(tmp_path):
    file = ResultFile(write_table(tmp_path / "run.xlsx", 100_001), "run", mapping=(("id", "absent"),))
    with pytest.raises(UserError, match="no column “absent”"):
        read_files.prepare_file(file, {}, Limits(items=100_001))


def test_an_inspect_log_may_unpack_to_four_times_the_limit_if_little_is_kept(tmp_path):
    assert read(tmp_path, samples.inspect_archive(39, store="a" * 10**4), bytes=10**5)[0].totals.items == 39
    with pytest.raises(TooLargeError, match=r"4 times the limit.*RUNCOMPARE_MAX_FILE_MB, or send a smaller"):
        read(tmp_path, samples.inspect_archive(40, store="a" * 10**4), bytes=10**5)
    with pytest.raises(TooLargeError, match=r"What is kept.*RUNCOMPARE_MAX_FILE_MB"):
        read(tmp_path, samples.inspect_archive(11, target="a" * 10**4), bytes=10**5)


def test_the_runs_of_a_file_count_together(tmp_path):
    content = "model,id,passed\n" + "".join(f"{model},q{n},true\n" for model in "ab" for n in range(6))
    assert [run.totals.items for run in read(tmp_path, content, items=12)] == [6, 6]
    with pytest.raises(TooLargeError, match="RUNCOMPARE_MAX_ITEMS"):
        read(tmp_path, content, items=11)


def test_the_chunks_of_a_batch_count_together(tmp_path):
    run, path = Run(name="batch", status="running", totals=Totals(items=7)), written(tmp_path, THREE)
    chunk = read_files.prepare_chunk(run, path, Limits(items=3))[0].run
    read_files.check_item_limit(run, chunk, Limits(items=10))
    with pytest.raises(TooLargeError, match=r"With this chunk.*RUNCOMPARE_MAX_ITEMS"):
        read_files.check_item_limit(run, chunk, Limits(items=9))
    with pytest.raises(TooLargeError, match="RUNCOMPARE_MAX_ITEMS"):
        read_files.prepare_chunk(run, path, Limits(items=2))


class FewRows(Limits):
    rows = property(lambda self: self.items)


@given(
    st.lists(st.text('\\"{}[],: é', max_size=8), min_size=2, max_size=6),
    st.sampled_from([None, "items", "results"]),
    st.integers(0, 120),
)
def test_rows_are_counted_whatever_their_text_holds_and_wherever_a_block_ends(texts, key, before_the_end):
    rows = [{text: text, "input": [{"a": text}, {}, []], "checks": {"a": {}, "b": {}}} for text in texts]
    value = {None: rows, "items": {"items": rows}, "results": {"results": {"results": rows}}}[key]
    text = " " * (MEGABYTE - before_the_end) + json.dumps(value)
    check_lists(text, FewRows(items=len(rows)))
    with pytest.raises(TooLargeError):
        check_lists(text, FewRows(items=len(rows) - 1))


@pytest.mark.parametrize("kind", LOADS)
def test_requests(tmp_path, kind):
    assert read(tmp_path, LOADS[kind](12), requests=12, items=1)[0].totals.items == 12
    with pytest.raises(TooLargeError, match=r"^run: .* 12 requests.*RUNCOMPARE_MAX_REQUESTS"):
        read(tmp_path, LOADS[kind](13), requests=12)


NESTED = {
    "first line": lambda depth: jsonl([item(9, input=nested(depth - 1))]) + THREE,
    "late line": lambda depth: THREE * 10 + jsonl([item(9, expected=nested(depth - 1))]),
    "step": lambda depth: THREE * 10 + jsonl([item(9, steps=[{"kind": "tool", "input": nested(depth - 3)}])]),
    "unusual line": lambda depth: THREE * 10 + jsonl([item(9, other=nested(depth - 1))]),
    "json": lambda depth: json.dumps({"items": [item(9, output=nested(depth - 3))]}),
    "config": lambda depth: jsonl([{"name": "run", "config": {"a": nested(depth - 2)}}]) + THREE,
    "archive": lambda depth: samples.inspect_archive(2, store=nested(depth - 1)),
    "k6 points": lambda depth: samples.k6_json(2, other=nested(depth - 2)),
    "k6 summary": lambda depth: samples.k6_summary(setup_data=nested(depth - 1)),
    "xml": lambda depth: samples.jmeter_xml(2, "<a>" * (depth - 2) + "</a>" * (depth - 2)),
}


@pytest.mark.parametrize("depth", [10, 200, 400])
@pytest.mark.parametrize("kind", NESTED)
def test_depth(tmp_path, kind, depth):
    assert read(tmp_path, NESTED[kind](depth), depth=depth)[0].totals.items
    with pytest.raises(TooLargeError, match=rf"{depth} levels.*RUNCOMPARE_MAX_DEPTH"):
        read(tmp_path, NESTED[kind](depth + 1), depth=depth)


NAMED = {
    "header": lambda name: (jsonl([{"dataset": name}]) + THREE, {}),
    "label": lambda name: (THREE, read_labels({"project": name})),
    "load label": lambda name: (jmeter_csv(), read_labels({"name": name})),
}


@pytest.mark.parametrize("length", [40, 300, 600])
@pytest.mark.parametrize("kind", NAMED)
def test_names(tmp_path, kind, length):
    assert read(tmp_path, *NAMED[kind]("é" * length), name=length)[0].totals.items
    with pytest.raises(UserError, match=rf"has {length + 1} characters.*RUNCOMPARE_MAX_NAME"):
        read(tmp_path, *NAMED[kind]("é" * (length + 1)), name=length)


def test_an_id_has_no_limit_and_a_name_taken_from_the_file_is_cut(tmp_path):
    file = ResultFile(written(tmp_path, THREE + jsonl([item(9, id="q" * 5000)])), "n" * 99)
    ((run, columns, _),), _ = read_files.read(file, {}, Limits(name=40), with_text=False)
    assert (run.name, columns.ids[-1]) == ("n" * 40, "q" * 5000)


def gzip_bomb(start=b"", filling=SPACES, megabytes=BOMB_MB):
    return gzip.compress(start) + gzip.compress(filling * (MEGABYTE // len(filling))) * megabytes


def deflate_bomb():
    packer = zlib.compressobj(wbits=-15)
    return (packer.compress(SPACES) + packer.flush(zlib.Z_FULL_FLUSH)) * BOMB_MB + packer.flush()


def zip_bomb(members, name, method, packed, declared):
    """With a member that declares this size, and a checksum to match it."""
    content = BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for other, member in (members | {name: packed}).items():
            archive.writestr(other, member)
        bomb = archive.getinfo(name)
        bomb.compress_type, bomb.file_size, bomb.CRC = method, declared, zlib.crc32(SPACES[:declared])
    return content.getvalue()


def capped_cases():
    """Content, limits, a Content-Encoding if it is uploaded, and what must become of it."""
    size, items = {"bytes": (BOMB_MB - 1) * MEGABYTE}, {"items": 20_000}
    log, book = {"header.json": samples.INSPECT_HEADER}, samples.members_of(samples.xlsx(2))
    sample, sheet, whole = "samples/1.json", "xl/worksheets/sheet1.xml", BOMB_MB * MEGABYTE
    deflated, zstd = deflate_bomb(), zstandard.compress(SPACES) * BOMB_MB
    far_row = book | {sheet: book[sheet].replace(b'<row r="3"', b'<row r="2000000000"')}
    deep = b'{"id": 1, "input": ' + b"[" * 10**7
    too_large, too_many, damaged = "RUNCOMPARE_MAX_FILE_MB", "RUNCOMPARE_MAX_ITEMS", "archive is damaged"
    files = {
        "gzip": (gzip_bomb(), size, too_large),
        "gzip after items": (gzip_bomb(THREE, b"\n"), size, too_large),
        "gzip after a k6 summary": (gzip_bomb(samples.k6_summary()), size, too_large),
        "gzip in a list of samples": (gzip_bomb(b'{"samples": [{}, '), size, too_large),
        "zip": (zip_bomb(log, sample, 8, deflated, whole), size, too_large),
        "zip that lies": (zip_bomb(log, sample, 8, deflated, 100), {}, damaged),
        "zstd": (zip_bomb(log, sample, 93, zstd, whole), size, too_large),
        "zstd that lies": (zip_bomb(log, sample, 93, zstd, 100), {}, damaged),
        "bzip2": (zip_bomb(log, sample, 12, bz2.compress(SPACES), 100), {}, "unsupported compression method"),
        "xlsx": (zip_bomb(book, sheet, 8, deflated, whole), size, too_large),
        "xlsx that lies": (zip_bomb(book, "xl/styles.xml", 8, deflated, 100), {}, damaged),
        "xlsx with a far row": (samples.zipped(far_row), {}, damaged),
        "items": (gzip_bomb(b"", b'{"id": 1}\n'), items, too_many),
        "items in a list": (gzip_bomb(b"[", b'{"id":1},', 40), items, too_many),
        "items under a key": (gzip_bomb(b'{"items": [', b'{"id":1},', 40), items, too_many),
        "lines of a table": (gzip_bomb(b"", b'{"question":1}\n', 40), items, too_many),
        "rows of a table": (gzip_bomb(b"id,passed\n", b"1,true\n", 40), items, too_many),
        "one wide row": (b"id,passed" + b",x" * 10**4 + b"\n" + b"1,true\n" * 10**5, {}, "cells"),
        "requests": (
            gzip_bomb(JMETER_HEADER.encode(), jmeter_row(0).encode()),
            {"requests": 100_000},
            "RUNCOMPARE_MAX_REQUESTS",
        ),
        "depth": (THREE + deep, {}, "RUNCOMPARE_MAX_DEPTH"),
        "name": (jsonl([{"name": "t" * 10**7}, item(1)]), {}, "characters"),
        "more text than memory": (
            gzip_bomb(THREE, jsonl([item(1, output="a" * 500_000)])),
            {},
            f"read {3 + 2 * BOMB_MB}",
        ),
        "within the limits, and too much": (gzip_bomb(), {}, "out_of_memory: run: There is not enough"),
    }
    body = {"bytes": 4 * MEGABYTE}
    uploads = {
        "gzip body": (gzip.compress(SPACES * 5), body, "gzip", too_large),
        "deflate body": (deflated, body, "deflate", too_large),
        "full disk": (deflated, size, "deflate", "disk_full: The service could not write"),
        "body at the limit": (gzip.compress(SPACES * 4), body, "gzip", f"read {4 * MEGABYTE}"),
    }
    return {name: (content, limits, None, end) for name, (content, limits, end) in files.items()} | uploads


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to RLIMIT_DATA")
@pytest.mark.slow
def test_bombs_and_a_full_disk_under_a_memory_cap(tmp_path):
    cases, spool = capped_cases(), tmp_path / "spool"
    spool.mkdir()
    asked = {name: [str(written(tmp_path, case[0], name)), *case[1:3]] for name, case in cases.items()}
    done = subprocess.run(
        [sys.executable, "-m", "tests.support.capped"],
        input=json.dumps(asked),
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "TMPDIR": str(spool)},
    )
    assert done.returncode == 0, done.stderr
    ends = json.loads(done.stdout)
    assert {name: ends[name] for name, case in cases.items() if case[3] not in ends[name]} == {}
    assert not list(spool.iterdir())
