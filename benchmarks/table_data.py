"""Made-up files of many short rows, in each form that a table of results can have."""

import json
import random
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_WORKBOOK = {
    "[Content_Types].xml": '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
    f'<Override PartName="/xl/workbook.xml" ContentType="{_TYPE}.sheet.main+xml"/>'
    f'<Override PartName="/xl/sharedStrings.xml" ContentType="{_TYPE}.sharedStrings+xml"/></Types>',
    "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATIONS}"><sheets>'
    '<sheet name="Results" sheetId="1" r:id="rId1"/></sheets></workbook>',
    "xl/_rels/workbook.xml.rels": '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/'
    f'relationships"><Relationship Id="rId1" Type="{_RELATIONS}/worksheet" Target="worksheets/sheet1.xml"/>'
    "</Relationships>",
}


def _rows(count: int) -> Iterator[tuple[str, bool, float]]:
    source = random.Random(0)
    return ((f"q{number}", source.random() < 0.9, round(source.random(), 1)) for number in range(count))


def _delimited(count: int, separator: str) -> str:
    lines = (("id", "passed", "score"), *((name, int(passed), score) for name, passed, score in _rows(count)))
    return "".join(separator.join(map(str, line)) + "\n" for line in lines)


def _objects(count: int) -> Iterator[str]:
    return (
        json.dumps({"id": name, "passed": passed, "score": score}) for name, passed, score in _rows(count)
    )


def _junit(count: int) -> str:
    cases = (
        f'<testcase classname="faq" name="{name}" time="{time}">{"" if passed else "<failure/>"}</testcase>\n'
        for name, passed, time in _rows(count)
    )
    return f"<testsuite>\n{''.join(cases)}</testsuite>"


_TEXTS: dict[str, Callable[[int], str]] = {
    "csv": lambda count: _delimited(count, ","),
    "tsv": lambda count: _delimited(count, "\t"),
    "json": lambda count: '{"results": [' + ",\n".join(_objects(count)) + "]}",
    "jsonl": lambda count: "\n".join(_objects(count)),
    "xml": _junit,
}
SUFFIXES = (*_TEXTS, "xlsx")


def write_table(path: Path, rows: int) -> Path:
    """Write the form that the path's suffix names."""
    if path.suffix == ".xlsx":
        _write_workbook(path, rows)
    else:
        path.write_text(_TEXTS[path.suffix[1:]](rows), encoding="utf-8")
    return path


def _write_workbook(path: Path, count: int) -> None:
    """Write it as Excel does, with every text in the table of shared strings."""
    texts = ["id", "passed", "score", *(name for name, _, _ in _rows(count))]
    head = "".join(f'<c r="{column}1" t="s"><v>{n}</v></c>' for n, column in enumerate("ABC"))
    rows = "".join(
        f'<row r="{n}" spans="1:3"><c r="A{n}" t="s"><v>{n + 1}</v></c>'
        f'<c r="B{n}" t="b"><v>{passed:d}</v></c><c r="C{n}"><v>{score}</v></c></row>'
        for n, (_, passed, score) in enumerate(_rows(count), 2)
    )
    members = _WORKBOOK | {
        "xl/worksheets/sheet1.xml": f'<worksheet {_MAIN}><dimension ref="A1:C{count + 1}"/>'
        f'<sheetData><row r="1">{head}</row>{rows}</sheetData></worksheet>',
        "xl/sharedStrings.xml": f"<sst {_MAIN}>{''.join(f'<si><t>{text}</t></si>' for text in texts)}</sst>",
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
