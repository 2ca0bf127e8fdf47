"""Builds short replies: notes, error messages and the list of runs."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from bot.actions import Action
from bot.analysis.run_names import describe_series, origin, when
from bot.views import blocks
from bot.views.blocks import Json, Message, paragraph, span
from bot.views.kinds import views_kind
from storage.model.runs import Run
from storage.text import listing, shorten

NO_RUNS = "No runs are stored yet. Send one with runcompare push results.json"
_INVITE = "Invite it with /invite @runcompare, or use a public channel"
_REFUSALS = {
    "not_in_channel": f"runcompare is not in this channel. {_INVITE}.",
    "channel_not_found": f"runcompare is not in this private channel or direct message. {_INVITE}.",
    "is_archived": "This channel is archived, so runcompare cannot post here. Use another channel.",
    "restricted_action": "This channel does not let runcompare post. Ask an admin, or use another channel.",
}


def note(text: str, commands: Sequence[tuple[str, str]] = ()) -> Message:
    """Build a plain message. Each of `commands` is a button's label and the command text that it runs."""
    buttons = [
        blocks.button(shorten(label, 60), Action.COMMAND.id(number), command)
        for number, (label, command) in enumerate(commands)
        if len(command) <= 1000
    ]
    return blocks.message(text, [blocks.rich(paragraph(span(text))), blocks.actions(buttons)])


def remedy_for(code: str) -> str:
    """Return the remedy for one of Slack's error codes, or an empty string if it has no usual remedy."""
    return next((text for start, text in _REFUSALS.items() if code.startswith(start)), "")


def cannot_post(code: str) -> str:
    return remedy_for(code) or f"Slack refused runcompare's post ({code}). Tell whoever runs runcompare."


def notice_view(text: str) -> Json:
    return blocks.modal("runcompare", [blocks.section(blocks.plain(text))])


def notice_home(text: str) -> Json:
    return blocks.home([blocks.section(blocks.plain(text))])


def log(entries: Sequence[tuple[float, str]]) -> Message:
    """List the times and texts of the log's newest entries."""
    if not entries:
        return note(
            "The log is empty. It keeps whatever can move a gate, such as pins, acceptances and mutes."
        )
    lines = [
        paragraph(span(f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M}", code=True), span(f" {text}"))
        for at, text in entries
    ]
    title = "What can move a gate, newest first (times in UTC)"
    return blocks.message(title, [blocks.rich(paragraph(span(title, bold=True)), blocks.bullets(lines))])


def run_list(runs: Sequence[Run], pinned: Collection[int], projects: Sequence[str]) -> Message:
    if not runs:
        return note(NO_RUNS)
    title = "Recent runs" + (f" of {listing([shorten(name, 40) for name in projects])}" if projects else "")
    return blocks.message(title, [blocks.rich(paragraph(span(title, bold=True)), run_lines(runs, pinned))])


def run_lines(runs: Sequence[Run], pinned: Collection[int]) -> Json | None:
    lines = []
    for run in runs:
        facts = [describe_series(run), *views_kind(run).key_figures(run), *origin(run)[:1], when(run)]
        flags = [
            *([] if run.status == "completed" else [run.status]),
            *(word for word in ("subset", "excluded", "private") if getattr(run, word)),
            *(["superseded"] if run.superseded_by else []),
            *(["pinned"] if run.id in pinned else []),
        ]
        lines.append(
            paragraph(
                span(str(run.short_id), code=True),
                span(f" {shorten(run.name, 60)}", bold=True),
                *([span(f" ({', '.join(flags)})", italic=True)] if flags else []),
                span(f" · {' · '.join(facts)}"),
            )
        )
    return blocks.bullets(lines)
