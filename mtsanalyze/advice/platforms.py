"""Managed services, which take their settings through a console and so get words in place of statements."""

from mtsanalyze.advice.situation import REPLICA, Situation, by_hand
from mtsanalyze.mysql import statements
from mtsanalyze.records.settings import AURORA, AZURE, CLOUD_SQL, PLATFORMS, RDS, SELF_MANAGED
from mtsanalyze.records.summary import Step, iso_time

_PLACES = {
    RDS: "In the {server}'s DB parameter group, which must be a custom one, set {settings}. "
    "Reboot the instance if it then shows pending-reboot.",
    AURORA: "In the {server}'s DB cluster parameter group, or its DB parameter group for those listed there, set "
    "{settings}. Reboot the writer if it then shows pending-reboot.",
    CLOUD_SQL: "In the {server}'s database flags, set {settings}. With gcloud, repeat the flags that it has, since "
    "--database-flags replaces them all.",
    AZURE: "In the {server}'s server parameters, set {settings}, as far as the portal lets you change them.",
}
_ONLY_IF_RUNNING = "Leave a channel alone that is stopped or has an UNTIL, since starting it applies all that it holds."
_RETENTION_HOURS = "run CALL mysql.rds_set_configuration('binlog retention hours', 24) there: by default it keeps none"
# Each has how to turn binary logs on, and how to keep them.
_LOGGING = {
    SELF_MANAGED: ("start it with log_bin", "raise binlog_expire_logs_seconds, or expire_logs_days on older servers"),
    RDS: ("turn on its automated backups", _RETENTION_HOURS),
    AURORA: ("set binlog_format to ROW in its DB cluster parameter group, and reboot the writer", _RETENTION_HOURS),
    CLOUD_SQL: ("run gcloud sql instances patch with --enable-bin-log", "raise its flag binlog_expire_logs_seconds"),
    AZURE: ("turn on its parameter log_bin", "set its parameter binlog_expire_logs_seconds to 86400 or more"),
}


def is_managed(situation: Situation) -> bool:
    return statements.keyword(situation.settings.platform, PLATFORMS) != SELF_MANAGED


def where_to_set(on: str, assignments: str, situation: Situation) -> str:
    return _PLACES[situation.settings.platform].format(server=on, settings=assignments)


def with_applier_restarted(change: Step, situation: Situation) -> list[Step]:
    platform = situation.settings.platform
    if platform == CLOUD_SQL:
        patch = "with gcloud sql instances patch, the replica's name and"
        return [
            by_hand(REPLICA, f"{_ONLY_IF_RUNNING} Disable replication, {patch} --no-enable-database-replication."),
            change,
            by_hand(REPLICA, f"Enable it again, {patch} --enable-database-replication."),
        ]
    if platform == AZURE:
        restart = (
            "Restart the replica server, so that its applier starts anew. Never use Stop replication or Promote: "
            "they make the replica a standalone server for good."
        )
    elif situation.replica.is_mariadb:
        restart = (
            "Reboot the replica, but only while the source still has every log that it has not applied: MariaDB "
            "deletes its relay logs and fetches them again."
        )
    else:
        restart = (
            "Once the parameters are in sync, restart replication with the procedures mysql.rds_stop_replication and "
            "mysql.rds_start_replication. A named channel has its own, which end in _for_channel."
        )
    return [change, by_hand(REPLICA, f"{restart} {_ONLY_IF_RUNNING}")]


def no_logs(server: str, platform: str) -> str:
    turn_on, keep = _LOGGING[platform]
    said = f"{server} writes no binary logs, so no headroom or earlier lag comes from it. To change that, {turn_on}."
    return said if platform == SELF_MANAGED else f"{said} Then {keep}."


def too_few_logs(server: str, platform: str, oldest: int) -> str:
    since = iso_time(oldest * 1_000_000)[:16].replace("T", " ")
    return f"{server} has no logs from before {since} UTC. To keep a day of them, {_LOGGING[platform][1]}."
