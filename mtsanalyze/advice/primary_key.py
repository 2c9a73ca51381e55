"""Giving a table a primary key, with the same values on every server."""

from mtsanalyze.advice.definitions import altering, needs_schema
from mtsanalyze.advice.situation import SOURCE, Advice, Situation, by_family, by_hand, table_names, tables_of
from mtsanalyze.mysql.statements import quoted
from mtsanalyze.records.appliers import GALERA
from mtsanalyze.records.summary import Cause, Definition

_HOW = (
    "If some NOT NULL columns are unique together, make them the primary key. Otherwise add a new key to an empty "
    "copy, fill that in row format while writes are paused, and swap the names. Rehearse it on a restored backup.",
    "Never add an AUTO_INCREMENT column to a table that has rows: a replica may number them differently, and then "
    "change the wrong rows without any error.",
    "A copy loses the triggers and foreign keys, and under a time zone with summer time it can move TIMESTAMP values "
    "by an hour, so compare contents and not only counts. Each replica applies it as one large transaction, and one "
    "that filters by table, or that requires or generates primary keys, can stop at it.",
)
_PROMOTE = (
    "Make the AUTO_INCREMENT column the key, which invents no values. That rebuilds the table while writes go on, and "
    "then holds up each replica for as long. If a value occurs twice, or writes would be blocked, it fails and changes "
    "nothing. A replica that was given a primary key of its own must lose that first."
)


def add(cause: Cause, situation: Situation) -> Advice:
    remedy = (
        f"Give {tables_of(cause, 'each table that lacks one')} a primary key, with the same values on every server."
    )
    names = table_names(cause)
    known = {name: situation.definitions[name] for name in names if name in situation.definitions}
    keyed = [name for name, table in known.items() if table.has_primary_key]
    by_obstacle: dict[str | None, list[str]] = {}
    for name, table in known.items():
        if not table.has_primary_key:
            by_obstacle.setdefault(_why_no_statement(table, situation), []).append(name)
    promoted = by_obstacle.pop(None, [])

    steps = []
    undo = []
    if keyed:
        steps.append(
            by_hand(SOURCE, f"By the end of the log, {by_family(keyed)} had a primary key. Analyze later logs.")
        )
    if promoted:
        tables = [known[name] for name in promoted]
        keys = [(table.name, f"ADD PRIMARY KEY ({quoted(_numbered(table)[0])})", _PROMOTE) for table in tables]
        steps += altering(keys, situation)
        back = "with DROP PRIMARY KEY. That copies a table and blocks its writers meanwhile, so choose a quiet time."
        undo.append(by_hand(SOURCE, f"Take the key off {by_family(promoted)} again {back}"))
    for obstacle, withheld in by_obstacle.items():
        steps.append(by_hand(SOURCE, f"No statement is given for {by_family(withheld)}: {obstacle}"))
    is_unknown = not names or len(known) < len(names)
    if by_obstacle or is_unknown:
        steps += [by_hand(SOURCE, text) for text in _HOW]
    if is_unknown:
        steps.append(needs_schema("see whether a column that it has can be the key", situation))
    return Advice(remedy, steps, undo)


def _numbered(table: Definition) -> list[str]:
    return [column.name for column in table.columns if column.auto_increment]


def _why_no_statement(table: Definition, situation: Situation) -> str | None:
    if table.partitioned:
        return "the key of a partitioned table must include the columns that it is partitioned by."
    if table.engine not in ("", "innodb"):
        return f"the engine {table.engine} blocks writers while it adds a key."
    if not _numbered(table):
        return "no column is known to be unique."
    if situation.member_of == GALERA:
        return "no node of a Galera cluster commits anything while a table is rebuilt."
    return None
