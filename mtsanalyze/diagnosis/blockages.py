"""These rules find what keeps an applier from working at all. No number of workers helps then."""

from dataclasses import replace

from mtsanalyze.diagnosis.activity import Activity, named, on
from mtsanalyze.mysql import error_numbers
from mtsanalyze.mysql import thread_states as states
from mtsanalyze.records import causes, lag
from mtsanalyze.records.findings import Finding
from mtsanalyze.records.lag import Holder
from mtsanalyze.records.samples import ROW, Failure, LockWait, Worker
from mtsanalyze.records.settings import AZURE

_LASTING = 3  # readings of the locks
_MISSED_HEARTBEATS = 1.5  # so that one that is merely due is not missed
_IDLE_READS = 1000  # rows a second, which monitoring alone may read
_MOST_DESCRIBED = 5
_LOCKS = {
    ROW: "a row lock",
    "TABLE": "a metadata lock",
    "GLOBAL": "the global read lock",
    "COMMIT": "the global read lock",
    "BACKUP": "a backup lock or the global read lock",
    "BACKUP LOCK": "a backup lock",
}


def stopped(activity: Activity) -> Finding | None:
    status = activity.status
    if status.applying:
        return None
    evidence = [] if status.receiver == "Yes" else ["The receiver is not fetching either."]
    failure = status.applier_failure
    if failure is None:
        cause = "It has an UNTIL condition." if status.has_until else "Someone stopped it, or it was never started."
        return Finding(lag.APPLIER_STOPPED, "The applier is stopped, with no error.", [cause, *evidence])
    if failure.gtid:
        evidence.insert(0, f"It failed on transaction {failure.gtid}.")
    table = named(failure.table)
    title = f"The applier has stopped with {error_numbers.described(failure.number)}{on(table)}."
    evidence = [*_servers_words(failure), *evidence]
    return Finding(lag.APPLIER_STOPPED, title, evidence, table=table, gtid=failure.gtid, error_number=failure.number)


def locked(activity: Activity) -> Finding | None:
    readings = [_outside(each.lock_waits, activity) for each in activity.moments if each.lock_waits is not None]
    waiting = [waits for waits in readings if waits]
    if not waiting:
        return None
    # A worker sleeps between two tries, and waits for nothing meanwhile.
    times_out = any(worker.retried_error == error_numbers.LOCK_WAIT_TIMEOUT for worker in activity.last.workers)
    lasts = all(readings[-_LASTING:]) or times_out
    if not lasts and not (2 * len(waiting) >= len(readings) and activity.is_in_trouble):
        return None
    wait = max(waiting[-1], key=lambda wait: len(wait.holders))
    worker = next((each for each in activity.last.workers if each.connection == wait.waiter), Worker(state=""))
    evidence = [f"It was waiting in {len(waiting)} of {len(readings)} readings of the locks."]
    evidence += [
        _about(holder, "holds it" if wait.is_exact else "may hold it") for holder in wait.holders[:_MOST_DESCRIBED]
    ]
    evidence += [_about(ahead, "waits for it too, ahead of the applier") for ahead in wait.queued[:_MOST_DESCRIBED]]
    if worker.retries:
        evidence.append(f"The transaction has been tried {worker.retries + 1} times.")
    if not lasts:
        evidence.append("The wait was over at the last reading.")
    table = named(wait.table)
    title = f"The applier is waiting for {_LOCKS.get(wait.scope, 'a lock')}{on(table)}{_held_by(wait)}."
    return Finding(lag.LOCK, title, evidence, table=table, gtid=worker.gtid, wait=replace(wait, lasts=lasts))


def retrying(activity: Activity) -> Finding | None:
    retries = activity.work.retries
    worker = max(activity.last.workers, key=lambda worker: worker.retries, default=Worker(state=""))
    repeats_one = activity.is_stuck and (retries > 0 or worker.retries > 0)
    # MariaDB's optimistic mode finds dependencies by retrying, and a scan locks every row against the other workers.
    repeats_many = activity.retries_often and activity.is_in_trouble and not activity.is_mariadb
    if activity.is_scanning or not (repeats_one or repeats_many):
        return None
    evidence = [f"Retries during the samples: {retries:,}."] if retries else []
    number = worker.retried_error if worker.retries else None
    gtid = worker.gtid if worker.retries else None
    if worker.retries:
        evidence.append(f"{gtid or 'One transaction'} has been tried {worker.retries + 1} times.")
    after = f" after {error_numbers.described(number)}" if number else ""
    title = f"The applier keeps rolling transactions back and trying them again{after}."
    return Finding(lag.RETRIES, title, evidence, table=activity.busiest_table, gtid=gtid, error_number=number)


def stalled(activity: Activity) -> Finding | None:
    """It is stuck on one transaction, with no sign of work."""
    if not activity.is_stuck:
        return None
    work = activity.work
    worker = activity.oldest
    is_committing = activity.mean(states.COMMITTING) > activity.mean(states.APPLYING)
    # Other sessions' rows say nothing of an applier that may be locked out.
    may_be_locked = not activity.observation.sees_row_locks and work.row_lock_waits > 0
    has_worked = work.rows_read > _IDLE_READS * activity.seconds or work.rows_changed > 0
    if (worker.runs_statement or has_worked) and not (is_committing or may_be_locked):
        return None
    evidence = ["It committed nothing during the samples."]
    if worker.state:
        evidence.append(f'Its state is "{worker.state}".')
    if any(states.waits_for_acknowledgement(each.state) for each in activity.last.workers):
        title = "The applier stands still, waiting for a semi-synchronous replica of this server."
        return Finding(lag.UNACKNOWLEDGED, title, evidence, gtid=worker.gtid)
    if may_be_locked:
        evidence.append("Some session is waiting for a row lock (Innodb_row_lock_current_waits).")
    if may_be_locked or not (activity.sees_workers or activity.last.at_work):
        title = "The applier stands still, most likely behind a lock that this account cannot see."
        could_be = [lag.REPLICA_STALL, causes.DDL, causes.BIG_TRANSACTION]
        return Finding(lag.LOCK, title, evidence, certain=False, could_be=could_be, gtid=worker.gtid)
    title = "The applier stands still in a commit." if is_committing else "The applier stands still."
    return Finding(lag.REPLICA_STALL, title, evidence, certain=False, gtid=worker.gtid)


def not_receiving(activity: Activity) -> Finding | None:
    status = activity.status
    if status.receiver == "Yes":
        return (_silent(activity) or _late(activity)) if activity.is_modelled else None
    if activity.platform == AZURE:  # its read replicas always say No
        return None
    failure = status.receiver_failure
    title = "The receiver is stopped" if status.receiver == "No" else "The receiver cannot connect to the source"
    evidence = ["Nothing new arrives, so the replica itself cannot tell how far behind it is."]
    if failure:
        title += f", with {error_numbers.described(failure.number)}"
        evidence += _servers_words(failure)
    return Finding(lag.RECEIVER, f"{title}.", evidence, error_number=failure.number if failure else None)


def delayed(activity: Activity) -> Finding | None:
    delay = activity.status.delay
    if not delay or activity.is_in_trouble or not activity.share(lambda moment: moment.status.is_delaying):
        return None
    title = f"The replica is delayed on purpose, by {delay:,} s."
    evidence = [f"It holds each transaction until {delay:,} s after its commit on the source (SQL_Delay)."]
    return Finding(lag.DELAYED, title, evidence)


def _outside(waits: list[LockWait], activity: Activity) -> list[LockWait]:
    """A row lock whose holder had gone by the time we looked was most likely another worker's."""
    return [wait for wait in waits if wait.holders or wait.scope != ROW or activity.is_stuck]


def _silent(activity: Activity) -> Finding | None:
    receipts = activity.receipts
    silence = receipts.silent_seconds or 0
    has_moved = activity.moments[0].status.received != activity.status.received
    is_overdue = 0 < _MISSED_HEARTBEATS * receipts.heartbeat_seconds < silence - 1
    if has_moved or not is_overdue or activity.idle_share < 0.5:
        return None
    evidence = [f"A heartbeat is due every {receipts.heartbeat_seconds:g} s, even from an idle source."]
    title = f"The receiver has heard nothing from the source for {silence:,.0f} s."
    return Finding(lag.RECEIVER, title, evidence)


def _late(activity: Activity) -> Finding | None:
    """The applier has nothing to do, and yet what arrives is old."""
    if activity.idle_share <= 0.5 or activity.latest[0].status.received == activity.status.received:
        return None
    ages = [(moment.lag_seconds or 0) - moment.status.delay for moment in activity.latest]
    late = max(activity.receipts.late_seconds or 0, *ages)
    if late <= activity.max_lag:
        return None
    evidence = [
        f"The applier was idle in {activity.idle_share:.0%} of the samples.",
        "A source that is itself behind, or clocks that differ, can look the same.",
    ]
    title = f"Transactions arrive {late:,.0f} s after their commit."
    return Finding(lag.RECEIVER, title, evidence, certain=False)


def _servers_words(failure: Failure) -> list[str]:
    return [f"The server says: {failure.message}"] if failure.message else []


def _held_by(wait: LockWait) -> str:
    if not wait.is_exact:
        return ""
    if len(wait.holders) > 1:
        return f", held by {len(wait.holders)} sessions"
    return "".join(f", held by {_name(holder)}" for holder in wait.holders)


def _name(holder: Holder) -> str:
    if holder.connection is None:
        return "a prepared XA transaction"
    return f"connection {holder.connection}" + (f" of {holder.program}" if holder.program else "")


def _about(holder: Holder, does: str) -> str:
    name = _name(holder)
    account = f" ({holder.user}@{holder.host})" if holder.user else ""
    said = f"{name[0].upper()}{name[1:]}{account} {does}."
    if holder.seconds is not None:
        said += f" It has been {'idle' if holder.idle else 'in one statement'} for {holder.seconds:,} s."
    if holder.rows_changed:
        said += f" Rows that it has changed and not committed: {holder.rows_changed:,}."
    if holder.statement:
        said += f" It runs: {holder.statement}"
    return said
