"""Small steps that the transforms share.

They are written in SQL, since `pyspark.sql.functions` serves either classic or Connect sessions in one process.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pyarrow as pa

from mtsanalyze.saved.parts import READERS_SCHEMA
from mtsanalyze.support.errors import MtsError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

ARROW_TYPES = {
    "BIGINT": pa.int64(),
    "INT": pa.int32(),
    "SMALLINT": pa.int16(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "STRING": pa.string(),
    "TIMESTAMP": pa.timestamp("us", "UTC"),
}
_SQL_TYPES = {kind: name for name, kind in ARROW_TYPES.items()}


def sql_type(name: str) -> str:
    kind = READERS_SCHEMA.field(name).type
    return f"ARRAY<{_SQL_TYPES[kind.value_type]}>" if pa.types.is_list(kind) else _SQL_TYPES[kind]


def listed(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def check_has(frame: "DataFrame", names: Iterable[str]) -> None:
    present = frame.columns
    if missing := [name for name in names if name not in present]:
        raise MtsError(f"the DataFrame has no column {missing[0]}. Keep it in the select that comes before.")


def with_columns(frame: "DataFrame", **expressions: str) -> "DataFrame":
    """Add them, or replace those of the same name where they stand."""
    columns = {name: quoted(name) for name in frame.columns} | expressions
    return frame.selectExpr(*(f"{expression} AS {quoted(name)}" for name, expression in columns.items()))


def with_nulls_for_missing(frame: "DataFrame", names: Iterable[str]) -> "DataFrame":
    """Null is what the log does not say."""
    present = frame.columns
    return with_columns(frame, **{name: f"CAST(NULL AS {sql_type(name)})" for name in names if name not in present})
