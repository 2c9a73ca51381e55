"""This watches a replica for a few seconds. It only reads, and judges nothing."""

import contextlib
import time
from dataclasses import replace

from mtsanalyze.logs.live import channels, counters, locks, workers
from mtsanalyze.logs.live.account import account_of
from mtsanalyze.logs.live.connection import Connection
from mtsanalyze.logs.live.probe import Probe
from mtsanalyze.mysql import server_versions
from mtsanalyze.records.samples import Channel, Observation, Receipts, StatusSample, server_workers
from mtsanalyze.records.settings import Input, Login

SAMPLE_SECONDS = 5.0
_TIMEOUT = 8  # someone is waiting for the answer
_SAMPLES = 50
_READINGS_OF_LOCKS = 5
_LEAST_PAUSE = 0.02  # which a slow server gets too

_NOW = "SELECT CAST(UNIX_TIMESTAMP(NOW(6)) * 1000000 AS UNSIGNED) AS now"
# With ORDER BY, 5.7 gives no rows for workers that have stopped.
_WORKER_ERRORS = """
    SELECT channel_name AS channel, last_error_number AS number, last_error_message AS message
    FROM performance_schema.replication_applier_status_by_worker WHERE last_error_number <> 0"""
_CHANGE_STREAMS = f"""
    SELECT channel_name AS channel, applier_worker_count AS workers
    FROM performance_schema.replication_applier_configuration
    WHERE applier_version = {channels.CHANGE_STREAM_APPLIER}"""
_RECEIPTS = """
    SELECT channel_name AS channel, heartbeat_interval AS heartbeat, processlist_time AS connected,
        TIMESTAMPDIFF(SECOND, last_heartbeat_timestamp, NOW()) AS since_heartbeat,
        TIMESTAMPDIFF(SECOND, last_queued_transaction_end_queue_timestamp, NOW()) AS since_transaction,
        TIMESTAMPDIFF(SECOND, last_queued_transaction_immediate_commit_timestamp,
            last_queued_transaction_end_queue_timestamp) AS late,
        TIMESTAMPDIFF(SECOND, last_queued_transaction_original_commit_timestamp,
            last_queued_transaction_immediate_commit_timestamp) AS upstream
    FROM performance_schema.replication_connection_status
    JOIN performance_schema.replication_connection_configuration USING (channel_name)
    JOIN performance_schema.threads USING (thread_id)"""


def observe(url: str, input: Input) -> Observation:
    login = replace(input.login, timeout=_TIMEOUT) if input.login.timeout == Login().timeout else input.login
    with contextlib.closing(Connection(account_of(url, login))) as connection:
        is_applying = any(channel.applying for channel in channels.read(connection))
        variables = channels.variables(connection)
        probe = Probe(connection, variables, input.show_values)
        probe.change_streams = _change_streams(probe)
        began = int(connection.query(_NOW)[0]["now"])
        before = counters.read(probe)
        samples = _samples(probe, SAMPLE_SECONDS if is_applying else 0, has_workers=server_workers(variables) > 0)
        after = counters.read(probe)
        samples[-1] = replace(samples[-1], channels=_with_workers_errors(probe, samples[-1].channels))
        return Observation(
            version=connection.server_version,
            variables=variables,
            began=began,
            samples=samples,
            work=counters.work_between(before, after),
            receipts=_receipts(probe),
            sees_row_locks=probe.has_process or (probe.is_mysql_8 and probe.has_performance_schema),
            unseen=probe.unseen,
            change_streams=probe.change_streams,
        )


def _change_streams(probe: Probe) -> dict[str, int]:
    """Find the channels that run the Change Stream Applier, with the workers of each."""
    if server_versions.mysql_version(probe.connection.server_version) < server_versions.HAS_CHANGE_STREAM_APPLIER:
        return {}
    rows = probe.performance(_CHANGE_STREAMS)
    if rows is None:
        probe.cannot_see("whether a channel runs the Change Stream Applier", "That is in performance_schema.")
    return {row["channel"]: row["workers"] or 0 for row in rows or ()}


def _samples(probe: Probe, seconds: float, has_workers: bool) -> list[StatusSample]:
    samples = []
    began = time.monotonic()
    locks_due = 0.0
    while True:
        elapsed = time.monotonic() - began
        status = channels.read(probe.connection, probe.show_values)
        applying = workers.read(probe, status, has_workers)
        is_last = elapsed >= seconds
        lock_waits = None
        held_by_workers = 0
        if elapsed >= locks_due or is_last:
            lock_waits, held_by_workers = locks.read(probe, applying)
            locks_due = elapsed + seconds / _READINGS_OF_LOCKS
        samples.append(
            StatusSample(
                seconds=elapsed,
                channels=status,
                workers=applying,
                lock_waits=lock_waits,
                held_by_workers=held_by_workers,
            )
        )
        if is_last:
            return samples
        time.sleep(max(_LEAST_PAUSE, began + elapsed + seconds / _SAMPLES - time.monotonic()))


def _with_workers_errors(probe: Probe, status: list[Channel]) -> list[Channel]:
    """The coordinator's error only says that a worker has failed."""
    if probe.is_mariadb or not any(channel.applier_failure for channel in status):
        return status
    rows = probe.performance(_WORKER_ERRORS) or []
    found = []
    for channel in status:
        own = [row for row in rows if row["channel"] == channel.name]
        if channel.applier_failure and own:
            first = next((row for row in own if row["number"] == channel.applier_failure.number), own[0])
            failure = channels.failure(first["number"], first["message"], probe.show_values)
            channel = replace(channel, applier_failure=failure)
        found.append(channel)
    return found


def _receipts(probe: Probe) -> dict[str, Receipts]:
    rows = probe.performance(_RECEIPTS) if probe.is_mysql_8 else None
    found = {}
    for row in rows or ():
        quiet = [row[key] for key in ("connected", "since_heartbeat", "since_transaction") if row[key] is not None]
        found[row["channel"]] = Receipts(
            late_seconds=row["late"],
            silent_seconds=min(quiet, default=None),
            heartbeat_seconds=float(row["heartbeat"]),
            upstream_seconds=row["upstream"],
        )
    return found
