"""This reads SHOW REPLICA STATUS and the replica's variables, in today's words whatever the version."""

import re
from dataclasses import replace
from typing import Any

from mtsanalyze.logs.live.connection import Connection, Denied
from mtsanalyze.mysql import server_versions
from mtsanalyze.mysql.gtid_set import GtidSet
from mtsanalyze.mysql.thread_states import in_todays_words
from mtsanalyze.records.samples import Channel, Failure, Observation
from mtsanalyze.records.settings import DATABASE, LOGICAL_CLOCK, Filters
from mtsanalyze.records.summary import LiveSettings
from mtsanalyze.support.errors import MtsError

_APPLIER_VARIABLES = (
    "parallel_max_queued",
    "parallel_workers",
    "parallel_threads",
    "parallel_type",
    "preserve_commit_order",
    "checkpoint_group",
    "pending_jobs_size_max",
)
_OTHER_VARIABLES = (
    "log_bin",
    "log_slave_updates",
    "log_replica_updates",
    "binlog_format",
    "sync_binlog",
    "binlog_group_commit_sync_delay",
    "innodb_flush_log_at_trx_commit",
    "performance_schema",
    "group_replication_group_name",
)
CHANGE_STREAM_APPLIER = 2  # its APPLIER_VERSION
_WHERE_TO_GRANT = "Grant on the source, or here with sql_log_bin=0, so that the replica gets no GTID of its own."
_SHOWS_REPLICA_STATUS = (8, 0, 22)
_MARIADB_SPLIT_SUPER = (10, 5, 2)
_MARIADB_HAS_SLAVE_MONITOR = (10, 5, 9)

# Anchored at the start, so that nothing is taken from a statement or a value further on.
_FAILED_ON = re.compile(
    r"(?:(?:Coordinator|Change Stream Applier channel) stopped [^:]*: )?"
    r"(?:(?:Worker \d+ failed executing transaction|Job) '(?P<gtid>[\w:-]*)' (?:at|failed)[^;]*(?:; )?)?"
    r"(?:Could not execute \w+ event on table (?P<database>[^.;]+)\.(?P<table>[^.;]+);)?"
)


class NotAReplica(MtsError):
    """The server has no channel."""


def variables(connection: Connection) -> dict[str, str]:
    names = [f"{role}_{name}" for role in ("slave", "replica") for name in _APPLIER_VARIABLES]
    return {in_todays_words(name): value for name, value in connection.variables(*names, *_OTHER_VARIABLES).items()}


def read(connection: Connection, show_values: bool = False) -> list[Channel]:
    """Read MySQL's channels, or MariaDB's named connections."""
    version = connection.server_version
    try:
        rows = connection.query(_statement(version))
    except Denied as problem:
        raise Denied(f"{problem} {_WHERE_TO_GRANT} {connection.how_to_get(_privilege(version))}") from None
    statuses = [{in_todays_words(name): value for name, value in row.items()} for row in rows]
    if not statuses:
        raise NotAReplica(f"{connection.account.label} is not a replica. Give a replica's address.")
    return [_channel(status, show_values) for status in statuses]


def settings_of(observation: Observation, name: str) -> LiveSettings:
    """Gather what steps for one channel must know of the replica."""
    variables = observation.variables
    channel = observation.history(name)[-1]
    logs_updates = variables.get("log_bin") == "ON" and variables.get("log_replica_updates") == "ON"
    return LiveSettings(
        version=observation.version,
        receiving=channel.receiver != "No",
        scheduler=DATABASE if variables.get("replica_parallel_type") == "DATABASE" else LOGICAL_CLOCK,
        preserve_commit_order=variables.get("replica_preserve_commit_order", "ON") == "ON",
        checkpoint_group=int(variables.get("replica_checkpoint_group", 512)),
        pending_jobs_size_max=min(2**62, int(variables.get("replica_pending_jobs_size_max", 128 << 20))),
        binlog_format=variables.get("binlog_format") if logs_updates else None,
        parallel_mode=channel.parallel_mode,
        parallel_max_queued=int(variables.get("replica_parallel_max_queued", server_versions.DEFAULT_MAX_QUEUED)),
        workers=observation.workers_set(name),
        has_until=channel.has_until,
        channels={each.name: each.applying for each in observation.samples[-1].channels},
        is_group_member=bool(variables.get("group_replication_group_name")),
        applier_version=CHANGE_STREAM_APPLIER if name in observation.change_streams else 1,
    )


def failure(number: int, message: str, show_values: bool) -> Failure | None:
    if not number:
        return None
    found = Failure(number, message=message if show_values else None)
    named = _FAILED_ON.match(message)
    if named and named["table"]:
        found = replace(found, table=(named["database"], named["table"]))
    if named and named["gtid"] != "ANONYMOUS":
        found = replace(found, gtid=named["gtid"])
    return found


def _statement(version: str) -> str:
    if server_versions.is_mariadb(version):
        return "SHOW ALL SLAVES STATUS"
    if server_versions.mysql_version(version) >= _SHOWS_REPLICA_STATUS:
        return "SHOW REPLICA STATUS"
    return "SHOW SLAVE STATUS"


def _privilege(version: str) -> str:
    numbers = server_versions.version_numbers(version)
    if not server_versions.is_mariadb(version) or numbers < _MARIADB_SPLIT_SUPER:
        return "REPLICATION CLIENT"
    return "SLAVE MONITOR" if numbers >= _MARIADB_HAS_SLAVE_MONITOR else "REPLICATION SLAVE ADMIN"


def _channel(status: dict[str, Any], show_values: bool) -> Channel:
    rules = {rule: list(filter(None, status[f"replicate_{rule}"].split(","))) for rule in vars(Filters())}
    return Channel(
        name=status.get("channel_name") or status.get("connection_name") or "",
        source_server_id=int(status["source_server_id"]),
        source_uuid=status.get("source_uuid") or "",
        source_address=f"{status['source_host']}:{status['source_port']}",
        receiver=status["replica_io_running"],
        applying=status["replica_sql_running"] == "Yes",
        received=(status["source_log_file"], int(status["read_source_log_pos"])),
        applied=(status["relay_source_log_file"], int(status["exec_source_log_pos"])),
        seconds_behind=status["seconds_behind_source"],
        coordinator_state=status.get("replica_sql_running_state") or "",
        delay=int(status.get("sql_delay") or 0),
        is_delaying=status.get("sql_remaining_delay") is not None,
        has_until=status["until_condition"] != "None",
        applier_failure=failure(status["last_sql_errno"], status["last_sql_error"], show_values),
        receiver_failure=failure(status["last_io_errno"], status["last_io_error"], show_values),
        transactions=_transactions(status),
        filters=Filters(**rules),
        executed_gtids=status.get("executed_gtid_set") or "",
        parallel_mode=status.get("parallel_mode"),
    )


def _transactions(status: dict[str, Any]) -> int | None:
    if position := status.get("gtid_replica_pos"):
        return sum(int(gtid.rpartition("-")[2]) for gtid in position.split(","))
    if executed := status.get("executed_gtid_set"):
        return GtidSet.parse(executed, "Executed_Gtid_Set").count
    return None
