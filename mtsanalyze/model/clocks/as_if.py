"""Feeding trackers from what a log shows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mtsanalyze.model.clocks import history, policy, write_sets
from mtsanalyze.model.clocks.tracker import Commits, Tracker
from mtsanalyze.model.clocks.write_sets import WriteSets
from mtsanalyze.mysql import server_versions
from mtsanalyze.mysql.server_versions import Version
from mtsanalyze.records.settings import COMMIT_ORDER, WRITESET, WRITESET_SESSION, Source
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Ints


class Numbering(NamedTuple):
    place: Ints  # in its epoch, from 1
    sequence_number: Ints  # its place, in a log without a clock
    session_parent: Ints  # its connection's previous sequence_number in this epoch
    remembered_parent: Ints  # the same in any epoch, as WRITESET_SESSION remembers it


class AsIf:
    """This recomputes last_committed under several sources' settings. It is fed one log's batches in order."""

    def __init__(self, sources: Mapping[str, Source], logged_version: Version) -> None:
        wanted = next(iter(sources.values())).version
        self._sources = sources
        self._logged_version = logged_version
        self._version = server_versions.version_numbers(wanted) if wanted else logged_version
        self._logged_policy = policy.by_version(logged_version)
        self._history = history.KeyTable()
        self._trackers: dict[str, Tracker] = {}
        self._lacked_clock = False

    @property
    def assumed_one_client(self) -> bool:
        return self._logged_policy in (WRITESET, WRITESET_SESSION) or self._lacked_clock

    def last_committed(
        self, batch: pa.RecordBatch, numbering: Numbering, sets: WriteSets, roles: Ints, latent_keys: Ints
    ) -> dict[str, Ints]:
        if not self._trackers:
            self._start(batch, numbering)
        commits = self._commits(batch, numbering, np.diff(sets.ends) // 2 - latent_keys)
        emptied_at = min((each.emptied_at for each in self._trackers.values() if each.has_history), default=1 << 60)
        self._history.make_room(len(sets.pairs) // 2, self._history.state[history.BASE] + emptied_at)
        keys = history.written_keys(self._history, sets, roles, numbering.place, numbering.sequence_number)
        return {name: each.last_committed(commits, keys, roles) for name, each in self._trackers.items()}

    def _start(self, batch: pa.RecordBatch, numbering: Numbering) -> None:
        if self._logged_policy is None:
            signs = policy.signs(
                arrays.ints_of(batch["last_committed"], -1),
                numbering.sequence_number,
                numbering.session_parent,
                arrays.ints_of(batch["commit_time"]),
                arrays.floats_of(batch["duration"]),
            )
            self._logged_policy = policy.likely(signs)
        for name, source in self._sources.items():
            size = source.history_size or server_versions.default_history_size(self._version)
            self._trackers[name] = Tracker(source.as_if or self._logged_policy, size, self._version)

    def _commits(self, batch: pa.RecordBatch, numbering: Numbering, listed: Ints) -> Commits:
        number = numbering.sequence_number
        keys = arrays.ints_of(batch["keys"])
        kinds = arrays.ints_of(batch["kind"].indices, -1)
        keyless = arrays.known_of(batch["keyless_table"])
        # The keys' labels tell of the parents that a schema names.
        hinted_parent = arrays.known_of(batch["parent_table"]) & ~arrays.flags_of(batch["parent_certain"])
        emptied = hinted_parent | write_sets.is_unusable(kinds, keys, keyless, self._logged_version)
        emptied |= keys > server_versions.default_history_size(self._logged_version)
        logged = arrays.ints_of(batch["last_committed"], -1)
        self._lacked_clock |= bool((logged < 0).any())
        is_valid = (logged >= 0) & (logged < number)
        return Commits(
            starts_epoch=numbering.place == 1,
            sequence_number=number,
            session_parent=numbering.remembered_parent,
            unusable=hinted_parent | write_sets.is_unusable(kinds, keys, keyless, self._version),
            keyless=keyless,
            other_keys=np.maximum(0, keys - listed),
            other_entries=np.maximum(0, keys - listed),
            logged=np.where(is_valid, logged, np.maximum(0, number - 1)),
            fell_back=emptied | ~is_valid | (self._logged_policy == COMMIT_ORDER),
            emptied=emptied,
        )
