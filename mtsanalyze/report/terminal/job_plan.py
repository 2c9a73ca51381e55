"""`plan`, for a batch job."""

from collections.abc import Iterator

from mtsanalyze.records.job_plan import ALONE, PARALLEL, PILOT, SERIAL, JobPlan
from mtsanalyze.report import wording as say
from mtsanalyze.report.terminal.pieces import heading, indented, labelled, text
from mtsanalyze.support.amounts import counted, duration

_OVERLAPS = {
    PARALLEL: "can run beside each other",
    SERIAL: "run one after another, since they share a row or a session, or split the pages of one index",
    ALONE: "wait for all before them, as on a foreign key's parent, without a key, or under COMMIT_ORDER",
}


def render(plan: JobPlan) -> Iterator[object]:
    pace = f"Batches of {counted(plan.batch, 'row')} at {say.number(plan.rows_per_second)} rows a second"
    limit = duration(plan.max_lag_seconds)
    if plan.peak_lag_high <= plan.max_lag_seconds:
        yield text(f"{pace} keep the lag under {limit}, and take {duration(plan.seconds)}.", "bold green")
    elif plan.peak_lag_seconds <= plan.max_lag_seconds:
        yield text(f"{pace} may take the lag past {limit}.", "bold yellow")
    else:
        yield text(f"{pace} take the lag to {duration(plan.peak_lag_seconds)}, past {limit}.", "bold red")
    yield from ("", labelled(_figures(plan)), "", heading("How to run it"))
    yield from (indented(step.text) for step in plan.steps)
    yield ""
    yield from (text(note, "dim") for note in plan.notes)
    yield text(f"Estimates for {counted(plan.workers, 'worker')}: {say.modelled(plan.settings, plan.applier)}.", "dim")


def _figures(plan: JobPlan) -> Iterator[tuple[str, str]]:
    yield "job", f"{plan.operation} {counted(plan.rows, 'row')} of {plan.table}"
    low, high = duration(plan.peak_lag_low), duration(plan.peak_lag_high)
    yield "peak lag", f"about {duration(plan.peak_lag_seconds)} (from {low} to {high})"
    yield "finish", f"{say.moment(plan.finish_time)}, if it begins at {say.moment(plan.start_time)}"
    if quiet := plan.quiet_hours:
        hours = f"{quiet.first_hour:02}:00 to {(quiet.first_hour + quiet.hours) % 24:02}:00 UTC"
        faster = f"{say.number(quiet.rows_per_second)} rows a second, and finish at {say.moment(quiet.finish_time)}"
        gain = f"it can do {faster}" if quiet.rows_per_second > plan.rows_per_second else "it can go no faster"
        yield "quiet hours", f"{hours}, when {gain}"
    if plan.binlog_bytes:
        yield "binary log", f"about {say.size(plan.binlog_bytes)}, on the source and on each replica that logs"
    cost = f"takes a worker {duration(plan.seconds_per_row)}"
    if plan.pilot and plan.basis == PILOT:
        batches = f"{plan.pilot.batches} batches of {plan.pilot.batch:,} rows"
        yield "a row", f"{cost}, by the pilot of {batches} at {say.moment(plan.pilot.first_time)}"
        yield "the batches", _OVERLAPS[plan.overlap]
    else:
        yield "a row", f"{cost}, which is a guess"
