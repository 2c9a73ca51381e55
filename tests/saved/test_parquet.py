"""A part holds what it was given, for pyarrow and for Spark."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mtsanalyze import Cluster
from mtsanalyze.records.columns import LABEL, SCHEMA
from mtsanalyze.saved import parts
from mtsanalyze.spark.session import Spark


def test_a_dictionary_may_have_a_text_twice():
    labels = pa.DictionaryArray.from_arrays(pa.array([2, 1, 0, None, 3], pa.int32()), ["a", "b", "a", "c"])
    columns = {field.name: pa.nulls(5, field.type) for field in SCHEMA}
    with parts.PartWriter("part.parquet") as writer:
        writer.write(pa.table(columns | {"file": labels}))
    assert next(parts.read_part("part.parquet"))["file"].to_pylist() == ["a", "b", "a", None, "c"]


def random_column(kind, count, null_share, random):
    if pa.types.is_list(kind):
        ends = np.append(0, random.integers(0, 4, count).cumsum())
        items = random_column(kind.value_type, ends[-1], null_share / 2, random)
        return pa.ListArray.from_arrays(ends, items, mask=pa.array(random.random(count) < null_share))
    numbers = random.integers(0, 2 ** random.integers(1, 50), count)
    values = pa.array(numbers % 2 if kind == pa.bool_() else numbers, mask=random.random(count) < null_share)
    return values.cast(pa.string()).dictionary_encode() if kind == LABEL else values.cast(kind)


def test_pyarrow_and_spark_read_a_part(tmp_path):
    random = np.random.default_rng(0)
    shapes = (5000, 0), (700, 0.3), (9, math.inf), (1, 0)
    tables = [pa.table({each.name: random_column(each.type, *shape, random) for each in SCHEMA}) for shape in shapes]
    with parts.PartWriter(str(tmp_path / "part.parquet")) as writer:
        for table in tables:
            writer.write(table)
    assert pq.read_schema(tmp_path / "part.parquet") == parts.READERS_SCHEMA
    assert writer.size == (tmp_path / "part.parquet").stat().st_size
    assert pa.Table.from_batches(parts.read_part("part.parquet")).to_pylist() == pa.concat_tables(tables).to_pylist()
    session = Spark(Cluster()).session()
    found = session.read.parquet(str(tmp_path / "part.parquet")).toArrow()
    assert found.to_pylist() == pa.concat_tables(tables).to_pylist()
