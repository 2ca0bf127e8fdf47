"""`/compare exclude RUN [REASON]` takes a bad run out of baselines and trends, and `include` puts it back."""

from dataclasses import dataclass

from bot.analysis.run_names import describe_run, describe_series
from bot.commands.arguments import Arguments, Word
from bot.commands.deeds import Deed, check_approver, judge_again_from, record
from bot.commands.request import Request, subscribed_projects
from bot.context import Context
from bot.runs.catalogue import require_run
from bot.runs.resolve import resolve_one
from storage.database import runs
from storage.errors import ConflictError, UserError
from storage.text import shorten


@dataclass(frozen=True)
class RunAndReason(Arguments):
    reason: str


def parse_run_and_reason(words: list[Word], usage: str) -> RunAndReason:
    if not words:
        raise UserError("usage", f"Name the run: {usage} RUN [REASON]")
    return RunAndReason([words[0].text], shorten(" ".join(word.text for word in words[1:]), 300))


async def set_excluded(excluded: bool, context: Context, request: Request, arguments: RunAndReason) -> None:
    found = await resolve_one(context, arguments.names[0], await subscribed_projects(context, request))
    await check_approver(context, request, found.project, "exclude or include a run")
    name = describe_run(found)
    if not found.on_main_branch(context.main_branches):
        raise UserError(
            "not_on_main_line", f"{name} is not from a main branch, so it is in no baseline or trend."
        )
    async with context.outbox_transaction() as connection:
        run, pin = await require_run(connection, found.key), await runs.pin_of(connection, found.series)
        if run.excluded == excluded:
            raise ConflictError("unchanged", f"{name} is {'already' if excluded else 'not'} excluded.")
        if excluded and pin and pin.id == run.id:
            raise ConflictError(
                "pinned", f"{name} is the pinned baseline. Unpin it, or pin another run, first."
            )
        await runs.set_excluded(connection, run, excluded=excluded)
        deed = f"excluded {name} from" if excluded else f"put {name} back into"
        why = f": “{arguments.reason}”" if arguments.reason else ""
        text = request.did(f"{deed} the baselines and trends of {describe_series(run)}{why}.")
        await record(
            context,
            connection,
            request,
            Deed("exclude" if excluded else "include", run.project, text, run),
        )
        await judge_again_from(context, connection, run)
