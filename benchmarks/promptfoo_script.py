"""What a user would write to compare two promptfoo files: `python -m benchmarks.promptfoo_script A B`.

It is apart from baseline.py so that it does not pay for importing pandas.
"""

import json
import sys
from pathlib import Path


def verdicts(path: str) -> dict[str, bool]:
    results = json.loads(Path(path).read_bytes())["results"]["results"]
    return {result["testCase"]["description"]: result["success"] for result in results}


if __name__ == "__main__":
    before, after = map(verdicts, sys.argv[1:])
    both = before.keys() & after.keys()
    regressed = sum(before[name] and not after[name] for name in both)
    improved = sum(after[name] and not before[name] for name in both)
    print(json.dumps({"matched": len(both), "regressed": regressed, "improved": improved}))
