"""Generates a made-up nightly series of 240 order questions, in which a prompt change breaks some answers."""

import random
from typing import Any

PROJECT = "order-bot"
STORED_NIGHTS = 6
"""The number of nights stored when the demo starts. The next one is the first with the bad prompt."""

_PRODUCTS = (
    *("two-person tent", "rain jacket", "trail runners", "down sleeping bag", "45-litre pack", "camp stove"),
    *("head torch", "water filter", "merino base layer", "trekking poles", "sleeping mat", "dry bag"),
)
# Each entry is a topic, a question, the right answer and a wrong one.
_TOPICS = (
    (
        "tracking",
        "Where is my {product}? Order {order}.",
        "Order {order} has left our warehouse, and your {product} should arrive in {days} days.",
        "I can't find an order with that number. Please check your confirmation email.",
    ),
    (
        "cancelling",
        "Please cancel the {product} in order {order}.",
        "Done. I've removed the {product} from order {order}, and ${price} is on its way back to your card.",
        "Done. I've cancelled all of order {order}.",
    ),
    (
        "refunds",
        "I sent back the {product} from order {order}. How much do I get?",
        "You get ${net}: the ${price} you paid, less the $6 return label.",
        "You get the full ${price} back.",
    ),
    (
        "exchanges",
        "Can I swap the {product} in order {order} for another colour?",
        "Yes. I've reserved the other colour and emailed a free label for order {order}.",
        "We don't offer exchanges. Please return it and order again.",
    ),
)
_ITEMS = 240


def night(number: int) -> dict[str, Any]:
    """Build one run. Every third night from the seventh, the prompt forgets the return label's fee."""
    forgets_fee = number > STORED_NIGHTS and (number - STORED_NIGHTS) % 3 == 1
    noise = random.Random(number)
    return {
        "format": "runcompare/1",
        "name": f"nightly-{number}",
        "project": PROJECT,
        "dataset": f"orders-{_ITEMS}",
        "branch": "main",
        "commit": f"{noise.getrandbits(28):07x}",
        "config": {"prompt": "short" if forgets_fee else "standard", "data": "made up for the demo"},
        "items": [_item(index, noise, forgets_fee) for index in range(_ITEMS)],
    }


def _item(index: int, noise: random.Random, forgets_fee: bool) -> dict[str, Any]:
    fixed = random.Random(-index - 1)
    topic, question, right, wrong = _TOPICS[index % len(_TOPICS)]
    price, difficulty, effort = fixed.randrange(24, 320), fixed.random(), fixed.lognormvariate(0, 0.3)
    facts = {"product": fixed.choice(_PRODUCTS), "order": 41000 + 37 * index, "days": fixed.randrange(2, 6)}
    facts |= {"price": price, "net": price - 6}
    broken_by_prompt = forgets_fee and topic == "refunds" and difficulty > 0.2
    correct = difficulty + noise.gauss(0, 0.02) < 0.93 and not broken_by_prompt
    tokens = round(2400 * effort * noise.lognormvariate(0, 0.08) * (0.8 if forgets_fee else 1))
    reason = "Agrees with the order record." if correct else "Does not agree with the order record."
    if not correct and topic == "refunds":
        reason = f"Promises ${price}, but the refund is ${price - 6} after the return label."
    return {
        "id": f"{topic}-{index // len(_TOPICS) + 1:02d}",
        "input": question.format(**facts),
        "expected": right.format(**facts),
        "output": (right if correct else wrong).format(**facts),
        "duration_s": round(2.4 * effort * noise.lognormvariate(0, 0.2), 3),
        "cost": round(tokens * 1.5e-6, 6),
        "tokens": tokens,
        "calls": 3,
        "tags": [topic],
        "checks": {"correct": {"passed": correct, "reason": reason}, "polite": True},
    }
