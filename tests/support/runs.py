"""Small runs in our own format, and the comparison of them."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.analysis.evals.compare import Analysis
from bot.analysis.policy import Policy
from bot.conclusions.decision import decide
from bot.runs import read_files
from storage.formats.common.limits import Limits
from storage.formats.common.result_file import ResultFile
from storage.formats.evals.files import read_file

SAMPLES = Path(__file__).parents[2] / "handlers" / "demo" / "samples"


def item(number, passes=True, **fields):
    return {
        "id": f"q{number:03d}",
        "input": f"Question {number}?",
        "output": f"Answer {number}" if passes else f"Wrong answer {number}",
        "duration_s": 1 + number % 5 / 10,
        "cost": 0.01 + number % 3 / 1000,
        "tokens": 100,
        "calls": 2,
        "checks": {"correct": True if passes else {"passed": False, "reason": f"Reason {number}"}},
        **fields,
    }


def run(name, size=30, failing=(), **labels):
    return {"name": name, "items": [item(n, n not in failing) for n in range(size)], **labels}


def attached(content):
    return f"{content['name']}.json", json.dumps(content).encode()


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def read(content, name="run.json", pick=None, labels=None, max_bytes=10**8):
    """The runs in a file with this content."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "file")
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return read_file(ResultFile(path, name, pick), labels or {}, Limits(max_bytes)).runs


def measured(content):
    return read_files.measure(*read(content)[0])


def analysis(*contents, earlier=(), history=(), **policy):
    """A tuple of runs is pooled."""
    sides = [list(map(measured, one if isinstance(one, tuple) else [one])) for one in contents]
    return Analysis(sides, Policy(**policy), list(map(measured, earlier)), list(map(measured, history)))


def compare(*contents, **options):
    return analysis(*contents, **options).comparison()


def first_line(comparison):
    return decide(comparison).answer.text


def said(comparison):
    """The decision's sentence and all its points."""
    answer, points, *_ = decide(comparison)
    return " ".join([answer.sentence, *points])


def flagged(flags, note="Answer"):
    """A table of 40 items, the first few of which have a flag whose meaning nobody could know."""
    rows = [f"q{n},Question {n},{note} {n},{str(n < flags).lower()}" for n in range(40)]
    return "\n".join(["id,question,answer,handoff", *rows]).encode()
