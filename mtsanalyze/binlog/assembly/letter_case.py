"""Under lower_case_table_names, statements may spell one table in several ways, and the server writes it in lower case.

No log states that setting. So spellings are taken for one table unless the log or the schema shows that they are not.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from mtsanalyze.binlog.buffers.dictionary import BY_SERVER, CREATED, IN_STATEMENT, REMOVED
from mtsanalyze.mysql.schema.tables import TableName


def to_fold(marks: Mapping[str, int], defined: Iterable[TableName]) -> list[str]:
    """Returns the names that stand for their lower-case selves.

    `marks` says how one series has used each name, and `defined` has the tables of the schema.
    """
    with_capitals = [name for name in marks if name != name.lower()]
    if not with_capitals or any(marks[name] & BY_SERVER for name in with_capitals):
        return []
    in_log = _by_lower_case(marks)
    in_schema = _by_lower_case(f"{database}.{table}" for database, table in defined)
    folded = []
    for name in with_capitals:
        logged = in_log[name.lower()]
        database, _, table = name.rpartition(".")
        # A schema file need not name its database.
        known = in_schema[name.lower()] or {database + spelling for spelling in in_schema[f".{table.lower()}"]}
        has_twin = len(logged | known) > 1
        coexist = len(known) > 1 or _created_side_by_side([marks[spelling] for spelling in logged])
        if marks[name] & IN_STATEMENT and has_twin and not coexist:
            folded.append(name)
    return folded


def _by_lower_case(names: Iterable[str]) -> defaultdict[str, set[str]]:
    spellings = defaultdict(set)
    for name in names:
        spellings[name.lower()].add(name)
    return spellings


def _created_side_by_side(marks: list[int]) -> bool:
    created = [mark for mark in marks if mark & CREATED]
    return len(created) > 1 and not any(mark & REMOVED for mark in marks)
