"""Sampling a replica's own logs, and joining them with the source's rows, for `--replica-log`."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mtsanalyze.logs.find.catalogue import catalogue, listing
from mtsanalyze.logs.find.streams import Stream
from mtsanalyze.logs.read.series import Series
from mtsanalyze.model.appliers import columns_for
from mtsanalyze.model.lag import applied
from mtsanalyze.model.learning import learn, timing
from mtsanalyze.model.learning.timing import Excerpt
from mtsanalyze.model.piece import NOTHING, Piece, pieces
from mtsanalyze.model.replica.simulation import awaited_rows
from mtsanalyze.records.inventory import TimedDdl
from mtsanalyze.records.settings import Input, Replica, Source
from mtsanalyze.records.summary import Calibration
from mtsanalyze.scan import rows
from mtsanalyze.scan.lag import replica_stream
from mtsanalyze.scan.past_ddl import timed_ddl
from mtsanalyze.scan.replay import SavedStream
from mtsanalyze.scan.rows import Remarks, Scan
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Floats, Ints
from mtsanalyze.support.errors import MtsError

_MOST_LOGS = 8
_WINDOW_ROWS = 8192
_MOST_WINDOWS = 16
_COLUMNS = ("tables", "original_commit_time", "thread_id", "server_id", "gtid", "conflict")


def learned(
    source: SavedStream, replica: Replica, given: Input, left_out: Sequence[int] = ()
) -> tuple[Calibration, list[str]]:
    """Return the calibration, with the warnings about reading the replica's logs.

    The transactions with the original commit times of `left_out` teach nothing.
    """
    scan = Scan.of(given, Source())
    with _opened(replica, scan) as (stream, remarks):
        sample = _read(stream, scan, _span(source), remarks)
        ddl = timed_ddl(stream, scan)
    workers = replica.log_workers or max(applied.count_workers(piece) or 0 for piece in sample)
    if not workers:
        raise MtsError("a log of statements does not show how many workers the replica ran. Add --replica-workers N.")
    taught = [_without_tables(piece, left_out, workers) for piece in sample]
    windows, matched = _with_waits_of(source, [timing.excerpt_of(piece) for piece in taught])
    schema = scan.reading.first_schema() if scan.reading.schema is not None else None
    return replace(learn.learn(windows, workers, replica, schema, matched), ddl=ddl), remarks.warnings


def ddl_of(replica: Replica, given: Input) -> list[TimedDdl]:
    """Return the DDL that `learned` would find, without the source's logs."""
    scan = Scan.of(given, Source())
    with _opened(replica, scan) as (stream, _):
        return timed_ddl(stream, scan)


def work_of(source: SavedStream, replica: Replica, given: Input, times: Ints, fsync: float) -> Floats:
    """Return how long the transactions with these original commit times kept their workers, or NaN."""
    scan = Scan.of(given, Source())
    with _opened(replica, scan) as (stream, remarks):
        sample = _read(stream, scan, (int(times.min()), int(times.max())), remarks)
    windows, _ = _with_waits_of(source, [timing.excerpt_of(piece) for piece in sample])
    timings = [timing.timing_of(window) for window in windows]
    turn, _ = timing.quickest_turn(timings)
    work = np.full(len(times), np.nan)
    for window, timed in zip(windows, timings, strict=True):
        _, wanted, found = np.intersect1d(times, window.piece.ints("original_commit_time"), return_indices=True)
        work[wanted] = timing.observed(window, timed, turn, fsync).work[found]
    return work


def _without_tables(piece: Piece, times: Sequence[int], workers: int) -> Piece:
    """Those that the other workers had meanwhile go too, since they waited for their turn to commit."""
    is_left_out = np.convolve(np.isin(piece.ints("original_commit_time"), times), np.ones(workers))[: len(piece)] > 0
    kept = arrays.to_arrow(np.arange(len(piece)), ~is_left_out)
    place = piece.table.column_names.index("tables")
    return Piece(piece.table.set_column(place, "tables", piece.column("tables").take(kept)))


@contextlib.contextmanager
def _opened(replica: Replica, scan: Scan) -> Iterator[tuple[Stream, Remarks]]:
    with catalogue(replica.log, scan.reading) as found:
        try:
            stream = replica_stream(found.streams)
        except MtsError:  # its advice, --stream, would select among the source's logs here
            names = listing([each.name for each in found.streams])
            raise MtsError(f"--replica-log holds several streams: {names}. Give only one replica's logs.") from None
        yield stream, Remarks(list(found.warnings))


def _read(stream: Stream, scan: Scan, span: tuple[int, int], remarks: Remarks) -> list[Piece]:
    sample = _sample(_applied_pieces(stream, span, scan, remarks), span)
    if not sample:
        raise MtsError(
            "--replica-log has no transaction with both the source's commit time and the replica's. Give the binary "
            "logs of a MySQL 8.0 or later replica that has log_replica_updates on. For others, use --measured."
        )
    return sample


def _span(source: SavedStream) -> tuple[int, int]:
    """Return the first and the last original commit time."""
    ends = []
    for piece in source.pieces(Replica(), more=["original_commit_time"]):
        times = piece.ints("original_commit_time", 0)
        if times.any():
            ends += [int(times[times > 0].min()), int(times.max())]
    return min(ends, default=0), max(ends, default=0)


def _chosen(series: list[Series], span: tuple[int, int]) -> list[Series]:
    """Choose a few logs, spread over those from the source's time on."""
    begun = [number for number, each in enumerate(series) if each.logs[0].created * 1_000_000 <= span[0]]
    if begun and len(series) > _MOST_LOGS:
        series = series[min(begun[-1], len(series) - _MOST_LOGS) :]
    places = np.unique(np.linspace(0, len(series) - 1, _MOST_LOGS).round().astype(np.int64))
    return [series[place] for place in places]


def _applied_pieces(stream: Stream, span: tuple[int, int], scan: Scan, remarks: Remarks) -> Iterator[Piece]:
    """Each has consecutive transactions of one channel."""
    columns = list(dict.fromkeys([*columns_for(Replica()), *_COLUMNS]))
    for series in _chosen(stream.series(), span):
        batches = applied.applied_only(rows.in_order(stream.name, [series], scan, remarks))
        for piece in pieces(batch.select(columns) for batch in batches):
            for channel in applied.channels(applied.with_origins(piece)):
                table = piece.table if channel.all() else piece.table.filter(arrays.to_arrow(channel))
                for start in range(0, table.num_rows, _WINDOW_ROWS):
                    yield Piece(table.slice(start, _WINDOW_ROWS))


def _sample(candidates: Iterable[Piece], span: tuple[int, int]) -> list[Piece]:
    """Take those of the source's time, if there are any."""
    inside = _EvenSample()
    outside = _EvenSample()
    for piece in candidates:
        times = piece.ints("original_commit_time")
        if times.min() <= span[1] and times.max() >= span[0]:
            inside.offer(piece)
        elif not inside.kept:
            outside.offer(piece)
    return inside.kept or outside.kept


class _EvenSample:
    """It keeps every piece, then every second one, and so on, so that memory stays flat."""

    def __init__(self) -> None:
        self.kept: list[Piece] = []
        self._offered = 0
        self._step = 1
        self._rows = 0

    def offer(self, piece: Piece) -> None:
        if self._offered % self._step == 0:
            # A slice would keep all of its batch alive.
            self.kept.append(Piece(pa.Table.from_batches([pa.concat_batches(piece.table.to_batches())])))
            self._rows += len(piece)
        self._offered += 1
        if self._rows > _MOST_WINDOWS * _WINDOW_ROWS:
            self.kept = self.kept[::2]
            self._rows = sum(map(len, self.kept))
            self._step *= 2


def _with_waits_of(source: SavedStream, windows: list[Excerpt]) -> tuple[list[Excerpt], float]:
    """The replica waited as the source's log says. The original commit time names a transaction in both logs."""
    times = np.concatenate([window.piece.ints("original_commit_time") for window in windows])
    commits = np.concatenate([window.piece.ints("commit_time") for window in windows])
    order = np.argsort(times, kind="stable")
    distance = np.zeros(len(times), np.int64)  # back to the row that it awaits; 0 if it is not in the source's log
    for piece in source.pieces(Replica(), more=["original_commit_time"]):
        theirs = piece.ints("original_commit_time")
        at = order[np.minimum(np.searchsorted(times[order], theirs), len(times) - 1)]
        # Where even the commit times agree, these are the replica's logs again.
        same = (times[at] == theirs) & (commits[at] != piece.ints("commit_time"))
        distance[at[same]] = (np.arange(len(piece)) - awaited_rows(piece))[same]
    joined = []
    for window, own in zip(windows, np.split(distance, np.cumsum([len(each.piece) for each in windows])), strict=False):
        awaits = np.where(own > 0, np.maximum(np.arange(len(own)) - own, NOTHING), window.awaits)
        joined.append(replace(window, awaits=awaits))
    return joined, float(np.mean(distance > 0))
