"""What differs between server versions, outside the bytes of the log."""

import functools
import re

Version = tuple[int, ...]

UNKNOWN: Version = (0, 0, 0)
HAS_WORKERS = (5, 6, 0)
HAS_LOGICAL_CLOCK = (5, 7, 0)
HAS_CHANNELS = (5, 7, 6)
HAS_WRITESET = (5, 7, 22)
HAS_PERSIST = (8, 0, 0)
EXTRACTS_WRITE_SETS = (8, 0, 0)  # by default
ORDERS_WITHOUT_BINLOG = (8, 0, 19)
SAYS_REPLICA = (8, 0, 26)  # in statements and in variables
PARALLEL_BY_DEFAULT = (8, 0, 27)
HASHES_VARCHAR_TWICE = (8, 0, 41)
ONLY_WRITESET = (8, 3, 0)
NEEDS_UNIQUE_PARENT_KEY = (8, 4, 0)  # by the default of restrict_fk_on_non_standard_key
CREATE_SELECT_IS_SERIAL = (9, 0, 0)
ONLY_LOGICAL_CLOCK = (9, 5, 0)
GROUP_OVERLAPS_EMPTY = (9, 6, 0)  # the first that was seen to; 8.4.2 applies an empty transaction alone
HAS_CHANGE_STREAM_APPLIER = (26, 7, 0)
MARIADB_HAS_WORKERS = (10, 0, 0)
MARIADB_HAS_MODES = (10, 1, 0)
MARIADB_IS_OPTIMISTIC = (10, 5, 0)  # by default; only an alpha of that series was not

LARGEST_CHECKPOINT_GROUP = 524280
LARGEST_HISTORY_SIZE = 100_000_000  # of any version
DEFAULT_MAX_QUEUED = 128 << 10
LARGEST_MAX_QUEUED = 2**31 - 1
LARGEST_BINLOG_SIZE = 1 << 30

_GIVEN = re.compile(r"(?:(mysql|mariadb)[- ]?)?(\d{1,2})\.(\d{1,2})(\.\d{1,3})?([-.+][\w.+~:-]*)?", re.ASCII)
_MARIADB_MAJORS = range(10, 26)  # MySQL went from 9 to 26


def is_mariadb(server_version: str) -> bool:
    return "mariadb" in server_version.lower()


@functools.lru_cache(64)
def version_numbers(server_version: str) -> Version:
    found = re.match(r"(\d+)\.(\d+)(?:\.(\d+))?", server_version)
    return tuple(int(number or 0) for number in found.groups()) if found else UNKNOWN


def mysql_version(server_version: str) -> Version:
    """MariaDB's numbers say nothing about MySQL's features."""
    return UNKNOWN if is_mariadb(server_version) else version_numbers(server_version)


def normalized(given: str) -> str | None:
    """Turns a version that a person typed into `8.4`, `8.0.33` or `10.11-MariaDB`, or None if it is not one."""
    found = _GIVEN.fullmatch(given.strip().lower().removeprefix("5.5.5-"))
    if not found:
        return None
    product, major, minor, patch, _ = found.groups()
    numbers = f"{int(major)}.{int(minor)}{patch or ''}"
    if int(major) in _MARIADB_MAJORS:
        return None if product == "mysql" else f"{numbers}-MariaDB"
    if is_mariadb(given):
        return f"{numbers}-MariaDB" if int(major) == 5 else None
    return numbers if int(major) in (5, 8, 9) or int(major) >= _MARIADB_MAJORS.stop else None


def default_workers(version: Version) -> int:
    """Gives the default of replica_parallel_workers. A bare 8.0 may be any of its releases, so it gets the higher."""
    return 4 if version >= PARALLEL_BY_DEFAULT or version == (8, 0, 0) else 0


def largest_history_size(version: Version) -> int:
    return LARGEST_HISTORY_SIZE if version >= ONLY_LOGICAL_CLOCK else 1_000_000


def default_history_size(version: Version) -> int:
    return 10_000_000 if version >= ONLY_LOGICAL_CLOCK else 25_000


def advised_history_size(version: Version) -> int:
    """The steps raise an overflowing history to this, and so their gain is computed with it."""
    return max(1_000_000, default_history_size(version))


def advised_checkpoint_group(present: int) -> int:
    """It stays below the largest, since each worker records a bitmap of that many bits."""
    return min(LARGEST_CHECKPOINT_GROUP, max(8192, 4 * present))


def advised_max_queued(present: int) -> int:
    """Each worker may hold that much, so it is kept modest."""
    return min(LARGEST_MAX_QUEUED, max(16 << 20, 4 * present))


def advised_pending_jobs_size(present: int) -> int:
    return max(1 << 30, 2 * present)
