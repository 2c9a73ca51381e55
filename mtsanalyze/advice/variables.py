"""Changing a server's variables, with statements that are safe to paste whole into a client that goes on after errors.

A log cannot show a server's state. So a statement only ever raises a replica's variable, unless the replica has just
been read; then one block stops that channel's applier, changes what differs and starts it again.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from mtsanalyze.advice import platforms
from mtsanalyze.advice.situation import REPLICA, SOURCE, Server, Situation, by_hand, listed
from mtsanalyze.mysql import server_versions, statements
from mtsanalyze.records.summary import LiveReplica, LiveSettings, Step

FORMAT = "binlog_format"
WORKERS = "replica_parallel_workers"
SCHEDULER = "replica_parallel_type"
COMMIT_ORDER = "replica_preserve_commit_order"
CHECKPOINT_GROUP = "replica_checkpoint_group"
PENDING_BYTES = "replica_pending_jobs_size_max"
THREADS = "slave_parallel_threads"
PARALLEL_MODE = "slave_parallel_mode"
MAX_QUEUED = "slave_parallel_max_queued"

# A server starts its applier before it reads persisted values, and the applier then runs without these two.
_PERSISTED_TOO_LATE = (CHECKPOINT_GROUP, PENDING_BYTES)
# The server refuses to change these while the applier of any channel runs.
_NEED_ALL_STOPPED = (SCHEDULER, COMMIT_ORDER, FORMAT, THREADS)
_MARIADB_RELAY_LOGS = "MariaDB deletes its relay logs when it starts with both threads stopped."
_ASK_THE_REPLICA = "With --replica and its address, `mtsanalyze analyze` gives the exact statements."


@dataclass(frozen=True)
class Setting:
    """`name` and `value` are our own constants, or have passed through `statements`."""

    name: str
    value: str
    text: str
    at_least: bool = False  # a server that has more keeps it


def on_source(situation: Situation, settings: Sequence[Setting]) -> list[Step]:
    if platforms.is_managed(situation):
        return [_through_service(SOURCE, situation.source, situation, settings)]
    return at_once(SOURCE, situation.source, settings)


def at_once(on: str, server: Server, settings: Sequence[Setting], only_if: str = "") -> list[Step]:
    """Sets them for good and restarts nothing. Where the SQL condition `only_if` is false, each keeps its value."""
    steps = [Step(on, _set(server, each, _new_value(server, each, only_if)), each.text) for each in settings]
    return [*steps, *_option_file(on, server, settings)]


def on_replica(situation: Situation, settings: Sequence[Setting], also_needs: Sequence[str] = ()) -> list[Step]:
    """`also_needs` names switches that must be on, or the applier would not start with these settings."""
    if not situation.replica.is_known:
        return [by_hand(REPLICA, "The log does not give a version. For the statements, add --replica-version.")]
    settings = lacking(situation, settings)
    if not settings:
        return [by_hand(REPLICA, "The replica is set so already.")]
    if platforms.is_managed(situation):
        change = _through_service(REPLICA, situation.replica, situation, settings)
        return platforms.with_applier_restarted(change, situation)
    if situation.live and situation.current:
        return _for_channel(situation, situation.live, situation.current, settings)
    return [*raised(situation.replica, settings, also_needs), *_left_to_a_person(situation, settings)]


def raised(server: Server, settings: Sequence[Setting], also_needs: Sequence[str] = ()) -> list[Step]:
    """Raises those that are sizes or counts, and only on a replica that has the other settings already.

    More workers could otherwise reorder its commits, or keep its applier from starting.
    """
    sizes = [each for each in settings if each.at_least and each.name not in _NEED_ALL_STOPPED]
    others = [each for each in settings if each not in sizes]
    if not sizes or any(each.value == "OFF" or each.at_least for each in others):
        return []
    conditions = [f"@@{name}" for name in also_needs]
    for each in others:
        variable = f"@@{server.spelled(each.name)}"
        conditions.append(variable if each.value == "ON" else f"{variable} = '{each.value}'")
    steps = at_once(REPLICA, server, sizes, " AND ".join(conditions))
    if not conditions:
        return steps
    needed = listed([*(f"{name}=ON" for name in also_needs), *_assignments(server, others)], most=len(conditions))
    check = f"SELECT {', '.join(f'@@{server.spelled(each.name)}' for each in settings)}"
    unless = f"That changes nothing unless it has {needed}: look, and otherwise set those while the applier is stopped."
    return [*steps, Step(REPLICA, check, unless)]


def lacking(situation: Situation, settings: Sequence[Setting]) -> list[Setting]:
    """Leaves out those that the replica was seen to have."""
    live = situation.current
    if live is None:
        return list(settings)
    present = {
        WORKERS: situation.present_workers,
        THREADS: situation.present_workers,
        SCHEDULER: live.scheduler.upper().replace("-", "_"),
        COMMIT_ORDER: "ON" if live.preserve_commit_order else "OFF",
        CHECKPOINT_GROUP: live.checkpoint_group,
        PENDING_BYTES: live.pending_jobs_size_max,
        PARALLEL_MODE: live.parallel_mode,
        MAX_QUEUED: live.parallel_max_queued,
        FORMAT: live.binlog_format,
    }

    def has(setting: Setting) -> bool:
        value = str(present[setting.name])
        return int(value) >= int(setting.value) if setting.at_least else value == setting.value

    return [setting for setting in settings if not has(setting)]


def in_words(server: Server, settings: Sequence[Setting]) -> str:
    return listed(_assignments(server, settings), most=len(settings))


def _assignments(server: Server, settings: Sequence[Setting]) -> list[str]:
    return [f"{server.spelled(each.name)}={each.value}{' (or more)' * each.at_least}" for each in settings]


def _set(server: Server, setting: Setting, value: str) -> str:
    # A persisted format is refused once the server is a replica, as the old source is after a failover. All that was
    # persisted after it is then skipped, super_read_only too.
    persists = server.has(server_versions.HAS_PERSIST) and setting.name != FORMAT
    return f"SET {'PERSIST' if persists else 'GLOBAL'} {server.spelled(setting.name)} = {value}"


def _literal(setting: Setting) -> str:
    return setting.value if setting.value.isdecimal() or setting.value in ("ON", "OFF") else f"'{setting.value}'"


def _new_value(server: Server, setting: Setting, only_if: str) -> str:
    name = server.spelled(setting.name)
    if not setting.at_least:
        return f"IF({only_if}, {_literal(setting)}, @@global.{name})" if only_if else _literal(setting)
    least = f"IF({only_if}, {setting.value}, 0)" if only_if else setting.value
    # GREATEST gives a DECIMAL for a signed and an unsigned number, which SET refuses.
    return f"CAST(GREATEST(@@{name}, {least}) AS UNSIGNED)"


def _option_file(on: str, server: Server, settings: Sequence[Setting]) -> list[Step]:
    if server.has(server_versions.HAS_PERSIST):
        settings = [each for each in settings if each.name in (FORMAT, *_PERSISTED_TOO_LATE)]
    if not settings:
        return []
    lines = in_words(server, settings)
    return [by_hand(on, f"Once it has {lines}, add that to [mysqld] in the option file, or a restart undoes it.")]


def _through_service(on: str, server: Server, situation: Situation, settings: Sequence[Setting]) -> Step:
    place = platforms.where_to_set(on, in_words(server, settings), situation)
    return by_hand(on, " ".join([*(setting.text for setting in settings), place]))


def _left_to_a_person(situation: Situation, settings: Sequence[Setting]) -> list[Step]:
    """Says what remains after `raised`, for a replica whose state is not known."""
    replica = situation.replica
    unknown = "A log cannot show whether it is safe to stop and start the applier."
    if not raised(replica, settings):
        return _by_hand(replica, settings, f"{unknown} {_ASK_THE_REPLICA}")
    if all(setting.name == MAX_QUEUED for setting in settings):
        return []
    return [by_hand(REPLICA, f"The change takes effect when the applier next starts. {unknown} {_ASK_THE_REPLICA}")]


def _by_hand(replica: Server, settings: Sequence[Setting], why: str) -> list[Step]:
    how = f"Set {in_words(replica, settings)} while the applier is stopped, and in the option file."
    if replica.is_mariadb:
        how += f" Leave the receiver running: {_MARIADB_RELAY_LOGS}"
    return [by_hand(REPLICA, " ".join([*(setting.text for setting in settings), how])), by_hand(REPLICA, why)]


def _for_channel(situation: Situation, live: LiveReplica, seen: LiveSettings, changes: list[Setting]) -> list[Step]:
    replica = situation.replica
    if obstacle := _why_no_block(situation, live, seen, changes):
        return _by_hand(replica, changes, f"No statements are given, because {obstacle}")
    steps = [Step(REPLICA, _set(replica, each, _literal(each)), each.text) for each in changes]
    afterwards = _option_file(REPLICA, replica, changes)
    if len(seen.channels) > 1:
        afterwards.append(by_hand(REPLICA, "The server's other channels take these settings up when they next start."))
    if all(setting.name == MAX_QUEUED for setting in changes):
        return [*steps, *afterwards]
    if not live.running:
        left = "The applier was stopped when it was seen, and these steps leave it so. They take effect when it starts."
        return [*steps, *afterwards, by_hand(REPLICA, left)]
    stop = "Stop only this applier, which waits for the transactions under way. It was running when it was seen."
    return [
        Step(REPLICA, for_thread("STOP", "SQL_THREAD", replica, live.channel), stop),
        *steps,
        Step(REPLICA, for_thread("START", "SQL_THREAD", replica, live.channel), "Start it again."),
        *afterwards,
    ]


def _why_no_block(situation: Situation, live: LiveReplica, seen: LiveSettings, changes: list[Setting]) -> str | None:
    if live.blocked:
        return "the applier is held up, and stopping it would wait as long. `mtsanalyze lag` says what holds it up."
    if seen.has_until:
        return "this channel runs with an UNTIL condition, which starting it again would drop."
    if live.channel.startswith("group_replication_"):
        return "a group's applier takes up new settings only when the member joins again."
    if situation.replica.is_mariadb and not seen.receiving:
        return f"its receiver is stopped, and {_MARIADB_RELAY_LOGS}"
    if any(setting.name == PARALLEL_MODE for setting in changes):
        return "the mode is safe only if every table that is InnoDB on the source is InnoDB here too. Check that first."
    others_run = seen.is_group_member or any(runs for name, runs in seen.channels.items() if name != live.channel)
    if others_run and any(setting.name in _NEED_ALL_STOPPED for setting in changes):
        return "the server takes this only while the appliers of all its channels are stopped, and another one runs."
    return None


def for_thread(verb: str, thread: str, replica: Server, channel: str) -> str:
    """Always names the channel: without one, MySQL acts on all of them, and MariaDB on the session's default."""
    name = statements.literal(channel) if channel else "''"
    statement = replica.spelled(f"{verb} REPLICA")
    if replica.is_mariadb:
        return f"{statement} {name} {thread}"
    if replica.has(server_versions.HAS_CHANNELS):
        return f"{statement} {thread} FOR CHANNEL {name}"
    return f"{statement} {thread}"
