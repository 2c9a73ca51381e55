"""A server's index file: one log's path on each line, perhaps from another machine."""

import os
import re

from mtsanalyze.logs.read import compression, storage
from mtsanalyze.logs.read.storage import Entry
from mtsanalyze.support import files
from mtsanalyze.support.object_store import is_url

MAX_SIZE = 1 << 26
_LOG_PATH = re.compile(r"[^\0]*\.\d{3,}")


def listed_paths(content: bytes) -> list[str]:
    """Gives nothing if this is not an index."""
    lines = [line.strip() for line in files.to_text(content).split("\n") if line.strip()]
    return lines if all(map(_LOG_PATH.fullmatch, lines)) else []


def locate(index_path: str, listed: str) -> Entry | None:
    """A copy beside the index comes first: the listed path may name this machine's own, other, log."""
    folder = os.path.dirname(index_path)
    beside = os.path.join(folder, re.split(r"[/\\]", listed)[-1])
    for path in [beside] if is_url(index_path) else [beside, os.path.join(folder, listed)]:
        for suffix in ("", *compression.SUFFIXES):
            try:
                return storage.look_up(path + suffix)
            except (FileNotFoundError, NotADirectoryError):
                continue
    return None
