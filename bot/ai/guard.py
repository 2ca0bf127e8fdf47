"""Filters the sentences that the model writes.

A sentence is dropped if it has a figure, a claim about a measurement or a made-up id.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping

from bot.ai import vocabulary as words
from storage.text import fold, one_line

_LONGEST_SENTENCE, _FEWEST_WORDS, _COPIED_WORDS = 260, 3, 7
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
_PLACEHOLDER = "it"
"""Replaces refs and exempt names while a sentence is checked."""


class Guard:
    def __init__(
        self, items: Mapping[str, str], names: Iterable[str], texts: Iterable[str], prompt: str
    ) -> None:
        """Build the guard for the answer to `prompt`.

        `items` maps refs to item ids. The model may repeat `names` verbatim, but must not copy from `texts`.
        """
        self._items = items
        self._prompt = fold(prompt)
        self._texts = [f" {' '.join(_WORD.findall(fold(text)))} " for text in texts]
        # Only names that look like identifiers are exempt from the checks. A plain word, a phrase or a
        # number is not, because it could carry a claim.
        identifiers = {
            n
            for n in map(fold, (*names, *items.values()))
            if re.fullmatch(r"(?=.*[a-z])(?=.*[^a-z])[\w./:+-]+", n)
        }
        alternatives = "|".join(map(re.escape, sorted(identifiers, key=len, reverse=True))) or "(?!)"
        self._exempt_names = re.compile(rf"(?<![\w-])(?:{alternatives})(?![\w-]|\.\w)")

    def description(self, text: str, about: Collection[str]) -> str:
        """Return up to two allowed sentences of a theme or reading. They may cite only refs in `about`."""
        return " ".join(self._allowed_sentences(text, about, action=False)[:2])

    def action(self, text: str) -> str:
        """Return up to two allowed sentences of a recommended action."""
        return " ".join(self._allowed_sentences(text, self._items, action=True)[:2])

    def _allowed_sentences(self, text: str, about: Collection[str], *, action: bool) -> list[str]:
        """Return the sentences that pass, with item refs replaced by ids."""
        kept = []
        for part in _SENTENCE_END.split(text[:2000]):
            sentence = _FACT_REF.sub("", one_line(unicodedata.normalize("NFKC", part)))
            refs = {match[1] or match[2] for match in _ITEM_REF.finditer(sentence)}
            if refs <= set(about) and self._allows(fold(_ITEM_REF.sub(_PLACEHOLDER, sentence)), action):
                sentence = _ITEM_REF.sub(
                    lambda match: self._items[match[1] or match[2]], sentence[0].upper() + sentence[1:]
                )
                kept.append(sentence if sentence.endswith((".", '."', ".”")) else f"{sentence}.")
        return kept

    def _allows(self, sentence: str, action: bool) -> bool:
        masked = (
            self._exempt_names.sub(_PLACEHOLDER, sentence).replace("e.g.", "like").replace("i.e.", "meaning")
        )
        # This also rejects digits, links, mentions, markup and other scripts.
        if len(sentence) > _LONGEST_SENTENCE or not _PLAIN.fullmatch(masked):
            return False
        words_only = " ".join(_WORD.findall(masked))
        if words_only.count(" ") + 1 < _FEWEST_WORDS or not words.ENGLISH.search(words_only):
            return False
        if action and not words.ACTION.match(masked):
            return False
        claims = " ".join(_WORD.findall(words.TO_MEASURE.sub(_PLACEHOLDER, masked))) if action else words_only
        if any(
            kind.search(claims) for kind in (words.QUANTITY, words.MEASURE, words.JUDGEMENT, words.DECISION)
        ):
            return False
        return not self._invents_name(masked) and not self._copies_item_text(sentence)

    def _invents_name(self, masked: str) -> bool:
        """Tell whether the sentence has an address, or a quotation or id that is not in the prompt."""
        nouns = _JOINED.findall(_ADJECTIVE.sub("", masked))
        joined = [word for word in nouns if not words.COMPOUND.fullmatch(word)]
        if any("." in word or ":" in word for word in joined):
            return True
        quoted = [match[2].strip(".,") for match in _QUOTED.finditer(masked)]
        called = [match[1] or f"item {match[2]}" for match in _CALLED.finditer(masked)]
        return any(name not in self._prompt for name in (*joined, *quoted, *called))

    def _copies_item_text(self, sentence: str) -> bool:
        """Tell whether the sentence repeats a run of words from an item, which may be a prompt injection."""
        tokens = _WORD.findall(sentence)
        length = min(len(tokens), _COPIED_WORDS)
        ngrams = [
            f" {' '.join(tokens[start : start + length])} " for start in range(len(tokens) - length + 1)
        ]
        return any(ngram in text for ngram in ngrams for text in self._texts)
