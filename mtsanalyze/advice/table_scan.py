"""Ending a replica's table scans with an index.

There is no statement to paste. On the source, an ALTER of a table without a primary key stops a replica that requires
one. On the replica, it needs super_read_only turned off for as long as the index takes to build.
"""

from mtsanalyze.advice import platforms
from mtsanalyze.advice.definitions import needs_schema
from mtsanalyze.advice.situation import (
    REPLICA,
    SOURCE,
    Advice,
    Situation,
    by_family,
    by_hand,
    listed,
    table_names,
    tables_of,
)
from mtsanalyze.records.summary import Cause, Definition, Step

_ON_THE_REPLICA = (
    "An index on the replica alone also shortens the backlog that it has. Stop the applier, since workers can deadlock "
    "with the ALTER. Build it with LOCK=NONE and a short lock_wait_timeout, in a session with sql_log_bin=0 so that it "
    "makes no errant GTID. Make it non-unique, so that it can refuse no row. If super_read_only had to go off for "
    "that, turn it on again."
)
_LASTING = (
    "The lasting cure is a primary key. Then drop the replica's own index, which would stop it at an ALTER that makes "
    "one of those columns TEXT or JSON."
)
_ON_THE_SOURCE = (
    "Build the index here, with LOCK=NONE and a short lock_wait_timeout. It reaches the replica only after the backlog "
    "that it has now. A replica that requires primary keys stops at that ALTER; give the table a primary key instead."
)


def add_index(cause: Cause, situation: Situation) -> Advice:
    remedy = f"Give {tables_of(cause, 'each table that lacks one')} an index, so that the replica can look its rows up."
    names = table_names(cause)
    alike: dict[tuple[bool, str], list[str]] = {}
    for name in filter(situation.definitions.__contains__, names):
        table = situation.definitions[name]
        alike.setdefault((table.has_primary_key or table.has_index, repr(table.lookup_key)), []).append(name)
    steps = [_which_columns(by_family(tables), situation.definitions[tables[0]]) for tables in alike.values()]
    if not names or any(name not in situation.definitions for name in names):
        steps += [
            by_hand(REPLICA, "If SHOW INDEX finds none there, choose columns that tell the rows apart."),
            needs_schema("see which columns suit an index", situation),
        ]
    # A service's replica refuses writes of its own, and a cluster's members must all have the same tables.
    if platforms.is_managed(situation) or situation.certifier:
        return Advice(remedy, [*steps, by_hand(SOURCE, _ON_THE_SOURCE)])
    return Advice(remedy, [*steps, by_hand(REPLICA, _ON_THE_REPLICA), by_hand(SOURCE, _LASTING)])


def _which_columns(name: str, table: Definition) -> Step:
    if table.has_primary_key or table.has_index:
        return by_hand(
            REPLICA,
            f"The schema gives {name} an index. Check with SHOW INDEX that the replica has it too, that it is visible "
            "and not FULLTEXT, and that the first one tells the rows apart. Go on only if it does not.",
        )
    if not table.lookup_key:
        return by_hand(REPLICA, f"Choose columns of {name}, or prefixes of them, that tell its rows apart.")
    parts = [f"{column}({prefix})" if prefix else column for column, prefix in table.lookup_key]
    return by_hand(REPLICA, f"Index {listed(parts, most=len(parts))} of {name}, unless many rows agree in all of them.")
