"""Made-up result files for the benchmarks. The same arguments always give the same bytes."""

import json
import random
from pathlib import Path

CHECKS = ("correct", "grounded", "concise")
REQUESTS = ("home", "search", "product", "reviews", "add to cart", "cart", "checkout", "account")
_WORDS = (
    "order refund invoice account delivery customer payment policy the a of to and is was within days "
    "because please confirm address warranty replace damaged parcel tracking number support"
)
_TOOLS = ("get_order", "get_customer", "track_parcel", "start_refund", "check_stock")
_JMETER_HEADER = (
    "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success,failureMessage,"
    "bytes,sentBytes,grpThreads,allThreads,URL,Latency,IdleTime,Connect\n"
)


class Prose:
    def __init__(self, source: random.Random) -> None:
        self._words = " ".join(source.choices(_WORDS.split(), k=200_000))

    def text(self, source: random.Random, length: int) -> str:
        start = source.randrange(len(self._words) - length)
        return self._words[start : start + length]


def write_eval(path: Path, items: int, seed: int, *, steps: bool = False) -> Path:
    """Write JSON Lines in runcompare's format, about 1 KB per item, or 2 KB with steps.

    All seeds have the same questions.
    """
    dataset, model = random.Random(0), random.Random(f"eval {seed}")
    text = Prose(dataset).text

    def taken(number: int) -> list[dict[str, object]]:
        """A search, one to three calls of tools, of which one in 50 fails, and the answer."""
        query = text(model, 50)
        found: list[dict[str, object]] = [
            {"kind": "retrieval", "name": "search", "input": query, "output": text(model, 240)}
        ]
        calls: list[dict[str, object]] = [
            {"kind": "tool", "name": name, "input": {"order": number, "note": text(model, 30)}}
            | ({"error": "Timed out"} if model.random() < 0.02 else {"output": {"status": text(model, 60)}})
            for name in model.sample(_TOOLS, model.randint(1, 3))
        ]
        answer: dict[str, object] = {"kind": "model", "output": text(model, 120)}
        return [{**step, "duration_s": round(model.random(), 3)} for step in (*found, *calls, answer)]

    with path.open("w", encoding="utf-8", newline="\n") as file:
        for number in range(items):
            chance = 0.5 if dataset.random() < 0.15 else 0.99
            item = {
                "id": f"case-{number:07d}",
                "input": f"Ticket {number}: {text(dataset, 240)}?",
                "output": text(model, 430),
                "expected": text(dataset, 90),
                "duration_s": round(model.lognormvariate(0.3, 0.4), 3),
                "cost": round(model.lognormvariate(-6, 0.3), 6),
                "tokens": model.randint(200, 900),
                "calls": model.randint(1, 3),
                "tags": [f"topic-{dataset.randrange(8)}"],
                "checks": {name: model.random() < chance for name in CHECKS},
            }
            file.write(json.dumps(item | {"steps": taken(number)} if steps else item) + "\n")
    return path


def write_jmeter(path: Path, requests: int, seed: int) -> Path:
    """Write JMeter's default CSV, with 1,000 requests a second, of which one in 200 fails."""
    source = random.Random(f"load {seed}")
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(_JMETER_HEADER)
        for number in range(requests):
            which = source.randrange(len(REQUESTS))
            elapsed = round(source.lognormvariate(3.5 + which / 5, 0.5))
            answer, ok = ("500,Server Error", "false") if source.random() < 0.005 else ("200,OK", "true")
            file.write(
                f"{1_770_000_000_000 + number},{elapsed},{REQUESTS[which]},{answer},"
                f"Users 1-{number % 50 + 1},text,{ok},,{2000 + elapsed},180,50,50,"
                f"https://shop.example/{which},{elapsed // 2},0,1\n"
            )
    return path


def eval_pair(folder: Path, items: int, *, steps: bool = False) -> tuple[Path, Path]:
    """Write a baseline run and a candidate run."""
    name = f"{'steps' if steps else 'eval'}-{items}"
    base, cand = (write_eval(folder / f"{name}-{seed}.jsonl", items, seed, steps=steps) for seed in (1, 2))
    return base, cand


def jmeter_pair(folder: Path, requests: int) -> tuple[Path, Path]:
    base, cand = (write_jmeter(folder / f"load-{requests}-{seed}.jtl", requests, seed) for seed in (1, 2))
    return base, cand
