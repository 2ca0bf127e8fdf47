"""Checks the model's own sentences.

One with a figure, a claim about a measurement or a made-up id is dropped.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping

from bot.ai import vocabulary as words
from storage.text import fold, one_line

_LONGEST, _FEWEST_WORDS, _COPIED_WORDS = 260, 3, 7
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|\n+")
_ITEM_REF = re.compile(r"\[(I\d+)\]|\b(I\d+)\b")
_FACT_REF = re.compile(r"\s*[\[(]F\d+(?:, ?F\d+)*[\])]")
_PLAIN = re.compile(r"""[a-z ,.;:()'"`_-]+""")
_QUOTED = re.compile(r"""(?<![a-z])(["'`])(.+?)\1(?![a-z])""")
_JOINED = re.compile(r"[a-z]+(?:[-_.:][a-z]+)+")
_ADJECTIVE = re.compile(r"\b(?:the|an?|its) [a-z]+(?:-[a-z]+)+ (?!item|case|test|question|and|or)(?=[a-z])")
_CALLED = re.compile(
    r"\b(?:items?|cases?|ids?|tests?) (?:called |named )([a-z]+)|\b(?:item|case|id) ([b-z])\b"
)
_WORD = re.compile(r"[^\W_]+")
_KNOWN = "it"


class Guard:
    def __init__(
        self, items: Mapping[str, str], names: Iterable[str], texts: Iterable[str], shown: str
    ) -> None:
        """`items` maps refs to ids.

        `names` may be repeated as they are; `texts` must not be. `shown` is the prompt.
        """
        self._items = items
        self._shown = fold(shown)
        self._texts = [f" {' '.join(_WORD.findall(fold(text)))} " for text in texts]
        # A name that is a plain word, a phrase or a number gets no such leave: it could carry a claim.
        odd = {
            n
            for n in map(fold, (*names, *items.values()))
            if re.fullmatch(r"(?=.*[a-z])(?=.*[^a-z])[\w./:+-]+", n)
        }
        listed = "|".join(map(re.escape, sorted(odd, key=len, reverse=True))) or "(?!)"
        self._names = re.compile(rf"(?<![\w-])(?:{listed})(?![\w-]|\.\w)")

    def description(self, text: str, about: Collection[str]) -> str:
        """What survives of a theme or a reading. It may name only the items that it is `about`."""
        return " ".join(self._kept(text, about, action=False)[:2])

    def action(self, text: str) -> str:
        return " ".join(self._kept(text, self._items, action=True)[:2])

    def _kept(self, text: str, about: Collection[str], *, action: bool) -> list[str]:
        kept = []
        for part in _SENTENCE_END.split(text[:2000]):
            sentence = _FACT_REF.sub("", one_line(unicodedata.normalize("NFKC", part)))
            refs = {match[1] or match[2] for match in _ITEM_REF.finditer(sentence)}
            if refs <= set(about) and self._allows(fold(_ITEM_REF.sub(_KNOWN, sentence)), action):
                sentence = _ITEM_REF.sub(
                    lambda match: self._items[match[1] or match[2]], sentence[0].upper() + sentence[1:]
                )
                kept.append(sentence if sentence.endswith((".", '."', ".”")) else f"{sentence}.")
        return kept

    def _allows(self, sentence: str, action: bool) -> bool:
        bare = self._names.sub(_KNOWN, sentence).replace("e.g.", "like").replace("i.e.", "meaning")
        # This also shuts out digits, links, mentions, markup and other scripts.
        if len(sentence) > _LONGEST or not _PLAIN.fullmatch(bare):
            return False
        spoken = " ".join(_WORD.findall(bare))
        if spoken.count(" ") + 1 < _FEWEST_WORDS or not words.ENGLISH.search(spoken):
            return False
        if action and not words.ACTION.match(bare):
            return False
        claims = " ".join(_WORD.findall(words.TO_MEASURE.sub(_KNOWN, bare))) if action else spoken
        if any(
            kind.search(claims) for kind in (words.QUANTITY, words.MEASURE, words.JUDGEMENT, words.DECISION)
        ):
            return False
        return not self._invents(bare) and not self._copies(sentence)

    def _invents(self, bare: str) -> bool:
        """Whatever is quoted, or looks like an id or an address, must come from what the model was shown."""
        nouns = _JOINED.findall(_ADJECTIVE.sub("", bare))
        joined = [word for word in nouns if not words.COMPOUND.fullmatch(word)]
        if any("." in word or ":" in word for word in joined):
            return True
        quoted = [match[2].strip(".,") for match in _QUOTED.finditer(bare)]
        called = [match[1] or f"item {match[2]}" for match in _CALLED.finditer(bare)]
        return any(name not in self._shown for name in (*joined, *quoted, *called))

    def _copies(self, sentence: str) -> bool:
        """A sentence that an item's text dictated."""
        own = _WORD.findall(sentence)
        length = min(len(own), _COPIED_WORDS)
        runs = [f" {' '.join(own[start : start + length])} " for start in range(len(own) - length + 1)]
        return any(run in text for run in runs for text in self._texts)
