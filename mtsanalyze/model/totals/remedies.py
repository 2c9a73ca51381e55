"""What the replica's own remedies would gain: an index on a table that it scans, and commits that wait for no fsync.

Only costs that were learned from its log can tell. These remedies speed one worker up too, so their speedups are over
one worker as it is now, and may pass the number of workers.
"""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from mtsanalyze.model.constants import LEAST_SHARE
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.replica import table_costs
from mtsanalyze.model.replica.simulation import Simulation
from mtsanalyze.model.totals import evidence, occurrences
from mtsanalyze.model.totals.counted import ByWorkers, CauseTally, Occurrences, position_of
from mtsanalyze.model.totals.tally import MAIN, Tally
from mtsanalyze.model.writers import ranking, sums
from mtsanalyze.model.writers.sample import sample_of
from mtsanalyze.mysql.families import families
from mtsanalyze.records.causes import TABLE_SCAN
from mtsanalyze.records.summary import Cause, Costs, Fix, Scenario, rounded

_INDEX_RISK = "The applier must stop while the index is built, and the gain needs columns that tell the rows apart."
_RELAXED = "sync_binlog=0, innodb_flush_log_at_trx_commit=2"
_RELAXED_RISK = (
    "If the replica's host crashes or loses power, it can lose about its last second of transactions, and its binary "
    "log and its tables may then disagree, so it may have to be rebuilt. Relax both only to catch up, and restore "
    "them before it is promoted or feeds another replica."
)


def add_remedies(tally: Tally, piece: Piece, simulation: Simulation, costs: Costs, workers: Sequence[int]) -> None:
    def saved_by(remedied: Costs) -> ByWorkers:
        other = simulation.with_costs(remedied)
        return {count: tally.seconds[MAIN][count] - other.seconds(count) for count in workers}

    changes = simulation.effort.changes
    if changes is None:
        return
    if costs.fsync:
        tally.would_save.by_relaxed_durability = saved_by(replace(costs, fsync=0.0))
    sample = sample_of(piece)
    family_of = families(name for name, table in costs.tables.items() if table.scan)
    scans: dict[str, dict[str, CauseTally]] = {}
    for code, name in enumerate(changes.names):
        if name not in family_of:
            continue
        searches = (changes.table == code) & (changes.searched > 0)
        if len(rows := changes.owner[searches]):
            scans.setdefault(family_of[name], {})[name] = CauseTally(
                waits=len(rows),
                first=position_of(piece, rows[0]),
                occurrences=Occurrences.at(piece.ints("commit_time")[rows]),
                writers=sums.of_searches(piece, sample, name, rows, changes.searched[searches]),
            )
    tally.evidence.scans = scans
    for family, tables in scans.items():
        tally.would_save.by_index[family] = saved_by(functools.reduce(table_costs.with_index, tables, costs))


def scan_causes(tally: Tally, costs: Costs, workers: int, server_version: str) -> list[Cause]:
    causes = []
    for family, scans in sorted(tally.evidence.scans.items()):
        saved = tally.would_save.by_index[family]
        share = saved[workers] / tally.seconds[MAIN][workers]
        if share < LEAST_SHARE:
            continue
        tables = sorted(scans, key=lambda table: (-scans[table].waits, table))
        waits = {table: scans[table].waits for table in tables}
        writer_tallies = [scans[table].writers for table in tables]
        writers = ranking.writers_of(writer_tallies)
        cause = Cause(
            TABLE_SCAN,
            tables[0],
            certain=not costs.tables[tables[0]].scan_is_guess,
            speedup_if_fixed=1,
            time_lost_share=rounded(share, 4),
            waits=sum(waits.values()),
            first=scans[tables[0]].first,
            tables=tables,
            writers=writers,
            writers_note=ranking.note_on(writers, writer_tallies, server_version),
        )
        cause = evidence.with_family(cause, waits, dict.fromkeys(tables, family))
        cause = occurrences.with_times(cause, scans.values(), tally)
        causes.append(evidence.with_speedups(cause, _speedups(tally, saved, saved), workers))
    return causes


def among(causes: list[Cause], scans: list[Cause]) -> list[Cause]:
    """Rank them all by their gain. A cause that gains only with others stays last."""
    if not scans:
        return causes
    alone = [cause for cause in (*scans, *causes) if not cause.hidden]
    alone.sort(key=lambda cause: -cause.time_lost_share)
    return [*alone, *(cause for cause in causes if cause.hidden)]


def fix_order(causes: list[Cause], order: list[Fix]) -> list[Fix]:
    """An index changes the costs on which the other fixes' gains rest. So where it comes first, it stands alone."""
    if not causes or causes[0].cause != TABLE_SCAN:
        return order
    return [Fix(TABLE_SCAN, causes[0].table, causes[0].speedup_if_fixed, causes[0].tables, family=causes[0].family)]


def scenarios(tally: Tally, workers: Sequence[int]) -> Iterator[Scenario]:
    for name, saved in sorted(tally.would_save.by_index.items()):
        yield Scenario(f"an index on {name}", "replica", _speedups(tally, saved, workers), _INDEX_RISK)
    if saved := tally.would_save.by_relaxed_durability:
        yield Scenario(_RELAXED, "replica", _speedups(tally, saved, workers), _RELAXED_RISK)


def _speedups(tally: Tally, saved: Mapping[int, float], workers: Iterable[int]) -> dict[int, float]:
    seconds = tally.seconds[MAIN]
    return {count: rounded(seconds[1] / max(seconds[count] - saved[count], 1e-12)) for count in sorted(workers)}
