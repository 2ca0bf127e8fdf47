"""Refuses a table with too many items by its rows, since working out its columns takes far longer."""

from collections.abc import Iterable
from typing import NamedTuple

from storage.formats.common.limits import Limits, check_items
from storage.formats.common.result_file import Shared
from storage.formats.tables import headings
from storage.formats.tables.mapping import Pairs


class RowLimit(NamedTuple):
    limits: Limits
    mapping: Pairs = ()
    shared: Shared = Shared()

    def applies_to(self, names: Iterable[object]) -> bool:
        """Tell whether each row under these headings is an item. A row for each metric or span is not."""
        roles = (*(field for field, _ in self.mapping), *(column.role for column in self.shared.reading))
        return "metric" not in roles and not any(
            headings.field_of(name) == "metric" or headings.key(name) == "rootspanid"
            for name in map(str, names)
        )

    def check(self, rows: int, names: Iterable[object]) -> None:
        if rows > self.limits.items and self.applies_to(names):
            check_items(rows, self.limits)
