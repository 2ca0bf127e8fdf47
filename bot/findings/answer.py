"""The shape of the model's answer. Nothing in it is trusted."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel, Field, create_model

from bot.findings.brief import Brief
from bot.findings.report import ReadingKind


class Theme(BaseModel):
    description: str
    items: list[str]


class ItemReading(BaseModel):
    item: str
    kind: ReadingKind
    why: str


class Answer(BaseModel):
    facts: list[str]
    themes: list[Theme]
    readings: list[ItemReading]
    actions: list[str]
    chart_metrics: list[str]


def shape_for(brief: Brief) -> type[Answer]:
    """With this brief's refs and bounds.

    The server is told them; what still breaks them is left out later.
    """
    refs = list(brief.cases)
    theme = create_model("Theme", __base__=Theme, items=_list(str, len(refs), refs))
    reading = create_model(
        "Reading", __base__=ItemReading, item=(str, Field(json_schema_extra=_one_of(refs)))
    )
    return create_model(
        "Answer",
        __base__=Answer,
        facts=_list(str, 6, brief.told),
        themes=_list(theme, min(4, len(refs))),
        readings=_list(reading, len(refs)),
        actions=_list(str, 4),
        chart_metrics=_list(str, 3, brief.metrics),
    )


def _list(kind: Any, most: int, choices: Collection[str] = ()) -> tuple[Any, Any]:
    told: dict[str, Any] = {
        "maxItems": most,
        **({"items": {"type": "string", **_one_of(choices)}} if choices else {}),
    }
    return list[kind], Field(json_schema_extra=told)


def _one_of(choices: Collection[str]) -> dict[str, Any]:
    return {"enum": list(choices)} if choices else {}


class ModelError(Exception):
    """The model gave no answer. The message is safe to post: it never repeats what the server said."""
