"""Reads promptfoo's CSV: the test's variables, then a block of columns per run. It has no cost or tokens."""

import re
from itertools import pairwise
from typing import Any

from storage.errors import UnusableError
from storage.formats.common import quantities, values
from storage.formats.common.found import Found, at
from storage.formats.common.secret_filter import without_url_secrets
from storage.formats.evals import promptfoo
from storage.formats.evals.document import Document
from storage.formats.evals.reader import Reader
from storage.formats.tables import cells
from storage.formats.tables.table import Table
from storage.model.runs import Check, Item

_RUN = re.compile(r"\[(?P<provider>.+?)\](?:\s+(?P<prompt>.*))?", re.DOTALL)
# Versions without a Status column write `[FAIL] (0.50, tone: 0.30) the output`.
_MARKED = re.compile(r"\[(PASS|FAIL|ERROR)\]\s*(?:\((\d+\.\d+)(?:, [^)]*)?\)\s*)?(.*)", re.DOTALL)


def recognises(document: Document) -> bool:
    if not (table := document.sheet):
        return False
    named = {"status", "grader reason"} <= {heading.lower() for heading in table.headings}
    return bool(_starts(table)) or (named and any(map(_RUN.fullmatch, table.headings)))


def read(document: Document) -> list[Found]:
    table = document.sheet
    assert table
    starts = _starts(table)
    if not starts or sum(heading.lower() == "status" for heading in table.headings) > len(starts):
        raise UnusableError(
            "unreadable",
            "The columns of this promptfoo CSV were moved, so its runs cannot be told apart. "
            "Export it again, best as JSON.",
        )
    variables = {table.headings[index]: index for index in range(starts[0]) if table.headings[index]}
    described = next((variables.pop(name) for name in list(variables) if name.lower() == "description"), None)
    notation = quantities.Notation(
        table=quantities.decimal_mark(cell for row in table.rows for cell in row[starts[0] + 1 :]),
        semicolons=table.semicolons,
    )
    columns, groups = [], []
    for start, end in pairwise([*starts, len(table.headings)]):
        run = _RUN.fullmatch(table.headings[start])
        provider, prompt = (run["provider"], run["prompt"] or "") if run else ("", table.headings[start])
        columns.append(promptfoo.Column(without_url_secrets(provider), prompt))
        rows = []
        for index, row in enumerate(table.rows):
            if all(cell is None for cell in row[start:end]):
                continue
            given = {name: cells.text(row[n]) for name, n in variables.items() if row[n] is not None}
            description = None if described is None else values.identifier(row[described])
            test = promptfoo.Test(description, values.id_from_input(given) if given else "", "")
            block = dict(zip(table.headings[start + 1 : end], row[start + 1 : end], strict=True))
            with at(table.place(index)):
                rows.append(promptfoo.Row(test, _item(given, cells.text(row[start]), block, notation), index))
        groups.append(rows)
    return promptfoo.runs_of(columns, groups)


def _starts(table: Table) -> list[int]:
    """Return the index of the first column of each run's block."""
    return [
        index
        for index, (heading, following) in enumerate(pairwise([*table.headings, ""]))
        if (_RUN.fullmatch(heading) and following.lower() == "status")
        or (
            any(row[index] for row in table.rows)
            and all(_MARKED.match(str(row[index])) for row in table.rows if row[index] is not None)
        )
    ]


def _item(
    given: dict[str, Any], output: str | None, block: dict[str, Any], notation: quantities.Notation
) -> Item:
    fields = {heading.lower(): cell for heading, cell in block.items()}
    if "status" not in fields and (marked := _MARKED.match(output or "")):
        fields["status"], fields["score"], output = marked.groups()
    reason = cells.text(fields.get("grader reason"))
    failed = cells.word(fields.get("status")) == "error"
    scores = {h[7:].strip(): cell for h, cell in block.items() if h.lower().startswith("metric:")}
    checks = [
        Check(name, score=score, reason=None if name in scores else reason)
        for name, cell in {**scores, "overall score": fields.get("score")}.items()
        if (score := quantities.score(cell, name, notation=notation)) is not None
    ]
    passed = False if failed else cells.verdict(fields.get("status"), "Status")
    return Item(
        id="",
        input={name: value for name, value in given.items() if name != "expected"} or None,
        output=None if failed else output,
        expected=given.get("expected"),
        error=(output or reason or "The call failed.") if failed else None,
        duration_s=quantities.seconds(fields.get("latency (ms)"), "Latency (ms)", "ms", notation),
        checks=() if failed else tuple(checks),
        passed=passed,
        untested=bool(passed) and reason == "No assertions",
    )


READER = Reader("promptfoo", recognises, read)
