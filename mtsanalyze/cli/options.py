"""The table has moved to `records/options.py`."""

from mtsanalyze.records.options import *  # noqa: F403
