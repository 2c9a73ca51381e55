"""Changes to the replica: running the recommended workers, and lifting its own limits."""

from mtsanalyze.advice import clusters, mariadb, platforms, variables
from mtsanalyze.advice.situation import APPLICATION, REPLICA, SOURCE, Advice, Situation, by_hand, only_by_hand
from mtsanalyze.advice.variables import Setting
from mtsanalyze.mysql import server_versions, statements
from mtsanalyze.records.appliers import GALERA
from mtsanalyze.records.settings import CLOUD_SQL, DATABASE, MOST_WORKERS, SCHEDULERS, Replica
from mtsanalyze.records.summary import Step

_ORDER_ON = Setting(variables.COMMIT_ORDER, "ON", "Commit in the source's order.")
_ORDER_OFF = Setting(
    variables.COMMIT_ORDER,
    "OFF",
    "Let the workers commit in any order. Readers may then see states that the source never had. Never do this on a "
    "member of a group, which could not join again.",
)
_BY_CLOCK = Setting(variables.SCHEDULER, "LOGICAL_CLOCK", "Schedule by the logical clock.")
_BY_DATABASE = Setting(variables.SCHEDULER, "DATABASE", "Schedule by database.")
_ENOUGH_WORKERS = "Leave its workers as they are: more would gain nothing, and idle ones cost little."
_MEMBERS_KEEP_ORDER = "Leave commit order on: a member of a group needs it, and cannot join again without."
_ONCE_CHANGED = by_hand(SOURCE, "These workers pay off only once the source is changed as was modelled.")
_CLOUD_SQL_PENDING_BYTES = 1 << 30


def run_workers(recommended: int, situation: Situation) -> list[Step]:
    """Gives the steps that leave a replica with the workers and the settings that were modelled."""
    if not situation.certifier:
        return [*clusters.only_for_replicas(situation), *_on_a_replica(recommended, situation)]
    if recommended == 1:
        return [by_hand(REPLICA, _ENOUGH_WORKERS)]
    if situation.certifier == GALERA:
        steps = clusters.run_threads(recommended, situation)
    else:
        changes = [*_by_clock(situation), _workers(recommended, situation), *_other_limits(situation), _ORDER_ON]
        steps = clusters.on_members(situation, changes)
    return [_ONCE_CHANGED, *steps] if situation.settings.source.alter else steps


def _on_a_replica(recommended: int, situation: Situation) -> list[Step]:
    if obstacle := _why_not_as_modelled(situation):
        return [by_hand(REPLICA, obstacle)]
    if situation.replica.is_mariadb:
        return mariadb.run_threads(recommended, situation)
    if recommended == 1:
        return [by_hand(REPLICA, _ENOUGH_WORKERS)]
    settings = situation.settings
    changes = [_workers(recommended, situation), *_other_limits(situation)]
    if not situation.replica.has(server_versions.HAS_LOGICAL_CLOCK):
        pass  # 5.6 has no other settings
    elif settings.scheduler == DATABASE:
        changes = [_ORDER_OFF, _BY_DATABASE, *changes]
    else:
        changes = [*_by_clock(situation), *changes, _ORDER_ON if settings.preserve_commit_order else _ORDER_OFF]
    if not variables.lacking(situation, changes):
        return [by_hand(REPLICA, f"Leave it as it is: its {situation.present_workers} workers are enough.")]
    steps = _changing(situation, changes)
    return [_ONCE_CHANGED, *steps] if settings.source.as_if or settings.source.alter else steps


def raise_workers(count: int, situation: Situation) -> list[Step]:
    """Gives the one step that ends a cause's own. It stops nothing and never lowers, whatever was pasted before it."""
    replica = situation.replica
    if count == 1 or (situation.current and situation.present_workers >= count):
        return []
    text = f"The gain needs {count} workers, so then run that many, unless it has more."
    is_plain = replica.has(server_versions.ORDERS_WITHOUT_BINLOG) and not situation.certifier
    if not is_plain or platforms.is_managed(situation) or _why_not_as_modelled(situation):
        return [by_hand(REPLICA, f"{text} Analyze the logs after the fix for the steps.")]
    text += " This changes only a replica that has LOGICAL_CLOCK and commit order, when its applier next starts."
    workers = Setting(variables.WORKERS, statements.number(count, 1, MOST_WORKERS), text, at_least=True)
    return variables.raised(replica, [*_by_clock(situation), workers, _ORDER_ON])[:1]


def commit_in_any_order(situation: Situation) -> Advice:
    if situation.is_group_member:
        return only_by_hand(REPLICA, _MEMBERS_KEEP_ORDER)
    remedy = "Turn off replica_preserve_commit_order, if no reader of the replica needs the source's order."
    return _lifting(remedy, _ORDER_OFF, situation)


def widen_checkpoint_group(situation: Situation) -> Advice:
    size = server_versions.advised_checkpoint_group(situation.settings.checkpoint_group)
    return _lifting(f"Raise replica_checkpoint_group to {size:,}.", _checkpoint_group(size), situation)


def allow_more_pending_events(situation: Situation) -> Advice:
    size = server_versions.advised_pending_jobs_size(situation.settings.pending_jobs_size_max)
    if situation.settings.platform == CLOUD_SQL and size > _CLOUD_SQL_PENDING_BYTES:
        return only_by_hand(APPLICATION, "Split the largest transactions: Cloud SQL allows 1 GiB of pending events.")
    return _lifting(f"Raise replica_pending_jobs_size_max to {size >> 20:,} MiB.", _pending_bytes(size), situation)


def shorten_transactions(_: Situation) -> Advice:
    return only_by_hand(
        APPLICATION, "Split the longest transactions: a worker's queue holds 16,384 events, and cannot be made longer."
    )


def add_cores(_: Situation) -> Advice:
    return only_by_hand(REPLICA, "Give the replica more cores.")


def schedule_by_clock(situation: Situation) -> Advice:
    remedy = situation.replica.spelled("Change replica_parallel_type to LOGICAL_CLOCK.")
    if situation.replica.has(server_versions.ONLY_LOGICAL_CLOCK):
        return only_by_hand(REPLICA, f"Analyze without --scheduler: {situation.replica} has only LOGICAL_CLOCK.")
    if lack := _lacks_logical_clock(situation):
        return Advice(remedy, [by_hand(REPLICA, lack)])
    again = by_hand(REPLICA, "Then analyze again with --scheduler logical-clock, for the number of workers to run.")
    return Advice(remedy, [*_changing(situation, [_BY_CLOCK, _ORDER_ON]), again])


def _lifting(remedy: str, setting: Setting, situation: Situation) -> Advice:
    remedy = situation.replica.spelled(remedy)
    if situation.certifier:
        return Advice(remedy, clusters.on_members(situation, [setting]))
    if obstacle := _why_not_as_modelled(situation):
        return Advice(remedy, [by_hand(REPLICA, obstacle)])
    if situation.replica.is_mariadb:
        return only_by_hand(REPLICA, "MariaDB has no setting that lifts this limit.")
    return Advice(remedy, _changing(situation, [setting]))


def _changing(situation: Situation, changes: list[Setting]) -> list[Step]:
    """Refuses the changes with which an applier would not start again."""
    if _ORDER_OFF in changes and situation.is_group_member:
        return [by_hand(REPLICA, f"{_MEMBERS_KEEP_ORDER} Analyze again with --preserve-commit-order.")]
    replica = situation.replica
    needs_own_log = _ORDER_ON in changes and replica.is_known and not replica.has(server_versions.ORDERS_WITHOUT_BINLOG)
    if not needs_own_log or (situation.current and situation.current.binlog_format):
        return variables.on_replica(situation, changes)
    need = by_hand(
        REPLICA,
        "Before 8.0.19, an applier that is to keep commit order starts only with log_bin and log_slave_updates on. "
        "Turn both on first, which takes a restart, or analyze with --no-preserve-commit-order.",
    )
    if situation.current:
        return [need]
    return [need, *variables.on_replica(situation, changes, also_needs=("log_bin", "log_slave_updates"))]


def _why_not_as_modelled(situation: Situation) -> str | None:
    replica = situation.replica
    source = situation.source
    by_database = statements.keyword(situation.settings.scheduler, SCHEDULERS) == DATABASE
    if not replica.is_known:
        return None
    if source.is_known and source.is_mariadb != replica.is_mariadb:
        return f"{replica} cannot schedule by what {source} logs, so these figures do not hold for it."
    if replica.numbers < (server_versions.MARIADB_HAS_WORKERS if replica.is_mariadb else server_versions.HAS_WORKERS):
        return f"{replica} has no parallel applier. Upgrade it, or name a newer replica with --replica-version."
    if by_database and (replica.is_mariadb or replica.has(server_versions.ONLY_LOGICAL_CLOCK)):
        return f"{replica} has no DATABASE scheduler. Analyze again without --scheduler database."
    if by_database or replica.is_mariadb:
        return None
    return _lacks_logical_clock(situation)


def _lacks_logical_clock(situation: Situation) -> str | None:
    replica = situation.replica
    if replica.has(server_versions.HAS_LOGICAL_CLOCK) or not replica.is_known:
        return None
    return f"{replica} has no LOGICAL_CLOCK scheduler. Upgrade it, or analyze with --scheduler database."


def _workers(recommended: int, situation: Situation) -> Setting:
    count = statements.number(recommended, 1, MOST_WORKERS)
    text = f"Run {count} workers." if situation.current else f"Run {count} workers, unless it has more."
    if not situation.settings.preserve_commit_order:
        text += " Without commit order, they commit in any order."
    return Setting(variables.WORKERS, count, text, at_least=True)


def _by_clock(situation: Situation) -> list[Setting]:
    """Wherever the variable exists it may be DATABASE, with which the applier refuses to keep commit order."""
    return [] if situation.replica.has(server_versions.ONLY_LOGICAL_CLOCK) else [_BY_CLOCK]


def _other_limits(situation: Situation) -> list[Setting]:
    """Gives those that were modelled above their defaults."""
    settings = situation.settings
    changes = []
    if settings.checkpoint_group > Replica().checkpoint_group:
        changes.append(_checkpoint_group(settings.checkpoint_group))
    if settings.pending_jobs_size_max > Replica().pending_jobs_size_max:
        changes.append(_pending_bytes(settings.pending_jobs_size_max))
    return changes


def _checkpoint_group(size: int) -> Setting:
    value = statements.number(size, 32, server_versions.LARGEST_CHECKPOINT_GROUP)
    text = f"Let it run {size:,} transactions ahead; recovery from a crash has that many to check."
    return Setting(variables.CHECKPOINT_GROUP, value, text, at_least=True)


def _pending_bytes(size: int) -> Setting:
    value = statements.number(size, 1024, 2**63)
    text = f"Let queued events take {size / 2**20:,.0f} MiB; the replica must have that much memory to spare."
    return Setting(variables.PENDING_BYTES, value, text, at_least=True)
