"""The formula and the serialization points, as window expressions. model/clocks/dependencies.py has them on arrays.

The definition: for a transaction with last_committed X and sequence_number Y, take last_committed of all transactions
with X < sequence_number <= Y, and call the largest Z. The transaction waits for Z, and can run beside Y - Z - 1 others.

A transaction with sequence_number <= X has a last_committed below X, so taking it in changes nothing. Z is therefore
the largest last_committed of the epoch so far.
"""

from typing import TYPE_CHECKING

from mtsanalyze.spark.frames import check_has, quoted, with_columns, with_nulls_for_missing

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_EPOCH = "PARTITION BY stream, epoch"
_SO_FAR = "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"
_BY_NUMBER = f"{_EPOCH} ORDER BY sequence_number"

_HAS_CLOCK = "coalesce(0 <= last_committed AND last_committed < sequence_number, false)"
# Where rows were filtered out, the next row's own waits_for still knows what they waited for.
_FOLLOWS_GAP = f"sequence_number > 1 + coalesce(lag(sequence_number) OVER ({_BY_NUMBER}), 0)"
_X = f"CASE WHEN {_HAS_CLOCK} THEN greatest(last_committed, CASE WHEN {_FOLLOWS_GAP} THEN waits_for END) END"

_Z = f"CASE WHEN {_HAS_CLOCK} THEN max(_x) OVER ({_BY_NUMBER} {_SO_FAR}) END"
_MAX_PARALLELISM = "sequence_number - waits_for - 1"

# The order of the log within an epoch. A row without a sequence number stands after the last row that has one.
_POSITION = ("_name_length", "file", "start_pos")  # relay.1000000 follows relay.999999
_LATEST_NUMBER = f"max(sequence_number) OVER ({_EPOCH} ORDER BY {', '.join(_POSITION)} {_SO_FAR})"
_NUMBER = f"coalesce(nullif(sequence_number, 0), {_LATEST_NUMBER}, 0)"
LOG_ORDER = ("_number", *_POSITION)
_IN_ORDER = f"OVER ({_EPOCH} ORDER BY {', '.join(LOG_ORDER)})"

_IS_FIRST = f"row_number() {_IN_ORDER} = 1"
_IS_MARIADB = "(domain_id IS NOT NULL AND sequence_number IS NULL)"
# An incident, or a gap in the log itself, shows only in the column that the source gives.
_BARRIER = f"""
    CASE WHEN {_IS_MARIADB} THEN false
         ELSE NOT {_HAS_CLOCK} OR last_committed = 0 OR coalesce(barrier, {_IS_FIRST}) END
"""
_BEGINS_COMMIT_GROUP = f"""
    {_IS_FIRST} OR (
        domain_id <=> lag(domain_id) {_IN_ORDER} AND NOT coalesce(commit_id = lag(commit_id) {_IN_ORDER}, false)
    )
"""
_WAITS_FOR_ALL = f"barrier OR max_parallelism = 0 OR coalesce(lag(barrier) {_IN_ORDER}, false)"
# The row before may have been filtered out unless the numbers show otherwise, and then the source's column knows best.
_SERIALIZATION_POINT = f"""
    CASE WHEN sequence_number = 1 + lag(sequence_number) {_IN_ORDER} THEN {_WAITS_FOR_ALL}
         WHEN {_IS_MARIADB} THEN coalesce(serialization_point, {_BEGINS_COMMIT_GROUP})
         ELSE coalesce(serialization_point, {_WAITS_FOR_ALL}) END
"""


def with_max_parallelism(transactions: "DataFrame") -> "DataFrame":
    """Add `waits_for` and `max_parallelism`, from `stream`, `epoch`, `last_committed` and `sequence_number`."""
    check_has(transactions, ("stream", "epoch", "last_committed", "sequence_number"))
    rows = with_nulls_for_missing(transactions, ["waits_for"])
    rows = with_columns(rows, _x=_X)
    rows = with_columns(rows, waits_for=_Z)
    return with_columns(rows, max_parallelism=_MAX_PARALLELISM).drop("_x")


def serialization_points(transactions: "DataFrame") -> "DataFrame":
    """Keep the transactions that cannot start until every earlier one has committed."""
    names = dict.fromkeys([*transactions.columns, "waits_for", "max_parallelism"])
    return with_waits(transactions).where("serialization_point").selectExpr(*map(quoted, names))


def with_waits(transactions: "DataFrame") -> "DataFrame":
    """Add the formula's columns, `barrier`, `serialization_point` and those of LOG_ORDER."""
    optional = ("file", "start_pos", "domain_id", "commit_id", "barrier", "serialization_point")
    rows = with_nulls_for_missing(with_max_parallelism(transactions), optional)
    rows = with_columns(rows, _name_length="length(file)")
    rows = with_columns(rows, _number=_NUMBER)
    rows = with_columns(rows, barrier=_BARRIER)
    return with_columns(rows, serialization_point=_SERIALIZATION_POINT)
