"""Prepares request names and error messages for storage: no secrets, no ids, and a bounded size."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from storage.formats.load.texts import Texts
from storage.model.runs import Notice
from storage.text import one_line, short_hash, shorten

MAX_NAMES = 2000
MAX_MESSAGES = 1000
MAX_LENGTH = 300
OTHER_NAMES = "(other requests)"
OTHER_MESSAGES = "(other errors)"
UNNAMED = "(no name)"
NO_MESSAGE = "(no message)"
MAX_SCANNED_CHARS = 2000
"""The number of characters of a name or message that are examined. The rest is dropped."""
_CACHE_SIZE = 50_000

# This finds the start of a query, a fragment with values or a session id, after a path or with a `key=`.
_QUERY = re.compile(
    r"(?P<path>/[^\s?/]*)\?(?=[^\s'\")])|\?(?=[^\s?=]*=)|#(?=[\w/]+=)|%3F(?=[\w.-]+(=|%3D))|;(?=jsessionid=)",
    re.IGNORECASE,
)
# A query's values may hold spaces, so it continues for as long as another `&key=` follows.
_QUERY_REST = re.compile(r"\S*(?:[^&]{0,200}&[\w.%\[\];-]+=\S*)*")
_CLOSING = "'\")]}>,.:;"
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_REDIRECT = re.compile(r" Redirect \d+$")
_PATH = re.compile(r"(://[^/\s]*|(?<![\w/.:-])[a-z_-]*(?=/[^/]))(/\S*)")
_ID = re.compile(
    r"""(?<=/)
    (?: [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12} | \d{4}-\d\d-\d\d | \d+
      | (?=[a-f]*\d)[0-9a-f]{12,} | (?=(?:[a-z]*\d){3})[0-9a-z]{20,} )
    (?= (?:\.[a-z]\w{1,4})? (?:-\d+)? (?:/|[\]'")}>,.:;]*$) )""",
    re.IGNORECASE | re.VERBOSE,
)


def without_queries(text: str) -> str:
    """Return free text on one line, without the parts of its URLs that may hold secrets."""
    rest, kept = _CREDENTIALS.sub("", one_line(text[:MAX_SCANNED_CHARS])), ""
    while found := _QUERY.search(rest):
        query = _QUERY_REST.match(rest, found.end())
        assert query is not None
        kept += rest[: found.start()] + (found["path"] or "")
        rest = rest[found.end() + len(query[0].rstrip(_CLOSING)) :]
    return kept + rest


def bare_name(text: str) -> str:
    """Return a name without its query. Gatling's redirect suffix is kept, since it marks another request."""
    name = _CREDENTIALS.sub("", one_line(text[:MAX_SCANNED_CHARS]))
    if found := _QUERY.search(name):
        redirect = _REDIRECT.search(name)
        kept = name[: found.start()] + (found["path"] or "")
        # What is left may still end in a session id.
        name = without_queries(kept) + (redirect[0] if redirect else "")
    return name or UNNAMED


def fold_ids(text: str) -> str:
    """Replace the ids in URL paths, so that `/products/17` becomes `/products/{id}`."""
    return _PATH.sub(lambda found: found[1] + _ID.sub("{id}", found[2]), text) if "/" in text else text


class TextCodes(dict[str, int]):
    """Maps raw text from a file to a small integer code. Text seen before costs one dict lookup."""

    def __init__(self, noun: str, tidy: Callable[[str], str], most: int, other: str) -> None:
        self.texts: list[str] = []
        self._noun, self._tidy, self._most, self._other = noun, tidy, most, other
        self._codes: dict[str, int] = {}
        self._shortened = False

    def __missing__(self, raw: str) -> int:
        text = self._tidy(raw)
        if len(text) > MAX_LENGTH:
            self._shortened = True
            text = f"{shorten(text, MAX_LENGTH - 8)} #{short_hash(text, 6)}"
        code = self.code_of(text if text in self._codes or len(self.texts) < self._most else self._other)
        if len(self) >= _CACHE_SIZE:
            self.clear()
        if len(raw) <= MAX_SCANNED_CHARS:
            self[raw] = code
        return code

    def code_of(self, text: str) -> int:
        """Return the code of text that is already clean."""
        if text not in self._codes:
            self._codes[text] = len(self.texts)
            self.texts.append(text)
        return self._codes[text]

    def of(self, column: Texts) -> NDArray[np.uint16]:
        return np.fromiter(map(self.__getitem__, column.distinct), np.uint16)[column.which]

    def text(self, raw: str) -> str:
        return self.texts[self[raw]]

    def notices(self) -> list[Notice]:
        notices = []
        if self._other in self._codes:
            text = (
                f"The file has too many different {self._noun}s. The first {self._most:,} are kept apart, "
                f"and the rest are counted together as “{self._other}”."
            )
            notices.append(Notice("too_many_names", text))
        if self._shortened:
            notices.append(Notice("long_names", f"Long {self._noun}s were cut to {MAX_LENGTH} characters."))
        return notices


def request_names(tidy: Callable[[str], str] = lambda raw: fold_ids(bare_name(raw))) -> TextCodes:
    return TextCodes("request name", tidy, MAX_NAMES, OTHER_NAMES)


def error_messages() -> TextCodes:
    """Return codes for error messages. Code 0 means success, so a failure with no message gets another."""
    messages = TextCodes(
        "error message",
        lambda raw: fold_ids(without_queries(raw)) or NO_MESSAGE,
        MAX_MESSAGES,
        OTHER_MESSAGES,
    )
    messages.code_of("")
    return messages


def script_names(noun: str) -> TextCodes:
    """Return codes for the other names that a script defines: checks and thresholds."""
    return TextCodes(noun, without_queries, MAX_MESSAGES, f"(other {noun}s)")
