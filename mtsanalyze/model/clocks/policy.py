"""Which tracking policy wrote a log. No log states it, but some timestamps are possible under only one."""

from typing import NamedTuple

import numpy as np

from mtsanalyze.model.constants import HARDLY
from mtsanalyze.mysql import server_versions
from mtsanalyze.mysql.server_versions import Version
from mtsanalyze.records.settings import COMMIT_ORDER, WRITESET, WRITESET_SESSION
from mtsanalyze.support.compiled import Floats, Ints

_MOSTLY = 0.8
_SLACK = 0.05  # in seconds, for the time that a commit takes


class Signs(NamedTuple):
    """Each is a share of the transactions."""

    passes_own: float  # may run beside its own connection's previous transaction
    passes_finished: float  # may run beside one that had committed before it began
    waits_for_own: float  # waits for exactly its connection's previous one, with others between

    @property
    def of_write_sets(self) -> bool:
        return bool(max(self.passes_own, self.passes_finished) > HARDLY)


def signs(
    last_committed: Ints, sequence_number: Ints, session_parent: Ints, commit_time: Ints, duration: Floats
) -> Signs:
    """`duration` is in seconds, and NaN where it is not known."""
    count = len(last_committed)
    distance = sequence_number - last_committed
    is_valid = (last_committed > 0) & (distance > 0)
    first_passed = commit_time[np.clip(np.arange(count) - distance + 1, 0, count - 1)]  # that it need not wait for
    passes_finished = is_valid & (first_passed > 0) & (commit_time - first_passed > (duration + _SLACK) * 1e6)
    passes_own = is_valid & (session_parent > last_committed)
    is_apart = is_valid & (session_parent > 0) & (session_parent < sequence_number - 2)
    follows_own = is_apart & (session_parent == last_committed)
    return Signs(passes_own.mean(), passes_finished.mean(), follows_own.sum() / max(is_apart.sum(), count / 10, 1))


def by_version(version: Version) -> str | None:
    if version >= server_versions.ONLY_WRITESET:
        return WRITESET
    return COMMIT_ORDER if server_versions.UNKNOWN < version < server_versions.HAS_WRITESET else None


def likely(seen: Signs) -> str:
    if seen.passes_own > HARDLY:
        return WRITESET
    if seen.waits_for_own > _MOSTLY:
        return WRITESET_SESSION
    return WRITESET if seen.of_write_sets else COMMIT_ORDER
