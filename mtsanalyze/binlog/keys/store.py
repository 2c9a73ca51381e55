"""The planner and compiled code talk through these arrays.

A plan, in `program`:  traits, number of keys, a bit for each of the first columns that is part of one;
                       per key: label, seed, flags, number of parts;
                       per part: column, kind, collation rules, prefix length. A key without parts is the whole row.
"""

from typing import NamedTuple

from mtsanalyze.binlog.buffers import digests
from mtsanalyze.binlog.buffers.room import at_least
from mtsanalyze.binlog.buffers.wire import copy
from mtsanalyze.support.compiled import Bytes, Ints, Record, helper, inlined, record_type

HEAD = record_type(
    "most_keys",
    "follows_ddl",
    "version",  # rises whenever plans become outdated
    "answered",
    "asked",
    "asked_digest",
    "asked_connection",
    "asked_database",
    "asked_size",
)
TABLE_QUESTION = 1
DDL_QUESTION = 2
TRAITS, KEY_COUNT, KEY_COLUMNS, PLAN_HEAD = range(4)
KEY_HEAD = 4
PART_SIZE = 4
SIGNED, UNSIGNED, TEXT, OPAQUE = range(4)
VALUE_SIZE = 64
# A key's flags. Latent keys may fill only half of `most_keys`. An inserted row's surrogate key takes the next label,
# and so does a deleted row's key that cascades.
FOREIGN = 1
LATENT = 2
SURROGATE = 4
CASCADES = 8

# A plan's traits. The first four say why its hashes may differ from the source's, in the order of `key_doubt`.
COLLATION = 1
MINIMAL_IMAGE = 2
PRIMARY_ONLY = 4
UNKNOWN = 8
DOUBTS = 0xFF
KEYLESS = 1 << 8
PARENT = 1 << 9  # a foreign key refers to the table
NO_PARENT = 1 << 10  # none does, whatever a table map hints
WHOLE_ROW = 1 << 11  # the row image itself stands in for a key


class Question(Exception):
    """Compiled code needs the planner. The caller gets its answer, and feeds the same event again."""


class Keys(NamedTuple):
    head: Record
    slots: Ints  # a hash table of (a table map's digest, where its plan begins)
    program: Ints
    asked: Bytes
    columns: Ints  # where each value of the current row image begins
    found: Ints  # (hash, label) for each key of each row image
    values: Bytes  # VALUE_SIZE bytes of text for each of those; empty unless values are to be shown


@inlined
def plan_of(keys: Keys, table_map: Bytes, digest: int) -> int:
    """`table_map` is the event after its post-header."""
    plan = digests.look_up(keys.slots, digest)
    if plan < 0:
        keys.head.asked_digest = digest
        ask(keys, TABLE_QUESTION, table_map[:0], table_map)
    return plan


@helper
def ask(keys: Keys, question: int, database: Bytes, text: Bytes) -> None:
    at = copy(keys.asked, 0, database)
    keys.head.asked = question
    keys.head.asked_database = at
    keys.head.asked_size = copy(keys.asked, at, text[: len(keys.asked) - at])
    raise Question


def keep_only(keys: Keys, first: int, end: int) -> None:
    """Moves these of the keys found to the front."""
    for array, size in (keys.found, 2), (keys.values, VALUE_SIZE):
        moved = array[size * first : size * end].copy()
        array[: len(moved)] = moved


def grown(keys: Keys, used: int) -> Keys:
    """Returns the keys with room for `used` keys, and as many again."""
    if 4 * used <= len(keys.found):
        return keys
    found = at_least(keys.found, max(4 * used, 2 * len(keys.found)))
    values = at_least(keys.values, len(found) // 2 * VALUE_SIZE if len(keys.values) else 0)
    return keys._replace(found=found, values=values)
