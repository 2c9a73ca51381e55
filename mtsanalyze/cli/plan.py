from typing import Any

from mtsanalyze.cli import output
from mtsanalyze.cli.command import command
from mtsanalyze.records import options as o
from mtsanalyze.records.options import Group, Option
from mtsanalyze.support import values as v

_OPERATIONS = ("insert", "update", "delete")


def _table_rows(text: str) -> tuple[str, int]:
    table, _, rows = text.rpartition("=")
    if not table:
        raise ValueError("T=N, such as shop.orders=5000000")
    return table, v.whole(rows)


MIGRATION = Option("migration", "FILE", v.path, "A file of SQL, to judge before it runs.", repeatable=True)
TABLE_ROWS = Group(
    lambda sizes=(): dict(sizes) or None,
    sizes=Option("table-rows", "T=N", _table_rows, "The rows of a table that a migration changes.", repeatable=True),
)


@command(
    "[PATH...|ANALYSIS]",
    table=Option("table", "SCHEMA.TABLE", str, "The table that a batch job changes."),
    operation=Option("operation", "|".join(_OPERATIONS), v.choice(*_OPERATIONS), "What the job does to each row."),
    rows=Option("rows", "N", v.whole, "How many rows the job changes."),
    batch=Option("batch", "ROWS", v.whole, "The rows in each transaction [default: chosen]."),
    rate=Option("rate", "ROWS_PER_SECOND", v.pace, "The job's pace [default: the fastest that holds]."),
    start=Option("start", "TIME", v.moment, "When the job begins, for its finish by the clock [default: now]."),
    migration=MIGRATION,
    table_rows=TABLE_ROWS,
    workers=Option("workers", "N", v.whole, "The replica's workers [default: as its own log shows]."),
    max_lag=o.MAX_LAG,
    format=o.TABLE_OR_JSON,
    replica=o.CALIBRATED_REPLICA,
    source=o.SOURCE,
    range=o.RANGE,
    input=o.INPUT,
    cluster=o.CLUSTER,
)
def plan(paths: list[str], format: str = "table", **options: Any) -> None:
    """What a batch job or a migration will do to the lag, before it runs.

    Examples:
      mtsanalyze plan /var/lib/mysql --replica-log replica-logs/ --table shop.events --operation delete --rows 50000000
      mtsanalyze plan analysis --table shop.orders --operation update --rows 2000000 --batch 1000 --rate 5000
      mtsanalyze plan --migration 0042.sql --schema schema.sql --table-rows shop.orders=5000000
    """
    from mtsanalyze.api.plan import plan
    from mtsanalyze.records.job_plan import JobPlan
    from mtsanalyze.report.terminal import job_plan, migration_plan

    with output.progress(hidden=options["cluster"].verbose) as progress:
        made = plan(paths, **options, progress=progress)
    output.warn(made.warnings)
    if format == "json":
        output.show_json(made)
    else:
        output.show(job_plan.render(made) if isinstance(made, JobPlan) else migration_plan.render(made))
