"""Block Kit's rules and limits. A block or field that the page cannot draw is refused, not waved through."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

Json = dict[str, Any]
Rule = Callable[[Any, str], Iterator[str]]
"""Given a value and its JSON pointer, says what is wrong with it."""

MAX_BLOCKS = {"message": 50, "modal": 100}
MAX_VIEW_BYTES = 250_000
MAX_TABLE_TEXT = 10_000
# Slack publishes no figure; it has refused a message with 11,341 characters of text.
MAX_MESSAGE_TEXT = 11_000


def problem(text: str, pointer: str) -> str:
    return f"{text} [json-pointer:{pointer}]"


def length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def walk(value: Any) -> Iterator[Json]:
    """Every object within a value."""
    if isinstance(value, dict):
        yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from walk(part)


def text_length(value: Any) -> int:
    return sum(length(node["text"]) for node in walk(value) if isinstance(node.get("text"), str))


def _that(holds: Callable[[Any], object], text: str) -> Rule:
    return lambda value, pointer: iter(()) if holds(value) else iter([problem(text, pointer)])


def _string(most: int, least: int = 1) -> Rule:
    return _that(
        lambda value: isinstance(value, str) and least <= length(value) <= most,
        f"must be text of {least} to {most} characters",
    )


def _one_of(*values: str) -> Rule:
    return _that(lambda value: value in values, f"must be one of {', '.join(values)}")


def _integer(least: int, most: int) -> Rule:
    return _that(
        lambda value: isinstance(value, int) and least <= value <= most, f"must be {least} to {most}"
    )


def _list(each: Rule, most: int, least: int = 1) -> Rule:
    def rule(value: Any, pointer: str) -> Iterator[str]:
        if not isinstance(value, list) or not least <= len(value) <= most:
            yield problem(f"must be a list of {least} to {most} items", pointer)
            return
        for index, part in enumerate(value):
            yield from each(part, f"{pointer}/{index}")

    return rule


def _object(required: dict[str, Rule], **optional: Rule) -> Rule:
    def rule(value: Any, pointer: str) -> Iterator[str]:
        if not isinstance(value, dict):
            yield problem("must provide an object", pointer)
            return
        yield from (
            problem(f"missing required field: {key}", pointer) for key in required if key not in value
        )
        for key, part in value.items():
            if check := required.get(key) or optional.get(key):
                yield from check(part, f"{pointer}/{key}")
            elif key != "type":
                yield problem(f"invalid additional property: {key}", pointer)

    return rule


def _typed(**kinds: Rule) -> Rule:
    def rule(value: Any, pointer: str) -> Iterator[str]:
        kind = value.get("type") if isinstance(value, dict) else None
        if isinstance(kind, str) and kind in kinds:
            return kinds[kind](value, pointer)
        return iter([problem(f"unsupported type: {kind}", f"{pointer}/type")])

    return rule


def _both(shape: Rule, extra: Rule) -> Rule:
    """`extra` may rely on the shape being right."""
    return lambda value, pointer: iter(list(shape(value, pointer)) or list(extra(value, pointer)))


_BOOLEAN = _that(lambda value: isinstance(value, bool), "must be a boolean")
_ID = _string(255)


def _plain(most: int) -> Rule:
    return _typed(plain_text=_object({"text": _string(most)}, emoji=_BOOLEAN))


def _text(most: int) -> Rule:
    return _typed(plain_text=_plain(most), mrkdwn=_object({"text": _string(most)}, verbatim=_BOOLEAN))


_OPTION = _object({"text": _plain(75), "value": _string(75)}, description=_plain(75))


def _choice(most: int, **optional: Rule) -> Rule:
    def initial_is_offered(element: Json) -> bool:
        initial = element.get("initial_options") or [element.get("initial_option")]
        return all(option is None or option in element["options"] for option in initial)

    shape = _object({"options": _list(_OPTION, most)}, action_id=_ID, **optional)
    return _both(shape, _that(initial_is_offered, "an initial option must be one of the options"))


_CHOICES = {
    "static_select": _choice(100, initial_option=_OPTION, placeholder=_plain(150)),
    "radio_buttons": _choice(10, initial_option=_OPTION),
    "checkboxes": _choice(10, initial_options=_list(_OPTION, 10)),
}
_CONTROL = _typed(
    button=_object(
        {"text": _plain(75)},
        action_id=_ID,
        value=_string(2000),
        url=_string(3000),
        style=_one_of("primary", "danger"),
        accessibility_label=_string(75),
    ),
    overflow=_choice(5),
    **_CHOICES,
)
_TEXT_INPUT = _object(
    {},
    action_id=_ID,
    initial_value=_string(3000, 0),
    placeholder=_plain(150),
    multiline=_BOOLEAN,
    max_length=_integer(1, 3000),
)

_STYLE = _object({}, bold=_BOOLEAN, italic=_BOOLEAN, strike=_BOOLEAN, code=_BOOLEAN)
_SPAN = _typed(
    text=_object({"text": _string(3000)}, style=_STYLE),
    link=_object({"url": _string(3000)}, text=_string(3000), style=_STYLE),
    user=_object({"user_id": _ID}, style=_STYLE),
    broadcast=_object({"range": _one_of("here", "channel", "everyone")}),
)
_SPANS = _object({"elements": _list(_SPAN, 10_000)})
_RICH_TEXT = _object(
    {
        "elements": _list(
            _typed(
                rich_text_section=_SPANS,
                rich_text_preformatted=_SPANS,
                rich_text_quote=_SPANS,
                rich_text_list=_object(
                    {
                        "style": _one_of("bullet", "ordered"),
                        "elements": _list(_typed(rich_text_section=_SPANS), 10_000),
                    }
                ),
            ),
            10_000,
        )
    },
    block_id=_ID,
)

_FILE_ID = _that(
    lambda value: isinstance(value, str) and re.fullmatch(r"F[A-Z0-9]{8,}", value), "invalid slack file"
)
_ANY_SURFACE = {
    "section": _both(
        _object({}, block_id=_ID, text=_text(3000), fields=_list(_text(2000), 10), accessory=_CONTROL),
        _that(lambda block: "text" in block or "fields" in block, "must provide text or fields"),
    ),
    "header": _object({"text": _plain(150)}, block_id=_ID),
    "divider": _object({}, block_id=_ID),
    "context": _object({"elements": _list(_text(3000), 10)}, block_id=_ID),
    "actions": _both(
        _object({"elements": _list(_CONTROL, 25)}, block_id=_ID),
        _that(lambda block: _distinct(block["elements"], "action_id"), "action_id must be unique in a block"),
    ),
    "image": _object(
        {"alt_text": _string(2000), "slack_file": _object({"id": _FILE_ID})}, block_id=_ID, title=_plain(2000)
    ),
    "rich_text": _RICH_TEXT,
}
_TABLE = _object(
    {"rows": _list(_list(_typed(raw_text=_object({"text": _string(3000)}), rich_text=_RICH_TEXT), 20), 100)},
    block_id=_ID,
    column_settings=_list(_object({}, align=_one_of("left", "center", "right"), is_wrapped=_BOOLEAN), 20),
)
_INPUT = _object(
    {"label": _plain(2000), "element": _typed(plain_text_input=_TEXT_INPUT, **_CHOICES)},
    block_id=_ID,
    hint=_plain(2000),
    optional=_BOOLEAN,
)


def _distinct(nodes: list[Json], key: str) -> bool:
    ids = [node[key] for node in nodes if key in node]
    return len(set(ids)) == len(ids)


def _blocks(surface: str, **extra: Rule) -> Rule:
    shape = _list(_typed(**_ANY_SURFACE, **extra), MAX_BLOCKS[surface], least=0)
    return _both(shape, _that(lambda blocks: _distinct(blocks, "block_id"), "block_id must be unique"))


def _tables_fit(blocks: list[Json], pointer: str) -> Iterator[str]:
    tables = [block for block in blocks if block["type"] == "table"]
    if len(tables) > 1:
        yield problem("only_one_table_allowed", pointer)
    if text_length(tables) > MAX_TABLE_TEXT:
        yield problem(f"tables hold at most {MAX_TABLE_TEXT} characters", pointer)


_MESSAGE = _both(_blocks("message", table=_TABLE), _tables_fit)
_VIEW = _both(
    _typed(
        modal=_object(
            {"title": _plain(24), "blocks": _blocks("modal", input=_INPUT)},
            close=_plain(24),
            submit=_plain(24),
            private_metadata=_string(3000, 0),
            callback_id=_string(255, 0),
        )
    ),
    _that(
        lambda view: "submit" in view or all(block["type"] != "input" for block in view["blocks"]),
        "must define submit to use an input block",
    ),
)


def message_problems(blocks: Any) -> list[str]:
    return list(_MESSAGE(blocks, "/blocks"))


def view_problems(view: Any) -> list[str]:
    return list(_VIEW(view, "/view"))


def view_is_too_large(view: Any) -> bool:
    return len(json.dumps(view)) > MAX_VIEW_BYTES
