"""What advice and reports need to know of each applier. How each one schedules is in `model/appliers/`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from mtsanalyze.mysql import server_versions

LOGICAL_CLOCK = "logical-clock"
DATABASE = "database"
GROUP_REPLICATION = "group-replication"
GALERA = "galera"

# These are the values of MariaDB's slave_parallel_mode.
MINIMAL = "minimal"
CONSERVATIVE = "conservative"
OPTIMISTIC = "optimistic"
AGGRESSIVE = "aggressive"
PARALLEL_MODES = (MINIMAL, CONSERVATIVE, OPTIMISTIC, AGGRESSIVE)
SPECULATIVE_MODES = (OPTIMISTIC, AGGRESSIVE)

# Percona XtraDB Cluster calls itself 8.0.35-27.1 or 5.7.44-48-57, where Percona Server is 8.0.35-27 or 5.7.44-48.
_XTRADB_CLUSTER = re.compile(r"[89]\.\d+\.\d+-\d+\.\d+|5\.(\d)\.\d+-[\d.]+-5\1\b")


@dataclass(frozen=True)
class ApplierKind:
    name: str  # as results give it
    title: str
    cluster: str | None = None  # what it is a member of, if it goes by a certifier and not by a log's timestamps
    parallel_mode: str | None = None  # only MariaDB has one
    speculates: bool = False  # it starts transactions at a venture, and retries those that conflict
    has_coordinator: bool = False  # that is MySQL's, with commit order, a checkpoint group and a cap on pending jobs
    has_tracking_policy: bool = False  # the source's binlog_transaction_dependency_tracking is there to be chosen
    bound: str = ""  # a sentence on what sets its speed, if it is one that gets no causes


def of_mariadb(mode: str) -> str:
    return f"mariadb-{mode}"


def _mariadb(mode: str) -> ApplierKind:
    is_speculative = mode in SPECULATIVE_MODES
    return ApplierKind(
        of_mariadb(mode),
        f"MariaDB's {mode} mode",
        parallel_mode=mode,
        speculates=is_speculative,
        bound="" if is_speculative else "The source's commit groups set the limit.",
    )


_KINDS = (
    ApplierKind(LOGICAL_CLOCK, "LOGICAL_CLOCK", has_coordinator=True, has_tracking_policy=True),
    ApplierKind(
        DATABASE,
        "DATABASE",
        has_coordinator=True,
        has_tracking_policy=True,
        bound="Under DATABASE, the busiest schema's share of the work sets the limit.",
    ),
    ApplierKind(
        GROUP_REPLICATION, "a Group Replication secondary", cluster="a Group Replication group", has_coordinator=True
    ),
    ApplierKind(GALERA, "a Galera node", cluster="a Galera cluster"),
    *map(_mariadb, PARALLEL_MODES),
)
APPLIERS = {kind.name: kind for kind in _KINDS}
CLUSTERS = tuple(kind.name for kind in _KINDS if kind.cluster)


def named(applier: str) -> ApplierKind:
    """An applier that a later version saved goes by its name."""
    return APPLIERS.get(applier, ApplierKind(applier, applier))


def default_parallel_mode(server_version: str) -> str:
    """A version that is not known gets today's default."""
    numbers = server_versions.version_numbers(server_version)
    return CONSERVATIVE if server_versions.UNKNOWN < numbers < server_versions.MARIADB_IS_OPTIMISTIC else OPTIMISTIC


def is_xtradb_cluster(server_version: str) -> bool:
    return bool(_XTRADB_CLUSTER.match(server_version))


def unseen_conflicts_share(applier: str, kinds: Mapping[str, int]) -> float:
    """An applier that speculates meets conflicts in the rows, and a transaction that is logged as SQL shows none."""
    if not named(applier).speculates:
        return 0.0
    return (kinds.get("statement", 0) + kinds.get("mixed", 0)) / max(1, sum(kinds.values()))
