"""Reduces an item's trace, error and output to what a search for causes needs, so that it reads no text.

A trait is a name, `kind:subject`, with a number. Names are stored, so a kind must keep its meaning.
"""

import re
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from storage.model.runs import Item
from storage.model.traces import MOST_PASSAGES, MOST_STEPS, text_key, text_numbers
from storage.text import one_line, preview, shorten

OPEN_END, REFUSAL = 1, 2
"""The flags of an output: it ends without punctuation; it begins by declining."""

SHORTEST_OPEN = 30
_CALLS = ("tool", "retrieval")
_REFUSAL_STARTS = np.array([word[0] for word in ("I", "Sorry", "Unfortunately", "Apologies", "My apologies")])
_REFUSES = re.compile(
    r"(?:(?:I|Sorry|Unfortunately|As an|Apologies|My apologies)\b.{0,80}?\b)?"
    r"I(?: can(?:no|['’])t| won['’]t| will not| must decline|(?: am|['’]m) (?:unable|not able) to)"
    r"(?: be able to)? (?:help|assist|provide|comply|fulfil|answer|do th|share|discuss|engage)",
    re.DOTALL,
)
# What differs between errors of one kind: quotations, and words with digits other than an HTTP status.
_PARTICULARS = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*"|(?![45]\d\d\b(?!\.\d))[\w.-]*\d[\w.-]*)""")


class Trait(StrEnum):
    STEPS = "steps"
    """The number of steps. Only an item whose steps are all known has it."""
    CALL = "call"
    """A tool or retriever that was called, with a hash of its first input."""
    RESULT = "result"
    """The same, with a hash of its first output."""
    FAILURE = "failure"
    PASSAGES = "passages"
    """The number of passages. Only an item whose passages are all known has it."""
    PASSAGE = "passage"
    ERROR = "error"

    def of(self, subject: str = "") -> str:
        return f"{self}:{subject}"


_STEPS, _PASSAGES, _PASSAGE = Trait.STEPS.of(), Trait.PASSAGES.of(), Trait.PASSAGE.of()


def traits_of(items: Sequence[Item]) -> tuple[list[str], NDArray[np.int64], NDArray[np.int64]]:
    """Return the name, the row and the number of each trait of the items."""
    names: list[str] = []
    counted: dict[int, int] = {}
    hashed: list[int] = []
    texts: list[str | None] = []
    ends = []
    for item in items:
        if item.error is not None:
            names.append(Trait.ERROR.of(error_kind(item.error)))
        if (item.steps or item.no_steps) and len(item.steps) < MOST_STEPS:
            counted[len(names)] = len(item.steps)
            names.append(_STEPS)
            calls = [(_names(step.name or step.kind), step) for step in item.steps if step.kind in _CALLS]
            for (call, result, _), first in dict(reversed(calls)).items():
                hashed.append(len(names))
                names += call, result
                texts += first.input, first.output
            names += {failure: None for (_, _, failure), step in calls if step.error}
        if 0 < len(item.context) < MOST_PASSAGES:
            counted[len(names)] = len(item.context)
            names.append(_PASSAGES)
            names += map(_passage_name, dict.fromkeys(item.context))
        ends.append(len(names))
    sizes = np.diff([0, *ends]).astype(np.int64)
    numbers = np.zeros(len(names), np.int64)
    numbers[list(counted)] = list(counted.values())
    numbers[np.add.outer(np.array(hashed, np.int64), (0, 1)).ravel()] = text_numbers(texts)
    return names, np.repeat(np.arange(len(ends)), sizes), numbers


@lru_cache(maxsize=1024)
def _passage_name(passage: str) -> str:
    return f"{_PASSAGE}{_opening(passage)} #{text_key(passage)}"


@lru_cache(maxsize=1024)
def _names(tool: str) -> tuple[str, ...]:
    return tuple(trait.of(shorten(tool, 60)) for trait in (Trait.CALL, Trait.RESULT, Trait.FAILURE))


def error_kind(error: str) -> str:
    """Return the line of an error that says what happened, without its ids and amounts."""
    lines = error.strip().splitlines() or [""]
    line = lines[-1] if lines[0].startswith("Traceback") else lines[0]
    return preview(_PARTICULARS.sub("…", one_line(line[:300])), 70)


def output_shapes(outputs: Sequence[object]) -> tuple[NDArray[np.int32], NDArray[np.int8]]:
    """Return each output's length, or -1 if it is no text, and its flags."""
    # This runs for every item of every run, so the loops are left to C where they can be.
    texts = [text if type(text) is str else "" for text in outputs]
    lengths = np.fromiter(map(len, texts), np.int32, len(texts))
    firsts, lasts = (_characters_at(texts, end) for end in (0, -1))
    open_end = np.strings.isalnum(lasts) | (lasts == ",")
    flags = np.where(open_end & (lengths >= SHORTEST_OPEN), OPEN_END, 0).astype(np.int8)
    for row in np.flatnonzero((firsts[:, None] == _REFUSAL_STARTS).any(axis=1)).tolist():
        if _REFUSES.match(texts[row]):
            flags[row] |= REFUSAL
    empty = np.flatnonzero(lengths == 0)
    lengths[empty] = [-(outputs[row] != "") for row in empty.tolist()]
    return lengths, flags


def _characters_at(texts: list[str], position: int) -> NDArray[np.str_]:
    joined = "".join([text[position] if text else " " for text in texts])
    return np.frombuffer(joined.encode("utf-32-le", "replace"), "<U1")


def _opening(passage: str) -> str:
    """Return a passage's first words. A cut within one could turn 30 into 3."""
    start = preview(passage, 60)
    return start.rpartition(" ")[0] + "…" if start.endswith("…") and " " in start[30:] else start
