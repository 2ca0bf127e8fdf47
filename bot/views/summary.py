"""Builds the summary message: the verdict, then the figures, the chart and the buttons."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from bot.actions import Action, Place
from bot.analysis.comparison import MAX_RUNS, Comparison
from bot.analysis.kinds import analysis_kind
from bot.analysis.run_names import shared_stem
from bot.charts import legend
from bot.conclusions import gate, headline, keep, tallies
from bot.conclusions.cells import cell_line
from bot.conclusions.table import rows
from bot.views import blocks, matrix
from bot.views.blocks import Json, Message, paragraph, span
from bot.views.kinds import views_kind
from bot.views.matrix import Standing
from storage.model.reviews import Review
from storage.text import as_text, count, listing, one_line, preview, shorten

_NOTES_LENGTH = 1500


class Intro(Struct, frozen=True):
    """Why this message was posted. It is stored with the message."""

    text: str = ""
    link: str | None = None
    standing: str = ""
    """A sentence on whether a main-line problem is new, ongoing or recovered, or on slow drift."""
    matrix: tuple[Standing, ...] = ()
    """The runs of one file, ranked."""


class Summary(NamedTuple):
    """Everything that a summary message is rendered from."""

    comparison_id: str
    comparison: Comparison
    intro: Intro
    reviews: Sequence[Review] = ()

    def versions(self, chart_file_id: str | None = None) -> list[Message]:
        """Return the message, and a fallback with no table and fewer notes in case Slack refuses it."""
        return [_message(self, chart_file_id, simple=simple) for simple in (False, True)]


def _message(summary: Summary, chart_file_id: str | None, *, simple: bool) -> Message:
    comparison_id, comparison, intro, reviews = summary
    lines, title = headline.lines(comparison), matrix.title(intro.matrix, headline.title(comparison))
    rating = f"{headline.rating(comparison)}. " if comparison.verdict else ""
    fallback_text = " ".join(filter(None, (f"{title}.", intro.standing, f"{rating}{' '.join(lines)}")))
    if len(intro.matrix) > MAX_RUNS:
        figures = matrix.ranking(comparison, intro.matrix, simple=simple)
    else:
        figures = [
            *(_table_as_sections(comparison) if simple else [_table(comparison)]),
            matrix.against_previous(intro.matrix),
        ]
    return blocks.message(
        fallback_text,
        [
            blocks.header(title),
            blocks.context(" · ".join(filter(None, (_scope(comparison), intro.text))), 900),
            _verdict_block(comparison, lines, intro.standing),
            *figures,
            blocks.image(chart_file_id, f"Chart. {fallback_text}") if chart_file_id else None,
            blocks.context(legend.key(comparison) if chart_file_id else ""),
            _decision_block(comparison, reviews),
            blocks.context(_notes(comparison, _NOTES_LENGTH // 3 if simple else _NOTES_LENGTH)),
            blocks.actions([*_controls(Place(comparison_id), comparison, intro), matrix.menu(intro.matrix)]),
        ],
    )


def _verdict_block(comparison: Comparison, lines: list[str], standing: str) -> Json:
    rating = [span(headline.rating(comparison), bold=True)] if comparison.verdict else []
    status = paragraph(span(standing, bold=True)) if standing else None
    if len(comparison.candidates) > 1:
        return blocks.rich(
            paragraph(*rating), blocks.bullets([paragraph(span(line)) for line in lines]), status
        )
    line_break = "\n" if rating else ""
    return blocks.rich(paragraph(*rating, span(line_break + "\n".join(lines))), status)


def _decision_block(comparison: Comparison, reviews: Sequence[Review]) -> Json | None:
    """Show the run to keep, the missed requirements that its reason does not name, and the review tally."""
    reason = keep.choose(comparison, tallies.tallies(reviews)).reason if comparison.candidates else ""
    missed = [miss.text for miss in gate.missed(comparison) if miss.text not in reason]
    parts = {
        "To keep": reason,
        "Requirements": " ".join(missed[:4]),
        "Review": tallies.tally_text(comparison, reviews),
    }
    lines = [paragraph(span(f"{label}: ", bold=True), span(text)) for label, text in parts.items() if text]
    return blocks.rich(*lines) if lines else None


def _scope(comparison: Comparison) -> str:
    """Name the runs' projects, datasets and shared file."""
    runs = comparison.runs
    names = [*dict.fromkeys(run.project for run in runs), *dict.fromkeys(run.dataset for run in runs)]
    names.append(shared_stem(runs))
    return " · ".join(shorten(name, 30) for name in names if name)


def _table(comparison: Comparison) -> Json:
    # With one candidate there is room for a column of changes; with more, each goes under its figure.
    pair = len(comparison.candidates) == 1
    head = [[span("")]]
    for run, label in zip(comparison.runs, comparison.labels, strict=True):
        role = "baseline" if comparison.candidates and run is comparison.runs[0] else ""
        note = " · ".join(part for part in (run.short_id, role) if part and f"({part})" not in label)
        head.append([span(label, bold=True), *([span(f"\n{note}")] if note else [])])
    body = []
    for row in rows(comparison):
        cells = [[span(f"↳ {row.label}", italic=True) if row.matched else span(row.label)]]
        for cell in row.cells:
            if pair or not cell.outcome:
                cells.append([span(cell.value)])
            else:
                above = [span(f"{cell.value}\n")] if cell.value else []
                cells.append([*above, span(cell.outcome, bold=cell.established)])
        body.append([*cells, [span(row.cells[1].outcome, bold=row.cells[1].established)]] if pair else cells)
    return blocks.table([[*head, [span("Change", bold=True)]] if pair else head, *body])


def _table_as_sections(comparison: Comparison) -> list[Json]:
    """Render the table as one text section per run, for the fallback message."""
    table = rows(comparison)
    return [
        blocks.section(
            blocks.plain("\n".join([label, *(cell_line(r, r.cells[n]) for r in table if any(r.cells[n]))]))
        )
        for n, label in enumerate(comparison.labels)
    ]


def _notes(comparison: Comparison, length: int) -> str:
    """Return the configuration changes and warnings. Warnings that do not fit in `length` are counted."""
    candidates = comparison.candidates
    notes = []
    if changed := _changed_settings(comparison):
        notes.append(f"Changed: {listing(changed)}.")
    if (
        candidates
        and analysis_kind(comparison).HAS_ITEMS
        and not any(c.only_in_baseline or c.only_in_candidate for c in candidates)
    ):
        notes.append(f"{candidates[0].matched:,} of {count(candidates[0].matched, 'item')} matched.")
    warnings = [warning.text for warning in comparison.warnings if warning.code != "incomplete"]
    for position, text in enumerate(warnings):
        if sum(map(len, notes)) + len(text) > length:
            ids = " ".join("+".join(str(run.short_id) for run in side) for side in comparison.sides)
            notes.append(f"For {count(len(warnings) - position, 'more note')}, run: runcompare compare {ids}")
            break
        notes.append(text)
    return " ".join(notes)


def _changed_settings(comparison: Comparison) -> list[str]:
    """List the settings that differ, with their values if those are few and short."""
    keys = list(dict.fromkeys(change.key for c in comparison.candidates for change in c.config_changes))

    def describe(key: str) -> str:
        first, *rest = values = [as_text(run.config.get(key, "unset")) for run in comparison.runs]
        if len(keys) > 3 or max(map(len, values)) > 30:
            return preview(key, 30)
        return f"{preview(key, 30)} ({one_line(first)} → {one_line(', '.join(rest))})"

    return list(map(describe, keys))


def _controls(place: Place, comparison: Comparison, intro: Intro) -> Iterator[Json | None]:
    counts, labels = comparison.item_counts, views_kind(comparison).FILTER_LABELS
    keys = ["critical", *(["worse"] if counts["worse"] > counts.get("regressed", 0) else [])]
    keys += ["regressed", "improved", "failed", "all"]
    for key in filter(counts.get, keys):
        label = labels[key] + ("" if key == "all" else f" {counts[key]:,}")
        yield blocks.button(label, Action.OPEN.id(key), place.at(filter=key).value)
    if comparison.candidates:
        yield blocks.button("Explore chart", Action.OPEN.id("explore"), place.at(show="explore").value)
    if intro.link:
        yield blocks.link_button("Open the job", Action.LINK.id(), intro.link)
    pins = [
        blocks.option(f"Pin {label} as baseline", place.at(run=position).value)
        for position, (run, label) in enumerate(zip(comparison.runs, comparison.labels, strict=True))
        if run.id and position not in comparison.endings and not run.pull_request
    ]
    # An overflow menu holds five options, so the first of five runs can only be pinned by command.
    export = blocks.option("Export as CSV and HTML", place.at(show="export").value)
    yield blocks.overflow(Action.SUMMARY_MENU.id(), [export, *pins[-4:]])
