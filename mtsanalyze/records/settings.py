"""The option groups that commands and their library twins share. Each refuses a bad value when it is made."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from mtsanalyze.mysql import server_versions
from mtsanalyze.records import appliers
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.files import PathLike, Paths, as_list

MOST_WORKERS = 1024
MEASURED_WORKERS = 32  # the most that any real replica was timed with
DEFAULT_WORKERS = tuple(2**power for power in range(11))
LARGEST_CHECKPOINT_GROUP = server_versions.LARGEST_CHECKPOINT_GROUP
DEFAULT_MAX_LAG = 10.0

LOGICAL_CLOCK = appliers.LOGICAL_CLOCK
DATABASE = appliers.DATABASE
SCHEDULERS = (LOGICAL_CLOCK, DATABASE)

COMMIT_ORDER = "commit-order"
WRITESET = "writeset"
WRITESET_SESSION = "writeset-session"
OLD_COMMIT_ORDER = "old-commit-order"
POLICIES = (WRITESET, WRITESET_SESSION, OLD_COMMIT_ORDER)
AS_IF = (*POLICIES, *appliers.CLUSTERS)

SELF_MANAGED = "self-managed"
RDS = "rds"
AURORA = "aurora"
CLOUD_SQL = "cloud-sql"
AZURE = "azure"
PLATFORMS = (SELF_MANAGED, RDS, AURORA, CLOUD_SQL, AZURE)

SSL_MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")


def check_between(option: str, value: float | None, least: float, most: float = math.inf) -> None:
    if value is not None and not (least <= value <= most and math.isfinite(value)):
        allowed = f"of {least:g} or more" if most == math.inf else f"from {least:.10g} to {most:.10g}"
        raise MtsError(f"{option} cannot be {value}. Give a number {allowed}.")


def check_positive(option: str, value: float | None) -> None:
    if value is not None and not 1e-9 <= value <= 1e15:
        raise MtsError(f"{option} cannot be {value:g}. Give a number above 0.")


def check_choice(option: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise MtsError(f"{option} cannot be {value}. Give one of: {', '.join(choices)}.")


@dataclass(frozen=True)
class Range:
    """A range says what is reported. A position is `FILE:POS`, or an offset in the first or last log.

    A time without a zone is local.
    """

    start_datetime: datetime | None = None
    stop_datetime: datetime | None = None
    start_position: int | str | None = None
    stop_position: int | str | None = None
    include_gtids: str | None = None
    exclude_gtids: str | None = None
    server_ids: Sequence[int] = ()
    exclude_server_ids: Sequence[int] = ()
    stream: str | None = None
    replica_status: str | None = None  # the text of SHOW REPLICA STATUS: begin where that replica stands

    def __post_init__(self) -> None:
        start = self.start_datetime
        stop = self.stop_datetime
        if start and stop and start.timestamp() > stop.timestamp():
            raise MtsError("--start-datetime is after --stop-datetime. Swap them.")
        if self.replica_status is not None and self.start_position is not None:
            raise MtsError("--replica-status and --start-position both say where to begin. Give one of them.")


@dataclass(frozen=True)
class Login:
    """A login is for `mysql://` paths. The password comes from here, an option file, MYSQL_PWD, or is empty."""

    password: str | None = field(default=None, repr=False)
    defaults_file: PathLike | None = None
    ssl_mode: str | None = None
    ssl_ca: PathLike | None = None
    ssl_capath: PathLike | None = None
    ssl_cert: PathLike | None = None
    ssl_key: PathLike | None = None
    timeout: float = 30
    login_path: str | None = None
    enable_cleartext_plugin: bool | None = None

    def __post_init__(self) -> None:
        check_choice("--ssl-mode", self.ssl_mode and self.ssl_mode.upper(), SSL_MODES)
        check_between("--timeout", self.timeout, 0.1, 86400)


@dataclass(frozen=True)
class Input:
    keyring: PathLike | None = None
    schema: PathLike | None = None
    skip_damaged: bool = False
    verify_checksums: bool = True
    show_values: bool = False
    max_read_rate: float | None = None  # bytes a second, over all readers
    page_cache: bool = True
    temp_dir: PathLike | None = None
    login: Login = Login()

    def __post_init__(self) -> None:
        check_positive("--max-read-rate", self.max_read_rate)


@dataclass(frozen=True)
class Source:
    """This is the source's tracker. Without `as_if`, `history_size` states what the source ran with."""

    as_if: str | None = None
    history_size: int | None = None
    version: str | None = None  # whose rules the tracker follows; the log's own if None
    alter: str | None = field(default=None, repr=False)  # a file of DDL, taken to have run before the log began

    def __post_init__(self) -> None:
        if self.alter is not None:
            object.__setattr__(self, "alter", os.fspath(self.alter))
        if self.as_if and self.as_if.lower().replace("_", "-") == COMMIT_ORDER:
            raise MtsError(
                "COMMIT_ORDER cannot be recovered from a WRITESET log, which does not show which commits overlapped. "
                f"A COMMIT_ORDER log needs no --as-if; else give one of: {', '.join(AS_IF)}."
            )
        check_choice("--as-if", self.as_if, AS_IF)
        check_between("--history-size", self.history_size, 1, server_versions.LARGEST_HISTORY_SIZE)
        if self.cluster and self.history_size:
            raise MtsError(f"--history-size is a source's, and plays no part in --as-if {self.as_if}. Drop it.")

    @property
    def cluster(self) -> str | None:
        """Return the kind whose certifier is run, in place of a source's tracker."""
        return self.as_if if self.as_if in appliers.CLUSTERS else None

    @property
    def is_hypothetical(self) -> bool:
        """Say whether no server went by the timestamps that it gives. A cluster's members go by their certifier's."""
        return bool(self.alter or self.as_if in POLICIES)

    @property
    def recomputes(self) -> bool:
        """Say whether the log's timestamps are replaced."""
        return bool(self.as_if or self.alter)


@dataclass(frozen=True)
class Filters:
    """These are the replica's `--replicate-*` options."""

    do_db: Sequence[str] = ()
    ignore_db: Sequence[str] = ()
    do_table: Sequence[str] = ()
    ignore_table: Sequence[str] = ()
    wild_do_table: Sequence[str] = ()
    wild_ignore_table: Sequence[str] = ()

    def __post_init__(self) -> None:
        for rule, given in vars(self).items():
            names = (given,) if isinstance(given, str) else tuple(given)
            object.__setattr__(self, rule, names)
            for name in names:
                if rule.endswith("table") and "." not in name:
                    raise MtsError(f"--replicate-{rule.replace('_', '-')} cannot be {name}. Give it as schema.table.")

    def __bool__(self) -> bool:
        return any(vars(self).values())


@dataclass(frozen=True)
class Measurement:
    """A real replica with so many workers applied the logs in `seconds`, or at `rate` transactions a second."""

    workers: int
    seconds: float | None = None
    rate: float | None = None
    sampled: bool = False  # a few seconds of a live replica, which give the scale of the costs but not their shape

    def __post_init__(self) -> None:
        check_between("the worker count of --measured", self.workers, 1, MOST_WORKERS)
        if (self.seconds is None) == (self.rate is None):
            raise MtsError("--measured takes either seconds or a rate. Give it as 8=95 or 8=1200/s.")
        check_positive("the seconds of --measured", self.seconds)
        check_positive("the rate of --measured", self.rate)

    def seconds_for(self, transactions: float) -> float:
        return self.seconds or transactions / (self.rate or 1)


@dataclass(frozen=True)
class Replica:
    workers: Sequence[int] = DEFAULT_WORKERS
    max_workers: int = 32
    scheduler: str = LOGICAL_CLOCK
    preserve_commit_order: bool | None = None  # None is on, where the scheduler allows it
    checkpoint_group: int = 512
    pending_jobs_size_max: int = 128 << 20
    cores: int | None = None
    filters: Filters = Filters()
    measured: Sequence[Measurement] = ()
    calibration: PathLike | None = None
    # These two shape the advice, and no figure but through MariaDB's default mode.
    version: str | None = field(default=None, repr=False)  # the source's if None
    platform: str = field(default=SELF_MANAGED, repr=False)
    log: Paths = ()  # its own binary logs, to learn its costs from
    log_workers: int | None = None  # that it ran with; as those logs show if None
    parallel_mode: str | None = None  # MariaDB's slave_parallel_mode; other logs refuse it
    usual_parallel_mode: str | None = None  # for MariaDB's logs, without `parallel_mode`; by `version`, or the log's
    parallel_max_queued: int = server_versions.DEFAULT_MAX_QUEUED

    def __post_init__(self) -> None:
        check_choice("--platform", self.platform, PLATFORMS)
        if self.version is not None:
            version = server_versions.normalized(self.version)
            if version is None:
                raise MtsError(
                    f"--replica-version cannot be {self.version}. "
                    "Give what SELECT VERSION() says there, such as 8.0.36, 8.4 or 10.11-MariaDB."
                )
            object.__setattr__(self, "version", version)
            if server_versions.is_mariadb(version) and not self.usual_parallel_mode:
                object.__setattr__(self, "usual_parallel_mode", appliers.default_parallel_mode(version))
        self._check_mariadb_options()
        for workers in self.workers or (0,):
            check_between("--workers", workers, 1, MOST_WORKERS)
        object.__setattr__(self, "workers", tuple(sorted(set(self.workers))))
        object.__setattr__(self, "measured", tuple(self.measured))
        check_between("--max-workers", self.max_workers, 1, MOST_WORKERS)
        check_choice("--scheduler", self.scheduler, SCHEDULERS)
        check_between("--checkpoint-group", self.checkpoint_group, 32, LARGEST_CHECKPOINT_GROUP)
        check_between("--pending-jobs-size-max", self.pending_jobs_size_max, 1024, 2**62)
        check_between("--replica-cores", self.cores, 1, 1 << 16)
        if self.scheduler == DATABASE and self.preserve_commit_order:
            raise MtsError("a replica refuses to preserve commit order under DATABASE. Drop --preserve-commit-order.")
        object.__setattr__(self, "log", tuple(as_list(self.log)) if self.log else ())
        check_between("--replica-workers", self.log_workers, 1, MOST_WORKERS)
        if self.log_workers and not self.log:
            raise MtsError("--replica-workers says how many workers wrote --replica-log. Add that, or use --workers.")
        costs = {"--measured": self.measured, "--replica-log": self.log, "--calibration": self.calibration}
        given = [option for option, value in costs.items() if value]
        if len(given) > 1:
            raise MtsError(f"{given[0]} and {given[1]} both set the costs. Give one of them.")

    def _check_mariadb_options(self) -> None:
        check_choice("--parallel-mode", self.parallel_mode, appliers.PARALLEL_MODES)
        check_choice("usual_parallel_mode", self.usual_parallel_mode, appliers.PARALLEL_MODES)
        check_between("--parallel-max-queued", self.parallel_max_queued, 0, server_versions.LARGEST_MAX_QUEUED)
        if not (option := self.mariadb_option):
            return
        if self.scheduler == DATABASE:
            raise MtsError(f"{option} is MariaDB's, which has no DATABASE scheduler. Drop one of the two options.")
        if self.preserve_commit_order is False:
            raise MtsError(f"{option} is MariaDB's, which always commits in order. Drop --no-preserve-commit-order.")
        if self.version and not server_versions.is_mariadb(self.version):
            raise MtsError(f"{option} is MariaDB's, and --replica-version names MySQL. Drop one of the two options.")

    @property
    def mariadb_option(self) -> str | None:
        """Return an option that was given, and that only a MariaDB replica has."""
        if self.parallel_mode:
            return "--parallel-mode"
        return None if self.parallel_max_queued == server_versions.DEFAULT_MAX_QUEUED else "--parallel-max-queued"

    def check_fits(self, server_versions_of_logs: Sequence[str], source: Source) -> None:
        """In a fleet, one MariaDB stream is enough. A log that gives no version may be anyone's."""
        if source.cluster:
            self.check_fits_cluster(source.cluster)
        if not (option := self.mariadb_option):
            return
        if source.as_if:
            raise MtsError(f"{option} and --as-if {source.as_if} are for different appliers. Give one of them.")
        versions = server_versions_of_logs
        if versions and all(versions) and not any(map(server_versions.is_mariadb, versions)):
            raise MtsError(f"{option} is for MariaDB's logs, and these are MySQL's. Drop it.")

    def check_fits_cluster(self, cluster: str) -> None:
        usual = Replica()
        is_mariadb = server_versions.is_mariadb(self.version or "")
        given = {
            "--scheduler database": self.scheduler == DATABASE,
            "--no-preserve-commit-order": self.preserve_commit_order is False,
            "the --replicate-* filters": bool(self.filters),
        }
        if cluster == appliers.GALERA:
            given["--checkpoint-group"] = self.checkpoint_group != usual.checkpoint_group
            given["--pending-jobs-size-max"] = self.pending_jobs_size_max != usual.pending_jobs_size_max
            given["--replica-log"] = bool(self.log)
        else:
            given["a --replica-version of MariaDB"] = is_mariadb
        for option, is_given in given.items():
            if is_given:
                raise MtsError(f"{appliers.named(cluster).title} cannot be modelled with {option}. Drop that.")

    @property
    def was_timed(self) -> bool:
        """Say whether costs are to be fitted to what it did."""
        return bool(self.measured or self.log)

    @property
    def has_costs(self) -> bool:
        return self.was_timed or bool(self.calibration)

    def without_costs(self) -> "Replica":
        return replace(self, measured=(), log=(), log_workers=None, calibration=None)

    @property
    def ordered(self) -> bool:
        return self.scheduler != DATABASE and self.preserve_commit_order is not False


@dataclass(frozen=True)
class Cluster:
    """Where Spark runs, unless the caller brings a session. The default is local mode on all cores."""

    master: str | None = None
    remote: str | None = None
    conf: Mapping[str, str] = field(default_factory=dict)
    cores: int | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        check_between("--cores", self.cores, 1, 1 << 16)
        if self.master and self.remote:
            raise MtsError("--master and --remote both say where Spark runs. Give one of them.")


@dataclass(frozen=True)
class Thresholds:
    """The gate holds a workload to these. Shares are percentages."""

    workers: int | None = None  # the baseline's recommended_workers if None
    max_drop: float = 10
    min_speedup: float | None = None
    max_serialization_share: float | None = None
    max_lag: float | None = None
    min_transactions: int = 500
    requests: int | None = None  # the units of work that the load test did
    max_growth: float = 25

    def __post_init__(self) -> None:
        check_between("--workers", self.workers, 1, MOST_WORKERS)
        check_between("--max-drop", self.max_drop, 0, 100)
        check_between("--min-speedup", self.min_speedup, 0)
        check_between("--max-serialization-share", self.max_serialization_share, 0, 100)
        check_positive("--max-lag", self.max_lag)
        check_between("--min-transactions", self.min_transactions, 1)
        check_between("--requests", self.requests, 1)
        check_between("--max-growth", self.max_growth, 0)
