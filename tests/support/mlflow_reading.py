"""A source's runs, read as the bot reads them."""

from pathlib import Path
from tempfile import TemporaryDirectory

from bot import reading
from bot.analysis import evals
from bot.analysis.policy import Policy
from storage.formats.files import read_file
from storage.formats.limits import Limits


async def fetched(source, run_id):
    """The id that the source gave, and the one run with its items."""
    with TemporaryDirectory() as folder:
        got = await source.fetch(run_id, Path(folder))
        (results,) = [one for file in got.files for one in read_file(file, got.labels, Limits()).runs]
    return got.id, results


async def measured(source, run_id):
    """The run with its totals, and its items."""
    _, results = await fetched(source, run_id)
    return reading.measure(*results)[0], results.items


async def compared(source, *run_ids):
    sides = [reading.measure(*(await fetched(source, run_id))[1]) for run_id in run_ids]
    return evals.Analysis([[side] for side in sides], Policy()).comparison()
