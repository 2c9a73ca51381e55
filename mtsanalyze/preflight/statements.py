"""Goes through a migration, and says of each statement what it does to the replicas."""

import re
from collections.abc import Callable
from dataclasses import replace

from mtsanalyze.advice.situation import APPLICATION, by_hand
from mtsanalyze.mysql.schema.algorithm import Work, method_of
from mtsanalyze.mysql.schema.changes import Change, folded
from mtsanalyze.mysql.schema.script import Ran, Script
from mtsanalyze.mysql.schema.tables import Table, TableName, shown
from mtsanalyze.mysql.schema.words import BadSql, Words
from mtsanalyze.preflight import durations, online_copy
from mtsanalyze.preflight.online_copy import PlanCopy
from mtsanalyze.preflight.production import Production
from mtsanalyze.preflight.row_writes import row_write
from mtsanalyze.records import migration_plan as names
from mtsanalyze.records.inventory import TableUse
from mtsanalyze.records.migration_plan import Finding, PlannedStatement
from mtsanalyze.support.amounts import duration
from mtsanalyze.support.errors import MtsError

Speedups = Callable[[], tuple[float, float] | None]  # before and after the migration

_ACCEPT = re.compile(r"(?:--|#|/\*)\s*mtsanalyze:\s*accept(-file)?\b\s*([\w-]*(?:,\s*[\w-]+)*)", re.IGNORECASE)
_WHOLE_FILE = 0  # in place of a line
# Migration tools keep a few rows in these.
_BOOKKEEPING = {"alembic_version", "databasechangelog", "databasechangeloglock", "flyway_schema_history"}
_BUSY_SHARE = 0.05
_NOTICEABLE = 0.98
_ADD_A_KEY = "Give it a primary key, such as a BIGINT AUTO_INCREMENT column."


class Preflight:
    """The files run one after the other, as in one session."""

    def __init__(self, production: Production, plan_copy: PlanCopy | None, speedups: Speedups) -> None:
        self._production = production
        self._plan_copy = plan_copy
        self._speedups = speedups
        self._script = Script(production.schema, production.server)
        self._uses: dict[TableName, TableUse] = {}  # of the tables that the migration makes or renames
        self._keyless: dict[TableName, int] = {}  # the place of the statement that left each without a primary key
        self._selected_rows: int | None = 0  # for the CREATE TABLE that comes next
        self._statements: list[PlannedStatement] = []
        self._accepted: list[set[str]] = []

    def read(self, file: str, text: str) -> None:
        accepted = _accepted_by_line(file, text)
        lines = range(1, 1)
        first = 1
        try:
            for ran in self._script.run(text):
                if ran.lines is not lines:  # a comment belongs to the statement on its line, or else to the next
                    first, lines = min(self._script.previous_end + 1, ran.lines.start), ran.lines
                if statement := self._planned(ran, PlannedStatement(file=file, line=ran.line, kind="", table=None)):
                    self._statements.append(statement)
                    own = [found for line, found in accepted.items() if first <= line < lines.stop or line == ran.line]
                    self._accepted.append(set().union(*own, accepted.get(_WHOLE_FILE, ())))
        except BadSql as problem:
            raise MtsError(
                f"{file}, line {problem.line}: {problem.problem}. Give the SQL of each migration since the schema or "
                "the baseline was made, in order, or make that anew."
            ) from None

    def statements(self) -> list[PlannedStatement]:
        found = []
        for place, (statement, accepted) in enumerate(zip(self._statements, self._accepted, strict=True)):
            findings = list(statement.findings)
            if place in self._keyless.values():
                message = "The table is left without a primary key, so a replica may scan it for each row that changes."
                findings.append(Finding(names.NO_PRIMARY_KEY, message, _ADD_A_KEY))
            steps = [by_hand(APPLICATION, finding.remedy) for finding in findings if not finding.minor]
            findings = [replace(finding, accepted=finding.finding in accepted) for finding in findings]
            found.append(replace(statement, findings=findings, steps=steps + statement.steps))
        return found

    def _use_of(self, name: TableName) -> TableUse:
        made = self._uses.get(folded(name)) or self._uses.get(("", name[1].lower()))
        return made or self._production.use_of(name)

    def _planned(self, ran: Ran, statement: PlannedStatement) -> PlannedStatement | None:
        if ran.writes:
            return self._of_rows(ran.writes, statement)
        change = ran.change
        if change is None:
            remedy = "Write its statements out, or accept it once you know that it is harmless."
            unseen = Finding(names.UNKNOWN, f"It cannot be judged, since {ran.unseen}.", remedy)
            return replace(statement, kind="unknown", algorithm="unknown", findings=[unseen])
        if not change.table[1] or change.table[1].lower() in _BOOKKEEPING or change.action.endswith("-temporary"):
            return None
        statement = replace(statement, kind=change.action.partition("-")[0], table=shown(change.table))
        if change.action == "alter":
            statement = self._of_alter(ran, change, statement)
        else:
            statement = replace(statement, algorithm="instant", rebuilds=False, blocks_writes=False)
            statement = replace(statement, lag_seconds=0.0, lag_low=0.0, lag_high=0.0)
        self._follow(ran, change)
        parents = filter(None, map(self._of_new_parent, ran.new_parents))
        return replace(statement, findings=[*statement.findings, *parents])

    def _follow(self, ran: Ran, change: Change) -> None:
        """A table that is dropped or given a key later in the migration does no harm."""
        name = folded(change.table)
        table = self._script.schema.find(change.table)
        is_new = change.action.startswith("create") and ran.before is None
        if is_new:
            self._uses[name] = TableUse(rows=self._selected_rows)
        self._selected_rows = 0
        if change.action == "rename" and change.other:
            self._uses[folded(change.other)] = self._use_of(change.table)
        if table is None or table.primary_key or table.engine == "sequence":
            place = self._keyless.pop(name, None)
            if place is not None and change.action == "rename" and change.other:
                self._keyless[folded(change.other)] = place
        elif is_new or (ran.before and ran.before.primary_key):
            self._keyless[name] = len(self._statements)

    def _of_alter(self, ran: Ran, change: Change, statement: PlannedStatement) -> PlannedStatement:
        production = self._production
        method = method_of(ran.before, change, production.server, ran.checks_keys, ran.referred)
        use = self._use_of(change.table)
        statement = replace(statement, rows=use.rows, algorithm=method.algorithm, why=method.why)
        statement = replace(statement, rebuilds=method.rebuilds, blocks_writes=method.blocks_writes)
        if method.is_refused:
            message = f"The server will refuse the ALGORITHM or LOCK that it asks for, because of {method.why}."
            statement.findings.append(Finding(names.REFUSED, message, "Leave that out, or split the statement."))
        if method.work is not None and method.work < Work.INDEX:
            return replace(statement, lag_seconds=0.0, lag_low=0.0, lag_high=0.0)
        work = method.work or Work.COPY
        lag = durations.of_ddl(work, method.new_indexes, change.table, ran.before, use, production)
        if lag:
            statement = replace(statement, lag_seconds=lag.seconds, lag_low=lag.low, lag_high=lag.high, basis=lag.basis)
        if method.work is None:
            is_minor = lag is not None and lag.high <= production.max_lag
            message = f"How the server runs it is not known, because of {method.why}."
            remedy = "Try it on an empty copy of the table, with ALGORITHM=INSTANT and then INPLACE."
            statement.findings.append(Finding(names.UNKNOWN, message, remedy, is_minor))
            return replace(statement, lag_seconds=None, lag_low=0.0 if lag else None)
        if lag is None:
            message = "It takes time for each row, and the table's size is not known."
            statement.findings.append(Finding(names.UNKNOWN, message, f"Give --table-rows {shown(change.table)}=N."))
        elif lag.high > production.max_lag:
            return self._of_long_ddl(ran, change, statement, lag)
        return statement

    def _of_long_ddl(
        self, ran: Ran, change: Change, statement: PlannedStatement, lag: durations.Estimate
    ) -> PlannedStatement:
        table = ran.before or Table()
        obstacle = online_copy.obstacle(change, table)
        remedy = f"{online_copy.AT_A_QUIET_TIME} {obstacle}" if obstacle else online_copy.COPY_IT
        is_minor = lag.seconds <= self._production.max_lag
        message = f"The replicas stand still for {lag}, where {duration(self._production.max_lag)} is allowed."
        statement.findings.append(Finding(names.LONG_DDL, message, remedy, is_minor))
        if obstacle or is_minor:
            return statement
        is_parent = bool(ran.referred)
        copy, steps = online_copy.planned(change, table, statement.rows, is_parent, self._production, self._plan_copy)
        return replace(statement, online_copy=copy, steps=steps)

    def _of_rows(self, words: Words, statement: PlannedStatement) -> PlannedStatement | None:
        write = row_write(words, self._script, lambda name: self._use_of(name).rows)
        if write is None or write.read[1].lower() in _BOOKKEEPING:
            return None
        if write.table and self._script.is_temporary(write.table):  # a log of rows leaves those out
            return None
        size = self._use_of(write.read).rows
        rows = min((each for each in (size, write.most_rows) if each is not None), default=None)
        if write.table is None:
            self._selected_rows = rows
        elif write.kind == "insert" and (before := self._use_of(write.table)).rows is not None:
            self._uses[folded(write.table)] = replace(before, rows=None if rows is None else before.rows + rows)
        if write.is_bounded and write.most_rows is None:
            rows = None
        statement = replace(statement, kind=write.kind, table=shown(write.table or write.read), rows=rows)
        lag = None if rows is None else durations.of_rows(rows, write.kind, write.read, self._production)
        if lag:
            low = 0.0 if write.has_where and not write.is_bounded else lag.low
            statement = replace(statement, lag_seconds=lag.seconds, lag_low=low, lag_high=lag.high, basis=lag.basis)
        is_short = lag is not None and lag.seconds <= self._production.max_lag
        if not write.is_bounded or (lag and not is_short):
            bound = "Its bound is too wide" if write.is_bounded else "No LIMIT or unique key bounds it"
            cost = (
                f"If it reaches {rows:,} rows, the replicas stand still for {lag}" if lag else "Its size is not known"
            )
            remedy = (
                "Do it in batches, outside the migration. "
                f"`mtsanalyze plan --operation {write.kind}` with the logs gives the batch and the pace."
            )
            statement.findings.append(Finding(names.UNBOUNDED_WRITE, f"{bound}. {cost}.", remedy, is_short))
        return statement

    def _of_new_parent(self, parent: TableName) -> Finding | None:
        """A transaction that writes a table to which a foreign key refers loses its write set."""
        production = self._production
        use = self._use_of(parent)
        if not production.tracks_write_sets or (folded(parent) in self._uses and not use.share):
            return None
        first = f"It is the first foreign key that refers to {shown(parent)}"
        if not production.knows_load or production.schema.find(parent) is None:
            message = f"{first}, as far as is known, and what that costs is not known."
            return Finding(names.UNKNOWN, message, "Give the logs, or an analysis of them that was made with --schema.")
        if not use.share:
            return None
        message = f"{first}, which {use.share:.0%} of the transactions write. Each will wait for nearly all before it."
        remedy = "Leave the constraint out, and keep its index."
        if speedups := self._speedups():
            message += f" With the whole migration, the speedup goes from {speedups[0]:.1f}x to {speedups[1]:.1f}x."
            return Finding(
                names.FOREIGN_KEY, message, remedy, speedups[1] > _NOTICEABLE * speedups[0], False, *speedups
            )
        remedy += " `mtsanalyze plan --migration` with the logs prices it."
        return Finding(names.FOREIGN_KEY, message, remedy, use.share < _BUSY_SHARE)


def _accepted_by_line(file: str, text: str) -> dict[int, set[str]]:
    accepted: dict[int, set[str]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if found := _ACCEPT.search(line):
            named = {name.strip() for name in found[2].lower().split(",")}
            if not named <= set(names.FINDINGS):
                raise MtsError(f"{file}, line {number}: name what it accepts, out of {', '.join(names.FINDINGS)}.")
            accepted.setdefault(_WHOLE_FILE if found[1] else number, set()).update(named)
    return accepted
