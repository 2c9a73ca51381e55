"""How a server is made to write binary logs, and to keep a day of them."""

from mtsanalyze.records.settings import AURORA, AZURE, CLOUD_SQL, RDS, SELF_MANAGED
from mtsanalyze.records.summary import iso_time

_RETENTION_HOURS = "run CALL mysql.rds_set_configuration('binlog retention hours', 24) there: by default it keeps none"
# Each has how to turn them on, and how to keep them.
_PLATFORMS = {
    SELF_MANAGED: ("start it with log_bin", "raise binlog_expire_logs_seconds, or expire_logs_days on older servers"),
    RDS: ("turn on its automated backups", _RETENTION_HOURS),
    AURORA: ("set binlog_format to ROW in its DB cluster parameter group, and reboot the writer", _RETENTION_HOURS),
    CLOUD_SQL: ("run gcloud sql instances patch with --enable-bin-log", "raise its flag binlog_expire_logs_seconds"),
    AZURE: ("turn on its parameter log_bin", "set its parameter binlog_expire_logs_seconds to 86400 or more"),
}


def no_logs(server: str, platform: str) -> str:
    turn_on, keep = _PLATFORMS[platform]
    said = f"{server} writes no binary logs, so no headroom or earlier lag comes from it. To change that, {turn_on}."
    return said if platform == SELF_MANAGED else f"{said} Then {keep}."


def too_few_logs(server: str, platform: str, oldest: int) -> str:
    since = iso_time(oldest * 1_000_000)[:16].replace("T", " ")
    return f"{server} has no logs from before {since} UTC. To keep a day of them, {_PLATFORMS[platform][1]}."
