"""`transactions`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from mtsanalyze.logs.find.catalogue import catalogue
from mtsanalyze.model.totals import caveats
from mtsanalyze.records.columns import COLUMNS, SCHEMA
from mtsanalyze.records.settings import Input, Range, Source
from mtsanalyze.scan import rows
from mtsanalyze.scan.ranges import Bounds
from mtsanalyze.scan.rows import Remarks, Scan
from mtsanalyze.support.files import Paths

if TYPE_CHECKING:
    import pandas


class Transactions:
    """It yields Arrow batches in log order, read as they are asked for. `warnings` grows as logs are finished."""

    def __init__(self, paths: Paths, range: Range, input: Input, source: Source) -> None:
        self._paths = paths
        self._bounds = Bounds(range)
        self._scan = Scan.of(input, source)
        self.warnings: list[str] = []

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        bounds = self._bounds
        scan = self._scan
        remarks = Remarks(self.warnings)
        self.warnings.clear()
        with catalogue(self._paths, scan.reading, bounds.stream, bounds.wanted) as found:
            self.warnings += found.warnings
            for stream, selection, series in bounds.selected(found.streams, scan.reading.follows_ddl):
                for batch in selection.apply(rows.in_order(stream.name, series, scan, remarks, conflicts=False)):
                    if scan.source.recomputes:
                        for counted in batch["key_doubt"].drop_null().value_counts().to_pylist():
                            remarks.doubts[counted["values"]] += counted["counts"]
                    yield batch.select(COLUMNS)
        self.warnings += caveats.recomputed_notes(scan.source, remarks.doubts, remarks.assumed_one_client)

    def to_arrow(self) -> pa.Table:
        return pa.Table.from_batches(list(self), pa.schema([SCHEMA.field(name) for name in COLUMNS]))

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        nullable = {pa.int64(): pandas.Int64Dtype(), pa.bool_(): pandas.BooleanDtype()}
        table = self.to_arrow()
        tables = table["tables"].cast(pa.list_(pa.string()))
        return table.set_column(COLUMNS.index("tables"), "tables", tables).to_pandas(types_mapper=nullable.get)


def transactions(
    paths: Paths, *, range: Range = Range(), input: Input = Input(), source: Source = Source()
) -> Transactions:
    """Give a row per transaction. This needs no Java."""
    return Transactions(paths, range, input, source)
