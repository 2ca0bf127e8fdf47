"""Runs, items and checks as immutable values.

Items, totals and notices are stored as JSON under these field names: add fields with defaults, never rename.
"""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from storage.model.load import LoadTotals
from storage.text import as_text

Status = Literal["running", "completed", "stopped", "failed"]
StepKind = Literal["tool", "model", "retrieval", "user"]


class Check(Struct, frozen=True, omit_defaults=True, gc=False):
    """One evaluation of an item. With neither a verdict nor a score it is unscored."""

    name: str
    passed: bool | None = None
    score: float | None = None
    reason: str | None = None
    threshold: float | None = None
    """The score needed to pass, if the tool records one."""


class Step(Struct, frozen=True, omit_defaults=True, gc=False):
    """One thing that happened on the way to an item's output. Long texts are cut when they are read."""

    kind: StepKind
    name: str | None = None
    input: str | None = None
    output: str | None = None
    error: str | None = None
    duration_s: float | None = None


class Item(Struct, frozen=True, omit_defaults=True, gc=False):
    """One attempt at one dataset row. An id that occurs again in a run is a repeat."""

    id: str
    input: Any = None
    output: Any = None
    expected: Any = None
    error: str | None = None
    duration_s: float | None = None
    cost: float | None = None
    tokens: int | None = None
    calls: int | None = None
    cached: bool = False
    tags: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    passed: bool | None = None
    """The tool's own verdict."""
    untested: bool = False
    """Whether the tool reports a pass only because there was nothing to check."""
    group: str | None = None
    """Items of one group, such as the questions on one document, are not independent."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    model: str | None = None
    """The model whose prices apply, if it is not the run's."""
    no_steps: bool = False
    """Whether it is known to have taken no step but its answer. Otherwise, empty `steps` are unknown."""

    # These are the item's trace. It is stored apart, and is empty in an item that was loaded without it.
    steps: tuple[Step, ...] = ()
    context: tuple[str, ...] = ()
    """The retrieved passages."""
    link: str | None = None
    """The http(s) address of the trace in another tool."""

    @property
    def outcome(self) -> bool | None:
        """Tell whether the item passed. An error is a failure, and None means there is no verdict."""
        if self.error is not None:
            return False
        if self.passed is not None:
            return self.passed
        verdicts = [check.passed for check in self.checks if check.passed is not None]
        return all(verdicts) if verdicts else None


class Notice(Struct, frozen=True, omit_defaults=True):
    """A warning or note shown with the figures."""

    code: str
    text: str
    names: tuple[str, ...] = ()
    """The checks or fields that a reader had to guess about."""


class Spent(Struct, frozen=True):
    """The time, money or tokens in a column that was left out."""

    figure: str
    """The field that would count it: `duration`, `cost` or `tokens`."""
    mean: float
    error: float
    """The standard error of the mean."""
    counted: float
    """The mean of what the figure does count, in the same unit."""


class ColumnRole(Struct, frozen=True, omit_defaults=True):
    """How one column of a table was read."""

    heading: str
    role: str
    """The field of a mapping that would read it so, such as `duration_ms`. "" if it was not read."""
    given: bool = False
    """Whether a person's mapping said so."""
    assumed: bool = False
    """Whether its meaning, direction or unit could only be assumed."""
    check: str = ""
    """The name of the check that it is a part of. `*` stands for any metric of a table with a row each."""
    profile: dict[str, float] = {}
    """For results that were left out, the count of each value or their mean, by which a change is noticed."""
    kinds: dict[str, int] = {}
    """For other unread columns, the rows of each kind. For outputs, those that are the expected label."""
    spent: Spent | None = None

    @property
    def field(self) -> str:
        """Return the role without a check's name: `score` for `score.tone`."""
        return self.role.partition(".")[0]

    @property
    def pair(self) -> str:
        """Return the mapping that reads the column so."""
        return f"{self.role or 'ignore'}={self.heading}"


Reading = tuple[ColumnRole, ...]


class Totals(Struct, frozen=True):
    """Whole-run totals, as recorded. None means unknown."""

    items: int = 0
    errors: int = 0
    items_passed: int | None = None
    checks_passed: int | None = None
    checks_total: int | None = None
    pass_rate: float | None = None
    total_cost: float | None = None
    avg_duration_s: float | None = None
    total_tokens: int | None = None
    total_calls: int | None = None
    distinct_items: int = 0
    checks_score_only: int = 0
    checks_unscored: int = 0
    items_judged: int = 0
    """The denominator of `pass_rate` in a run with verdicts but no checks."""
    cached: int = 0
    missing: dict[str, int] = {}
    """For each total that is only partly known, the number of items that lack the figure."""
    estimated_cost: float | None = None
    """The cost by tokens and prices, where none is recorded."""
    load: LoadTotals | None = None
    """A load run's figures. Its `items` and `errors` then count requests, and the rest is unknown."""

    def figure(self, name: str) -> float | None:
        """Return the total of this name, from a load run's own figures if it is one."""
        value: float | None = getattr(self.load or self, name, None)
        return value

    @property
    def items_passing(self) -> float | None:
        """Return the share of the items with a verdict that passed. An error is a failure."""
        judged = max(self.items_judged, self.items_passed or 0)
        return self.items_passed / judged if self.items_passed is not None and judged else None

    @property
    def row_noun(self) -> str:
        """Return the noun for what `items` counts."""
        return "request" if self.load else "attempt" if 0 < self.distinct_items < self.items else "item"


SLACK_BRANCH = "slack"
"""Anyone can send a file in Slack, so its run gets a branch that is never the baseline of automatic posts."""


class Series(NamedTuple):
    """The key shared by runs that can be each other's baseline. An empty string means unnamed."""

    project: str
    kind: str
    dataset: str
    variant: str


class Run(Struct, frozen=True, kw_only=True):
    """A run's labels and totals, without its items."""

    id: int | None = None
    name: str
    project: str = "default"
    dataset: str | None = None
    variant: str | None = None
    kind: str = "eval"
    format: str = "runcompare"
    status: Status = "completed"
    branch: str | None = None
    commit: str | None = None
    link: str | None = None
    pull_request: str | None = None
    config: dict[str, Any] = {}
    totals: Totals = Totals()
    warnings: tuple[Notice, ...] = ()
    created_at: float | None = None
    finished_at: float | None = None
    reading: Reading = ()
    """For a table, how its columns were read."""
    setting_texts: dict[str, str] = {}
    """The whole text of each setting that `config` may hold in short."""
    subset: bool = False
    """Whether it is meant to be only a part of the dataset."""
    excluded: bool = False
    """Whether someone has taken it off the main line."""
    superseded_by: int | None = None
    """The id of the run that amends it, or of a newer run of its pull request."""
    from_slack: bool = False
    private: bool = False
    """Whether it is seen only where it was sent, and where its owner has shared it."""
    owner: str | None = None
    """The id of the person who sent it in a direct message."""
    revision: int = 0
    """How many times its results have been replaced, because they changed in its source."""

    @property
    def short_id(self) -> str | None:
        return None if self.id is None else f"r{self.id}"

    @property
    def key(self) -> int:
        """Return the id of a run that is known to be stored."""
        assert self.id is not None
        return self.id

    @property
    def series(self) -> Series:
        return Series(self.project, self.kind, self.dataset or "", self.variant or "")

    @property
    def config_key(self) -> str | None:
        """Return the configuration as a key that reruns share.

        It is None if no configuration is recorded, since no run is then known to be a rerun.
        """
        # As text, because a value given as a flag is text where the same value in a file is a number.
        return as_text({key: as_text(value) for key, value in self.config.items()}) if self.config else None

    @property
    def is_table(self) -> bool:
        """Tell whether its columns' roles were worked out. Earlier releases did not store the roles."""
        return bool(self.reading) or self.format == "table"

    @property
    def sent_in_slack(self) -> bool:
        """Tell whether someone attached the run's file. In an old comparison, only its branch says so."""
        return self.from_slack or (self.branch == SLACK_BRANCH and not (self.commit or self.pull_request))

    def on_main_branch(self, main_branches: Collection[str]) -> bool:
        return self.pull_request is None and (self.branch is None or self.branch in main_branches)

    def on_main_line(self, main_branches: Collection[str]) -> bool:
        left_out = self.subset or self.excluded or self.superseded_by
        return self.status == "completed" and self.on_main_branch(main_branches) and not left_out


class Results(NamedTuple):
    """A run together with its items, as read from a file."""

    run: Run
    items: list[Item]
