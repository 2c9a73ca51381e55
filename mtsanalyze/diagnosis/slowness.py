"""These rules find why an applier that is at work does not keep up."""

from mtsanalyze.diagnosis.activity import Activity, Moment, named, on
from mtsanalyze.mysql import thread_states as states
from mtsanalyze.records import causes, lag
from mtsanalyze.records.findings import Finding

_SOME = 0.2
_MOSTLY = 0.5
_NEARLY_ALL = 0.7
_PAGES_A_SECOND = 50
_LONG_SECONDS = 1
_LONG_SYNC_DELAY = 1000  # microseconds


def ddl(activity: Activity) -> Finding | None:
    running = [worker for moment in activity.moments for worker in moment.at_work[:1] if worker.runs_ddl]
    if len(running) < _MOSTLY * len(activity.moments):
        return None
    worker = running[-1]
    table = named(next(iter(worker.tables), None))
    evidence = [] if worker.seconds is None else [f"It began {worker.seconds:,.0f} s ago."]
    evidence.append("Every later transaction waits for it.")
    title = f"The applier is running DDL{on(table)}."
    return Finding(causes.DDL, title, evidence, table=table, gtid=worker.gtid)


def scan(activity: Activity) -> Finding | None:
    work = activity.work
    if not activity.is_scanning:
        return None
    table = activity.busiest_table
    whose = "The applier" if work.rows_are_the_appliers else "The server, with all its sessions,"
    evidence = [f"{whose} read {work.rows_read:,} rows by scanning, and changed {work.rows_changed:,}."]
    worker = activity.oldest
    if worker.runs_statement:
        evidence.append("It is running a statement that was logged as text, so it needs an index for that statement.")
    title = f"The applier scans {table or 'a table'} to find the rows that it must change."
    gtid = worker.gtid if activity.is_stuck else None
    return Finding(causes.TABLE_SCAN, title, evidence, certain=work.rows_are_the_appliers, table=table, gtid=gtid)


def long_transaction(activity: Activity) -> Finding | None:
    if not activity.is_stuck and activity.share(_waits_for_a_long_one) < _MOSTLY:
        return None
    worker = activity.oldest
    table = activity.busiest_table
    evidence = []
    if worker.seconds is not None:
        evidence.append(f"{worker.gtid or 'The one in hand'} began {worker.seconds:,.1f} s ago.")
    if activity.work.rows_are_the_appliers and activity.work.rows_changed:
        evidence.append(f"Rows changed during the samples: {activity.work.rows_changed:,}.")
    what = "one long transaction" if activity.is_stuck else "long transactions"
    return Finding(
        causes.BIG_TRANSACTION,
        f"The applier is held up by {what}{on(table)}.",
        evidence or ["It committed nothing during the samples, while the server was at work."],
        certain=activity.sees_workers,
        could_be=[] if activity.sees_workers else [lag.LOCK, causes.DDL],
        table=table,
        gtid=worker.gtid,
    )


def fsync(activity: Activity) -> Finding | None:
    if (waiting := activity.share(_waits_for_acknowledgement)) >= _MOSTLY:
        title = "Each commit waits for a semi-synchronous replica of this server."
        return Finding(lag.SEMI_SYNC, title, [f"A worker was waiting for its answer in {waiting:.0%} of the samples."])
    variables = activity.observation.variables
    syncing = [name for name in ("sync_binlog", "innodb_flush_log_at_trx_commit") if variables.get(name) == "1"]
    committing = activity.mean(states.COMMITTING)
    in_commit = committing / max(committing + activity.mean(states.APPLYING), 1e-9)
    delay = int(variables.get("binlog_group_commit_sync_delay", 0))
    if delay >= _LONG_SYNC_DELAY and in_commit >= _MOSTLY:
        evidence = [f"{in_commit:.0%} of the workers' time went into committing."]
        title = f"Each commit waits {delay / 1000:g} ms before it is synced, because of binlog_group_commit_sync_delay."
        return Finding(lag.SYNC_DELAY, title, evidence)
    timed = activity.work.sync_seconds
    is_proven = timed is not None and timed >= _MOSTLY * activity.seconds
    # On a slow disk a commit also waits for other files' syncs, which are not in that time.
    is_likely = in_commit >= _NEARLY_ALL and (timed is None or timed >= _SOME * activity.seconds)
    if not syncing or not (is_proven or is_likely):
        return None
    evidence = [f"Each commit waits for the disk, because of {' and '.join(f'{name}=1' for name in syncing)}."]
    if timed is not None:
        evidence.append(f"In {activity.seconds:.1f} s, syncing the binary log and the redo log took {timed:.1f} s.")
    if in_commit >= _MOSTLY:
        evidence.append(f"{in_commit:.0%} of the workers' time went into committing.")
    title = "The applier spends its time waiting for fsync."
    return Finding(lag.FSYNC, title, evidence, certain=is_proven)


def cold_reads(activity: Activity) -> Finding | None:
    work = activity.work
    if not work.pages_read:
        return None
    evidence = [f"InnoDB read {work.pages_read:,} pages from disk, while {work.rows_changed:,} rows were changed."]
    if work.read_seconds is None:
        is_reading = work.pages_read >= max(_PAGES_A_SECOND * activity.seconds, _MOSTLY * work.rows_changed)
    else:
        is_reading = work.read_seconds >= _MOSTLY * max(1, activity.mean(states.APPLYING)) * activity.seconds
        evidence.append(f"In {activity.seconds:.1f} s, those reads took {work.read_seconds:.1f} s in all.")
    if not is_reading:
        return None
    evidence.append("The server counts its other sessions' reads with the applier's.")
    table = activity.busiest_table
    title = f"The applier waits for pages{f' of {table}' if table else ''} that are not in the buffer pool."
    return Finding(lag.COLD_READS, title, evidence, certain=False, table=table)


def dependencies(activity: Activity) -> Finding | None:
    if activity.workers == 1:
        return None
    if activity.is_mariadb:
        held = activity.mean(states.DEPENDENCY, states.COMMIT_ORDER) + activity.held_by_workers
        waiting = min(1, held / activity.workers)
        evidence = f"The workers spent {waiting:.0%} of their time waiting for earlier transactions"
        evidence += (
            f", and rolled back {activity.work.retries:,} that had run too early." if activity.work.retries else "."
        )
    else:
        waiting = activity.share(lambda moment: moment.coordinator == states.DEPENDENCY)
        evidence = f"The coordinator was waiting for an earlier transaction in {waiting:.0%} of the samples."
    if waiting < _MOSTLY and not activity.retries_often:
        return None
    title = "Transactions wait for each other, so workers stand idle."
    return Finding(lag.DEPENDENCIES, title, [evidence], table=activity.busiest_table)


def too_few_workers(activity: Activity) -> Finding | None:
    workers = activity.workers
    if workers == 1:
        evidence = ["Only the source's logs show whether more would help."]
        title = "The replica applies one transaction at a time, and is never idle."
        return Finding(lag.TOO_FEW_WORKERS, title, evidence, certain=False, could_be=[causes.UNKNOWN])
    full = activity.share(lambda moment: moment.coordinator == states.NO_FREE_WORKER or len(moment.at_work) >= workers)
    if full < _MOSTLY:
        return None
    evidence = [f"No worker was free in {full:.0%} of the samples."]
    return Finding(lag.TOO_FEW_WORKERS, f"All {workers} workers are busy.", evidence)


def _waits_for_acknowledgement(moment: Moment) -> bool:
    return any(states.waits_for_acknowledgement(worker.state) for worker in moment.workers)


def _waits_for_a_long_one(moment: Moment) -> bool:
    """With every worker at work on one, they are not what holds the others up."""
    applying = [worker for worker in moment.at_work if worker.doing == states.APPLYING]
    is_long = any((worker.seconds or 0) >= _LONG_SECONDS for worker in applying)
    return is_long and len(applying) <= max(1, len(moment.workers) // 2)
