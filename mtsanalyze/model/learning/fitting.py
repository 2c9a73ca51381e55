"""Sharing the transactions' times out among their tables.

With commit order preserved, most transactions show only an upper bound. Each of those is taken to be like the quicker
ones on the same table, which is the Kaplan-Meier estimate. The tables' costs are fitted to the times so completed, and
the two steps alternate.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.piece import NOTHING
from mtsanalyze.model.replica import table_costs
from mtsanalyze.model.replica.table_costs import VARIATION_EDGES, Changes
from mtsanalyze.records.summary import Costs, TableCosts
from mtsanalyze.support.compiled import Flags, Floats, Ints

_LEAST_FOR_A_VARIATION = 10
_ROUNDS = 8
_UPDATES = 25
_FIRST_FIXED = 0.0002  # where every transaction is alike, nothing tells its fixed cost from its rows'
_LEAST = 1e-7
# A transaction was held up by something else if it took this long, and so many times what slow ones on its table do.
_STALL_SECONDS = 0.2
_STALL_FACTOR = 20


class TimedWork(NamedTuple):
    changes: Changes
    # By transaction:
    work: Floats
    exact: Flags
    usable: Flags


class Fitted(NamedTuple):
    costs: Costs
    stalled: Flags


def fit(sample: TimedWork, scanned: Collection[str]) -> Fitted:
    """The tables of `scanned` are priced by the scan, and the others by the row."""
    fitter = _Fitter(sample, scanned)
    work = np.where(sample.exact, sample.work, np.minimum(sample.work, np.median(sample.work)))
    stalled = np.zeros(len(work), np.bool_)
    for _ in range(_ROUNDS):
        fitter.update(work, sample.usable & ~stalled)
        stalled = fitter.stalls()
        work, variations = fitter.completed(sample.usable & ~stalled)
    return Fitted(fitter.costs(variations), stalled)


class _Fitter:
    def __init__(self, sample: TimedWork, scanned: Collection[str]) -> None:
        changes = sample.changes
        self._sample = sample
        self._changes = changes
        self._is_scanned = np.array([name in scanned for name in changes.names], np.bool_)
        self._searches = np.where(self._is_scanned[changes.table], changes.scans, changes.searched)
        self._draws = table_costs.draws(changes, self._is_scanned)
        typical = max(_LEAST, float(np.median(sample.work[sample.usable & sample.exact])))
        per_row = typical / max(1.0, float(np.median(np.bincount(changes.owner, changes.inserted + self._searches))))
        self._fixed = min(_FIRST_FIXED, typical / 2)
        self._insert = np.full(len(changes.names), per_row)
        self._search = np.full(len(changes.names), per_row)

    def update(self, work: Floats, used: Flags) -> None:
        """Each cost is multiplied by how far its transactions exceed their estimate, so none turns negative."""
        changes = self._changes
        inserted = changes.inserted * used[changes.owner]
        searches = self._searches * used[changes.owner]
        for _ in range(_UPDATES):
            ratio = work / self._expected()
            self._fixed = max(_LEAST, self._fixed * float(ratio[used].mean()))
            self._insert = self._corrected(self._insert, inserted, ratio[changes.owner])
            self._search = self._corrected(self._search, searches, ratio[changes.owner])

    def stalls(self) -> Flags:
        sample = self._sample
        stalled = np.zeros(len(sample.work), np.bool_)
        for _, rows, draws in self._by_costliest_table(sample.usable):
            each = sample.work[rows] / draws
            stalled[rows] = each > _STALL_FACTOR * np.quantile(each, 0.95, method="lower")
        return stalled & (sample.work > _STALL_SECONDS)

    def completed(self, used: Flags) -> tuple[Floats, dict[int, Floats]]:
        """Return the work with an estimate in place of each bound, and how it varies on each table."""
        sample = self._sample
        expected = self._expected()
        work = sample.work.copy()
        variations = {}
        for table, rows, draws in self._by_costliest_table(used):
            luck = 1 + (sample.work[rows] / expected[rows] - 1) * np.sqrt(draws)
            order = np.argsort(luck, kind="stable")
            rows = rows[order]
            luck = luck[order]
            exact = sample.exact[rows]
            exact[0] = True
            weights = _kaplan_meier(exact)
            mean_below = np.cumsum(weights * luck) / np.cumsum(weights)
            estimate = expected[rows] * np.maximum(0, 1 + (mean_below - 1) / np.sqrt(draws[order]))
            work[rows] = np.where(exact, work[rows], estimate)
            if np.count_nonzero(exact) >= _LEAST_FOR_A_VARIATION:
                edges = np.concatenate([[0], np.cumsum(weights[exact])])
                variations[table] = table_costs.means_between(VARIATION_EDGES, edges, luck[exact]) - mean_below[-1] + 1
        return work, variations

    def costs(self, variations: dict[int, Floats]) -> Costs:
        changes = self._changes
        seconds = self._item_seconds()
        rows = changes.inserted + changes.searched
        looked_up = ~self._is_scanned[changes.table]
        row = self._fixed
        if rows[looked_up].sum():
            row = float(seconds[looked_up].sum() / rows[looked_up].sum())
        by_table = np.bincount(changes.table, seconds, len(changes.names))
        inserts = np.bincount(changes.table, changes.inserted, len(changes.names)) > 0
        searches = np.bincount(changes.table, self._searches, len(changes.names)) > 0
        tables = {}
        for table in np.argsort(-by_table, kind="stable").tolist():
            search = float(self._search[table]) if searches[table] else row
            is_scanned = self._is_scanned[table] and searches[table]
            tables[changes.names[table]] = TableCosts(
                insert=float(self._insert[table]) if inserts[table] else min(row, search),
                search=0.0 if is_scanned else search,
                scan=search if is_scanned else 0.0,
                variation=variations[table].tolist() if table in variations else [],
            )
        return Costs(transaction=self._fixed, row=max(row, _LEAST), tables=tables)

    def _item_seconds(self) -> Floats:
        table = self._changes.table
        return self._insert[table] * self._changes.inserted + self._search[table] * self._searches

    def _expected(self) -> Floats:
        seconds = np.bincount(self._changes.owner, self._item_seconds(), len(self._sample.work))
        return self._fixed + np.asarray(seconds, np.float64)

    def _corrected(self, costs: Floats, amounts: Floats, ratios: Floats) -> Floats:
        total = np.bincount(self._changes.table, amounts, len(costs))
        weighed = np.bincount(self._changes.table, amounts * ratios, len(costs))
        return np.maximum(_LEAST, costs * np.divide(weighed, total, out=np.ones(len(costs)), where=total > 0))

    def _by_costliest_table(self, used: Flags) -> list[tuple[int, Ints, Floats]]:
        """Return each table with the transactions in which it is the costliest, and their draws."""
        changes = self._changes
        items = table_costs.costliest_items(changes.owner, self._item_seconds())
        items = items[used[changes.owner[items]]]
        items = items[np.argsort(changes.table[items], kind="stable")]
        groups = np.split(items, np.flatnonzero(np.diff(changes.table[items], prepend=NOTHING))[1:])
        return [(int(changes.table[own[0]]), changes.owner[own], self._draws[own]) for own in groups if len(own)]


def _kaplan_meier(exact: Flags) -> Floats:
    """Weigh values that are in rising order. One that is only an upper bound hands its weight to all below it."""
    share = exact / np.arange(1, len(exact) + 1)
    left_by_larger = np.append(np.cumprod(1 - share[:0:-1])[::-1], 1)
    weights: Floats = share * left_by_larger
    return weights
