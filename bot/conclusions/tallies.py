"""People's marks, counted and put in words."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from types import MappingProxyType
from typing import NamedTuple

from bot.analysis.comparison import Comparison
from bot.analysis.evals.item_index import WORSE, ItemFlag, ItemIndex
from storage.model.reviews import Review
from storage.text import count, listing, preview, shorten

WORDS = {"acceptable": "Acceptable", "regression": "Real regression"}


class Tally(NamedTuple):
    """People's marks on the items that one candidate made worse."""

    acceptable: int = 0
    real: int = 0
    regressed_accepted: int = 0
    errors_accepted: int = 0
    others_accepted: int = 0
    """Changes that code did not call worse. A real regression among those counts in `real`."""


Tallies = Mapping[int, Tally]
"""By the candidate's place among the runs."""
UNREVIEWED: Tallies = MappingProxyType({})


def standing(reviews: Iterable[Review]) -> list[Review]:
    """One mark for each change. Where people disagree, Real regression stands."""
    ordered = sorted(reviews, key=lambda review: (review.judgement == "regression", review.marked_at))
    return list({(review.entry, review.run): review for review in ordered}.values())


def tallies(reviews: Iterable[Review]) -> Tallies:
    counts: dict[int, Counter[str]] = {}
    for review in standing(reviews):
        own, marks = counts.setdefault(review.run, Counter()), ItemFlag(review.marks)
        if review.judgement == "regression":
            own["real"] += 1
        else:
            own["acceptable" if ItemFlag.GOT_WORSE in marks else "others_accepted"] += 1
            own["regressed_accepted"] += ItemFlag.REGRESSED in marks
            own["errors_accepted"] += ItemFlag.NEW_ERROR in marks
    return {run: Tally(**own) for run, own in counts.items()}


def tally_text(comparison: Comparison, reviews: Sequence[Review]) -> str:
    if not (marks := standing(reviews)):
        return ""
    real = sum(review.judgement == "regression" for review in marks)
    worse = sum(candidate.got_worse for candidate in comparison.candidates)
    left = worse - sum(bool(review.marks & ItemFlag.GOT_WORSE) for review in marks)
    people = listing(list(dict.fromkeys(who(review) for review in reviews)), 3)
    rest = f"{left:,} of {count(worse, 'worse item')} left to review" if left else "nothing left to review"
    return f"{len(marks) - real:,} acceptable, {count(real, 'real regression')}, {rest}. By {people}."


def settled_entries(index: ItemIndex, reviews: Iterable[Review], runs: Sequence[int]) -> list[int]:
    """The entries whose every worsening in these runs has a mark."""
    marked = {(review.entry, review.run) for review in reviews}
    return [
        entry
        for entry in {entry for entry, _ in marked}
        if all((entry, run) in marked for run in runs if index.marks[entry, run] & WORSE.value)
    ]


def describe(review: Review, *, earlier: bool = False) -> str:
    moment = datetime.fromtimestamp(review.marked_at, UTC)
    where = ", on the same change in another comparison" if earlier else ""
    note = f": “{preview(review.note, 500)}”" if review.note else ""
    return f"{who(review)}, {moment:%Y-%m-%d %H:%M} UTC{where}{note}"


def who(review: Review) -> str:
    return shorten(review.user_name, 40) or "someone"
