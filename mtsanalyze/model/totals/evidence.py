"""What a tally has to show for one cause: its tables, its waits, the keys that they are on, and their times."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from mtsanalyze.model.causes.working import HIDDEN_KEYS
from mtsanalyze.model.totals import occurrences
from mtsanalyze.model.totals.counted import ByWorkers, CauseTally, commonest
from mtsanalyze.model.totals.gains import Cure
from mtsanalyze.model.totals.tally import Tally
from mtsanalyze.model.writers import ranking
from mtsanalyze.mysql.families import families
from mtsanalyze.records.causes import CAUSES
from mtsanalyze.records.summary import Cause, Position, rounded
from mtsanalyze.support.natural_order import natural

_MOST_SHARED_ROWS = 100  # more are not one counter's
_EVEN = 1.6  # times its even share, which the hottest of a counter's rows stays below
_REACHED = 0.99  # of a promised speedup


def families_in(tally: Tally) -> dict[str, str]:
    """Name the family of every table that the tally knows."""
    blamed = (table for by_table in tally.evidence.causes.values() for table in by_table)
    cured = (table for _, *tables in tally.would_save.cures.values() for table in tables)
    return families([*tally.tables, *blamed, *cured])


def described(
    target: Cure, tally: Tally, family_of: Mapping[str, str], server_version: str
) -> tuple[Cause, dict[str, int]]:
    """Return the cause without its gains, and its waits by table."""
    counts = tally.evidence.causes.get(target.cause, {})
    cured = set(target.tables)
    members = [table for table in counts if not cured or family_of[table] in cured]
    most_waits_first = sorted(members, key=lambda table: (-counts[table].waits, table))
    by_table = {table: counts[table] for table in most_waits_first}
    parents = []
    foreign_keys: dict[str, list[str]] = {}
    waits: dict[str, int] = {}
    for table, counted in by_table.items():
        shown = [table]
        if counted.written_as_parent:
            parents.append(table)
        elif counted.constraints:  # a parent that nothing writes gives way to its children
            rows: Counter[tuple[str, str]] = Counter()
            for child, constraints in sorted(counted.constraints.items()):
                foreign_keys.setdefault(child, []).extend(sorted(constraints))
                rows.update({(child, name): count for name, count in constraints.items()})
            shown = [child for (child, _), _ in rows.most_common()]
        for name in filter(None, shown):
            waits[name] = waits.get(name, 0) + (counted.waits if name == shown[0] else 0)

    chief_table = next(iter(by_table), "")
    tables = list(waits)
    all_waits = sum(counted.waits for counted in by_table.values())
    writer_tallies = [counted.writers for counted in by_table.values()]
    writers = ranking.writers_of(writer_tallies)
    cause = Cause(
        cause=target.cause,
        table=tables[0] if tables and chief_table else None,
        certain=2 * sum(counted.certain for counted in by_table.values()) > all_waits,
        speedup_if_fixed=1,
        time_lost_share=0,
        waits=all_waits,
        first=min((counted.first for counted in by_table.values() if counted.first), key=_log_order, default=None),
        tables=tables,
        parents=parents,
        foreign_keys=foreign_keys,
        gain_is_bound=CAUSES[target.cause].hides_keys or any(doubt in HIDDEN_KEYS for doubt in tally.census.doubts),
        writers=writers,
        writers_note=ranking.note_on(writers, writer_tallies, server_version),
    )
    if chief_table and chief_table not in parents:
        cause = _with_keys(cause, [by_table[table] for table in by_table if family_of[table] == family_of[chief_table]])
    cause = _with_wide_rows(with_family(cause, waits, family_of), by_table.values())
    return occurrences.with_times(cause, by_table.values(), tally), waits


def _log_order(position: Position) -> tuple[list[str], int]:
    return natural(position.file), position.start_pos or 0


def with_family(cause: Cause, waits: Mapping[str, int], family_of: Mapping[str, str]) -> Cause:
    if not cause.table:
        return cause
    family = family_of.get(cause.table)
    alike = [count for table, count in waits.items() if family and family_of.get(table) == family]
    if len(alike) < 2:
        return cause
    return replace(cause, family=family, table_share=rounded(waits[cause.table] / max(1, sum(alike)), 4))


def with_speedups(cause: Cause, speedups: ByWorkers, most: int) -> Cause:
    """`speedups` are those after its fix, of which that with the `most` workers is promised."""
    enough = min(count for count, speedup in speedups.items() if speedup >= _REACHED * speedups[most])
    shown = {count: speedup for count, speedup in speedups.items() if count <= most}
    return replace(cause, speedup_if_fixed=speedups[most], workers_if_fixed=enough, speedup_if_fixed_by_workers=shown)


def _with_keys(cause: Cause, family: Sequence[CauseTally]) -> Cause:
    """`family` has the chief table first, and the others of its shape."""
    indexes = sum((Counter(counted.indexes) for counted in family), Counter[str]())
    index = commonest(indexes)
    if not index:
        return cause
    conflicts = indexes.total()
    row_share = sum(counted.on_hottest_row for counted in family) / conflicts
    # Two conflicts fall on the same one of so many rows as often as these do.
    rows = round(sum(each.pairs for each in family) / max(1, sum(each.pairs_on_one_row for each in family)))
    is_shared = 2 * sum(counted.within_a_session for counted in family) < conflicts
    is_spread_counter = is_shared and 1 < rows <= _MOST_SHARED_ROWS and row_share < _EVEN / rows
    return replace(
        cause,
        index=index,
        index_share=rounded(indexes[index] / conflicts, 4),
        row_share=rounded(row_share, 4),
        value=commonest(family[0].values),
        shared_rows=rows if is_spread_counter else None,
    )


def _with_wide_rows(cause: Cause, tallies: Iterable[CauseTally]) -> Cause:
    count, rows, size = map(sum, zip((0, 0, 0), *(counted.wide for counted in tallies if counted.wide), strict=True))
    if not count or 2 * count < cause.waits:
        return cause
    return replace(cause, row_bytes=size // rows, gain_is_bound=True)  # its writers may need the wide columns
