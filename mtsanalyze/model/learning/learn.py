"""From excerpts of a replica's log to a calibration."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mtsanalyze.model.appliers import simulation_of
from mtsanalyze.model.clocks.write_sets import DDL
from mtsanalyze.model.learning import fitting, timing
from mtsanalyze.model.learning.timing import CommitTimes, Excerpt, Observed
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.replica import costs as cost_model
from mtsanalyze.model.replica import table_costs
from mtsanalyze.model.replica.table_costs import Changes
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.records.settings import Filters, Replica
from mtsanalyze.records.summary import (
    Calibration,
    Costs,
    FittedPoint,
    ReplicaLog,
    TableCosts,
    TablePrice,
    rounded,
)
from mtsanalyze.support.compiled import Flags
from mtsanalyze.support.errors import MtsError

LEAST_TRANSACTIONS = 100
_MOSTLY = 0.5
_FEW_ROWS = 10
_LARGE_SHARE = 0.1
_LEAST_BACKLOG = 200  # transactions in a row that were all waiting on the replica
_TOLERANCE = 1.25  # the factor by which the costs may miss the backlog's time before they are scaled to it
_EXPENSIVE_SECONDS = 0.001
_OVER_A_TRANSACTION = 5  # times a transaction's own cost; a lookup in a cached table is cheaper than that
_NEARLY_ALL = 0.9


def learn(
    excerpts: list[Excerpt], workers: int, replica: Replica, schema: Schema | None, matched: float
) -> Calibration:
    """`matched` is the share of the transactions whose waits come from the source's log."""
    timings = [timing.timing_of(excerpt) for excerpt in excerpts]
    turn, was_busy = timing.quickest_turn(timings)
    fsync = timing.fsync_of(timings, turn) if workers > 1 else 0.0
    seen = [timing.observed(excerpt, times, turn, fsync) for excerpt, times in zip(excerpts, timings, strict=True)]
    whole = Piece(pa.concat_tables(excerpt.piece.table for excerpt in excerpts))
    sample = _sample(whole, timings, seen, workers)

    known = _known_to_lack_an_index(sample.changes.names, schema)
    certain = {name for name, lacks in known.items() if lacks}
    fitted = fitting.fit(sample, certain)
    guessed = _likely_scanned(excerpts, workers, fitted.costs) - known.keys()
    if guessed:
        fitted = fitting.fit(sample, certain | guessed)

    costs = replace(fitted.costs, fsync=fsync)
    left_out = np.split(fitted.stalled | (whole.kinds == DDL), np.cumsum([len(each.work) for each in seen])[:-1])
    measured = modelled = 0.0
    for excerpt, times, observed, skipped in zip(excerpts, timings, seen, left_out, strict=True):
        real, simulated = _backlog_seconds(
            excerpt, times, _in_backlog(observed.queued) & ~skipped, workers, replica, costs
        )
        measured += real
        modelled += simulated
    points = []
    if measured > 0 and modelled > 0:
        points = [FittedPoint(workers, rounded(measured), rounded(modelled))]
        costs = cost_model.scaled(costs, measured / modelled)
    costs = _rounded(costs, guessed)
    return Calibration(
        costs,
        points=points,
        fits=not points or 1 / _TOLERANCE <= measured / modelled <= _TOLERANCE,
        tables=_prices(sample.changes, len(whole), costs),
        replica_log=ReplicaLog(
            workers=workers,
            transactions=len(whole),
            matched_share=rounded(matched, 3),
            was_busy=was_busy,
            stalls=int(np.count_nonzero(fitted.stalled & sample.exact)),
        ),
    )


def _sample(whole: Piece, timings: list[CommitTimes], seen: list[Observed], workers: int) -> fitting.TimedWork:
    changes = table_costs.changes_of(whole, Filters())
    exact = np.concatenate([each.exact for each in seen])
    # An excerpt's first transactions started before it did, unless they waited for one of its commits.
    has_start = np.concatenate([(np.arange(len(each.commit)) >= workers) | (each.released > 0) for each in timings])
    usable = has_start & (whole.kinds != DDL) & (np.diff(whole.tables[1]) > 0)
    if np.count_nonzero(usable) < LEAST_TRANSACTIONS or not (usable & exact).any():
        raise MtsError(
            f"--replica-log shows the time of {np.count_nonzero(usable):,} transactions that change a table, which is "
            f"too few to learn from. Give logs with at least {LEAST_TRANSACTIONS}."
        )
    return fitting.TimedWork(changes, np.concatenate([each.work for each in seen]), exact, usable)


def _known_to_lack_an_index(names: list[str], schema: Schema | None) -> dict[str, bool]:
    """Only the tables that the schema has get an answer."""
    found = {name: schema.find_joined(name) for name in names} if schema else {}
    return {name: not entry[1].has_index for name, entry in found.items() if entry}


def _likely_scanned(excerpts: list[Excerpt], workers: int, costs: Costs) -> set[str]:
    """Find the tables whose rows are expensive to find, and that the replica's own tracker treats as keyless."""
    least = max(_EXPENSIVE_SECONDS, _OVER_A_TRANSACTION * costs.transaction)
    expensive = [name for name, table in costs.tables.items() if table.search >= least]
    pieces = [excerpt.piece for excerpt in excerpts if timing.tracks_write_sets(excerpt.piece)]
    changed = dict.fromkeys(expensive, 0)
    unexplained = dict.fromkeys(expensive, 0)
    for piece in pieces:
        codes, _, names = piece.tables
        parent = piece.ints("last_committed")
        # Without a key there is no write set, and the transaction waits for whatever had committed when it ended.
        falls_back = (piece.ints("sequence_number") - parent <= workers + 1) & (piece.ints("conflict", 0) < parent)
        for name in set(expensive) & set(names):
            rows = piece.table_owners[codes == names.index(name)]
            changed[name] += len(rows)
            unexplained[name] += int(np.count_nonzero(falls_back[rows]))
    return {name for name in expensive if changed[name] and unexplained[name] >= _NEARLY_ALL * changed[name]}


def _in_backlog(queued: Flags) -> Flags:
    """Only long runs count. Short ones follow expensive transactions, and would not be a fair sample."""
    run = np.cumsum(~queued)
    in_backlog: Flags = queued & (np.bincount(run)[run] > _LEAST_BACKLOG)
    return in_backlog


def _backlog_seconds(
    excerpt: Excerpt, times: CommitTimes, counted: Flags, workers: int, replica: Replica, costs: Costs
) -> tuple[float, float]:
    """Return what those transactions took, and what they take in the model."""
    as_it_ran = Replica(
        preserve_commit_order=excerpt.in_order,
        checkpoint_group=replica.checkpoint_group,
        pending_jobs_size_max=replica.pending_jobs_size_max,
        cores=replica.cores,
    )
    # In a replica's log, exec_time is lag.
    simulation = simulation_of(excerpt.piece, as_it_ran, replace(costs, duration=0)).with_load(awaits=excerpt.awaits)
    real = np.diff(np.maximum.accumulate(times.commit))
    simulated = np.diff(simulation.settled(workers)[1:])
    return float(real[counted[1:]].sum()), float(simulated[counted[1:]].sum())


def _rounded(costs: Costs, guessed: Collection[str]) -> Costs:
    tables = {}
    for name, table in costs.tables.items():
        tables[name] = TableCosts(
            insert=rounded(table.insert, 4),
            search=rounded(table.search, 4),
            scan=rounded(table.scan, 4),
            scan_is_guess=name in guessed,
            variation=[round(factor, 3) for factor in table.variation],
        )
    return replace(
        costs,
        transaction=rounded(costs.transaction, 4),
        row=rounded(costs.row, 4),
        fsync=rounded(costs.fsync, 4),
        tables=tables,
    )


def _prices(changes: Changes, transactions: int, costs: Costs) -> list[TablePrice]:
    """The costliest comes first. What the shares leave is the commits' and the transactions' own."""
    seconds = np.bincount(changes.table, table_costs.item_seconds(changes, costs), len(changes.names))
    rows = np.bincount(changes.table, changes.inserted + changes.searched, len(changes.names))
    total = seconds.sum() + transactions * (costs.transaction + 2 * costs.fsync)
    prices = [
        TablePrice(name, rounded(spent / count, 4), rounded(spent / total, 4), round(count))
        for name, spent, count in zip(changes.names, seconds, rows, strict=True)
        if count
    ]
    return sorted(prices, key=lambda price: -price.time_share)


def doubts(calibration: Calibration, log: ReplicaLog) -> Iterator[str]:
    """Yield what makes learned costs less sure."""
    if log.matched_share < _MOSTLY:
        yield (
            "the source's logs lack most transactions of --replica-log, so a wait that only the source's log shows "
            "counts as a cost. For surer costs, give the logs of the same time, and keep them with --save-calibration."
        )
    if log.workers == 1:
        yield (
            "with one worker, the replica's log cannot tell an fsync from other work, so what group commit would "
            "gain is left out. A log written with several workers shows it."
        )
    if not log.was_busy:
        yield (
            "the replica hardly ever had a transaction waiting, so its costs include the network's delay and any skew "
            "of the clocks. Give --replica-log a busier time."
        )
    for price in calibration.tables:
        if price.rows < _FEW_ROWS and price.time_share > _LARGE_SHARE:
            yield (
                f"the cost of {price.table}, {price.seconds_per_row:.3g} s a row, rests on fewer than {_FEW_ROWS} "
                "rows, and may be a wait for a lock. Run `mtsanalyze lag` on the replica's log, or give a longer one."
            )
    if not calibration.fits:
        point = calibration.points[0]
        yield (
            f"the costs learned from --replica-log explain {point.model_seconds:.3g} s of a backlog that took "
            f"{point.measured_seconds:.3g} s, and were scaled to it, so the curve is rough. Check --replica-workers, "
            "and run `mtsanalyze lag` to see whether something else held the replica up."
        )
