"""`plan --migration` and `gate --migration`. Without logs, neither needs Java or compiled code."""

import functools
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence

from mtsanalyze.advice.situation import Server, replica_of
from mtsanalyze.logs.read.compression import whole
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.mysql.schema.algorithm import MOVE_ROWS
from mtsanalyze.mysql.schema.changes import PARTIAL, Schema
from mtsanalyze.mysql.schema.dialect import Dialect
from mtsanalyze.preflight import durations
from mtsanalyze.preflight.online_copy import PlanCopy
from mtsanalyze.preflight.production import Production, is_named, schema_of
from mtsanalyze.preflight.statements import Preflight
from mtsanalyze.records.migration_plan import MigrationPlan, PlannedStatement
from mtsanalyze.records.settings import DEFAULT_MAX_LAG, Input, Replica, check_between
from mtsanalyze.records.summary import Calibration, Summary, by_need
from mtsanalyze.saved import documents
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.files import Paths, as_list, read_small, to_text


def plan_migration(
    files: Paths,
    summary: Summary | None = None,
    table_rows: Mapping[str, int] | None = None,
    input: Input = Input(),
    replica: Replica = Replica(),
    max_lag: float | None = None,
    *,
    plan_copy: PlanCopy | None = None,
    altered: Callable[[str], Summary] | None = None,
) -> MigrationPlan:
    """`altered` analyzes the logs of `summary` again, with a file as --alter."""
    check_between("--table-rows", min((table_rows or {}).values(), default=0), 0)
    texts = {file: to_text(whole(read_small(file, "the migration"), file)) for file in as_list(files)}
    empty = [f"{file} is empty. Check the command that wrote it." for file, text in texts.items() if not text.strip()]
    if len(empty) == len(texts):
        raise MtsError(empty[0])
    production = _production(summary, table_rows or {}, input, replica, max_lag, prefers_summary=altered is not None)
    warnings = [*empty, *(summary.warnings if summary and altered else ())]

    @functools.cache
    def speedups() -> tuple[float, float] | None:
        if summary is None or altered is None:
            return None
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=input.temp_dir, prefix="migration-") as joined:
            print(*texts.values(), sep="\nDELIMITER ;\n;\n", file=joined, flush=True)
            try:
                after = altered(joined.name)
            except MtsError as problem:
                warnings.append(f"the foreign key is not priced: {problem}")
                return None
        workers = summary.settings.max_workers
        return summary.speedup_by_workers[workers], after.speedup_by_workers[workers]

    preflight = Preflight(production, plan_copy, speedups)
    for file, text in texts.items():
        preflight.read(file, text)
    statements = preflight.statements()
    for given in production.given_rows:
        if production.schema.tables and not any(is_named(name, given) for name in production.schema.tables):
            warnings.append(f"--table-rows names {given}, which is not in the schema.")
    server = Server(production.server.version, production.server.mariadb)
    notes = list(_notes(statements, summary, production))
    return MigrationPlan(
        str(server) if server.is_known else "MySQL 8.4", production.max_lag, statements, notes, warnings
    )


def _production(
    summary: Summary | None,
    table_rows: Mapping[str, int],
    given: Input,
    replica: Replica,
    max_lag: float | None,
    prefers_summary: bool,
) -> Production:
    """A summary that was just made has the schema as the logs' own DDL left it."""
    inventory = summary.inventory if summary else None
    schema, dialect = Schema([PARTIAL]), Dialect()
    if inventory and inventory.schema and (prefers_summary or not given.schema):
        schema = schema_of(inventory)
    elif given.schema:
        reading = Reading.of(given)
        schema, dialect = reading.first_schema(), reading.dialect
    elif summary is None:
        raise MtsError("a migration is judged against the tables that it alters. Give --schema, or a saved analysis.")
    stream = by_need(summary.streams)[0] if summary and summary.streams else None
    if replica.version:
        dialect = Dialect.of(replica.version)
    elif summary and stream:
        server = replica_of(Server.of(stream.server_version), summary.settings, summary.replica)
        dialect = Dialect(server.numbers, server.is_mariadb)
    calibration: Calibration | None = summary.calibration if summary else None
    if replica.calibration:
        calibration = documents.load_calibration(replica.calibration)
    timed = calibration.ddl if calibration else []
    if replica.log and not prefers_summary:
        from mtsanalyze.scan import learning  # only this compiles

        timed = learning.ddl_of(replica, given)
    policy = (stream.tracking.policy or "") if stream and stream.tracking.policy_certain else ""
    return Production(
        schema,
        dialect,
        inventory.tables if inventory else {},
        table_rows,
        max_lag or (summary.max_lag_seconds if summary else DEFAULT_MAX_LAG),
        knows_load=inventory is not None,
        tracks_write_sets=not dialect.mariadb and "commit-order" not in policy,
        ddl=timed,
        costs=calibration.costs if calibration else None,
    )


def _notes(statements: Sequence[PlannedStatement], summary: Summary | None, production: Production) -> Iterator[str]:
    if summary and summary.inventory is None:
        yield (
            "The analysis is of an earlier release, which kept no sizes, rates or definitions of tables. "
            "Make it again from the live source, or give --schema and --table-rows."
        )
    elif not production.schema.tables:
        yield "The analysis was made without a schema. Make it again from the live source, or give --schema."
    if not any(production.server.version):
        yield "The server is taken to be MySQL 8.4. For another, give --replica-version."
    if any(each.basis == durations.ASSUMED and each.lag_seconds and each.algorithm for each in statements):
        yield "The replica's speed at DDL is assumed. Earlier DDL in its log (--replica-log) narrows the ranges."
    if not production.server.mariadb and any(each.why in MOVE_ROWS and not each.rebuilds for each in statements):
        yield (
            "After 64 instant changes of its columns, MySQL rebuilds a table instead, and a schema does not show the "
            "count. Add ALGORITHM=INSTANT, so that it fails if it cannot be instant."
        )
