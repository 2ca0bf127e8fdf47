"""The work that runs in worker processes. Arguments and results are packed, so that little is copied.

SciPy and matplotlib are imported where they are used: the service itself needs neither.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from bot.analysis.comparison import Comparison
from bot.analysis.matching import Items, Pairing
from bot.analysis.policy import Policy
from bot.analysis.totals import totals_of
from storage.columns import Columns
from storage.formats.files import read_chunk, read_file
from storage.formats.paths import ResultFile
from storage.labels import Labels
from storage.packing import decode_item, item_lines, pack_items
from storage.runs import Item, Run

if TYPE_CHECKING:
    from bot.analysis.evals import Analysis


class Prepared(NamedTuple):
    """A run with its totals, ready to store."""

    run: Run
    columns: bytes
    batches: list[bytes]


class Inputs(NamedTuple):
    """All that a comparison is worked out from. Each run comes with its packed columns."""

    sides: list[list[tuple[Run, bytes]]]
    policy: Policy
    earlier: list[tuple[Run, bytes]]


def prepare_file(file: ResultFile, labels: Labels, max_bytes: int) -> tuple[list[Prepared], str]:
    contents = read_file(file, labels, max_bytes)
    return [_prepared(run, items) for run, items in contents.runs], contents.digest


def prepare_chunk(run: Run, path: Path, max_bytes: int) -> tuple[Prepared, str]:
    found, digest = read_chunk(path, max_bytes)
    return _prepared(replace(run, warnings=found.warnings), found.items), digest


def prepare_batch(run: Run, batches: list[bytes]) -> Prepared:
    return _prepared(run, [decode_item(line) for batch in batches for line in item_lines(batch)])


def measure(run: Run, items: list[Item]) -> tuple[Run, Columns]:
    columns = Columns.of(items)
    return replace(run, totals=totals_of(columns)), columns


def compare(inputs: Inputs) -> Comparison:
    return _analysis(inputs).comparison()


def index_items(inputs: Inputs) -> bytes:
    return _analysis(inputs).index().to_bytes()


def same_dataset(pair: Sequence[bytes]) -> bool:
    ours, theirs = (Items(Columns.from_bytes(packed)) for packed in pair)
    return Pairing(ours, theirs).same_dataset


def draw(comparison: Comparison) -> bytes:
    from bot.charts import overview

    return overview.draw(comparison)


def warm_up() -> None:
    """Pays for the imports before the first person is waiting."""
    import bot.analysis.evals
    import bot.charts.overview  # noqa: F401


def _analysis(inputs: Inputs) -> "Analysis":
    from bot.analysis.evals import Analysis

    earlier, *sides = (
        [(run, Columns.from_bytes(data)) for run, data in runs] for runs in (inputs.earlier, *inputs.sides)
    )
    return Analysis(sides, inputs.policy, earlier)


def _prepared(run: Run, items: list[Item]) -> Prepared:
    run, columns = measure(run, items)
    return Prepared(run, columns.to_bytes(), list(pack_items(items)))
