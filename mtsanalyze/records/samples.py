"""These records hold a few seconds of samples of a live replica, in the same terms for every server version."""

from dataclasses import dataclass, field

from mtsanalyze.mysql import thread_states
from mtsanalyze.records.lag import Holder, Unseen
from mtsanalyze.records.settings import Filters

Place = tuple[str, int]  # a file and an offset in the source's logs
Table = tuple[str, str]  # a database and a table, since either name may hold a dot

SERIAL_MODE = "none"  # under this slave_parallel_mode the SQL thread applies, whatever the number of workers
ROW = "ROW"  # a lock's scope, besides those of performance_schema.metadata_locks


@dataclass(frozen=True)
class Failure:
    number: int
    table: Table | None = None
    gtid: str | None = None
    message: str | None = None  # it may hold a statement or row values, so only with --show-values


@dataclass(frozen=True, kw_only=True)
class Channel:
    """This is a row of SHOW REPLICA STATUS."""

    name: str = ""
    source_server_id: int = 0  # 0 until it has connected
    source_uuid: str = ""  # MariaDB has none
    source_address: str = ""  # host:port, only to be shown: nothing may connect to it
    receiver: str = "Yes"  # Yes, No or Connecting
    applying: bool = True
    received: Place = ("", 0)
    applied: Place = ("", 0)  # with workers, as of the last checkpoint
    seconds_behind: int | None = None
    coordinator_state: str = ""
    delay: int = 0
    is_delaying: bool = False
    has_until: bool = False
    applier_failure: Failure | None = None
    receiver_failure: Failure | None = None
    transactions: int | None = None  # a running count, where GTIDs give one
    filters: Filters = field(default_factory=Filters)
    executed_gtids: str = ""  # of the whole server
    parallel_mode: str | None = None  # MariaDB has one for each connection

    @property
    def has_position(self) -> bool:
        """Under GTID_ONLY, a restarted replica has none until it applies something."""
        return self.applied[0] not in ("", "INVALID")


@dataclass(frozen=True, kw_only=True)
class Worker:
    """This thread applies transactions. It is a worker or, where there are none, the SQL thread."""

    state: str
    channel: str | None = None  # None where the server does not say
    connection: int | None = None
    gtid: str | None = None
    seconds: float | None = None  # since it began its transaction
    lag_seconds: float | None = None  # since that committed on the source
    retries: int = 0  # of that transaction
    retried_error: int | None = None
    runs_statement: bool = False  # and not row events
    runs_ddl: bool = False
    tables: tuple[Table, ...] = ()  # that it has open
    is_mysql_5_7: bool = False

    @property
    def doing(self) -> str:
        return thread_states.of_worker(self.state, self.is_mysql_5_7)


@dataclass(frozen=True, kw_only=True)
class LockWait:
    waiter: int | None  # the worker's connection
    scope: str  # ROW, TABLE, GLOBAL and so on
    table: Table | None = None
    holders: tuple[Holder, ...] = ()
    queued: tuple[Holder, ...] = ()  # sessions that wait for the holders too, ahead of the applier
    lasts: bool = True  # it was still waiting at the last readings
    is_exact: bool = True  # otherwise the holders are only those that it could be


@dataclass(frozen=True, kw_only=True)
class StatusSample:
    seconds: float  # since the first
    channels: list[Channel]
    workers: list[Worker] = field(default_factory=list)
    lock_waits: list[LockWait] | None = None  # None where the locks were not read
    held_by_workers: int = 0  # the workers that wait for another's lock


@dataclass(frozen=True, kw_only=True)
class Receipts:
    """These times are of one channel's receiver."""

    late_seconds: float | None = None  # how long after its commit the last transaction arrived
    silent_seconds: float | None = None  # since a transaction or a heartbeat did
    heartbeat_seconds: float = 0
    upstream_seconds: float | None = None  # how far the source was behind the first one of a chain


@dataclass(frozen=True, kw_only=True)
class ServerWork:
    """The server did this much during the samples. None is what it did not show."""

    rows_read: int = 0  # by scanning a table or walking an index
    rows_changed: int = 0
    rows_are_the_appliers: bool = False  # otherwise they are every session's
    pages_read: int = 0  # into the buffer pool
    read_seconds: float | None = None
    sync_seconds: float | None = None
    retries: int = 0
    row_lock_waits: int = 0  # of any session, under way both before and after


@dataclass(frozen=True, kw_only=True)
class Observation:
    version: str
    variables: dict[str, str]  # with "replica" and "source" in their names, whatever the version
    began: int  # in microseconds since 1970, by the replica's clock
    samples: list[StatusSample]
    work: ServerWork = ServerWork()
    receipts: dict[str, Receipts] = field(default_factory=dict)  # by channel
    sees_row_locks: bool = True
    unseen: list[Unseen] = field(default_factory=list)
    change_streams: dict[str, int] = field(default_factory=dict)  # the workers of each channel on that applier

    @property
    def seconds(self) -> float:
        return max(self.samples[-1].seconds, 1e-3)

    def workers_set(self, channel: str) -> int:
        """The count is 0 where the SQL thread applies by itself. MariaDB's connections share their workers."""
        return self.change_streams.get(channel) or server_workers(self.variables)

    def workers_of(self, channel: str) -> int:
        """This many threads apply the channel's transactions."""
        if self.history(channel)[-1].parallel_mode == SERIAL_MODE:
            return 1
        return max(1, self.workers_set(channel))

    def history(self, name: str) -> list[Channel]:
        return [channel for sample in self.samples for channel in sample.channels if channel.name == name]


def server_workers(variables: dict[str, str]) -> int:
    return int(variables.get("replica_parallel_threads") or variables.get("replica_parallel_workers") or 0)
