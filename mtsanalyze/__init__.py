"""How many applier workers can this MySQL workload keep busy? Ask the binary logs.

Each command has a function of the same name here. They are imported on first use, which keeps `--help` quick.
"""

import importlib
import sys
import types
from typing import TYPE_CHECKING, Any

from mtsanalyze.support.errors import DamagedLogError, MtsError
from mtsanalyze.version import __version__

if TYPE_CHECKING:
    from mtsanalyze.api.analyze import analyze, whatif
    from mtsanalyze.api.check import check
    from mtsanalyze.api.explain import explain
    from mtsanalyze.api.forecast import forecast
    from mtsanalyze.api.gate import gate
    from mtsanalyze.api.inspect import inspect
    from mtsanalyze.api.lag import lag
    from mtsanalyze.api.plan import plan
    from mtsanalyze.api.report import compare, report
    from mtsanalyze.api.result import Analysis, load
    from mtsanalyze.api.transactions import Transactions, transactions
    from mtsanalyze.api.watch import watch
    from mtsanalyze.records.check import Check
    from mtsanalyze.records.job_plan import JobPlan
    from mtsanalyze.records.lag import Incident, Lag
    from mtsanalyze.records.migration_plan import MigrationPlan
    from mtsanalyze.records.results import Comparison, Explanation, Inspection, Snapshot, Verdict
    from mtsanalyze.records.settings import (
        Cluster,
        Filters,
        Input,
        Login,
        Measurement,
        Range,
        Replica,
        Source,
        Thresholds,
    )
    from mtsanalyze.records.summary import Forecast, Summary

_EXPORTS = {
    "api.analyze": ("analyze", "whatif"),
    "api.result": ("Analysis", "load"),
    "api.check": ("check",),
    "api.explain": ("explain",),
    "api.forecast": ("forecast",),
    "api.gate": ("gate",),
    "api.inspect": ("inspect",),
    "api.lag": ("lag",),
    "api.plan": ("plan",),
    "api.report": ("compare", "report"),
    "api.transactions": ("Transactions", "transactions"),
    "api.watch": ("watch",),
    "records.check": ("Check",),
    "records.job_plan": ("JobPlan",),
    "records.lag": ("Incident", "Lag"),
    "records.migration_plan": ("MigrationPlan",),
    "records.results": ("Comparison", "Explanation", "Inspection", "Snapshot", "Verdict"),
    "records.settings": (
        "Cluster",
        "Filters",
        "Input",
        "Login",
        "Measurement",
        "Range",
        "Replica",
        "Source",
        "Thresholds",
    ),
    "records.summary": ("Forecast", "Summary"),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = [
    "Analysis", "Check", "Cluster", "Comparison", "DamagedLogError", "Explanation", "Filters", "Forecast", "Incident",
    "Input", "Inspection", "JobPlan", "Lag", "Login", "Measurement", "MigrationPlan", "MtsError", "Range", "Replica",
    "Snapshot", "Source", "Summary", "Thresholds", "Transactions", "Verdict", "__version__", "analyze", "check",
    "compare", "explain", "forecast", "gate", "inspect", "lag", "load", "plan", "report", "transactions", "watch",
    "whatif",
]  # fmt: skip


class _Package(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'mtsanalyze' has no attribute {name!r}")
        return getattr(importlib.import_module(f"mtsanalyze.{_MODULES[name]}"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the packages `gate` and `report` would hide the functions of those names.
        if not (name in _MODULES and isinstance(value, types.ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return __all__


sys.modules[__name__].__class__ = _Package
