"""Binary logs as DataFrames, and all else that runs on Spark. No other package imports PySpark."""

from mtsanalyze.spark.curve import worker_curve
from mtsanalyze.spark.formula import serialization_points, with_max_parallelism
from mtsanalyze.spark.source import register
from mtsanalyze.spark.totals import parallelism_percentiles, speedup_curve, transaction_counts

__all__ = [
    "parallelism_percentiles",
    "register",
    "serialization_points",
    "speedup_curve",
    "transaction_counts",
    "with_max_parallelism",
    "worker_curve",
]
