"""The checks, items and tags that a project calls critical. One item that newly fails is enough."""

from collections.abc import Iterator, Sequence

import numpy as np

from bot.analysis.matching import Items, Pairing
from bot.analysis.policy import matching
from storage.columns import Bools
from storage.text import count, listing, shorten


class Critical:
    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        policy = pairing.policy
        self._rules = [
            *(("check", pattern) for pattern in policy.critical_checks),
            *(("item", pattern) for pattern in policy.critical_items),
            *(("tag", pattern) for pattern in policy.critical_tags),
        ]
        self.failing: Bools = np.zeros(len(pairing.cand.ids), np.bool_)
        """By item of the candidate, matched or not: a new item that fails has newly failed too."""
        self.broken: list[str] = []
        self._gaps: list[tuple[str, int | None]] = []
        for kind, pattern in self._rules:
            self._apply(kind, pattern)

    def failure(self, label: str) -> str:
        ids = sorted(self._pairing.cand.ids[index] for index in np.flatnonzero(self.failing))
        which = listing([shorten(item_id, 40) for item_id in ids[:4]] + ids[4:], 3)
        return (
            f"{label} newly fails the critical {listing(self.broken, 3)} on "
            f"{count(len(ids), 'item')}: {which}."
        )

    def unverified(self, label: str) -> Iterator[str]:
        for rule, items in self._gaps:
            if items is None:
                yield f"The critical {rule} has no result in either run. Check its name."
            else:
                yield f"{label} has no result for the critical {rule} on {count(items, 'item')}."

    def _apply(self, kind: str, pattern: str) -> None:
        pairing, rule = self._pairing, f"{kind} “{shorten(pattern, 40)}”"
        if kind == "check":
            (had, _), (has, _) = (_check_results(side, pattern) for side in (pairing.base, pairing.cand))
            newly = self._check_failures(pattern)
        else:
            before, after = (_members(side, kind, pattern) for side in (pairing.base, pairing.cand))
            after[pairing.in_cand[before[pairing.in_base]]] = True
            had, has = before & _has_result(pairing.base), after & _has_result(pairing.cand)
            newly = pairing.cand.failed.copy()
            newly[pairing.in_cand] &= ~pairing.base.failed[pairing.in_base]
            # Where there are only scores, a fall is the failure.
            newly[pairing.in_cand[pairing.got_worse & ~pairing.judged]] = True
            newly &= after
        if newly.any():
            self.failing |= newly
            self.broken.append(rule)
        if not had.any() and not has.any():
            self._gaps.append((rule, None))
        elif lost := int(had.sum() - np.sum(had[pairing.in_base] & has[pairing.in_cand])):
            self._gaps.append((rule, lost))

    def _check_failures(self, pattern: str) -> Bools:
        pairing = self._pairing
        newly = np.zeros(len(pairing.cand.ids), np.bool_)
        names = pairing.cand.columns.check_names
        # One name at a time: a check that failed before must not excuse another that fits the same pattern.
        for code in matching([pattern], names):
            _, fails = _cell_results(pairing.cand, [code])
            same = [n for n, name in enumerate(pairing.check_names) if name == names[code]]
            fails[pairing.in_cand] &= ~_cell_results(pairing.base, same)[1][pairing.in_base]
            newly |= fails
        moves = pairing.moves
        fell = moves.where(np.isin(moves.name, matching([pattern], pairing.check_names)) & (moves.base >= 1))
        newly[pairing.in_cand[fell.pair]] = True
        return newly


def _check_results(side: Items, pattern: str) -> tuple[Bools, Bools]:
    return _cell_results(side, matching([pattern], side.columns.check_names))


def _cell_results(side: Items, codes: Sequence[int]) -> tuple[Bools, Bools]:
    """By item: whether one of these checks has a result, and whether one failed."""
    ours = np.isin(side.cell_name, codes)
    scored = ours & (~np.isnan(side.cell_pass) | ~np.isnan(side.cell_score))
    has, fails = (
        np.bincount(side.cell_item[cells], minlength=len(side.ids)) > 0
        for cells in (scored, ours & (side.cell_pass < 1))
    )
    return has, fails


def _has_result(side: Items) -> Bools:
    return side.passed | side.failed | _cell_results(side, range(len(side.columns.check_names)))[0]


def _members(side: Items, kind: str, pattern: str) -> Bools:
    members = np.zeros(len(side.ids), np.bool_)
    if kind == "item":
        members[matching([pattern], side.ids)] = True
    else:
        items, codes = side.tags
        members[items[np.isin(codes, matching([pattern], side.columns.tag_names))]] = True
    return members
