"""The bounds on an item's steps and passages, and how their long texts are cut."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from storage.text import fingerprints, short_hash

MOST_STEPS = 200
MOST_PASSAGES = 50
_CUT = re.compile(r"… \[[\d,]+ characters, #([0-9a-f]{8})\]\Z")


def cut(text: str, length: int, whole: str | None = None) -> str:
    """Cut a text, and end it with the size and hash of the whole, so that different texts stay different."""
    whole = whole or text
    if len(whole) <= length:
        return text
    return f"{text[:length]}… [{len(whole):,} characters, #{short_hash(whole, 8)}]"


def text_numbers(texts: Sequence[str | None]) -> NDArray[np.int64]:
    """Return `text_key` of each text as a number, or 0 if it has none."""
    numbers = np.frombuffer(fingerprints(texts), ">u4")[::2].astype(np.int64)
    for position in [n for n, text in enumerate(texts) if not text or text[-1] == "]"]:
        numbers[position] = int(text_key(texts[position]) or "0", 16)
    return numbers


def text_key(text: str | None) -> str:
    """Return a hash of the whole text, wherever it was cut."""
    if not text:
        return ""
    ending = _CUT.search(text, max(len(text) - 50, 0)) if text.endswith("]") else None
    return ending[1] if ending else short_hash(text, 8)
