"""The scripts that a user would write without runcompare, as a baseline for speed.

Usage: `python -m benchmarks.baseline evals|load BASELINE CANDIDATE`.
"""

import json
import sys

import pandas as pd


def evals(baseline: str, candidate: str) -> object:
    """Join two runs by id, and count the items that regressed and improved."""
    runs = [pd.read_json(path, lines=True) for path in (baseline, candidate)]
    for run in runs:
        run["passed"] = run["checks"].map(lambda checks: all(checks.values()))
    both = runs[0][["id", "passed"]].merge(runs[1][["id", "passed"]], on="id")
    return {
        "matched": len(both),
        "regressed": int((both["passed_x"] & ~both["passed_y"]).sum()),
        "improved": int((~both["passed_x"] & both["passed_y"]).sum()),
    }


def load(*paths: str) -> object:
    """Return the count, errors, and 50th, 95th and 99th percentiles for each file and request."""
    answer = []
    for path in paths:
        requests = pd.read_csv(path).groupby("label")
        counts, passed = requests.size(), requests["success"].sum()
        percentiles = [requests["elapsed"].quantile(q, interpolation="nearest") for q in (0.5, 0.95, 0.99)]
        table = pd.concat([counts, counts - passed, *percentiles], axis=1)
        answer.append(dict(zip(table.index, table.to_numpy().tolist(), strict=True)))
    return answer


if __name__ == "__main__":
    print(json.dumps((evals if sys.argv[1] == "evals" else load)(*sys.argv[2:])))
