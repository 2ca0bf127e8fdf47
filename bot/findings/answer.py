"""The shape of the model's answer. Nothing in it is trusted."""

from typing import Any

from pydantic import BaseModel, Field

from bot.findings.brief import MOST_ITEMS
from bot.findings.report import ReadingKind


def _at_most(most: int) -> Any:
    """Told to the server, so that a small model stops, but not enforced here: the excess is just left out."""
    return Field(json_schema_extra={"maxItems": most})


class Theme(BaseModel):
    description: str
    items: list[str] = _at_most(MOST_ITEMS)


class ItemReading(BaseModel):
    item: str
    kind: ReadingKind
    why: str


class Answer(BaseModel):
    facts: list[str] = _at_most(8)
    themes: list[Theme] = _at_most(4)
    readings: list[ItemReading] = _at_most(MOST_ITEMS)
    actions: list[str] = _at_most(4)
    chart_metrics: list[str] = _at_most(3)


class ModelError(Exception):
    """The model gave no answer. The message is safe to post: it never repeats what the server said."""
