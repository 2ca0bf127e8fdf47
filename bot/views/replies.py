"""Short answers: notes, mistakes, the list of runs and the help."""

from collections.abc import Collection, Sequence

from bot.actions import Action
from bot.analysis.figures import figure
from bot.analysis.run_names import describe_series, origin, typeable, when
from bot.views import blocks
from bot.views.blocks import Json, Message, paragraph, span
from storage.model.runs import Run, Totals
from storage.text import count, listing, shorten

_INVITE = "Invite it with /invite @runcompare, or use a public channel"
_REFUSALS = {
    "not_in_channel": f"runcompare is not in this channel. {_INVITE}.",
    "channel_not_found": f"runcompare is not in this private channel or direct message. {_INVITE}.",
    "is_archived": "This channel is archived, so runcompare cannot post here. Use another channel.",
    "restricted_action": "This channel does not let runcompare post. Ask an admin, or use another channel.",
}


def note(text: str, commands: Sequence[tuple[str, str]] = ()) -> Message:
    """`commands` become buttons: each a label, and the text of the command that it runs."""
    buttons = [
        blocks.button(shorten(label, 60), Action.COMMAND.id(number), command)
        for number, (label, command) in enumerate(commands)
        if len(command) <= 1000
    ]
    return blocks.message(text, [blocks.rich(paragraph(span(text))), blocks.actions(buttons)])


def advice_on(code: str) -> str:
    """What to do about one of Slack's refusals. Empty for those that have no usual remedy."""
    return next((text for start, text in _REFUSALS.items() if code.startswith(start)), "")


def cannot_post(code: str) -> str:
    return advice_on(code) or f"Slack refused runcompare's post ({code}). Tell whoever runs runcompare."


def notice_view(text: str) -> Json:
    return blocks.modal("runcompare", [blocks.section(blocks.plain(text))])


def run_list(runs: Sequence[Run], pinned: Collection[int], projects: Sequence[str]) -> Message:
    if not runs:
        return note("No runs are stored yet. Send one with runcompare push results.json")
    title = "Recent runs" + (f" of {listing([shorten(name, 40) for name in projects])}" if projects else "")
    return blocks.message(title, [blocks.rich(paragraph(span(title, bold=True)), run_lines(runs, pinned))])


def run_lines(runs: Sequence[Run], pinned: Collection[int]) -> Json | None:
    lines = []
    for run in runs:
        facts = [describe_series(run), *_figures(run.totals), *origin(run)[:1], when(run)]
        flags = [
            *([] if run.status == "completed" else [run.status]),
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


def _figures(totals: Totals) -> list[str]:
    if load := totals.load:
        facts = [count(totals.items, "request")]
        facts += [] if load.p95_ms is None else [f"p95 {figure(load.p95_ms, 'ms')}"]
        return facts + ([] if load.error_rate is None else [f"{figure(load.error_rate, 'rate')} failed"])
    passed = [] if totals.pass_rate is None else [f"{figure(totals.pass_rate, 'rate')} passed"]
    return [count(totals.distinct_items or totals.items, "item"), *passed]


def help_message(command: str, recent: Sequence[Run]) -> Message:
    """The examples use the workspace's own runs, so that they can be pasted."""
    finished = [run for run in recent if run.status != "running"]
    new = finished[0] if finished else Run(name="run-b", project="my-project")
    old = next((run for run in finished[1:] if run.series == new.series), None)
    b = typeable(new)
    a = "run-a" if old is None else typeable(old) if old.name != new.name else str(old.short_id)
    project = shorten(new.project, 300)
    project = f'"{project}"' if " " in project else project
    examples = (
        (f"{a} {b}", "compares 2 to 5 runs; the first is the baseline"),
        (b, "compares one run with the pinned baseline, or else the main line's run before it"),
        ("", "opens a picker"),
        (f"trend {project}", "charts the main line's last 10 runs"),
        ("list", "shows recent runs; add a project to see only its runs"),
        (f"pin {a}", "makes that run the baseline for later ones; unpin clears it"),
        (
            f"subscribe {project}",
            "posts each finished run here; add changes or branch:main for fewer; unsubscribe stops it",
        ),
    )
    naming = (
        "Name a run by its name, its id (r42), project/name, latest or pinned. "
        "Add ~1 for the one before, and join reruns with + to pool them. Put quotes around a name "
        "with spaces. "
        "In a thread, mention @runcompare instead. You can also send it result files."
    )
    return blocks.message(
        f"How to use {command}",
        [
            blocks.rich(
                paragraph(span("Compare evaluation runs or load tests", bold=True)),
                blocks.bullets(
                    [
                        paragraph(span(f"{command} {text}".strip(), code=True), span(f" {does}"))
                        for text, does in examples
                    ]
                ),
            ),
            blocks.context(naming),
            blocks.context(
                "" if recent else "No runs are stored yet. Send one with runcompare push results.json"
            ),
        ],
    )
