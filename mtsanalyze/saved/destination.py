"""Where `--out` points, and what an earlier run left there."""

import contextlib
import os
from collections.abc import Iterator

import msgspec

from mtsanalyze.records.columns import SCHEMA
from mtsanalyze.records.summary import Summary
from mtsanalyze.saved import EMPTY_PART, STATE, SUMMARY, TALLIES, TRANSACTIONS, documents, parts
from mtsanalyze.saved.bucket import Bucket
from mtsanalyze.saved.folder import Folder
from mtsanalyze.saved.state import State
from mtsanalyze.support.errors import MtsError, NewerFormatError
from mtsanalyze.support.object_store import is_url


class Destination:
    def __init__(self, path: str) -> None:
        self._place = Bucket(path) if is_url(path) else Folder(path)
        self.path = self._place.path
        self.staging = self._place.staging  # where tasks write the new parts and tallies

    @contextlib.contextmanager
    def opened(self, must_keep: bool) -> Iterator[State | None]:
        """Give the earlier run's state. One that is lost may have kept history, so only `must_keep` False passes it."""
        with contextlib.ExitStack() as held:
            with self._errors():
                self._check_is_ours()
                held.enter_context(self._place.locked())
                has_analysis = bool(self._place.names())
            yield self._earlier_state(must_keep) if has_analysis else None

    def commit(self, summary: Summary, state: State) -> None:
        """Each part and tally that the state names is the one that was staged, or else the one that is stored."""
        if not state.parts:  # readers of the folder still find its columns
            with parts.PartWriter(os.path.join(self.staging, TRANSACTIONS, EMPTY_PART)) as writer:
                writer.write(SCHEMA.empty_table())
        # The summary comes last, since it makes the folder an analysis.
        files = {STATE: msgspec.json.encode(state), SUMMARY: documents.to_json(summary).encode()}
        with self._errors():
            self._place.commit(files, {TRANSACTIONS: state.parts or [EMPTY_PART], TALLIES: state.tallies})

    def _earlier_state(self, must_keep: bool) -> State | None:
        try:
            return documents.load_state(self.path)
        except NewerFormatError:
            raise
        except MtsError as problem:
            if not must_keep:
                return None
            raise MtsError(
                f"{str(problem).rpartition('. ')[0]}. {self._place.label} may keep the figures of purged logs, and is "
                "unchanged: restore that file, or add --no-keep-history to start afresh."
            ) from None

    def _check_is_ours(self) -> None:
        names = self._place.names()
        if not names:
            return
        has_layout = SUMMARY in names and TRANSACTIONS in names
        if not (has_layout and (STATE in names or documents.is_saved_analysis(self.path))):
            raise MtsError(
                f"{self._place.label} holds files that are not a saved analysis, and is left alone. "
                "Give --out a new folder."
            )
        path = os.path.join(self.path, SUMMARY)
        with contextlib.suppress(msgspec.DecodeError):  # a damaged summary is written anew
            summary = msgspec.json.decode(documents.read_bytes(path, "the summary"), type=dict)
            documents.check_format(summary.get("format_version"), path)

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as problem:
            raise parts.cannot_write(self._place.label, problem) from None
