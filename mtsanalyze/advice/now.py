"""What to do about a live replica at this moment.

Every `sql` of a remedy only reads. Ending a session, starting a stopped thread and relaxing durability each need
something that only a person knows, so they are described, with their price, and never stand ready to be pasted. Nothing
here skips a transaction.
"""

from dataclasses import dataclass

from mtsanalyze.advice.situation import APPLICATION, REPLICA, SOURCE, Advice, Server, by_hand, listed, only_by_hand
from mtsanalyze.mysql import error_numbers, server_versions, statements
from mtsanalyze.records.now import Holder, Unseen
from mtsanalyze.records.samples import ROW, Channel, Failure, LockWait, Table
from mtsanalyze.records.settings import AURORA, RDS, SELF_MANAGED
from mtsanalyze.records.summary import Step

_ANALYZE = "`mtsanalyze analyze` on the source's logs, with --replica and this replica's address"
_SESSIONS = "SELECT id, user, host, command, time, info FROM information_schema.processlist"
_SERVER_WIDE = ("GLOBAL", "COMMIT", "BACKUP", "BACKUP LOCK")
_SERVERS_OWN_USERS = ("system user", "event_scheduler", "rdsadmin")


@dataclass(frozen=True)
class Target:
    """The replica that the steps are for."""

    server: Server
    platform: str = SELF_MANAGED
    channel: str = ""

    @property
    def show_status(self) -> str:
        return "SHOW ALL SLAVES STATUS" if self.server.is_mariadb else self.server.spelled("SHOW REPLICA STATUS")

    def start(self, thread: str, status: Channel) -> str:
        """Say in a sentence how to start one thread of this channel, and of no other."""
        if status.has_until and thread == "SQL_THREAD":
            return "its UNTIL condition again, if that still holds: a plain start applies everything that follows"
        try:
            name = statements.literal(self.channel)
        except statements.UnsafeSql:
            return "a statement that names this channel"
        if self.platform in (RDS, AURORA):
            procedure = "CALL mysql.rds_start_replication"
            return f"{procedure}_for_channel({name})" if self.channel else procedure
        if self.platform != SELF_MANAGED:
            return "the service's own control"
        if self.server.is_mariadb:
            return f"START SLAVE {name} {thread}"
        has_channels = self.server.has(server_versions.HAS_LOGICAL_CLOCK)  # both came with 5.7
        return self.server.spelled(f"START REPLICA {thread}") + (f" FOR CHANNEL {name}" if has_channels else "")


def start_applier(target: Target, status: Channel) -> Advice:
    remedy = "Find out why the applier was stopped before you start it."
    why = (
        "A backup may need it stopped, or someone may be keeping a harmful transaction from this replica. "
        f"If nobody does, start it with {target.start('SQL_THREAD', status)}."
    )
    return only_by_hand(REPLICA, remedy, why, *_relay_log_hazard(target, status))


def mend_applier(target: Target, status: Channel, failure: Failure) -> Advice:
    start = f"have it try the same transaction again, by starting the applier with {target.start('SQL_THREAD', status)}"
    if failure.number in error_numbers.DRIFT:
        remedy = "Make the replica's data agree with the source's, or rebuild the replica."
        how = (
            "The replica differs from the source. Find what wrote to it, and how much differs, as pt-table-checksum "
            "does. Repair it in a session with sql_log_bin=0, so that it gets no GTID of its own, or rebuild it from "
            f"a backup. Then {start}."
        )
    elif failure.number in error_numbers.TRANSIENT:
        remedy = "End what holds locks on the replica, and start the applier again."
        how = f"It ran out of retries. Once the session that held the locks has finished, {start}."
    else:
        remedy = "Remove the cause of the error, and start the applier again."
        how = f"Remove the cause. Then {start}."
    never = "Do not skip the transaction: all of its changes would be missing here, and nothing would say so."
    read = Step(REPLICA, target.show_status, "Read Last_SQL_Error. The error log has a failed worker's own message.")
    return Advice(remedy, [read, by_hand(REPLICA, how), by_hand(REPLICA, never)])


def release_lock(target: Target, wait: LockWait, is_held: bool) -> Advice:
    sessions = [holder for holder in wait.holders if holder.connection is not None]
    if not wait.holders:
        return look_for_lock()
    if not is_held:
        return only_by_hand(REPLICA, "Keep the sessions that lock these tables short, or move them to another server.")
    if not sessions:
        recover = Step(REPLICA, "XA RECOVER", "List the prepared XA transactions.")
        decide = "Leave the commit or rollback to its transaction manager: a wrong guess breaks it on other servers."
        return Advice("Have the prepared XA transaction finished.", [recover, by_hand(REPLICA, decide)])
    ids = [statements.number(holder.connection or 0, 1, 2**64) for holder in sessions]
    remedy = f"Have the owner of connection {listed(ids)} finish its work, or release the lock."
    look = f"{_SESSIONS} WHERE id IN ({', '.join(ids)})"
    steps = [Step(REPLICA, look, "See whose it is, and what it is doing now."), by_hand(REPLICA, _release(wait))]
    if len(sessions) == 1 and wait.is_exact and (last_resort := _last_resort(target, wait, sessions[0])):
        steps.append(by_hand(REPLICA, last_resort))
    return Advice(remedy, steps)


def look_for_lock() -> Advice:
    return only_by_hand(
        REPLICA,
        "Find the session that holds the lock.",
        "Look for LOCK TABLES, a backup or a transaction left open on the replica. Never end the applier's threads.",
    )


def end_retries(target: Target, number: int | None) -> Advice:
    remedy = "Find what the applier's transactions collide with."
    steps = []
    if number != error_numbers.LOCK_WAIT_TIMEOUT:
        steps.append(Step(REPLICA, "SHOW ENGINE INNODB STATUS", "Read LATEST DETECTED DEADLOCK, if there is one."))
    among_workers = "If the workers collide with each other, more of them make it worse"
    if target.server.is_mariadb:
        among_workers += "; slave_parallel_mode=conservative avoids most of it, and runs fewer at once"
    steps.append(by_hand(REPLICA, f"If another session holds the locks, shorten or move it. {among_workers}."))
    limit = target.server.spelled("replica_transaction_retries")
    steps.append(by_hand(REPLICA, f"The applier stops once one transaction has used up {limit}."))
    return Advice(remedy, steps)


def look_at_host(is_committing: bool) -> Advice:
    more = ["Do not restart the server for this: the transaction would be rolled back, and begin again."]
    if is_committing:
        more.insert(0, "A commit also waits for a semi-synchronous replica, and for binlog_group_commit_sync_delay.")
    return only_by_hand(REPLICA, "Check the replica's error log, its free disk space and its storage.", *more)


def mend_receiver(target: Target, status: Channel) -> Advice:
    failure = status.receiver_failure
    start = f"start it with {target.start('IO_THREAD', status)}"
    if failure is None and status.receiver == "No":
        why = f"It may have been stopped for a failover. If this replica should still follow that source, {start}."
        return only_by_hand(REPLICA, "Find out why the receiver was stopped before you start it.", why)
    if failure and failure.number in error_numbers.CANNOT_SEND:
        remedy = "Find out whether the source still has the logs that the replica needs."
        how = (
            "If it has purged them, follow a server that has them, or rebuild the replica. Do not move the position or "
            "change gtid_purged to get past them: their transactions would be missing here."
        )
    else:
        remedy = "Restore the replica's connection to its source."
        again = f"Then {start}." if status.receiver == "No" else "The receiver keeps trying by itself."
        how = f"Check that the source runs, the network, and the replication account. {again}"
    return Advice(remedy, [Step(REPLICA, target.show_status, "Read Last_IO_Error."), by_hand(REPLICA, how)])


def check_network() -> Advice:
    return only_by_hand(
        SOURCE,
        "Check the source and the network between the two servers.",
        "Compare the source's position with Read_Source_Log_Pos on the replica, and the two servers' clocks.",
    )


def keep_delay() -> Advice:
    return only_by_hand(
        REPLICA,
        "Leave it as it is, unless the delay is a mistake.",
        "A delayed replica is a way back from a harmful statement. Without the delay it would apply all that it holds.",
    )


def wait_for_ddl() -> Advice:
    wait = "Let the DDL finish. If it is interrupted it starts from the beginning, and more workers cannot help."
    next_time = "Next time use ALGORITHM=INSTANT where it applies, or a tool that copies the table in small steps."
    return Advice("Let the DDL finish.", [by_hand(REPLICA, wait), by_hand(APPLICATION, next_time)])


def wait_for_transaction(table: Table | None) -> Advice:
    wait = "Let it finish. A STOP waits for it, or rolls it back so that it starts over, and either can take as long."
    on_table = f" on {'.'.join(table)}" if table else ""
    split = f"Split such transactions{on_table} into batches, if they are safe to interrupt and to resume."
    return Advice("Let the transaction finish.", [by_hand(REPLICA, wait), by_hand(APPLICATION, split)])


def give_index(table: Table | None, by_statement: bool) -> Advice:
    name = ".".join(table) if table else "the table"
    steps = []
    try:
        if table:
            steps.append(Step(REPLICA, f"SHOW CREATE TABLE {statements.quoted(*table)}", "See which indexes it has."))
    except statements.UnsafeSql:
        steps.append(by_hand(REPLICA, "See which indexes it has. Its name is not safe to paste."))
    index = (
        f"Add a selective index to {name} on the replica, in a session with sql_log_bin=0. Make it non-unique, so that "
        "it can refuse no row. Stop the applier meanwhile: workers that keep commit order can deadlock with the ALTER."
    )
    steps.append(by_hand(REPLICA, index))
    if by_statement:
        return Advice(f"Give {name} an index that the statement can use.", steps)
    key = f"If it has no primary key, add one here. For the statements, run {_ANALYZE}."
    return Advice(f"Give {name} a primary key, or a selective index on the replica.", [*steps, by_hand(SOURCE, key)])


def sync_less() -> Advice:
    return only_by_hand(
        REPLICA,
        "Let more commits share each fsync, or give the replica faster storage.",
        f"Workers that commit together share one. To see whether more can be kept busy, run {_ANALYZE}.",
        "sync_binlog=0 and innodb_flush_log_at_trx_commit=2 end the wait, at a price: after a crash of its host the "
        "replica may have to be rebuilt. Use them only on one that no failover depends on, and only to catch up.",
    )


def drop_sync_delay() -> Advice:
    return only_by_hand(
        REPLICA,
        "Set binlog_group_commit_sync_delay to 0.",
        "That costs no durability. It was meant to widen commit groups, so replicas of this server may then run fewer "
        "transactions at once.",
    )


def read_less() -> Advice:
    return only_by_hand(
        REPLICA,
        "Let the buffer pool warm up or, if this lasts, make it larger.",
        "It is cold after a restart, and after a backup or a report has read large tables. Raise "
        "innodb_buffer_pool_size only as far as the host has memory to spare.",
    )


def find_cause() -> Advice:
    return only_by_hand(SOURCE, f"For the table and the cause, run {_ANALYZE}.", "More workers would stand idle too.")


def count_workers() -> Advice:
    return only_by_hand(REPLICA, f"For the number of workers that this workload can keep busy, run {_ANALYZE}.")


def look_at_logs() -> Advice:
    return only_by_hand(REPLICA, "Check the replica's processors, and run `mtsanalyze lag` on its binary logs.")


def see_more(unseen: list[Unseen]) -> list[Step]:
    """None is to be pasted: a GRANT that the replica logged would be a transaction that its source never had."""
    steps = []
    for each in unseen:
        how = f" An administrator can run {each.sql}, in a session with sql_log_bin=0."
        steps.append(by_hand(REPLICA, f"Not seen: {each.what}. {each.remedy}{how if each.sql else ''}"))
    return steps


def _relay_log_hazard(target: Target, status: Channel) -> list[str]:
    if not target.server.is_mariadb or status.receiver != "No":
        return []
    return ["With GTIDs, MariaDB deletes its relay logs when it starts with both threads stopped, and fetches anew."]


def _release(wait: LockWait) -> str:
    if wait.scope in _SERVER_WIDE:
        return "Backups take this lock. Let the backup finish, or have its owner end it."
    if wait.scope == ROW:
        return "Ask its owner to commit or roll back. If the wait goes on, the applier runs out of retries and stops."
    text = "Ask its owner to finish the statement or the transaction, or to run UNLOCK TABLES."
    if wait.queued:
        text += " Cancelling the statement that waits ahead of the applier would let the applier through as well."
    return text


def _last_resort(target: Target, wait: LockWait, holder: Holder) -> str | None:
    """Only for a client's session that was seen, and never for what may be a backup."""
    if wait.scope in _SERVER_WIDE or not holder.user or holder.user in _SERVERS_OWN_USERS:
        return None
    kill = f"KILL {holder.connection}"
    if target.platform in (RDS, AURORA):
        kill = f"CALL mysql.rds_kill({holder.connection})"
    loss = "its uncommitted work is rolled back"
    if holder.rows_changed:
        loss += f" (rows: {holder.rows_changed:,}), with the locks held until that is done"
    return (
        f"As a last resort, once you have seen that it is still the same session and no backup, {kill} ends it: {loss}."
    )
