"""The working behind one transaction's parallelism on a MariaDB replica."""

from typing import Any

from mtsanalyze.model.causes.facts import KnownSource


def explained(plain: Any, piece: Any, row: int, replica: Any, server_version: str) -> Any:
    appliers = __import__("mtsanalyze.model.appliers", fromlist=["explanation"])
    return appliers.explanation(piece, row, None, KnownSource(), replica)
