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
_JMETER_HEADER = (
    "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success,failureMessage,"
    "bytes,sentBytes,grpThreads,allThreads,URL,Latency,IdleTime,Connect\n"
)


def write_eval(path: Path, items: int, seed: int) -> Path:
    """Write JSON Lines in runcompare's format, about 1 KB per item. All seeds have the same questions."""
    dataset, model = random.Random(0), random.Random(f"eval {seed}")
    prose = " ".join(dataset.choices(_WORDS.split(), k=200_000))

    def text(source: random.Random, length: int) -> str:
        start = source.randrange(len(prose) - length)
        return prose[start : start + length]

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
            file.write(json.dumps(item) + "\n")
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


def eval_pair(folder: Path, items: int) -> tuple[Path, Path]:
    """Write a baseline run and a candidate run."""
    base, cand = (write_eval(folder / f"eval-{items}-{seed}.jsonl", items, seed) for seed in (1, 2))
    return base, cand


def jmeter_pair(folder: Path, requests: int) -> tuple[Path, Path]:
    base, cand = (write_jmeter(folder / f"load-{requests}-{seed}.jtl", requests, seed) for seed in (1, 2))
    return base, cand
