"""From the scanner's batches to a transaction's full columns. Every command's rows pass through here."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from mtsanalyze.model.clocks import as_if_cluster, certifier, key_columns, write_sets
from mtsanalyze.model.clocks.as_if import AsIf, Numbering
from mtsanalyze.model.clocks.as_if_cluster import AsIfCluster
from mtsanalyze.model.clocks.certified_keys import CertifiedKeys
from mtsanalyze.model.clocks.conflicts import ConflictFinder, RecentKeys
from mtsanalyze.model.clocks.dependencies import ABSENT, BARRIER_REASONS, Clocks, Dependencies, Epochs
from mtsanalyze.model.clocks.key_columns import KeyColumns
from mtsanalyze.model.clocks.sessions import Remembered, Sessions
from mtsanalyze.model.clocks.write_sets import WriteSets
from mtsanalyze.mysql.server_versions import UNKNOWN, Version, is_mariadb
from mtsanalyze.records.appliers import CLUSTERS, GALERA, GROUP_REPLICATION, OPTIMISTIC, is_xtradb_cluster
from mtsanalyze.records.columns import LABEL, SAVED_COLUMNS
from mtsanalyze.records.settings import OLD_COMMIT_ORDER, Source
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Flags, Ints
from mtsanalyze.support.errors import MtsError

VARIANT = "variant:"  # begins the name of a column with sequence_number less last_committed under other settings
_MAIN = ""


@dataclass(frozen=True)
class Tracking:
    """This says which timestamps to compute anew."""

    source: Source = Source()
    variants: Mapping[str, Source] = field(default_factory=dict)
    version: Version = UNKNOWN  # of the server that wrote the log
    parallel_mode: str = OPTIMISTIC  # the default of that server, if it is MariaDB
    server_id: int | None = None  # of that server, unless the log is a relay log
    member_of: str | None = None  # the kind of cluster that it says it is in
    is_certified: bool = False  # the log is a group's relay log, which has the certifier's timestamps
    server_version: str = ""  # as that server spells it, which tells Percona XtraDB Cluster from the rest
    optimistic_pa: bool | None = None  # Galera's cert.optimistic_pa, if a live server gave it

    @property
    def certifier(self) -> str | None:
        """This is the kind of cluster whose timestamps the rows will have."""
        return GROUP_REPLICATION if self.is_certified and not self.source.as_if else self.source.cluster

    @property
    def waits_for_last_seen(self) -> bool:
        """Say whether Galera has cert.optimistic_pa = no, which is Percona XtraDB Cluster's default."""
        is_cautious = is_xtradb_cluster(self.server_version) if self.optimistic_pa is None else not self.optimistic_pa
        return self.certifier == GALERA and is_cautious

    @property
    def recertifies(self) -> bool:
        is_as_logged = self.is_certified and self.certifier == GROUP_REPLICATION and not self.source.alter
        return bool(self.certifier) and not is_as_logged


class Annotator:
    def __init__(
        self, stream: str, tracking: Tracking, earlier_sessions: Remembered = (), conflicts: bool = True
    ) -> None:
        sources = {_MAIN: tracking.source} if tracking.source.recomputes else {}
        sources |= tracking.variants
        if tracking.certifier:  # no source's tracker has a say there
            sources = {}
        self._stream = stream
        self._tracking = tracking
        self._as_if = AsIf(sources, tracking.version) if sources else None
        self._as_if_cluster = None
        if tracking.certifier and tracking.recertifies:
            self._as_if_cluster = AsIfCluster(tracking.certifier, tracking.version)
        self._finder: ConflictFinder | None = None
        if conflicts or sources or tracking.recertifies:
            self._finder = _finder_for(tracking)
        self._epochs = Epochs()
        self._dependencies = Dependencies()
        self._key_columns = KeyColumns(arrays.strings([]))
        self.sessions = Sessions(earlier_sessions)

    @property
    def assumed_one_client(self) -> bool:
        """Say whether the log did not show COMMIT_ORDER's timestamps, on which a recomputed tracker falls back."""
        return bool(self._as_if and self._as_if.assumed_one_client)

    def annotate(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return map(self._annotated, batches)  # a generator would keep the last write sets in memory

    def _annotated(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        batch, numbering = self._numbered(arrays.with_columns(batch, last_seen=arrays.nulls(len(batch), pa.int64())))
        if self._finder:
            batch = self._with_keys(batch, numbering, self._finder)
        batch = self._with_cluster(self._with_waits(batch, numbering.place))
        places = {name: place for place, name in enumerate(batch.schema.names)}
        variants = [name for name in places if name.startswith(VARIANT)]
        return batch.select([places[name] for name in (*SAVED_COLUMNS, *variants) if name in places])

    def _numbered(self, batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Numbering]:
        number = _ints(batch, "sequence_number")
        epoch, place = self._epochs.assign(_ints(batch, "series"), arrays.flags_of(batch["starts_epoch"]), number)
        if self._as_if:
            number = np.where(number == ABSENT, place, number)
        if self._as_if_cluster:
            number = place + certifier.FIRST_NUMBER - 1
        remembered, in_epoch = self.sessions.previous(
            _ints(batch, "server_id"), _ints(batch, "connection"), number, epoch
        )
        numbered = arrays.with_columns(
            batch,
            stream=arrays.labels(np.zeros(len(batch), np.int32), [self._stream]),
            epoch=arrays.to_arrow(epoch),
            session_parent=arrays.to_arrow(in_epoch, in_epoch > 0),
        )
        if batch["domain_id"].null_count < len(batch):  # MariaDB's conflicts are told by their places
            number = np.where(number == ABSENT, place, number)
        return numbered, Numbering(place, number, in_epoch, remembered)

    def _with_keys(self, batch: pa.RecordBatch, numbering: Numbering, finder: ConflictFinder) -> pa.RecordBatch:
        pairs, ends = arrays.items_of(batch["write_set"])
        sets = WriteSets(arrays.ints_of(pairs, copy=False), ends)
        names = batch["key_labels"].dictionary
        if not self._key_columns.names.equals(names):
            self._key_columns = KeyColumns(names)
        found, noted = finder.of(sets, self._key_columns.labels, numbering.place, numbering.sequence_number)
        columns = self._key_columns.of(sets, found, noted, batch["key_values"])
        columns |= key_columns.for_mariadb(batch, numbering.place, sets, found, self._tracking.parallel_mode)
        if found.latent_keys.any():
            columns["keys"] = arrays.to_arrow(_ints(batch, "keys") - found.latent_keys, arrays.known_of(batch["keys"]))
        batch = arrays.with_columns(batch, **columns)
        if self._as_if_cluster:
            self._check_can_recompute(batch)
            if self._tracking.waits_for_last_seen:
                batch = arrays.with_columns(batch, last_seen=as_if_cluster.last_seen(batch, numbering))
            parents = self._as_if_cluster.last_committed(batch, numbering, found, noted, self._key_columns.key_labels)
            return _with_timestamps(batch, numbering.sequence_number, {_MAIN: parents})
        if not self._as_if:
            return batch
        self._check_can_recompute(batch)
        recomputed = self._as_if.last_committed(batch, numbering, sets, self._key_columns.roles, found.latent_keys)
        return _with_timestamps(batch, numbering.sequence_number, recomputed)

    def _with_cluster(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        tracking = self._tracking
        member_of = GROUP_REPLICATION if tracking.is_certified else tracking.member_of
        if is_xtradb_cluster(tracking.server_version):
            member_of = GALERA
        is_shown = as_if_cluster.shows_group(batch, tracking.server_id) | bool(member_of)
        return arrays.with_columns(
            batch,
            certifier=_cluster_column(tracking.certifier, np.full(len(batch), bool(tracking.certifier))),
            member_of=_cluster_column(member_of, is_shown),
        )

    def _with_waits(self, batch: pa.RecordBatch, place: Ints) -> pa.RecordBatch:
        number = _ints(batch, "sequence_number")
        clocks = Clocks(
            place=place,
            last_committed=_ints(batch, "last_committed"),
            sequence_number=number,
            domain_id=np.where(number == ABSENT, _ints(batch, "domain_id"), ABSENT),
            commit_id=_ints(batch, "commit_id"),
            incident=arrays.flags_of(batch["incident"]),
        )
        waits = self._dependencies.of(clocks)
        clocked = waits.waits_for != ABSENT
        barrier = waits.barrier_reason != ABSENT
        return arrays.with_columns(
            batch,
            waits_for=arrays.to_arrow(waits.waits_for, clocked),
            max_parallelism=arrays.to_arrow(number - waits.waits_for - 1, clocked),
            barrier=arrays.to_arrow(barrier),
            barrier_reason=arrays.labels(np.maximum(waits.barrier_reason, 0), BARRIER_REASONS, barrier),
            serialization_point=arrays.to_arrow(waits.serialization_point),
        )

    def _check_can_recompute(self, batch: pa.RecordBatch) -> None:
        source = self._tracking.source
        if source.alter and not source.as_if and batch["sequence_number"].null_count:
            raise MtsError(
                f"{batch['file'][0]} has no logical clock, so --alter has no tracking policy to go by. "
                "Add --as-if writeset."
            )
        has_rows = arrays.known_of(batch["rows"])
        unseen = ~arrays.known_of(batch["kind"]) | (has_rows & ~arrays.known_of(batch["keys"]))
        unseen |= (arrays.ints_of(batch["kind"].indices, ABSENT) == write_sets.ROW) & ~has_rows
        if unseen.any() and source.as_if != OLD_COMMIT_ORDER:
            raise MtsError(
                f"{batch['file'][int(unseen.argmax())]} lacks the row images from which write sets are computed. "
                "Give the binary log, or mysqlbinlog's text with its base64."
            )


def _finder_for(tracking: Tracking) -> ConflictFinder:
    if tracking.certifier:
        return CertifiedKeys(shares_parents=tracking.certifier == GALERA)
    if is_mariadb(tracking.server_version) and not tracking.source.as_if:
        return CertifiedKeys(shares_parents=True)
    return RecentKeys()


def _ints(batch: pa.RecordBatch, name: str) -> Ints:
    return arrays.ints_of(batch[name], ABSENT, copy=False)


def _cluster_column(cluster: str | None, known: Flags) -> pa.Array:
    if not known.any():
        return arrays.nulls(len(known), LABEL)
    return arrays.labels(np.full(len(known), CLUSTERS.index(cluster or GROUP_REPLICATION), np.int32), CLUSTERS, known)


def _with_timestamps(batch: pa.RecordBatch, number: Ints, recomputed: Mapping[str, Ints]) -> pa.RecordBatch:
    columns = {}
    for name, last_committed in recomputed.items():
        if name == _MAIN:
            columns["last_committed"] = arrays.to_arrow(last_committed)
            columns["sequence_number"] = arrays.to_arrow(number)
        else:
            columns[VARIANT + name] = arrays.to_arrow(np.where(last_committed > 0, number - last_committed, 0))
    return arrays.with_columns(batch, **columns)
