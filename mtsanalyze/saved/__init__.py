"""The saved analysis: `summary.json` and the Parquet under `transactions/`, and what the next run needs besides."""

import re

SUMMARY = "summary.json"
TRANSACTIONS = "transactions"
STATE = "state.json"
TALLIES = "tallies"
EMPTY_PART = "empty.parquet"

_DIGEST = "[0-9a-f]{16}"
_OF_A_UNIT = re.compile(rf"[0-9a-f]{{8}}-\d{{10,}}-{_DIGEST}(\.parquet|-{_DIGEST}\.tally)")


def is_ours(name: str) -> bool:
    """Tell whether a run wrote this file under `transactions/` or `tallies/`. Any other is the user's, and stays."""
    return name == EMPTY_PART or bool(_OF_A_UNIT.fullmatch(name))
