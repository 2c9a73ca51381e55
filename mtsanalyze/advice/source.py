"""Changes to the source's settings."""

from mtsanalyze.advice import platforms, variables
from mtsanalyze.advice.situation import APPLICATION, REPLICA, SOURCE, Advice, Situation, by_hand, only_by_hand
from mtsanalyze.advice.variables import FORMAT, Setting
from mtsanalyze.mysql import server_versions
from mtsanalyze.records import causes
from mtsanalyze.records.settings import AZURE, CLOUD_SQL
from mtsanalyze.records.summary import Cause, Step

_TRACKING = "binlog_transaction_dependency_tracking"
_EXTRACTION = "transaction_write_set_extraction"
_HISTORY = "binlog_transaction_dependency_history_size"
_ALWAYS_ROW = (CLOUD_SQL, AZURE)
_WRITE_SETS = Setting(
    _TRACKING,
    "WRITESET",
    "Track dependencies by the rows written, at the price of a little CPU for hashing. Any replica without commit "
    "order may then commit one connection's transactions out of order.",
)
_AS_LOGGED = "Go back to what the logs suggest that it had. If the first step showed another value, set that."


def track_write_sets(cause: Cause, situation: Situation) -> Advice:
    if lack := _lacks_write_sets(situation):
        return lack
    if situation.source.has(server_versions.ONLY_WRITESET):
        return only_by_hand(SOURCE, f"Nothing is left to change: {situation.source} always tracks by WRITESET.")
    remedy = f"Set {_TRACKING} = WRITESET on the source."
    if situation.logs_statements:
        why = "This log has statements in place of rows, and a write set misses what those change. So ROW comes first."
        then = f"Only once every session logs rows, set {_TRACKING} to WRITESET, or analyze those logs for the steps."
        rows = log_rows(cause, situation)
        return Advice(remedy, [by_hand(SOURCE, why), *rows.steps, by_hand(SOURCE, then)], rows.undo)
    earlier = Setting(_TRACKING, "WRITESET_SESSION" if cause.cause == causes.SESSION else "COMMIT_ORDER", _AS_LOGGED)
    if situation.source.has(server_versions.EXTRACTS_WRITE_SETS) or cause.cause == causes.SESSION:
        steps = [*_noting(situation, _TRACKING), *variables.on_source(situation, [_WRITE_SETS])]
        return Advice(remedy, steps, variables.on_source(situation, [earlier]))
    steps = [
        *_noting(situation, _TRACKING, _EXTRACTION),
        *variables.on_source(situation, [Setting(_EXTRACTION, "XXHASH64", "Hash the rows' keys."), _WRITE_SETS]),
        by_hand(APPLICATION, "Reconnect every client: a session that is already open hashes nothing."),
    ]
    return Advice(remedy, steps, variables.on_source(situation, [earlier, Setting(_EXTRACTION, "OFF", _AS_LOGGED)]))


def enlarge_history(_: Cause, situation: Situation) -> Advice:
    if lack := _lacks_write_sets(situation):
        return lack
    size = server_versions.advised_history_size(situation.source.numbers)
    largest = server_versions.largest_history_size(situation.source.numbers)
    if (situation.history_size or 0) < size:
        text = f"Let the history hold {size:,} keys. Each takes some tens of bytes of the source's memory."
        steps = variables.on_source(situation, [Setting(_HISTORY, str(size), text, at_least=True)])
        return Advice(f"Raise {_HISTORY} on the source to {size:,}.", steps)
    if size < largest:
        return only_by_hand(
            SOURCE,
            f"Raise {_HISTORY} further, as far as the source's memory allows.",
            f"{situation.source} takes up to {largest:,}, and each key needs some tens of bytes.",
        )
    return only_by_hand(
        APPLICATION, f"Write fewer keys: the history is at {largest:,}, the most that {situation.source} allows."
    )


def log_rows(_: Cause, situation: Situation) -> Advice:
    remedy = "Log rows in place of statements, with binlog_format = ROW in every session."
    sessions = by_hand(
        APPLICATION,
        "Reconnect every client, since an open session keeps its format, and remove any SET binlog_format from the "
        "application.",
    )
    if situation.settings.platform in _ALWAYS_ROW or situation.certifier:
        return Advice(remedy, [sessions])
    effects = "Under ROW a replica's own triggers no longer fire, and it scans a table without a key for each change."
    steps = [by_hand(REPLICA, effects)]
    first = "Change every replica first: one that writes its own log as STATEMENT stops at the first row event."
    if situation.current and situation.current.binlog_format == "STATEMENT":
        steps += variables.on_replica(situation, [Setting(FORMAT, "ROW", first)])
    else:
        steps.append(by_hand(REPLICA, first))
    text = "Log rows. MIXED is not enough, since it logs most changes as statements. The logs will grow."
    if platforms.is_managed(situation):
        return Advice(remedy, [*steps, *variables.on_source(situation, [Setting(FORMAT, "ROW", text)]), sessions])
    text += " A source that is also a replica refuses this while its applier runs."
    # Every replica takes rows already if this log has some, or if the source may write some at any time.
    only_if = ""
    if not situation.logs_rows:
        only_if = f"@@global.{FORMAT} = 'MIXED'"
        text += " This changes only MIXED: change STATEMENT by hand, once no replica has it."
    change = variables.at_once(SOURCE, situation.source, [Setting(FORMAT, "ROW", text)], only_if)
    back = Setting(FORMAT, "MIXED", _AS_LOGGED)
    undo = variables.at_once(SOURCE, situation.source, [back], only_if=f"@@global.{FORMAT} = 'ROW'")
    return Advice(remedy, [*steps, *_noting(situation, FORMAT), *change, sessions], undo)


def rotate_less(_: Cause, situation: Situation) -> Advice:
    remedy = "Begin new logs less often: each one drains the workers."
    flush = by_hand(SOURCE, "If a job runs FLUSH BINARY LOGS, as backups often do, run it less often.")
    if platforms.is_managed(situation):
        size = by_hand(SOURCE, "Raise max_binlog_size if the service lets you. It may also begin logs on a timer.")
        return Advice(remedy, [size, flush])
    text = "Let each log grow to 1 GiB. Logs are then purged in larger steps."
    setting = Setting("max_binlog_size", str(server_versions.LARGEST_BINLOG_SIZE), text)  # none can have more
    return Advice(remedy, [*variables.on_source(situation, [setting]), flush])


def _lacks_write_sets(situation: Situation) -> Advice | None:
    source = situation.source
    if source.has(server_versions.HAS_WRITESET):
        return None
    if source.is_mariadb:
        return only_by_hand(SOURCE, "MariaDB has no write sets; binlog_commit_wait_count makes its groups larger.")
    if not source.is_known:
        return only_by_hand(
            SOURCE,
            "Track dependencies by WRITESET, with a history that is large enough.",
            "This input does not give the source's version. For the statements, analyze the binary logs themselves.",
        )
    return only_by_hand(
        SOURCE,
        f"Upgrade the source to 5.7.22 or later and track by WRITESET, which {source} lacks.",
        "Until then, binlog_group_commit_sync_delay makes commit groups larger, and every commit that much slower.",
    )


def _noting(situation: Situation, *names: str) -> list[Step]:
    if platforms.is_managed(situation):
        return []
    return [Step(SOURCE, f"SELECT {', '.join(f'@@global.{name}' for name in names)}", "Note what it has now.")]
