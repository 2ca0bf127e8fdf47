"""Builds a report from the model's answer. Code writes the facts; the model's sentences pass the guard."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from bot.ai.guard import Guard
from bot.ai.prompt import Brief, Case
from bot.ai.schema import Answer, ModelError
from bot.analysis.evals.item_index import WORSE, ItemFlag
from bot.analysis.kinds import analysis_kind
from bot.findings.kinds import findings_kind
from bot.findings.report import Part, Reading, ReadingKind, Report
from bot.findings.rules import FEWEST_ACTIONS, MOST_ACTIONS, write_report
from storage.text import count, listing

if TYPE_CHECKING:
    from bot.ai.client import Model

_FEWEST_FACTS, _MOST_FACTS, _MOST_THEMES = 3, 6, 4


async def write_with(model: "Model", brief: Brief) -> Report:
    """If the model fails, the rule-written report with the cause."""
    try:
        return replace(compose(brief, await model.ask(brief)), model=model.name)
    except ModelError as error:
        return replace(write_report(brief.comparison), problem=str(error))


def compose(brief: Brief, answer: Answer) -> Report:
    comparison, guard = brief.comparison, guard_of(brief)
    kind, rules = findings_kind(comparison), write_report(comparison)
    themes = list(dict.fromkeys(_themes(brief, answer, guard)))[:_MOST_THEMES]
    readings = tuple({reading.entry: reading for reading in _readings(brief, answer, guard)}.values())
    proposed = list(dict.fromkeys(filter(None, map(guard.action, answer.actions))))
    if not (themes or readings or proposed):
        raise ModelError("nothing in the model's answer passed the checks")

    facts = _facts(brief, answer)
    points = [*facts, *themes, *_tally(brief, readings)]
    actions = list(dict.fromkeys([*kind.urgent_actions(comparison, brief.focus), *proposed]))[:MOST_ACTIONS]
    if len(actions) < FEWEST_ACTIONS or not proposed:
        actions = list(dict.fromkeys([*actions, *rules.recommendations.points]))[:MOST_ACTIONS]
    keys = dict.fromkeys(brief.metrics.get(_ref(name), name) for name in answer.chart_metrics)
    testable = [key for key in keys if key in brief.focus.metrics and brief.focus.metrics[key].state]
    return Report(
        "ai",
        Part(rules.findings.summary, tuple(points), tuple(range(len(facts), len(points)))),
        Part(
            rules.recommendations.summary,
            tuple(actions),
            tuple(n for n, a in enumerate(actions) if a in proposed),
        ),
        *kind.explore(comparison, brief.focus, testable[:3]),
        items_read=len(brief.cases),
        items_changed=brief.changed,
        readings=readings,
        of_load=not analysis_kind(comparison).HAS_ITEMS,
    )


def guard_of(brief: Brief) -> Guard:
    focus = brief.focus
    names = [*brief.comparison.labels, *(move.name for move in focus.check_moves)]
    names += [*(one.name for one in focus.slices), *(change.key for change in focus.config_changes)]
    texts = [
        str(text)
        for case in brief.cases.values()
        for side in ("baseline", "candidate")
        for text in (case.shown.get("input"), case.shown[side].get("output"), case.shown[side].get("error"))
        if text
    ]
    return Guard({ref: case.id for ref, case in brief.cases.items()}, names, texts, brief.prompt)


def _ref(text: str) -> str:
    return text.strip(" []").upper()


def _facts(brief: Brief, answer: Answer) -> list[str]:
    picked = list(dict.fromkeys(ref for ref in map(_ref, answer.facts) if ref in brief.facts))[:_MOST_FACTS]
    left_out = [ref for ref in brief.facts if ref not in picked]
    needed = [ref for ref in left_out if brief.facts[ref].essential]
    # What the model could not see, it could not pick.
    unseen = [ref for ref in left_out if ref not in brief.told and ref not in needed]
    refs = [*needed, *picked, *unseen]
    refs += [ref for ref in left_out if ref not in refs][: max(_FEWEST_FACTS - len(refs), 0)]
    return [brief.facts[ref].text for ref in refs]


def _themes(brief: Brief, answer: Answer, guard: Guard) -> Iterator[str]:
    for theme in answer.themes:
        cited = set(map(_ref, theme.items))
        refs = [ref for ref in brief.cases if ref in cited]
        if refs and (text := guard.description(theme.description, refs)):
            yield f"{text} Seen in {listing([_named(brief, brief.cases[ref]) for ref in refs], 4)}."


def _named(brief: Brief, case: Case) -> str:
    notes = [brief.comparison.labels[case.run]] if case.run != brief.focus.run else []
    notes += [] if case.marks & WORSE else ["improved" if ItemFlag.IMPROVED in case.marks else "not worse"]
    return case.id + (f" ({', '.join(notes)})" if notes else "")


def _readings(brief: Brief, answer: Answer, guard: Guard) -> Iterator[Reading]:
    for reading in answer.readings:
        ref = _ref(reading.item)
        if case := brief.cases.get(ref):
            # The direction of an item's change is code's too, and an error is no matter of wording.
            impossible = {
                "improvement": bool(case.marks & WORSE),
                "regression": ItemFlag.IMPROVED in case.marks and not case.marks & WORSE,
                "wording": bool(case.marks & (ItemFlag.NEW_ERROR | ItemFlag.CRITICAL)),
            }
            if not impossible[reading.kind]:
                yield Reading(
                    case.entry, case.run, case.id, reading.kind, guard.description(reading.why, [ref])
                )


def _tally(brief: Brief, readings: tuple[Reading, ...]) -> Iterator[str]:
    worse = {case.entry for case in brief.cases.values() if case.marks & WORSE}
    kinds = Counter(reading.kind for reading in readings if reading.entry in worse)
    words: dict[ReadingKind, str] = {"regression": "a real regression", "wording": "a change of wording"}
    if parts := [f"{kinds[kind]:,} as {word}" for kind, word in words.items() if kinds[kind]]:
        yield f"Of {count(len(worse), 'worse item')} that it read, it sees {listing(parts)}."
