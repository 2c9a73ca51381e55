"""What a tally has to show for one cause: its tables, its waits, and the keys that they are on."""

from collections import Counter

from mtsanalyze.model.causes.working import HIDDEN_KEYS
from mtsanalyze.model.totals.counted import CauseTally, commonest
from mtsanalyze.model.totals.gains import Cure
from mtsanalyze.model.totals.tally import Tally
from mtsanalyze.model.writers import ranking
from mtsanalyze.records.causes import CAUSES
from mtsanalyze.records.summary import Cause, rounded


def described(target: Cure, tally: Tally, server_version: str) -> tuple[Cause, dict[str, int]]:
    """Return the cause without its gains, and its waits by table."""
    counts = tally.evidence.causes.get(target.cause, {})
    most_waits_first = sorted(target.tables or counts, key=lambda table: (-counts[table].waits, table))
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

    chief_table, chief = next(iter(by_table.items()), ("", CauseTally()))
    indexes = {} if chief_table in parents else chief.indexes
    index = commonest(indexes)
    conflicts = sum(indexes.values())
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
        first=next((counted.first for counted in by_table.values() if counted.first), None),
        index=index,
        index_share=rounded(indexes[index] / conflicts, 4) if index else None,
        row_share=rounded(chief.on_hottest_row / conflicts, 4) if index else None,
        value=commonest(chief.values) if index else None,
        tables=tables,
        parents=parents,
        foreign_keys=foreign_keys,
        gain_is_bound=CAUSES[target.cause].hides_keys or any(doubt in HIDDEN_KEYS for doubt in tally.census.doubts),
        writers=writers,
        writers_note=ranking.note_on(writers, writer_tallies, server_version),
    )
    return cause, waits
