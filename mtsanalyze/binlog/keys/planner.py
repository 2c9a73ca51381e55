"""Answers compiled code's questions: how to hash a table that it has not seen, and what a DDL statement changes."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from mtsanalyze.binlog.buffers import digests
from mtsanalyze.binlog.buffers.room import at_least, new_record
from mtsanalyze.binlog.events.table_map import MAX_COLUMNS
from mtsanalyze.binlog.keys import plans, store
from mtsanalyze.binlog.keys.logged_table import LoggedTable, read_logged_table
from mtsanalyze.binlog.keys.plans import Plan
from mtsanalyze.binlog.keys.store import Keys
from mtsanalyze.mysql.schema import ddl
from mtsanalyze.mysql.schema.changes import Change, Schema
from mtsanalyze.mysql.schema.dialect import Dialect
from mtsanalyze.mysql.schema.tables import Table, TableName
from mtsanalyze.mysql.server_versions import UNKNOWN, Version, mysql_version

_NO_PLAN = -1  # what looking up an unknown digest gives
_FIRST_PLAN = 1  # 0 stands for none
_FEW_PLANS = 1024


class Planner:
    def __init__(
        self,
        schema: Schema | Iterable[Change] | None = None,
        most_keys: int = 25001,
        show_values: bool = False,
        version: Version | None = None,
        expects_tables: bool = False,
    ) -> None:
        """With a `schema`, even an empty one, the log's DDL is followed in a copy. `version` overrides the log's."""
        self._first_schema = schema if isinstance(schema, Schema) else Schema(schema or ())
        self.schema = self._first_schema  # as followed so far
        self.version = version or UNKNOWN
        self.server_version: str | None = None
        self.labels: dict[str, int] = {}
        self.column_names: dict[int, tuple[str, ...]] = {}  # by where a plan begins; empty if they are unknown
        self.changes: list[Change] = []  # that the log has made
        self.warnings: dict[str, str] = {}
        self._forced_version = version
        self._dialect = Dialect()
        self._show_values = show_values
        self._expects_tables = expects_tables
        self._consulted: set[TableName] = set()

        self._asked = np.empty(1 << 20, np.uint8)
        self._slots = digests.new_slots()
        self._program = np.zeros(1024, np.int64)
        self._head = new_record(store.HEAD)
        self._head["most_keys"] = 2 * most_keys
        self._head["follows_ddl"] = schema is not None
        self._used = _FIRST_PLAN
        self._plans_made = 0
        self._current: set[int] = set()  # the digests of the table maps whose plans still hold
        self._dependents: defaultdict[TableName, set[int]] = defaultdict(set)

    @property
    def follows_ddl(self) -> bool:
        return bool(self._head["follows_ddl"])

    @property
    def consulted(self) -> dict[TableName, str]:
        """The scan would have been the same from any schema that gives these tables these fingerprints."""
        return {name: self._first_schema.fingerprint(name) for name in sorted(self._consulted)}

    def new_keys(self) -> Keys:
        found = np.empty(1 << 14, np.int64)
        values = np.zeros(len(found) // 2 * store.VALUE_SIZE if self._show_values else 0, np.uint8)
        columns = np.zeros(MAX_COLUMNS, np.int64)
        return Keys(self._head, self._slots, self._program, self._asked, columns, found, values)

    def refreshed(self, keys: Keys) -> Keys:
        """Returns the same object, unless the planner has outgrown its arrays."""
        current = keys.slots is self._slots and keys.program is self._program
        return keys if current else keys._replace(slots=self._slots, program=self._program)

    def use_server(self, server_version: str) -> None:
        """Names the server that wrote the events which come next."""
        self.use_version(mysql_version(server_version))
        self._dialect = Dialect.of(server_version)
        self.server_version = server_version

    def use_version(self, version: Version) -> None:
        self._dialect = Dialect(version)
        self.server_version = None
        if not self._forced_version and version != self.version:
            self.version = version
            self._forget_all()

    def answer(self) -> None:
        head = self._head
        asked = self._asked[: head["asked_size"]].tobytes()
        if head["asked"] == store.TABLE_QUESTION:
            self._remember(int(head["asked_digest"]), read_logged_table(asked))
            return
        split = head["asked_database"]
        database = asked[:split].decode("utf-8", "backslashreplace")
        sql = asked[split:].decode("utf-8", "backslashreplace")
        for change in ddl.logged_changes(sql, database, self._dialect, int(head["asked_connection"])):
            self.follow(change)
        head["answered"] = True

    def follow(self, change: Change) -> None:
        self._consulted.add(change.table)
        if change.action.endswith("-temporary") and self.schema.find(change.table) is None:
            return  # it hides no table, and a log may have very many
        if self.schema is self._first_schema:
            self.schema = self.schema.copy()
        if change.other:
            self._consulted.add(change.other)
        self.changes.append(change)
        for name in self.schema.apply(change).touched:
            self._forget(self._dependents.pop(name, set()))

    def _plan(self, logged: LoggedTable) -> Plan:
        written = self.schema.unaltered or self.schema
        table = written.find(logged.name)
        problem = plans.mismatch(logged, table) if table else "is not in the schema"
        if table is None or problem:
            if self._expects_tables:
                name = ".".join(logged.name)
                self.warnings[name] = (
                    f"{name} {problem}, so its keys count as unknown. Give the schema as the log begins."
                )
            return plans.from_log(logged, self.version)
        plan = plans.from_schema(logged, table, written, self.version)
        if written is self.schema:
            return plan
        altered = self.schema.find(logged.name) or table  # the log writes to it even if --alter drops it
        as_logged = plans.with_hidden_columns(table, logged)
        if as_logged.primary_key != table.primary_key:  # the server has generated one, which the schema leaves out
            altered = altered.with_generated_primary_key()
        altered_plan = plans.from_schema(logged, altered, self.schema, self.version, altered.places_in(as_logged))
        return plans.as_altered(altered_plan, plan)

    def _names_of_columns(self, logged: LoggedTable) -> tuple[str, ...]:
        table = (self.schema.unaltered or self.schema).find(logged.name)
        if table is None or plans.mismatch(logged, table):
            return tuple(logged.column_names)
        return tuple(column.written or column.name for column in plans.with_hidden_columns(table, logged).columns)

    def _remember(self, digest: int, logged: LoggedTable) -> None:
        words = plans.encoded(self._plan(logged), self.labels)
        start = self._used
        self.column_names[start] = self._names_of_columns(logged)
        self._used += len(words)
        if self._used > len(self._program):
            self._program = at_least(self._program, 2 * self._used)
        self._program[start : self._used] = words
        self._slots = digests.with_room(self._slots, self._plans_made)
        digests.enter(self._slots, digest, start)
        self._plans_made += 1
        self._current.add(digest)
        for name in self.schema.depends_on(logged.name):
            self._dependents[name].add(digest)
        table = self.schema.find(logged.name) or Table()
        self._consulted.update([logged.name], (key.parent for key in table.foreign_keys))

    def _forget(self, outdated: set[int]) -> None:
        for digest in outdated & self._current:
            digests.enter(self._slots, digest, _NO_PLAN)
            self._head["version"] += 1
        self._current -= outdated
        if self._plans_made > 2 * len(self._current) + _FEW_PLANS:  # most of the program is out of use
            self._forget_all()

    def _forget_all(self) -> None:
        self._slots[:] = 0
        self._head["version"] += 1
        self._used = _FIRST_PLAN
        self._plans_made = 0
        self.column_names.clear()
        self._current.clear()
        self._dependents.clear()
