"""Every supported encoding gives the same text, in every reader and however the bytes are chunked."""

import gzip
import hashlib
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.runs import read_files
from storage.errors import UnusableError
from storage.formats.common.decoding import decode, decode_chunks
from storage.formats.common.limits import MEGABYTE, Limits
from storage.formats.common.result_file import ResultFile

UNICODE = {
    f"{encoding}{' with BOM' * bom}": (encoding, "\ufeff" * bom)
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
    for bom in (True, False)
    if bom or "32" not in encoding
}
ENCODINGS = UNICODE | {"cp1252": ("cp1252", "")}
WESTERN = "café “Größe” 5 €"


def encoded(text, form):
    encoding, bom = ENCODINGS[form]
    return (bom + text).encode(encoding)


def json_lines(names, padding=""):
    items = ({"id": name, "output": padding, "passed": True} for name in names)
    return "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items)


def eval_table(names, padding=""):
    return "id,output,passed\n" + "".join(f"{name},{padding},true\n" for name in names)


def load_table(names, padding=""):
    rows = (f"{padding},{number},12,true,{name}\n" for number, name in enumerate(names))
    return "note,time,duration_ms,ok,name\n" + "".join(rows)


FORMATS = [json_lines, eval_table, load_table]


def read(folder, content):
    """Return the file's run, the ids of its items or the names of its requests, and its digest."""
    (path := folder / "run").write_bytes(content)
    (loaded,), digest = read_files.read(ResultFile(path, "run"), {}, Limits(), with_text=True)
    return loaded.run, {item.id for item in loaded.items} or set(loaded.numbers.names), digest


@pytest.mark.parametrize("form", ENCODINGS)
@pytest.mark.parametrize("make", FORMATS)
@pytest.mark.parametrize(("rows", "padding"), [(1, ""), (120, "x" * 10_000)], ids=["short", "long"])
def test_each_encoding_is_read_and_the_digest_is_of_the_bytes(tmp_path, form, make, rows, padding):
    content = encoded(make([WESTERN] * rows, padding), form)
    expected = ({WESTERN}, hashlib.sha256(content).hexdigest())
    assert read(tmp_path, content)[1:] == expected
    assert read(tmp_path, gzip.compress(content, 1))[1:] == expected


@pytest.mark.parametrize("form", ENCODINGS)
@pytest.mark.parametrize("text", ["", "id", "café", "État", "a = 'ñ'\n", "5 €", "so „groß“", "CAFÉ” é\n"])
def test_very_short_text(form, text):
    assert decode(encoded(text, form)) == text


def test_each_windows_1252_character():
    for byte in set(range(128, 256)) - {0x81, 0x8D, 0x8F, 0x90, 0x9D}:
        for data in (b"id,%c" % byte, b"id,%c \x80\x93\n" % byte):
            assert decode(data) == data.decode("cp1252")


def test_a_byte_that_windows_1252_lacks_does_not_lose_the_accents():
    assert decode(b"caf\xe9 \x81\n") == "café \x81\n"


@pytest.mark.parametrize(
    "text",
    [
        *(
            "a",
            "\0",
            "id,\0x\n",
            "\x01\x02\x03\x04",
            "\x1b[0m\x07",
            "####",
        ),
        *("日本語", "😀", "🏳️‍🌈🏳️‍🌈", "cafÃ©", "Ã©Ã¨â€™", "ï»¿a", "\x80\x9f", "# coding: cp1252\né", "+/v8-"),
        pytest.param("語" * 50_000, id="no ASCII in the sample"),
    ],
)
def test_odd_utf8_stays_utf8(text):
    assert decode(text.encode()) == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")), st.integers(0, 20))
def test_any_utf8_stays_utf8(text, place):
    # A NUL in the first two bytes means UTF-16.
    for one in (text, f"id{text[:place]}\0{text[place:]}"):
        assert decode(one.encode()) == one


@pytest.mark.parametrize("make", FORMATS)
def test_windows_1252_whose_first_accent_comes_late(tmp_path, make):
    content = make([*["plain"] * 250, WESTERN], "x" * 10_000).encode("cp1252")
    assert content.index(b"\xe9") > 2 * MEGABYTE
    assert read(tmp_path, content)[1] == {"plain", WESTERN}


@pytest.mark.parametrize("form", UNICODE)
@pytest.mark.parametrize("size", [1, 3, 7, 256])
def test_a_character_cut_by_a_chunk_or_sample_boundary(form, size):
    for shift in range(4):
        text = "id," + "a" * shift + "😊é語" * 80
        data = encoded(text, form)
        chunks = [data[n : n + size] for n in range(0, len(data), size)]
        assert "".join(decode_chunks(chunks)) == text


@pytest.mark.parametrize("form", UNICODE)
def test_a_character_cut_by_the_end_of_the_file(form):
    for missing in (1, 2, 3):
        data = encoded("id,café\n1,😊", form)[:-missing]
        assert decode(data) == "id,café\n1,\ufffd"


def test_a_load_test_that_is_cut_off_inside_a_character_keeps_its_names(tmp_path):
    content = "name,time,duration_ms,ok\ncafé,1,12,true\ncafé,2,12,true\ncafé".encode()[:-1]
    run, names, _ = read(tmp_path, content)
    assert (run.status, names) == ("stopped", {"café"})


@pytest.mark.parametrize(
    ("padding", "names"), [("", {"cafÃ©", "thé"}), ("x" * 70_000, {"café", "th\ufffd"})], ids=["near", "far"]
)
def test_mixed_encodings_give_the_same_text_in_every_reader(tmp_path, padding, names):
    for make in FORMATS:
        content = make(["café"] * 3 + ["th?"], padding).encode().replace(b"?", b"\xe9")
        assert read(tmp_path, content)[1] == names


@pytest.mark.parametrize("start", [b"", b"\0", b"\x89PNG\r\n", b"\xff\xfe", b"\xff\xfe\0\0", b"\xef\xbb\xbf"])
def test_binary_junk_is_refused(tmp_path, start):
    for size in (1001, 100_000):
        # As UTF-16, junk can look like the start of a table.
        with pytest.raises(UnusableError, match=r"no format that runcompare reads|headings"):
            read(tmp_path, start + random.Random(size).randbytes(size))
