"""From flat tables of times and counts to the figures. `analyze` and `worker_curve` both end in these transforms."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mtsanalyze.spark.frames import check_has, listed, quoted, with_columns

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

By = str | Sequence[str]


def speedup_curve(times: "DataFrame", by: By = ()) -> "DataFrame":
    """Add up `seconds` for each count of `workers`, and give its `speedup` over one worker and its `utilization`."""
    keys = _keys(times, by, "workers", "seconds")
    query = f"""
        WITH added AS (  -- as decimals, which give the same sum in any order
            SELECT {keys} workers, double(sum(CAST(seconds AS DECIMAL(38, 15)))) AS seconds
            FROM {{times}} GROUP BY ALL
        ),
        compared AS (
            SELECT *, max(if(workers = 1, seconds, NULL)) OVER (PARTITION BY {keys} NULL) AS alone FROM added
        )
        SELECT {keys} workers, seconds, {_rounded("if(seconds > 0, alone / seconds, 1D)", 6)} AS speedup FROM compared
    """
    curve = times.sparkSession.sql(query, times=times)
    return with_columns(curve, utilization=_rounded("speedup / nullif(workers, 0)", 4))


def parallelism_percentiles(rows: "DataFrame", by: By = ()) -> "DataFrame":
    """Give `p50`, `p90`, `p99` and `max` of `max_parallelism`, and its `histogram` as a map from value to count.

    A row is one transaction, or as many as its column `transactions` says.
    """
    keys = _keys(rows, by, "max_parallelism")
    percentiles = ", ".join(f"min(if(100 * reached >= {p} * total, value, NULL)) AS p{p}" for p in (50, 90, 99))
    query = f"""
        WITH counted AS (
            SELECT {keys} max_parallelism AS value, sum({_count(rows, "transactions", "1")}) AS count
            FROM {{rows}} WHERE max_parallelism IS NOT NULL GROUP BY ALL
        ),
        ranked AS (
            SELECT *, sum(count) OVER (PARTITION BY {keys} NULL ORDER BY value) AS reached,
                      sum(count) OVER (PARTITION BY {keys} NULL) AS total
            FROM counted
        )
        SELECT {keys} {percentiles}, max(value) AS max,
               map_from_entries(collect_list(struct(value, count))) AS histogram
        FROM ranked GROUP BY ALL
    """
    return rows.sparkSession.sql(query, rows=rows)


def transaction_counts(rows: "DataFrame", by: By = ()) -> "DataFrame":
    """Count `transactions`, `serialization_points` and `barriers`, or add up columns that have those names."""
    keys = _keys(rows, by, *([] if "transactions" in rows.columns else ["serialization_point", "barrier"]))
    for_one_row = {"transactions": "1", "serialization_points": "int(serialization_point)", "barriers": "int(barrier)"}
    sums = ", ".join(f"coalesce(sum({_count(rows, name, one)}), 0) AS {name}" for name, one in for_one_row.items())
    return rows.sparkSession.sql(f"SELECT {keys} {sums} FROM {{rows}} GROUP BY ALL", rows=rows)


def _keys(rows: "DataFrame", by: By, *needed: str) -> str:
    """Return the `by` columns as SQL, each with a comma after it. `sql` takes a single brace for a placeholder."""
    check_has(rows, [*listed(by), *needed])
    return "".join(f"{quoted(name)}, " for name in listed(by)).replace("{", "{{").replace("}", "}}")


def _count(rows: "DataFrame", name: str, for_one_row: str) -> str:
    return name if name in rows.columns else for_one_row


def _rounded(value: str, digits: int) -> str:
    """Round to as many significant digits as a summary has."""
    return f"double(format_number({value}, '0.{'0' * (digits - 1)}E0'))"
