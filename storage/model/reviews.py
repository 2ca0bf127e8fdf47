"""A person's mark on one item's change."""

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
    """What the analysis said of the item in that run, so that a tally needs no index."""
    change_key: str
