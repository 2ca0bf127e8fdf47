"""Helpers that clean, shorten and hash text from users."""

import re
import unicodedata
from collections import deque
from collections.abc import Sequence
from hashlib import blake2b
from itertools import repeat, starmap
from typing import Any

import msgspec

# This matches control characters, lone surrogates, and the overrides that reverse the text after them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_TYPOGRAPHY = str.maketrans({"—": "--", "–": "-", "‑": "-", "‘": "'", "’": "'", "“": '"', "”": '"'})
_sorted_json = msgspec.json.Encoder(order="sorted").encode
_new_hash = blake2b(digest_size=8).copy


def one_line(text: str) -> str:
    plain = composed(text) if text.isprintable() else _UNPRINTABLE.sub(" ", composed(without_colours(text)))
    return " ".join(plain.split())


def composed(text: str) -> str:
    """Normalise text to NFC, because macOS writes é as two characters and keyboards write it as one."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def without_colours(text: str) -> str:
    """Remove ANSI colour codes, which errors copied from a terminal contain."""
    return _COLOUR.sub("", text)


def fold(name: str) -> str:
    """Normalise a name for matching: ignore case, and undo the smart dashes and quotes of keyboards."""
    return name.casefold().translate(_TYPOGRAPHY)


def shorten(text: str, length: int) -> str:
    """Return one line of at most `length` characters.

    The middle is cut, as names tend to differ at the ends.
    """
    text = one_line(text)
    if len(text) <= length:
        return text
    tail = length // 3
    return f"{text[: length - tail - 1]}…{text[len(text) - tail :]}"


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else _sorted_json(value).decode()


def preview(value: Any, length: int) -> str:
    """Return the start of any JSON value, on one line."""
    if isinstance(value, dict) and all(isinstance(part, str) for part in value.values()):
        value = " · ".join(value[key] for key in sorted(value))
    text = as_text(value)[: length * 8]
    # Most texts are one line already, and these tests take less time than making sure of it.
    if not (text.isascii() and text.isprintable()) or "  " in text:
        text = one_line(text)
    text = text.strip()
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def fingerprint(value: Any) -> int:
    """Return a 64-bit hash of a JSON value, ignoring key order. It is stored, so it must not change."""
    return int.from_bytes(fingerprint_bytes(value), "big")


def fingerprint_bytes(value: Any) -> bytes:
    encoded = _sorted_json(value)
    if not encoded.isascii():
        encoded = composed(encoded.decode()).encode()
    # Copying a hash object costs half as much as creating one.
    digest = _new_hash()
    digest.update(encoded)
    return digest.digest()


def fingerprints(values: Sequence[Any]) -> bytes:
    """Return `fingerprint_bytes` of each value, joined. The loops are left to C, which halves the time."""
    encoded = [one if one.isascii() else composed(one.decode()).encode() for one in map(_sorted_json, values)]
    digests = list(starmap(_new_hash, repeat((), len(encoded))))
    deque(map(blake2b.update, digests, encoded), maxlen=0)
    return b"".join(map(blake2b.digest, digests))


def short_hash(value: Any, digits: int) -> str:
    return fingerprint_bytes(value).hex()[:digits]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(parts: list[str], most: int = 5) -> str:
    """Join the parts as `a, b and c`. Parts beyond `most` are only counted."""
    if len(parts) > most:
        parts = [*parts[:most], f"{len(parts) - most:,} more"]
    return " and ".join([", ".join(parts[:-1]), parts[-1]]) if len(parts) > 1 else "".join(parts)
