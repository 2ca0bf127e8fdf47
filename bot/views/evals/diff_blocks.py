"""A word diff as rich text: removed words struck through, and added words in bold."""

from collections.abc import Iterator, Sequence

from bot.views import blocks
from bot.views.blocks import Json, span
from bot.views.evals.diff import Piece

KEY = (span("removed", strike=True), span(" "), span("added", bold=True))
_CONTEXT = 80
# A span costs about as much of a view's size as this many characters.
_SPAN = 12


def pages(pieces: Sequence[Piece], length: int, *, context_only: bool = False) -> Iterator[list[Json]]:
    """With `context_only`, long unchanged stretches are cut to their ends."""
    page: list[Json] = []
    used = 0
    for text, style in _styled(pieces, context_only):
        step = min(length, blocks.TEXT_LIMIT // 2)
        for start in range(0, len(text), step):
            part = text[start : start + step]
            if page and used + len(part) > length:
                yield page
                page, used = [], 0
            page.append(span(part, **style))
            used += len(part) + _SPAN
    if page:
        yield page


def _styled(pieces: Sequence[Piece], context_only: bool) -> Iterator[tuple[str, dict[str, bool]]]:
    for position, (same, before, after) in enumerate(pieces):
        if not same:
            for text, style in ((before, "strike"), (after, "bold")):
                if words := text.rstrip():
                    yield words, {style: True}
                    # What was removed must not run into what was added.
                    yield text[len(words) :] or " " * bool(style == "strike" and after.strip()), {}
        elif context_only and len(after) > 3 * _CONTEXT:
            head = after[:_CONTEXT].rpartition(" ")[0] if position else ""
            tail = after[-_CONTEXT:].partition(" ")[2] if position + 1 < len(pieces) else ""
            yield f"{head} […] {tail}".lstrip(), {}
        else:
            yield after, {}
