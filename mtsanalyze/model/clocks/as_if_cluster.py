"""Feeding a certifier from what a log shows, and telling whether a cluster's member wrote that log."""

import numpy as np
import pyarrow as pa

from mtsanalyze.model.clocks import certifier
from mtsanalyze.model.clocks.as_if import Numbering
from mtsanalyze.model.clocks.certifier import Candidates, Certifier
from mtsanalyze.model.clocks.conflicts import Conflicts
from mtsanalyze.model.clocks.write_sets import MIXED, ROW, STATEMENT, WrittenKeys
from mtsanalyze.mysql.server_versions import Version
from mtsanalyze.records.appliers import GALERA, GROUP_REPLICATION
from mtsanalyze.records.keys import KeyLabel
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Flags, Ints
from mtsanalyze.support.errors import MtsError

MOST_KEYS = 1_000_000  # of one transaction. A certifier has no limit, but a task's memory has.

_LONGEST_CERTIFICATION = 1_000_000  # in microseconds; a longer gap is that of a log that was replayed
_FEW_STATEMENTS = 10  # a server logs one by itself now and then, as when it empties a MEMORY table


def shows_group(batch: pa.RecordBatch, server_id: int | None) -> Flags:
    """A member dates its own transaction twice: before the group certifies it, and as it commits.

    On any other server the two times are the same, unless another server wrote the transaction.
    """
    original = arrays.ints_of(batch["original_commit_time"], copy=False)
    gap = arrays.ints_of(batch["commit_time"], copy=False) - original
    is_own = arrays.ints_of(batch["server_id"], -1, copy=False) == server_id
    was_certified = is_own & (original > 0) & (gap > 0) & (gap < _LONGEST_CERTIFICATION)
    return was_certified | arrays.flags_of(batch["view_change"])


def last_seen(batch: pa.RecordBatch, numbering: Numbering) -> pa.Array:
    """Estimate the last transaction that a Galera writer had committed when it sent each writeset.

    That is about COMMIT_ORDER's timestamp. Other logs show only that it is no lower than their own timestamp, nor than
    the connection's previous transaction. MariaDB's commit groups are no guide: a node's are far smaller.
    """
    distance = arrays.ints_of(batch["sequence_number"]) - arrays.ints_of(batch["last_committed"])
    by_clock = np.where(distance > 0, numbering.sequence_number - distance, 0)
    return arrays.to_arrow(np.maximum(by_clock, numbering.session_parent))


class AsIfCluster:
    """It is fed one log's batches in order."""

    def __init__(self, cluster: str, version: Version) -> None:
        self._version = version
        self._cluster = cluster
        self._certifier = Certifier()
        self._has_begun = False

    def last_committed(
        self, batch: pa.RecordBatch, numbering: Numbering, found: Conflicts, noted: WrittenKeys, labels: list[KeyLabel]
    ) -> Ints:
        kinds = arrays.ints_of(batch["kind"].indices, -1)
        keyless = arrays.known_of(batch["keyless_table"])
        is_mariadb = arrays.known_of(batch["domain_id"])
        self._check_format(batch, kinds)
        if self._cluster == GROUP_REPLICATION:
            _check_fits_group(batch, is_mariadb, keyless)
        keys = arrays.ints_of(batch["keys"])
        runs_alone, isolated = certifier.without_keys(self._cluster, self._version, kinds, keys, keyless)
        if is_mariadb.any():
            unsafe = np.searchsorted(noted.ends, certifier.unsafe_keys(labels, noted), "right") - 1
            runs_alone[unsafe] |= is_mariadb[unsafe]
        times = arrays.ints_of(batch["commit_time"])
        writesets = Candidates(
            starts_epoch=numbering.place == 1,
            sequence_number=numbering.sequence_number,
            commit_time=np.zeros_like(times) if self._cluster == GALERA else times,
            conflict=np.maximum(found.conflict, arrays.ints_of(batch["last_seen"], 0)),
            runs_alone=runs_alone,
            isolated=isolated,
        )
        items, ends = arrays.items_of(batch["tables"])
        codes, names = arrays.codes_of(items)
        return self._certifier.last_committed(writesets, codes, ends, names)

    def _check_format(self, batch: pa.RecordBatch, kinds: Ints) -> None:
        statements = np.count_nonzero((kinds == STATEMENT) | (kinds == MIXED))
        if not self._has_begun and statements > _FEW_STATEMENTS and statements > np.count_nonzero(kinds == ROW):
            raise MtsError(
                f"{batch['file'][0]} logs statements, and --as-if {self._cluster} needs rows, as such a cluster does. "
                "Give logs that were written with binlog_format = ROW."
            )
        self._has_begun = True


def _check_fits_group(batch: pa.RecordBatch, is_mariadb: Flags, keyless: Flags) -> None:
    if is_mariadb.any():
        raise MtsError(
            f"{batch['file'][0]} is MariaDB's, which has no Group Replication. Drop --as-if, or give --as-if {GALERA}."
        )
    if keyless.any():
        row = int(keyless.argmax())
        raise MtsError(
            f"{batch['file'][row]} writes to {batch['keyless_table'][row]} at offset {batch['start_pos'][row]}, and a "
            "group refuses that, since the table has no primary key. Drop --as-if, or add the key with --alter."
        )
