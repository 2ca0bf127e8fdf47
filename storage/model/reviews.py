"""A person's review of one item's change."""

from typing import Literal, NamedTuple

Judgement = Literal["acceptable", "regression"]


class Review(NamedTuple):
    comparison_id: str
    entry: int
    run: int
    user_id: str
    user_name: str
    judgement: Judgement
    note: str
    marked_at: float
    marks: int
    """The item's `ItemFlag` bits in that run, kept here so that a tally needs no item index."""
    change_key: str
