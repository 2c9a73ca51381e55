"""This asks a source about itself, and finds which of its logs a range needs."""

import bisect
import contextlib
import re
import struct
import uuid
from dataclasses import dataclass

from mtsanalyze.binlog.events import header
from mtsanalyze.logs.live.account import Account
from mtsanalyze.logs.live.connection import Connection, Denied, refusal
from mtsanalyze.logs.live.dump import Dump, first_event
from mtsanalyze.logs.live.replica_status import LogPosition
from mtsanalyze.logs.read.log_file import LogFile, TrackerSettings
from mtsanalyze.mysql.gtid_set import GtidSet, joined
from mtsanalyze.mysql.schema import ddl
from mtsanalyze.mysql.schema.changes import AS_OF_NOW, PARTIAL, Change
from mtsanalyze.mysql.schema.dialect import Dialect
from mtsanalyze.records.appliers import GALERA, GROUP_REPLICATION
from mtsanalyze.records.summary import iso_time
from mtsanalyze.support.errors import MtsError

_TRACKING, _HISTORY = "binlog_transaction_dependency_tracking", "binlog_transaction_dependency_history_size"
_OF_CLUSTERS = ("group_replication_group_name", "wsrep_on", "wsrep_provider", "wsrep_provider_options")
_ENGINE = "binlog_storage_engine"
_OPTIMISTIC_PA = re.compile(r"\bcert\.optimistic_pa = (\w+)")
_SEES_EVERY_TABLE = re.compile(r"GRANT [A-Z_, ]*\b(SELECT|ALL PRIVILEGES)\b[A-Z_, ]* ON \*\.\* ")
_MOST_TABLES = 20_000
_TABLES = f"""
    SELECT table_schema AS db, table_name AS name FROM information_schema.tables
    WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED', 'SEQUENCE')
        AND table_schema NOT IN ('mysql', 'sys', 'performance_schema', 'information_schema')
    LIMIT {_MOST_TABLES}"""


@dataclass(frozen=True)
class Wanted:
    """These parts of a range let whole logs be passed over."""

    first_file: str | None = None
    last_file: str | None = None
    start_time: float | None = None
    stop_time: float | None = None
    executed: GtidSet | None = None
    starts: tuple[LogPosition, ...] = ()  # of a replica with several channels, in place of `first_file`


@dataclass(frozen=True)
class SourceFacts:
    version: str
    tracking: TrackerSettings
    has_gtids: bool
    logs: list[str]  # empty if the account may not list them
    schema: tuple[Change, ...] | None
    server_id: int
    purged: GtidSet
    sizes: dict[str, int]  # of those logs, in bytes


def facts_of(account: Account, with_schema: bool) -> SourceFacts:
    with contextlib.closing(Connection(account)) as connection:
        names = ("log_bin", "gtid_mode", "server_id", _ENGINE, _TRACKING, _HISTORY, *_OF_CLUSTERS)
        variables = connection.variables(*names)
        if variables.get(_ENGINE):
            raise MtsError(
                f"{account.label} keeps its binary log in InnoDB ({_ENGINE}), and that cannot be read from a live "
                "server. Run mariadb-binlog on all its .ibb files at once, and give what it prints."
            )
        if variables.get("log_bin") == "OFF":
            raise refusal(account, 1381, "")
        sizes = {}
        with contextlib.suppress(Denied):
            sizes = {row["Log_name"]: int(row["File_size"]) for row in connection.query("SHOW BINARY LOGS")}
        has_gtids = variables.get("gtid_mode") == "ON"
        # SHOW VARIABLES would cut a long set short.
        purged = connection.query("SELECT @@global.gtid_purged AS purged")[0]["purged"] if has_gtids else ""
        policy = variables.get(_TRACKING, "").lower().replace("_", "-")
        history_size = int(variables.get(_HISTORY, 0)) or None
        tracking = TrackerSettings(policy or None, history_size, _member_of(variables), _optimistic_pa(variables))
        return SourceFacts(
            version=connection.server_version,
            tracking=tracking,
            has_gtids=has_gtids,
            logs=list(sizes),
            schema=_schema(connection) if with_schema else None,
            server_id=int(variables["server_id"]),
            purged=GtidSet.parse(purged, "gtid_purged"),
            sizes=sizes,
        )


def _member_of(variables: dict[str, str]) -> str | None:
    if variables.get("group_replication_group_name"):
        return GROUP_REPLICATION
    if variables.get("wsrep_on") == "ON" and variables.get("wsrep_provider", "none") != "none":
        return GALERA
    return None


def _optimistic_pa(variables: dict[str, str]) -> bool | None:
    option = _OPTIMISTIC_PA.search(variables.get("wsrep_provider_options", ""))
    return option[1].lower() in ("yes", "true", "on", "1") if option else None


def _schema(connection: Connection) -> tuple[Change, ...] | None:
    """Read today's tables, and mark the schema as partial unless these are certainly all."""
    dialect = Dialect.of(connection.server_version)
    changes: list[Change] = []
    tables = connection.query(_TABLES)
    is_whole = len(tables) < _MOST_TABLES and _sees_every_table(connection)
    for table in tables:
        quoted = ".".join("`" + name.replace("`", "``") + "`" for name in (table["db"], table["name"]))
        try:
            definition = connection.query(f"SHOW CREATE TABLE {quoted}")[0]["Create Table"]
        except MtsError as problem:
            if type(problem) not in (MtsError, Denied):  # those two: dropped meanwhile, or not ours to see
                raise
            is_whole = False
            continue
        changes += ddl.logged_changes(definition, table["db"], dialect)
    if not changes:
        return None
    return (*changes, AS_OF_NOW) if is_whole else (*changes, PARTIAL, AS_OF_NOW)


def _sees_every_table(connection: Connection) -> bool:
    """A server leaves out, without a word, the tables on which the account has no privilege, with their keys."""
    grants = [str(grant) for row in connection.query("SHOW GRANTS") for grant in row.values()]
    is_revoked_somewhere = any(grant.startswith("REVOKE") for grant in grants)
    return any(map(_SEES_EVERY_TABLE.match, grants)) and not is_revoked_somewhere


def first_file(account: Account, facts: SourceFacts, wanted: Wanted) -> str:
    """Each log is read from its beginning, because `waits_for` depends on the whole epoch."""
    for start in wanted.starts:
        if start.file and start.server_id == facts.server_id:
            return start.file
    if wanted.first_file:
        return wanted.first_file
    if wanted.executed and facts.has_gtids and (gtids := encoded(wanted.executed)):
        # The server refuses a set that lacks what it has purged; all that it still has is wanted then.
        with contextlib.suppress(MtsError), contextlib.closing(Dump(account).files(gtids)) as files:
            return next(files, "")
    if wanted.start_time is not None and facts.logs:
        return logs_since(account, facts.logs, wanted.start_time, {})[0]
    return ""


def logs_since(account: Account, names: list[str], time: float, known: dict[str, int]) -> list[str]:
    """The server is asked when a log was created, unless `known` has that."""

    def created(name: str) -> int:
        return known.get(name) or header.field(first_event(account, name)[1], 0)

    return names[max(0, bisect.bisect_left(names, time - 1, key=created) - 1) :]


def missed_start(account: Account, facts: SourceFacts, wanted: Wanted, first: LogFile) -> list[str]:
    """Warn if the range begins before the first log that was read, which is then the server's oldest."""
    if wanted.start_time is not None and first.created > wanted.start_time + 1:
        created = iso_time(first.created * 1_000_000)[:19].replace("T", " ")
        return [
            f"the range begins before {first.name}, the oldest log of {account.label}, which was created at {created} "
            "UTC. Anything earlier is left out."
        ]
    if wanted.executed and wanted.start_time is None and (missing := _count_outside(facts.purged, wanted.executed)):
        return [f"{account.label} has purged transactions of the range ({missing:,}), which are left out."]
    return []


def _count_outside(gtids: GtidSet, other: GtidSet) -> int:
    both = {source: joined([*own, *other.intervals.get(source, ())]) for source, own in gtids.intervals.items()}
    return GtidSet(other.intervals | both).count - other.count


def encoded(executed: GtidSet) -> bytes | None:
    """Encode them as PREVIOUS_GTIDS does. Leaving tagged GTIDs out only makes the dump begin earlier."""
    entries = []
    for source, intervals in executed.intervals.items():
        with contextlib.suppress(ValueError):
            pairs = b"".join(struct.pack("<QQ", first, last + 1) for first, last in intervals)
            entries.append(uuid.UUID(source).bytes + struct.pack("<Q", len(intervals)) + pairs)
    return struct.pack("<Q", len(entries)) + b"".join(entries) if entries else None
