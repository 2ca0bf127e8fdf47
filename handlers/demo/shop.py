"""Generates made-up ten-minute load tests of a web shop. The seventh regresses and the eighth stops early."""

import math
import random
from collections.abc import Iterator
from pathlib import Path

from storage.model.labels import Labels

PROJECT = "web-shop"
RUNS = 8
REGRESSED, STOPPED = 7, 8

_SECONDS, _RAMP_S, _USERS = 600, 60, 40
# Each entry is a request's name, its share of the traffic and its usual median in milliseconds.
_REQUESTS = (
    ("home", 25, 32),
    ("search", 25, 85),
    ("product", 30, 48),
    ("add to cart", 10, 60),
    ("checkout", 7, 140),
    ("order status", 3, 40),
)


def labels(number: int) -> Labels:
    return {
        "name": f"shop-{number}",
        "project": PROJECT,
        "dataset": "browse-and-buy",
        "branch": "main",
        "status": "stopped" if number == STOPPED else "completed",
    }


def write(folder: Path, number: int) -> Path:
    """Write one run's folder, with a CSV file of requests and one of the server's CPU use."""
    folder = folder / f"shop-{number}"
    folder.mkdir()
    noise, seconds = random.Random(number), 260 if number == STOPPED else _SECONDS
    head = ["time,name,duration,ok,error,users"]
    (folder / "requests.csv").write_text(
        "\n".join([*head, *_requests(noise, seconds, number == REGRESSED), ""])
    )
    busy = 58 if number == REGRESSED else 41
    cpu = [f"{at},{4 + busy * _ramp(at) * noise.gauss(1, 0.06):.1f}" for at in range(0, seconds, 5)]
    (folder / "cpu.csv").write_text("\n".join(["time,shop_api_cpu_percent", *cpu, ""]))
    return folder


def _ramp(at_s: float) -> float:
    return min((at_s + 3) / _RAMP_S, 1)


def _requests(noise: random.Random, seconds: int, regressed: bool) -> Iterator[str]:
    """Yield CSV rows. A regressed run has slow searches, and failing checkouts after six minutes."""
    drift, slow_noise = noise.gauss(0, 0.015), 0.0
    for second in range(seconds):
        slow_noise = 0.9 * slow_noise + noise.gauss(0, 0.03)
        calls = max(round(noise.gauss(12, 1.5) * _ramp(second)), 1)
        for name, _, median in noise.choices(_REQUESTS, [share for _, share, _ in _REQUESTS], k=calls):
            slower = 2.1 if regressed and name == "search" else 1
            duration = median * slower * math.exp(drift + slow_noise + noise.gauss(0, 0.35))
            error = "Read timed out" if noise.random() < 0.001 else ""
            if regressed and name == "checkout" and second > 360 and noise.random() < 0.6:
                error = "HTTP 503: no payment connection is free"
            users = math.ceil(_USERS * _ramp(second))
            yield f"{second + noise.random():.3f},{name},{duration:.1f},{not error},{error},{users}"
