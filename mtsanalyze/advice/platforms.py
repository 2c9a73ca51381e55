"""Managed services, which take their settings through a console and so get words in place of statements."""

from mtsanalyze.advice.situation import REPLICA, Situation, by_hand
from mtsanalyze.mysql import statements
from mtsanalyze.records.settings import AURORA, AZURE, CLOUD_SQL, PLATFORMS, RDS, SELF_MANAGED
from mtsanalyze.records.summary import Step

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
