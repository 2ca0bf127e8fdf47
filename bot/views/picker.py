"""The form in which a user picks runs to compare."""

from collections.abc import Sequence
from typing import NamedTuple

from bot.actions import Action, Form, Origin
from bot.analysis.comparison import MAX_RUNS
from bot.analysis.run_names import describe_series, when
from bot.views import blocks
from bot.views.blocks import Json
from storage.model.runs import Run
from storage.text import shorten

BASELINE, CANDIDATES, CHANNEL = Action.FIND.id("baseline"), Action.FIND.id("candidates"), "channel"


class SourceOnlyRun(NamedTuple):
    """A run that a source has listed, and that is fetched if it is chosen."""

    run: Run
    source: str
    number: int


def form(origin: Origin, command: str) -> Json:
    search = "Search by name, project, dataset or branch"
    channel_menu: Json = {
        "type": "conversations_select",
        "action_id": CHANNEL,
        "placeholder": blocks.plain("Choose a channel"),
    }
    channel_menu["filter"] = {"include": ["public", "private"]}
    body = [
        blocks.field("Baseline", blocks.external_select(BASELINE, search)),
        blocks.field(
            "Compare it with",
            blocks.external_select(CANDIDATES, search, MAX_RUNS - 1),
            f"1 to {MAX_RUNS - 1} runs.",
        ),
        None
        if origin.channel
        else blocks.field("Post it in", channel_menu, "Leave it empty for a direct message.", optional=True),
        blocks.context(f"Or type {command} run-a run-b. {command} help shows the rest."),
    ]
    return blocks.form(
        blocks.modal("Compare runs", body, close="Cancel", state=origin.value), Form.PICKER, "Compare"
    )


def options(runs: Sequence[Run], source_only: Sequence[SourceOnlyRun] = ()) -> list[Json]:
    """Return a menu option for each run. Its value is a name that resolves to the run."""
    stored = [
        blocks.option(
            f"{shorten(run.name, 48)} "
            f"({run.short_id}{'' if run.status == 'completed' else f', {run.status}'})",
            f"id:{run.id}",
            f"{shorten(describe_series(run), 50)} · {when(run)}",
        )
        for run in runs
    ]
    return stored + [
        blocks.option(
            f"{shorten(one.run.name, 48)} (in {shorten(one.source, 20)})",
            f"source:{one.number}",
            f"{shorten(describe_series(one.run), 50)} · {when(one.run)}",
        )
        for one in source_only
    ]
