"""The job that brings a posted summary's decision up to date with what its run's gate would now say."""

from contextlib import suppress

import msgspec
from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from bot import jobs
from bot.analysis.comparison import Comparison
from bot.comparisons.marks import side_ids
from bot.comparisons.prepare_summary import Plan, plan_again
from bot.comparisons.review import reviews_of
from bot.delivery.attempt import Attempt
from bot.delivery.tasks.summary import follow_ups, load_posted
from bot.views import late_scores
from bot.views.summary import Intro, Revision, Summary
from storage.database import comparisons, outbox
from storage.database.outbox import Priority
from storage.errors import UserError
from storage.model.runs import Run


async def update(attempt: Attempt, payload: jobs.JudgeAgain) -> None:
    """Revise the decision. The figures, chart and findings stay, unless the runs or their results differ."""
    context, key, planned = attempt.context, payload.message, None
    with suppress(UserError):
        message, shown = await load_posted(attempt, key)
        planned = await plan_again(context, key)
    if not planned:
        return
    before = msgspec.convert(message.intro, Intro)
    intro = replace(
        planned.intro, corrected_by=before.corrected_by, edited=before.edited, mention=before.mention
    )
    revised = _revised_runs(shown.comparison, planned.stored.comparison)
    if revised or side_ids(planned.stored.comparison) != side_ids(shown.comparison):
        now = Summary(*planned.stored, intro, await reviews_of(context, planned.stored.id))
        then = Summary(*shown, before, await reviews_of(context, shown.id))
        async with context.outbox_transaction() as connection:
            await show_instead(connection, key, message.channel, planned._replace(intro=intro))
            if revised:
                note = jobs.Note(late_scores.note(revised, then, now), thread_ts=message.thread)
                note_key = f"late:{key}:{planned.stored.id}"
                await jobs.enqueue(connection, note_key, message.channel, note, Priority.FOLLOW_UP)
        return
    if planned.stored.id != shown.id:
        intro = replace(intro, revised=await _revision(attempt, planned, shown.comparison, intro))
    if intro != before:
        async with context.outbox_transaction() as connection:
            await comparisons.set_intro(connection, key, msgspec.to_builtins(replace(intro, edited=True)))
            await jobs.revise(connection, key, message.channel)


def _revised_runs(shown: Comparison, now: Comparison) -> list[tuple[Run, Run]]:
    """Return each run whose results have changed in its source, as it was shown and as it is now."""
    before = {run.id: run for side in shown.sides for run in side}
    pairs = ((before.get(run.id, run), run) for side in now.sides for run in side)
    return [(old, new) for old, new in pairs if old.revision != new.revision]


async def _revision(attempt: Attempt, planned: Plan, shown: Comparison, intro: Intro) -> Revision | None:
    """Return the decision on the new comparison, unless the one that is shown gives the same."""
    reviews = await reviews_of(attempt.context, planned.stored.id)
    now, then = (
        Summary("", comparison, replace(intro, standing=""), reviews).decision
        for comparison in (planned.stored.comparison, shown)
    )
    return None if now[:2] == then[:2] else Revision(now.answer, now.points)


async def show_instead(connection: AsyncConnection, key: str, channel: str, planned: Plan) -> None:
    """Point a summary at another comparison, and have it and its findings edited."""
    stored, intro = planned.stored, replace(planned.intro, edited=True)
    await comparisons.show_instead(connection, key, stored.id, msgspec.to_builtins(intro))
    await outbox.run_again(connection, f"edit:{key}", {})
    if stored.comparison.candidates:
        await outbox.run_again(connection, f"findings:{key}")
    for name, follow_up in {f"edit:{key}": jobs.Edit(key), **follow_ups(key, stored)}.items():
        await jobs.enqueue(connection, name, channel, follow_up, Priority.FOLLOW_UP)
