"""Defines and parses the model's answer, all of which is untrusted."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any, get_args

from pydantic import BaseModel, OnErrorOmit

from bot.ai.prompt import Brief
from bot.findings.report import ReadingKind


class ModelError(Exception):
    """The model gave no answer. The message is safe to post: it never repeats the server's free text."""


class Theme(BaseModel):
    description: str
    items: list[str]


class ItemReading(BaseModel):
    item: str
    kind: ReadingKind
    why: str


class Answer(BaseModel):
    """The model's answer. Some servers ignore the schema, so malformed entries are dropped one by one."""

    facts: list[OnErrorOmit[str]]
    themes: list[OnErrorOmit[Theme]] = []
    readings: list[OnErrorOmit[ItemReading]] = []
    actions: list[OnErrorOmit[str]]
    chart_metrics: list[OnErrorOmit[str]] = []


def schema_for(brief: Brief) -> dict[str, Any]:
    """Return the answer's JSON schema, in the subset that every server takes.

    Its enums hold refs and never a user's names. It has no bounds, since the report trims each list, and no
    field for which the brief has nothing to refer to.
    """
    text = {"type": "string"}
    fields = {"facts": _array(_one_of(brief.sent_facts) if brief.sent_facts else text)}
    if brief.cases:
        item = _one_of(brief.cases)
        fields["themes"] = _array(_object(description=text, items=_array(item)))
        fields["readings"] = _array(_object(item=item, kind=_one_of(get_args(ReadingKind)), why=text))
    fields["actions"] = _array(text)
    if brief.metrics:
        fields["chart_metrics"] = _array(_one_of(brief.metrics))
    return _object(**fields)


def parse_answer(text: str) -> Answer:
    """Find the answer in a reply, which may have a code fence, prose or earlier drafts around it."""
    decoder = json.JSONDecoder(strict=False)
    for opening in reversed(list(re.finditer(r'\{\s*"', text))):
        with suppress(ValueError, RecursionError):
            return Answer.model_validate(decoder.raw_decode(text, opening.start())[0])
    raise ModelError("the model's answer was not in the form asked for")


def _object(**fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _array(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _one_of(choices: Collection[str]) -> dict[str, Any]:
    return {"type": "string", "enum": list(choices)}
