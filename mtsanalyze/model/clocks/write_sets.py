"""Write sets, and when the source cannot use one and so empties its history."""

from typing import NamedTuple

from mtsanalyze.mysql import server_versions
from mtsanalyze.mysql.server_versions import Version
from mtsanalyze.records.columns import KINDS
from mtsanalyze.support.compiled import Flags, Ints

ROW, STATEMENT, MIXED, DDL, XA, EMPTY = map(KINDS.index, ("row", "statement", "mixed", "ddl", "xa", "empty"))


class WriteSets(NamedTuple):
    """These are the keys as the scanner hashed them."""

    pairs: Ints  # the hash and the label of each key
    ends: Ints  # transaction i has pairs[ends[i]:ends[i + 1]]


class WrittenKeys(NamedTuple):
    """These are keys without their hashes: all that the tracker needs to know of one is who wrote it last."""

    labels: Ints
    writers: Ints  # a sequence_number: 0 for none, and the transaction's own if it has the key twice
    ends: Ints  # transaction i has those from ends[i] up to ends[i + 1]


def is_unusable(kind: Ints, keys: Ints, keyless: Flags, version: Version) -> Flags:
    """This goes by what a transaction is, and not by its size or a foreign key."""
    unusable: Flags = (keys == 0) & ~keyless & (kind != EMPTY)
    if version >= server_versions.ONLY_WRITESET:
        unusable |= kind == MIXED
    if version >= server_versions.CREATE_SELECT_IS_SERIAL:
        unusable |= kind == DDL
    return unusable
