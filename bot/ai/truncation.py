"""Detects from a reply's token count that the server truncated the prompt."""

import re

from openai.types import CompletionUsage

# Tokenizers give each of these a token or more: three Chinese characters, a word, or a run of
# punctuation. Bytes give no lower bound, since one token can hold a long word or a whole ruled line.
_HAN = r"\u4e00-\u9fff"
_PUNCTUATION = r"!-&(-/:-@\[-`{-~"
_PIECE = re.compile(rf"[{_HAN}]{{3}}|(?:(?![{_HAN}]{{3}})[^\s{_PUNCTUATION}])+|[{_PUNCTUATION}]{{2,}}")
_MARGIN = 0.9
# No context is this small. A lower count is a placeholder, or covers only what was not cached.
_SMALLEST_CONTEXT = 256


def tokens_if_cut(prompt: str, usage: CompletionUsage | None) -> int | None:
    """Return the server's token count if it is too low for the whole prompt, and otherwise None."""
    # The openai package does not validate a reply, so any field may be missing or of another type.
    counted = getattr(usage, "prompt_tokens", None)
    cached = getattr(getattr(usage, "prompt_tokens_details", None), "cached_tokens", None)
    if not isinstance(counted, int):
        return None
    if isinstance(cached, int) and cached > counted:
        # Cached tokens are normally part of the count, but these cannot be.
        counted += cached
    return counted if _SMALLEST_CONTEXT <= counted < fewest_tokens(prompt) else None


def fewest_tokens(text: str) -> int:
    """Return a lower bound on the number of tokens in a text, for any tokenizer."""
    return int(len(_PIECE.findall(text)) * _MARGIN)
