"""Request names and error messages as they are stored: without secrets or ids, and bounded."""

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
LOOKED_AT = 2000
"""Characters of a name or message. The rest is dropped unread."""
_REMEMBERED = 50_000

# A query, a fragment with values or a session id: after a path, or wherever it holds a `key=`.
_QUERY = re.compile(
    r"(?P<path>/[^\s?/]*)\?(?=[^\s'\")])|\?(?=[^\s?=]*=)|#(?=[\w/]+=)|%3F(?=[\w.-]+(=|%3D))|;(?=jsessionid=)",
    re.IGNORECASE,
)
# Its values may hold spaces, so it runs on for as long as another `&key=` follows.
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
    """Free text on one line, less the parts of its addresses that may hold secrets."""
    rest, kept = _CREDENTIALS.sub("", one_line(text[:LOOKED_AT])), ""
    while found := _QUERY.search(rest):
        query = _QUERY_REST.match(rest, found.end())
        assert query is not None
        kept += rest[: found.start()] + (found["path"] or "")
        rest = rest[found.end() + len(query[0].rstrip(_CLOSING)) :]
    return kept + rest


def bare_name(text: str) -> str:
    """A name up to its query. Gatling's mark of a redirect stays, since that is another request."""
    name = _CREDENTIALS.sub("", one_line(text[:LOOKED_AT]))
    if found := _QUERY.search(name):
        redirect = _REDIRECT.search(name)
        kept = name[: found.start()] + (found["path"] or "")
        # What is left may still end in a session id.
        name = without_queries(kept) + (redirect[0] if redirect else "")
    return name or UNNAMED


def fold_ids(text: str) -> str:
    """`/products/17` as `/products/{id}`."""
    return _PATH.sub(lambda found: found[1] + _ID.sub("{id}", found[2]), text) if "/" in text else text


class Codes(dict[str, int]):
    """From text as a file has it to a small number. Looking up what was seen before costs one dict access."""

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
        if len(self) >= _REMEMBERED:
            self.clear()
        if len(raw) <= LOOKED_AT:
            self[raw] = code
        return code

    def code_of(self, text: str) -> int:
        """For text that needs no tidying."""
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


def request_names(tidy: Callable[[str], str] = lambda raw: fold_ids(bare_name(raw))) -> Codes:
    return Codes("request name", tidy, MAX_NAMES, OTHER_NAMES)


def error_messages() -> Codes:
    """Code 0 is no error, so a failure that has no message gets another."""
    messages = Codes(
        "error message",
        lambda raw: fold_ids(without_queries(raw)) or NO_MESSAGE,
        MAX_MESSAGES,
        OTHER_MESSAGES,
    )
    messages.code_of("")
    return messages


def script_names(noun: str) -> Codes:
    """For what else a script names: checks and thresholds."""
    return Codes(noun, without_queries, MAX_MESSAGES, f"(other {noun}s)")
