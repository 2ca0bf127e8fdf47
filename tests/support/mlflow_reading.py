"""A source's runs, read as the bot reads them."""

from pathlib import Path
from tempfile import TemporaryDirectory

from bot.analysis.evals import compare
from bot.analysis.policy import Policy
from bot.runs import read_files
from storage.formats.common.limits import Limits
from storage.formats.evals.files import read_file


async def fetched(source, run_id):
    """The id that the source gave, and the one run with its items."""
    with TemporaryDirectory() as folder:
        got = await source.fetch(run_id, Path(folder))
        (results,) = [one for file in got.files for one in read_file(file, got.labels, Limits()).runs]
    return got.id, results


async def measured(source, run_id):
    """The run with its totals, and its items."""
    _, results = await fetched(source, run_id)
    return read_files.measure(*results)[0], results.items


async def compared(source, *run_ids):
    sides = [read_files.measure(*(await fetched(source, run_id))[1]) for run_id in run_ids]
    return compare.Analysis([[side] for side in sides], Policy()).comparison()
