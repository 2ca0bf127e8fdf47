"""Decides from names alone which neighbouring files belong to a run. These are its companions."""

import re
from collections.abc import Sequence

SUFFIXES = (".csv", ".tsv", ".jtl", ".xml", ".log", ".json", ".jsonl", ".ndjson")
"""The suffixes of load results in a folder. Each may be followed by `.gz`."""

_SUFFIX = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))})(\.gz)?$")
_CPU = re.compile(r"(cpu|perfmon).*(?<!stats_history)(?<!failures)(?<!exceptions)\.(csv|tsv|jtl|xml)(\.gz)?$")
_SUMMARY = re.compile(r"summary.*\.json(\.gz)?$")
_LOCUST = re.compile(r"(.*?)_?(stats|requests|stats_history|history|failures|exceptions)\.csv(?:\.gz)?")
_NO_RUN = re.compile(r"(jmeter|locust|k6|gatling)\.log|statistics\.json")
# These words describe the type of a file, not the run that it belongs to.
_ROLES = re.compile(
    r"cpu|perfmon|usage|percent|server|host|app|system|monitor|metrics|results?|output|run|raw|requests|log"
    r"|simulation|stats|points|handle|summary|export|k6|jmeter|locust|gatling"
)


def has_load_suffix(name: str) -> bool:
    return not name.startswith(".") and bool(_SUFFIX.search(name.lower()))


def companions_of(name: str, siblings: Sequence[str]) -> list[str]:
    """Return the likely companions of `name` among `siblings`, the names of the files in its folder.

    Their content decides later which are used.
    """
    own = base_name(name)
    others = {one: base_name(one) for one in siblings if has_load_suffix(base_name(one))}
    others = {one: base for one, base in others.items() if base != own}
    found = [one for one, base in others.items() if _is_locust_part(base, own)]
    has_clock = any("history" in others[one] for one in found) or not (
        _LOCUST.fullmatch(own) or (".json" in own and "points" not in own)
    )
    runs = {run_key(base) for base in others.values() if _may_be_run(base)} | {run_key(own)}
    cpu = [one for one, base in others.items() if _CPU.search(base)]
    if named := [one for one in cpu if _owners(others[one], runs) == {run_key(own)}]:
        found += named
    elif has_clock or len(runs) == 1:
        # One monitor may have covered several runs. Only a run with absolute times can find its own part.
        found += [one for one in cpu if not _owners(others[one], runs)]
    if not _SUMMARY.search(own):
        found += [
            one for one, base in others.items() if _SUMMARY.search(base) and run_key(base) == run_key(own)
        ]
    return sorted(set(found))


def base_name(name: str) -> str:
    return re.split(r"[/\\]", name)[-1].lower()


def _is_locust_part(base: str, own: str) -> bool:
    run, part = _LOCUST.fullmatch(own), _LOCUST.fullmatch(base)
    return bool(
        run
        and part
        and run[1] == part[1]
        and run[2] in ("stats", "requests")
        and part[2] in ("stats_history", "history", "failures")
    )


def _may_be_run(base: str) -> bool:
    part = _LOCUST.fullmatch(base)
    return not (
        _CPU.search(base) or _NO_RUN.fullmatch(base) or (part and part[2] not in ("stats", "requests"))
    )


def run_key(name: str) -> frozenset[str]:
    """Return the words and numbers in a file's name that identify its run."""
    words = re.findall(r"k6|\d+|[^\W\d_]+", _SUFFIX.sub("", name.lower()))
    return frozenset(word for word in words if not _ROLES.fullmatch(word))


def _owners(base: str, runs: set[frozenset[str]]) -> set[frozenset[str]]:
    """Return the runs that a name fits best: `cpu-v2-big.csv` belongs to `v2-big.jtl`, not to `v2.jtl`."""
    key = run_key(base)
    fitting = [run for run in runs if run and run <= key]
    return {run for run in fitting if len(run) == max(map(len, fitting))}
