"""Every reason for lag is declared here, with its one piece of advice. A reason that is a cause has the cause's.

To add one, name it in `records/lag.py`, give it a row below, and let a rule in `diagnosis/` find it. Ending a session,
starting a thread and relaxing durability each need something that only a person knows. So they are described, with
their price, and never stand ready to be pasted. Nothing here skips a transaction.
"""

import math
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from mtsanalyze.advice import catalogue, replica, steps, variables
from mtsanalyze.advice.situation import APPLICATION, REPLICA, SOURCE, Advice, Situation, by_hand, listed, only_by_hand
from mtsanalyze.mysql import error_numbers, statements
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.records import causes, job_plan, lag
from mtsanalyze.records.findings import Change, Finding
from mtsanalyze.records.lag import Holder, Incident, Unseen
from mtsanalyze.records.samples import ROW, Channel, LockWait
from mtsanalyze.records.settings import AURORA, RDS, SELF_MANAGED, Replica
from mtsanalyze.records.summary import LiveReplica, Step, Subject

AnyIncident = TypeVar("AnyIncident", bound=Incident)

_ANALYZE = "`mtsanalyze analyze` on the source's logs, with --replica and this replica's address"
_WHILE_IT_HAPPENS = "While it happens, `mtsanalyze lag mysql://USER@REPLICA` shows what the applier waits for."
_ESTIMATE = "That pace is an estimate, from what its rows cost the replica in this incident."
_LET_IT_FINISH = "Let it finish. A STOP waits for it, or rolls it back so that it starts over, and either takes long."
_SESSIONS = "SELECT id, user, host, command, time, info FROM information_schema.processlist"
_STOPS_AND_LOCKS = (
    "SELECT LAST_SEEN, COUNT_STAR, DIGEST_TEXT FROM performance_schema.events_statements_summary_by_digest "
    "WHERE DIGEST_TEXT RLIKE '^(STOP|LOCK|FLUSH) | FOR (SHARE|UPDATE)| IN SHARE MODE' ORDER BY LAST_SEEN DESC LIMIT 20"
)
_SERVER_WIDE = ("GLOBAL", "COMMIT", "BACKUP", "BACKUP LOCK")
_SERVERS_OWN_USERS = ("system user", "event_scheduler", "rdsadmin")
_HAS_ERROR_LOG_TABLE = (8, 0, 22)
_AROUND = 5  # seconds of the error log before and after a stall


@dataclass(frozen=True)
class Circumstances:
    """This is what is known of the replica that the steps are for."""

    version: str  # the source's or, failing that, the replica's
    replica: Replica  # with its own version
    schema: Schema | None = None
    live: LiveReplica | None = None
    channel: Channel | None = None  # only where the finding is of this moment

    @cached_property
    def situation(self) -> Situation:
        return steps.situation_of(self.version, self.replica, self.schema is not None, self.live)


@dataclass(frozen=True)
class LagReason:
    advice: Advice | Callable[[Finding, Circumstances], Advice]
    blocks: bool = False  # while it lasts, no number of workers helps
    reported_as: str | None = None


def advised(incident: AnyIncident, finding: Finding, case: Circumstances) -> AnyIncident:
    """Give an incident a finding's words, and the advice for its reason."""
    advice = _advice_for(finding.reason, finding, case)
    further = [step for reason in finding.also for step in _advice_for(reason, finding, case).steps]
    return replace(
        incident,
        reason=reported_as(finding.reason),
        title=finding.title,
        evidence=[*finding.evidence, *incident.evidence],
        certain=finding.certain,
        could_be=finding.could_be,
        table=finding.table,
        gtid=finding.gtid,
        remedy=advice.remedy,
        steps=advice.steps + [step for step in dict.fromkeys(further) if step not in advice.steps],
        undo=advice.undo,
    )


def reported_as(reason: str) -> str:
    return (REASONS[reason].reported_as or reason) if reason in REASONS else reason


def see_more(unseen: list[Unseen]) -> list[Step]:
    """None is to be pasted: a GRANT that the replica logged would be a transaction that its source never had."""
    found = []
    for each in unseen:
        how = f" An administrator can run {each.sql}, in a session with sql_log_bin=0." if each.sql else ""
        found.append(by_hand(REPLICA, f"Not seen: {each.what}. {each.remedy}{how}"))
    return found


def _advice_for(reason: str, finding: Finding, case: Circumstances) -> Advice:
    if reason in REASONS:
        advice = REASONS[reason].advice
        return advice if isinstance(advice, Advice) else advice(finding, case)
    portion = finding.portion
    cause = catalogue.as_cause((portion and portion.detail) or Subject(reason, finding.table))
    # Only a cause that was inferred from waits can be confirmed by the means that its advice names.
    is_guess = portion is not None and portion.waits and not finding.certain
    cause = replace(cause, certain=not is_guess, row_bytes=finding.row_bytes)
    if reason == causes.BIG_TRANSACTION and finding.change and finding.change.work.rows and not finding.row_bytes:
        return _split(finding.change)
    cause = steps.with_advice(cause, case.version, case.replica, case.schema, case.live)
    is_under_way = case.channel is not None and reason in (causes.DDL, causes.BIG_TRANSACTION)
    first = [by_hand(REPLICA, _LET_IT_FINISH)] if is_under_way else []
    return Advice(cause.remedy, [*first, *cause.steps], cause.undo)


def _pace(change: Change) -> tuple[int, float]:
    return job_plan.serial_pace(change.work.seconds / change.work.rows, change.calm_busy)


def _plan(change: Change) -> list[Step]:
    if change.write.operation not in job_plan.OPERATIONS or change.family:
        return []
    job = f"--table {shlex.quote(change.table)} --operation {change.write.operation} --rows {change.work.rows:.0f}"
    command = f"mtsanalyze plan SOURCE_LOGS --replica-log REPLICA_LOGS {job}"
    return [by_hand(APPLICATION, f"For the batch and the pace that finish soonest, run `{command}`.")]


def _split(change: Change) -> Advice:
    batch, rate = _pace(change)
    remedy = f"Change {change.real_table} in batches of about {batch:,} rows, at up to {rate:,.0f} rows a second."
    atomic = "The change is then no longer atomic, so it must be safe to interrupt and to resume."
    return Advice(remedy, [by_hand(APPLICATION, f"{_ESTIMATE} {atomic}"), *_plan(change)])


def _slow_the_job(finding: Finding, _: Circumstances) -> Advice:
    change = finding.change
    assert change
    if change.tool:
        return only_by_hand(SOURCE, f"Let {change.tool.tool.name} wait for this replica.", change.tool.tool.slower)
    wait = "Best of all, let it pause between batches while the replica is behind."
    if not change.work.rows or change.is_statement or change.cascades:
        return only_by_hand(APPLICATION, "Give the job less to do in each transaction, and slow it down.", wait)
    remedy = f"Slow the job to about {_pace(change)[1]:,.0f} rows a second."
    return Advice(remedy, [by_hand(APPLICATION, f"{_ESTIMATE} {wait}"), *_plan(change)])


def _do_less_at_once(finding: Finding, _: Circumstances) -> Advice:
    if finding.change and (children := finding.change.cascades):
        remedy = f"Remove the rows that refer to it from {listed(children)} first, in small batches."
        return only_by_hand(APPLICATION, remedy, "The delete is then no longer atomic, so it must be safe to resume.")
    remedy = "Find what makes that transaction slow, and let it do less at a time."
    return only_by_hand(APPLICATION, remedy, "The source's slow log shows how many rows its statements read.")


def _how_to_start(thread: str, channel: Channel, case: Circumstances) -> str:
    """Name, for use in a sentence, what starts one thread of this channel and of no other."""
    if channel.has_until and thread == "SQL_THREAD":
        return "its UNTIL condition again, if that still holds: a plain start applies everything that follows"
    try:
        if case.replica.platform == SELF_MANAGED:
            return variables.for_thread("START", thread, case.situation.replica, channel.name)
        if case.replica.platform not in (RDS, AURORA):
            return "the service's own control"
        ending = f"_for_channel({statements.literal(channel.name)})" if channel.name else ""
        return f"CALL mysql.rds_start_replication{ending}"
    except statements.UnsafeSql:
        return "a statement that names this channel"


def _read_status(what: str, case: Circumstances) -> Step:
    server = case.situation.replica
    return Step(REPLICA, "SHOW ALL SLAVES STATUS" if server.is_mariadb else server.spelled("SHOW REPLICA STATUS"), what)


def _start_applier(finding: Finding, case: Circumstances) -> Advice:
    assert case.channel
    start = f"start the applier with {_how_to_start('SQL_THREAD', case.channel, case)}."
    if case.situation.replica.is_mariadb and case.channel.receiver == "No":
        start += " With GTIDs, MariaDB deletes its relay logs when it starts with both threads stopped."
    if finding.error_number is None:
        why = "A backup may need it stopped, or someone may be keeping a harmful transaction from this replica."
        remedy = "Find out why the applier was stopped before you start it."
        return only_by_hand(REPLICA, remedy, f"{why} If nobody does, {start}")
    if finding.error_number in error_numbers.DRIFT:
        remedy = "Make the replica's data agree with the source's, or rebuild the replica."
        how = (
            "The replica differs from the source. Find what wrote to it, and how much differs, as pt-table-checksum "
            "does. Repair it in a session with sql_log_bin=0, so that it gets no GTID of its own, or rebuild it."
        )
    elif finding.error_number in error_numbers.TRANSIENT:
        remedy = "End what holds locks on the replica, and start the applier again."
        how = "It ran out of retries. Let the session that held the locks finish."
    else:
        remedy = "Remove the cause of the error, and start the applier again."
        how = "Remove the cause."
    never = "Do not skip the transaction: all of its changes would be missing here, and nothing would say so."
    read = _read_status("Read Last_SQL_Error. The error log has a failed worker's own message.", case)
    return Advice(remedy, [read, by_hand(REPLICA, f"{how} Then {start}"), by_hand(REPLICA, never)])


def _release_lock(finding: Finding, case: Circumstances) -> Advice:
    wait = finding.wait
    if not (wait and wait.holders):
        where = "Look for LOCK TABLES, a backup or an open transaction on the replica. Never end the applier's threads."
        return only_by_hand(REPLICA, "Find the session that holds the lock.", where)
    if not wait.lasts:
        return only_by_hand(REPLICA, "Keep the sessions that lock these tables short, or move them to another server.")
    sessions = [holder for holder in wait.holders if holder.connection is not None]
    if not sessions:
        recover = Step(REPLICA, "XA RECOVER", "List the prepared XA transactions.")
        decide = "Leave the commit or rollback to its transaction manager: a wrong guess breaks it on other servers."
        return Advice("Have the prepared XA transaction finished.", [recover, by_hand(REPLICA, decide)])
    ids = [statements.number(holder.connection or 0, 1, 2**64) for holder in sessions]
    look = Step(REPLICA, f"{_SESSIONS} WHERE id IN ({', '.join(ids)})", "See whose it is, and what it is doing now.")
    found = [look, by_hand(REPLICA, _how_to_release(wait))]
    if len(sessions) == 1 and wait.is_exact and wait.scope not in _SERVER_WIDE:
        found += _last_resort(sessions[0], case)
    return Advice(f"Have the owner of connection {listed(ids)} finish its work, or release the lock.", found)


def _how_to_release(wait: LockWait) -> str:
    if wait.scope in _SERVER_WIDE:
        return "Backups take this lock. Let the backup finish, or have its owner end it."
    if wait.scope == ROW:
        return "Ask its owner to commit or roll back. If the wait goes on, the applier runs out of retries and stops."
    text = "Ask its owner to finish the statement or the transaction, or to run UNLOCK TABLES."
    if wait.queued:
        text += " Cancelling the statement that waits ahead of the applier would let the applier through as well."
    return text


def _last_resort(holder: Holder, case: Circumstances) -> list[Step]:
    """KILL is named only for a client's session that was seen."""
    if not holder.user or holder.user in _SERVERS_OWN_USERS:
        return []
    is_amazons = case.replica.platform in (RDS, AURORA)
    kill = f"CALL mysql.rds_kill({holder.connection})" if is_amazons else f"KILL {holder.connection}"
    loss = "its uncommitted work is rolled back"
    if holder.rows_changed:
        loss += f" (rows: {holder.rows_changed:,}), with the locks held until that is done"
    sure = "once you have seen that it is still the same session and no backup"
    return [by_hand(REPLICA, f"As a last resort, {sure}, {kill} ends it: {loss}.")]


def _end_retries(finding: Finding, case: Circumstances) -> Advice:
    server = case.situation.replica
    how = "If another session holds the locks, shorten or move it. If the workers collide, more of them make it worse."
    if server.is_mariadb:
        how += " slave_parallel_mode=conservative avoids most of that, and runs fewer at once."
    limit = server.spelled("The applier stops once one transaction has used up replica_transaction_retries.")
    found = [by_hand(REPLICA, how), by_hand(REPLICA, limit)]
    if finding.error_number != error_numbers.LOCK_WAIT_TIMEOUT:
        found.insert(0, Step(REPLICA, "SHOW ENGINE INNODB STATUS", "Read LATEST DETECTED DEADLOCK, if there is one."))
    return Advice("Find what the applier's transactions collide with.", found)


def _look_for_a_stall(finding: Finding, case: Circumstances) -> Advice:
    remedy = "Find what held the replica up."
    where = (
        "Look for a backup, a report or a session that held a lock: LOCK TABLES, FLUSH TABLES WITH READ LOCK, SELECT "
        "... FOR SHARE, or an open transaction ahead of DDL. A commit also waits for a full or frozen disk, and for a "
        "semi-synchronous replica. The error log has a wait that timed out, and a lost connection to the source."
    )
    if finding.portion is None:
        never = "Do not restart the server for this: the transaction would be rolled back, and begin again."
        return Advice(remedy, [by_hand(REPLICA, where), by_hand(REPLICA, never)])
    found = [
        by_hand(REPLICA, where),
        Step(REPLICA, _STOPS_AND_LOCKS, "See when such a statement, or a STOP, last ran."),
    ]
    if case.situation.replica.has(_HAS_ERROR_LOG_TABLE):
        first = max(0, finding.portion.example.began // 1_000_000 - _AROUND)
        last = first + math.ceil(finding.portion.example.seconds) + 2 * _AROUND
        times = f"LOGGED BETWEEN FROM_UNIXTIME({first:d}) AND FROM_UNIXTIME({last:d})"
        query = f"SELECT LOGGED, DATA FROM performance_schema.error_log WHERE {times}"
        found.append(Step(REPLICA, query, "Read the error log's lines of that time."))
    return Advice(remedy, [*found, by_hand(REPLICA, _WHILE_IT_HAPPENS)])


def _restore_receiver(finding: Finding, case: Circumstances) -> Advice:
    if case.channel is None or case.channel.receiver == "Yes":
        compare = "Compare the source's position with Read_Source_Log_Pos on the replica, and the two servers' clocks."
        return only_by_hand(SOURCE, "Check the source and the network between the two servers.", compare)
    start = f"start it with {_how_to_start('IO_THREAD', case.channel, case)}"
    is_stopped = case.channel.receiver == "No"
    if is_stopped and finding.error_number is None:
        why = f"It may have been stopped for a failover. If this replica should still follow that source, {start}."
        return only_by_hand(REPLICA, "Find out why the receiver was stopped before you start it.", why)
    if finding.error_number in error_numbers.CANNOT_SEND:
        remedy = "Find out whether the source still has the logs that the replica needs."
        how = (
            "If it has purged them, follow a server that has them, or rebuild the replica. Do not move the position or "
            "change gtid_purged to get past them: their transactions would be missing here."
        )
    else:
        remedy = "Restore the replica's connection to its source."
        again = f"Then {start}." if is_stopped else "The receiver keeps trying by itself."
        how = f"Check that the source runs, the network, and the replication account. {again}"
    return Advice(remedy, [_read_status("Read Last_IO_Error.", case), by_hand(REPLICA, how)])


def _add_workers(finding: Finding, case: Circumstances) -> Advice:
    if case.live and not case.live.is_modelled:
        return only_by_hand(
            REPLICA, "See the channel's APPLIER_WORKER_COUNT. Its Change Stream Applier is not modelled."
        )
    if finding.workers is None:
        return only_by_hand(REPLICA, f"For the number of workers that this workload can keep busy, run {_ANALYZE}.")
    return Advice(f"Run {finding.workers} workers.", replica.run_workers(finding.workers, case.situation))


_KEEP_DELAY = only_by_hand(
    REPLICA,
    "Leave it as it is, unless the delay is a mistake.",
    "A delayed replica is a way back from a harmful statement. Without the delay it would apply all that it holds.",
)
_SYNC_LESS = only_by_hand(
    REPLICA,
    "Let more commits share each fsync, or give the replica faster storage.",
    f"Workers that commit together share one. To see whether more can be kept busy, run {_ANALYZE}.",
    "sync_binlog=0 and innodb_flush_log_at_trx_commit=2 end the wait, at a price: after a crash of its host the "
    "replica may have to be rebuilt. Use them only on one that no failover depends on, and only to catch up.",
)
_DROP_SYNC_DELAY = only_by_hand(
    REPLICA,
    "Set binlog_group_commit_sync_delay to 0.",
    "That costs no durability, but replicas of this server may then run fewer transactions at once.",
)
_READ_LESS = only_by_hand(
    REPLICA,
    "Let the buffer pool warm up or, if this lasts, make it larger.",
    "It is cold after a restart, and after a backup or a report has read large tables. Raise innodb_buffer_pool_size "
    "only as far as the host has memory to spare.",
)
_LOOK_AT_HOST = only_by_hand(
    REPLICA,
    "Find what else used the replica's disk, memory or processors.",
    "Look for a backup, a heavy report, a restart that emptied the cache, or spent I/O credits.",
)
_CHECK_ACKNOWLEDGER = only_by_hand(
    REPLICA,
    "Check this server's own semi-synchronous replica, and the network to it.",
    "A faster disk would not help. rpl_semi_sync_source_enabled=OFF ends the wait, at a price: if this server is lost, "
    "its replicas may lack what it had committed.",
)
_WRITE_LESS = only_by_hand(SOURCE, "Spread these writes over more time, or make each cheaper.")
_LOOK_UPSTREAM = only_by_hand(SOURCE, "Run `mtsanalyze lag` on this replica's source, which was itself behind.")
_GIVE_SOURCE_LOG = only_by_hand(SOURCE, "Run this again with --source-log: the applier follows that log's timestamps.")
_FIND_CAUSE = only_by_hand(
    SOURCE, f"For the table and the cause, run {_ANALYZE}.", "More workers would stand idle too."
)
_CHECK_CLOCKS = only_by_hand(REPLICA, "Check SQL_Delay in the replica's status, and compare the two servers' clocks.")

# Of those that block, the most urgent comes first.
REASONS = {
    lag.APPLIER_STOPPED: LagReason(_start_applier, blocks=True),
    lag.LOCK: LagReason(_release_lock, blocks=True),
    lag.RETRIES: LagReason(_end_retries, blocks=True),
    lag.REPLICA_STALL: LagReason(_look_for_a_stall, blocks=True),
    lag.RECEIVER: LagReason(_restore_receiver, blocks=True),
    lag.DELAYED: LagReason(_KEEP_DELAY, blocks=True),
    lag.FSYNC: LagReason(_SYNC_LESS),
    lag.COLD_READS: LagReason(_READ_LESS),
    lag.TOO_FEW_WORKERS: LagReason(_add_workers),
    lag.SLOW_APPLY: LagReason(_LOOK_AT_HOST),
    lag.BATCH_JOB: LagReason(_slow_the_job),
    lag.HIDDEN_WORK: LagReason(_do_less_at_once, reported_as=causes.BIG_TRANSACTION),
    lag.SEMI_SYNC: LagReason(_CHECK_ACKNOWLEDGER, reported_as=lag.SLOW_APPLY),
    lag.UNACKNOWLEDGED: LagReason(_CHECK_ACKNOWLEDGER, reported_as=lag.REPLICA_STALL),
    lag.UPSTREAM: LagReason(_LOOK_UPSTREAM, reported_as=lag.REPLICA_STALL),
    lag.SYNC_DELAY: LagReason(_DROP_SYNC_DELAY, reported_as=lag.FSYNC),
    lag.ALL_WORKERS_BUSY: LagReason(_WRITE_LESS, reported_as=lag.TOO_FEW_WORKERS),
    lag.UNSEEN_WAITS: LagReason(_GIVE_SOURCE_LOG, reported_as=causes.SOURCE_CONCURRENCY),
    lag.STARVED_WORKERS: LagReason(_restore_receiver, reported_as=causes.SOURCE_CONCURRENCY),
    lag.DEPENDENCIES: LagReason(_FIND_CAUSE, reported_as=causes.UNKNOWN),
    lag.STEADY: LagReason(_CHECK_CLOCKS, reported_as=causes.UNKNOWN),
}
BLOCKING = tuple(name for name, reason in REASONS.items() if reason.blocks)
REPORTED_NAMES = tuple(dict.fromkeys([*causes.CAUSES, *map(reported_as, REASONS)]))
