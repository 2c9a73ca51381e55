"""Importing this registers every command."""

from mtsanalyze.cli import (  # noqa: F401
    analyze,
    compare,
    explain,
    forecast,
    gate,
    inspect,
    lag,
    report,
    transactions,
    watch,
    whatif,
)
