"""A piece's figures over time, per file, per table and per origin."""

from collections.abc import Iterable

import numpy as np

from mtsanalyze.model import gtids
from mtsanalyze.model.clocks.write_sets import DDL
from mtsanalyze.model.piece import NOTHING, Piece, spread
from mtsanalyze.model.totals.periods import DAY, Periods, Sums, width_for
from mtsanalyze.model.totals.tally import MOST_GTID_RUNS, MOST_PERIODS, SumsBy, Tally
from mtsanalyze.mysql.gtid_set import Interval
from mtsanalyze.records.columns import EPOCHS_PER_SERIES
from mtsanalyze.records.summary import Position
from mtsanalyze.support.compiled import Floats, Ints

_EXACT_BELOW = 10_000  # larger values of max_parallelism keep three digits
_MOST_FIRSTS = 100  # tables of a piece whose first serialization point is noted

_NO_SUMS = Sums()
_BYTES = Sums._fields.index("bytes")

Columns = dict[str, np.ndarray]  # what each transaction adds to each of the Sums, but for their count


def position_of(piece: Piece, row: int) -> Position:
    return Position(piece.value("stream", row), piece.value("file", row), piece.value("start_pos", row))


def add_breakdowns(tally: Tally, piece: Piece, alone: Floats, elapsed: Floats) -> None:
    """`alone` is each transaction's time with one worker, and `elapsed` what it adds with the most."""
    parallelism = piece.ints("max_parallelism")
    serial = piece.flags("serialization_point")
    clocked = parallelism >= 0
    columns: Columns = {
        "bytes": piece.ints("bytes", 0),
        "one_worker": alone,
        "max_workers": elapsed,
        "parallelism": np.maximum(parallelism, 0),
        "clocked": clocked,
        "serial": serial,
        "ddl": piece.kinds == DDL,
        "rotations": piece.is_any_of("barrier_reason", "rotation"),
    }
    tally.counts["serialization_points"] = int(serial.sum())
    tally.counts["parallelism"] = float(columns["parallelism"].sum(dtype=float))
    tally.histogram = _histogram(parallelism if clocked.all() else parallelism[clocked])
    tally.origins = _sums(piece.ints("server_id"), columns)
    _add_periods(tally, piece, columns)
    _add_files(tally, piece, columns)
    _add_tables(tally, piece, serial)
    _add_gtids(tally, piece)


def add_file_sizes(tally: Tally, sizes: Iterable[tuple[int, str, int]]) -> None:
    """Take each log's series, name and size. A piece cannot know these, since logs hold more than transactions."""
    files = {_file_key(series, name): size for series, name, size in sizes if size}
    for key, size in files.items():
        tally.files.setdefault(key, list(_NO_SUMS))[_BYTES] += size
    tally.add(Tally(counts={"files": len(files), "bytes": sum(files.values())}))


def _file_key(series: int, name: str) -> str:
    return f"{series:012}/{name}"


def _add_periods(tally: Tally, piece: Piece, columns: Columns) -> None:
    times = piece.ints("commit_time")
    known = times[times >= 0]
    if not len(known):
        return
    tally.first_time = int(known.min())
    tally.last_time = int(known.max())
    width = width_for(tally.last_time - tally.first_time, MOST_PERIODS)
    tally.timeline = _periods(times, width, columns)
    tally.days = tally.timeline.at_least(DAY) if width <= DAY else _periods(times, DAY, columns)


def _periods(times: Ints, width: int, columns: Columns) -> Periods:
    numbers, sums = _runs(times // width, columns)
    return Periods.of(width, numbers, sums)


def _add_files(tally: Tally, piece: Piece, columns: Columns) -> None:
    codes, names = piece.labels("file")
    series_and_file = piece.ints("epoch") // EPOCHS_PER_SERIES * len(names) + codes
    for key, sums in _sums(series_and_file, columns).items():
        series, code = divmod(key, len(names))
        sums[_BYTES] = 0
        tally.files[_file_key(series, names[code])] = sums


def _runs(keys: Ints, columns: Columns) -> tuple[Ints, Floats]:
    """Return each run of equal keys, with its Sums. Negative keys are left out."""
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    sums = {name: np.add.reduceat(column, starts, dtype=_sum_type(column)) for name, column in columns.items()}
    sums["transactions"] = np.diff(starts, append=len(keys))
    kept = keys[starts] >= 0
    return keys[starts][kept], np.array([sums[name] for name in Sums._fields], float).T[kept]


def _sums(keys: Ints, columns: Columns) -> SumsBy[int]:
    keys, sums = _runs(keys, columns)
    distinct, places = np.unique(keys, return_inverse=True)
    totals = np.array([np.bincount(places, column) for column in sums.T]).T
    return dict(zip(distinct.tolist(), totals.tolist(), strict=True))


def _sum_type(column: np.ndarray) -> type:
    return np.int32 if column.dtype == np.bool_ else column.dtype.type


def _histogram(values: Ints) -> dict[int, int]:
    counts = np.bincount(np.minimum(values, _EXACT_BELOW), minlength=_EXACT_BELOW + 1)
    found = np.flatnonzero(counts[:_EXACT_BELOW])
    histogram = dict(zip(found.tolist(), counts[found].tolist(), strict=True))
    if counts[_EXACT_BELOW]:
        large = values[values >= _EXACT_BELOW]
        unit = 10 ** (np.log10(large).astype(np.int64) - 2)
        # The largest stays exact, for the distribution's `max`.
        kept, counts = np.unique(np.where(large == large.max(), large, large // unit * unit), return_counts=True)
        histogram |= dict(zip(kept.tolist(), counts.tolist(), strict=True))
    return histogram


def _add_tables(tally: Tally, piece: Piece, serial: np.ndarray) -> None:
    codes, ends, names = piece.tables
    serial_rows = np.flatnonzero(serial)
    owners, items = spread(ends, serial_rows)
    rows = _rows_of_tables(piece)
    hidden = np.flatnonzero(rows == 0)
    hidden = hidden[piece.kinds[np.searchsorted(ends, hidden, "right") - 1] != DDL]
    counts = [
        piece.table_traffic,
        np.bincount(codes[items], minlength=len(names)),
        np.bincount(codes, rows, len(names)),
        np.bincount(codes[hidden], minlength=len(names)),
    ]
    sums = np.array(counts, float).T
    tally.tables = dict(zip(names, sums.tolist(), strict=True))
    found, firsts = np.unique(codes[items], return_index=True)
    for at in np.argsort(-sums[found, 1], kind="stable")[:_MOST_FIRSTS]:
        tally.first_serial[names[found[at]]] = position_of(piece, serial_rows[owners[firsts[at]]])


def _rows_of_tables(piece: Piece) -> Ints:
    """Return the rows of each item of `tables`, or 0 where they are unknown."""
    shown, _ = piece.int_lists("table_rows")
    if len(shown) == len(piece.tables[0]):
        return shown
    rows = np.zeros(len(piece.table_owners), np.int64)  # a part that an earlier version saved lacks the column
    rows[piece.known("table_rows")[piece.table_owners]] = shown
    return rows


def _add_gtids(tally: Tally, piece: Piece) -> None:
    sources, codes, numbers = gtids.split(piece.table["gtid"].chunks)
    server_ids = piece.ints("server_id")
    goes_on = (codes[1:] == codes[:-1]) & (numbers[1:] == numbers[:-1] + 1) & (server_ids[1:] == server_ids[:-1])
    firsts = np.flatnonzero(np.concatenate([[True], ~goes_on]) & (codes != NOTHING))
    lasts = np.flatnonzero(np.concatenate([~goes_on, [True]]) & (codes != NOTHING))
    keys = server_ids[firsts] * len(sources) + codes[firsts]
    for key in np.unique(keys[keys >= 0]).tolist():
        server_id, source = divmod(key, len(sources))
        runs = _joined(numbers[firsts[keys == key]], numbers[lasts[keys == key]])
        tally.gtids.setdefault(server_id, {})[sources[source]] = runs
    named = server_ids[(codes != NOTHING) & (server_ids >= 0)]
    tally.counts |= {f"identified:{origin}": int(np.count_nonzero(named == origin)) for origin in tally.gtids}


def _joined(firsts: Ints, lasts: Ints) -> list[Interval]:
    """Runs that touch or overlap become one."""
    firsts = np.sort(firsts)
    lasts = np.sort(lasts)
    apart = np.concatenate([[True], firsts[1:] - 1 > lasts[:-1], [True]])
    starts = firsts[apart[:-1]][:MOST_GTID_RUNS]
    ends = lasts[apart[1:]][:MOST_GTID_RUNS]
    return list(zip(starts.tolist(), ends.tolist(), strict=True))
