"""How to run a planned batch job. A step never holds the job's own statement."""

from collections.abc import Iterator
from dataclasses import replace

from mtsanalyze.advice.situation import APPLICATION, by_hand
from mtsanalyze.mysql.dba_tools import PT_ARCHIVER
from mtsanalyze.records.job_plan import ASSUMED, PILOT, TABLE, JobPlan
from mtsanalyze.records.writers import DELETE
from mtsanalyze.support.amounts import counted, duration

_WITHOUT_A_PILOT = {
    TABLE: "A row's cost is that of the other writes to {table}, and a job that reads cold pages takes far longer.",
    ASSUMED: "The replica's costs say nothing of {table}, so a row is taken to cost what the average one does.",
}
_PILOT = (
    "For a firm answer, run a pilot first: 15 batches of {rows} rows of the real job, with a second between them, "
    "on a connection of their own. Then plan again, with the source's logs of that time and --replica-log."
)


def with_advice(plan: JobPlan) -> JobPlan:
    steps = [by_hand(APPLICATION, text) for text in _steps(plan)]
    return replace(plan, steps=steps, notes=[*_notes(plan), *plan.notes])


def _steps(plan: JobPlan) -> Iterator[str]:
    if plan.basis != PILOT:
        yield _PILOT.format(rows="1,000" if plan.operation == DELETE else "200")  # deletes must span many pages
    if plan.peak_lag_seconds > plan.max_lag_seconds:
        yield "Do not run it like this. Leave out --batch and --rate, and the plan chooses a pace that holds."
        return
    guard = max(1, int(plan.max_lag_seconds))  # Seconds_Behind_Source is whole, and so is pt-archiver's --max-lag
    yield (
        f"In a loop of your own, {plan.operation} {counted(plan.batch, 'row')} in each transaction, from one "
        f"connection, and begin one every {duration(plan.batch / plan.rows_per_second)}. Do not make up for lost time. "
        f"Read each replica's lag before each batch, and wait while it is over {guard} s or unknown."
    )
    if plan.operation == DELETE and plan.archiver_limit:
        yield (
            f"Or give {PT_ARCHIVER.name} --limit {plan.archiver_limit} --commit-each --bulk-delete --sleep 1 "
            f"--max-lag {guard} --check-slave-lag h=REPLICA, with that last option once for each replica. It sleeps "
            f"in whole seconds, so it takes at least {duration(plan.rows / plan.archiver_limit)}."
        )


def _notes(plan: JobPlan) -> Iterator[str]:
    if plan.basis != PILOT:
        yield _WITHOUT_A_PILOT[plan.basis].format(table=plan.table) + " So the range is wide."
    low = plan.pilot and plan.pilot.source_rows_per_second_low
    high = plan.pilot and plan.pilot.source_rows_per_second_high
    if high and plan.rows_per_second > high:
        yield (
            f"The source cannot go that fast: by the pilot, one connection does at most {high:,.0f} rows a second. "
            f"The job then takes at least {duration(plan.rows / high)}, and lags less."
        )
    elif not low or plan.rows_per_second > low:
        shown = f"only that it can do {low:,.0f} rows a second" if low else "nothing of its speed"
        yield (
            f"The source must do a batch in {duration(plan.batch / plan.rows_per_second)}, and the logs show {shown}. "
            "If it is slower, the job ends later and lags less."
        )
