"""Binary logs as DataFrames, and all else that runs on Spark. No other package imports PySpark.

The public names are imported on first use, since the commands import this package for its other modules.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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

_MODULES = {
    "parallelism_percentiles": "totals",
    "register": "source",
    "serialization_points": "formula",
    "speedup_curve": "totals",
    "transaction_counts": "totals",
    "with_max_parallelism": "formula",
    "worker_curve": "curve",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
