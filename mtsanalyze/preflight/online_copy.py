"""The safer way to make a long change: a chunked copy, as pt-online-schema-change and gh-ost make it."""

from collections.abc import Callable

from mtsanalyze.advice.situation import SOURCE, by_hand
from mtsanalyze.mysql.dba_tools import NEEDS_NEW_TOOLKIT
from mtsanalyze.mysql.schema.changes import Change
from mtsanalyze.mysql.schema.clauses import renamed_columns
from mtsanalyze.mysql.schema.tables import Table
from mtsanalyze.preflight.production import Production
from mtsanalyze.records.job_plan import JobPlan
from mtsanalyze.records.migration_plan import OnlineCopy
from mtsanalyze.records.summary import Step
from mtsanalyze.support.amounts import duration
from mtsanalyze.support.errors import MtsError

PlanCopy = Callable[[str, int], JobPlan]

COPY_IT = "Make the change as a chunked copy, with pt-online-schema-change or gh-ost."
AT_A_QUIET_TIME = "Run it at a quiet time, or on each server in turn while that one is out of service."


def obstacle(change: Change, table: Table) -> str | None:
    """Say why the tools would refuse it or lose data by it."""
    verbs = {clause.verb for clause in change.clauses}
    if any(clause.unique_key for clause in change.clauses):
        return "A chunked copy would silently drop the rows that a new unique key finds to be duplicates."
    if table.columns and table.primary_key is None:
        return "A chunked copy needs a primary key, and the table has none."
    if any(clause.verb == "drop-key" and clause.name.upper() == "PRIMARY" for clause in change.clauses):
        return "A chunked copy needs the primary key that this drops."
    if renamed_columns(change.clauses) or verbs & {"drop-foreign-key", "drop-constraint"}:
        return "A chunked copy can make the rest, once the renamed column or dropped constraint has its own statement."
    return None


def planned(
    change: Change, table: Table, rows: int | None, is_parent: bool, production: Production, plan_copy: PlanCopy | None
) -> tuple[OnlineCopy, list[Step]]:
    names = production.joined(change.table)
    job = None
    pace = "Give `plan` the logs and --replica-log for a pace and the time that it takes."
    if plan_copy and rows:
        try:
            job = plan_copy(names[0] if names else ".".join(change.table), rows)
        except MtsError as problem:
            pace = f"No pace is given: {problem}"
    guard = max(1, int(production.max_lag / 2))
    if job:
        options = [f"--chunk-size={job.batch}", f"--sleep={job.batch / job.rows_per_second:.3f}"]
        pace = (
            f"At {job.rows_per_second:,.0f} rows a second, with the table's own writes doubled, it takes at least "
            f"{duration(job.seconds)}, and the lag peaks at {duration(job.peak_lag_seconds)}."
        )
    else:
        options = [f"--chunk-time={min(0.5, production.max_lag / 50):g}"]
    options += [f"--max-lag={guard}", "--no-version-check"]
    texts = [
        "Give pt-online-schema-change these options, the statement's clauses as --alter, and the server. Try --dry-run "
        f"before --execute, and see that it lists every replica, or it cannot watch their lag. {pace}"
    ]
    if production.server.version >= (8, 4, 0) and not production.server.mariadb:
        texts.append(f"Check the release of Percona Toolkit. {NEEDS_NEW_TOOLKIT}")
    if table.triggers:
        options.append("--preserve-triggers")
    if is_parent:
        options.append("--alter-foreign-keys-method=auto")
        texts.append(
            "Other tables refer to this one. At the end the tool alters each of them, or, if one is large, drops this "
            "table before it renames the copy, so that for a moment there is none."
        )
    if not (is_parent or table.triggers or table.foreign_keys or any(each.foreign_key for each in change.clauses)):
        chunks = f" and --chunk-size={max(10, job.batch)}" if job else ""
        texts.append(f"For gh-ost, give --max-lag-millis={1000 * guard}{chunks}, and --throttle-control-replicas.")
    database, name = change.table
    parts = [f"D={database}"] * bool(database) + [f"t={name}"]
    options.append(",".join(part.replace(",", "\\,") for part in parts))
    figures = (job.batch, job.rows_per_second, job.seconds, job.peak_lag_seconds) if job else ()
    return OnlineCopy(options, *figures), [by_hand(SOURCE, text) for text in texts]
