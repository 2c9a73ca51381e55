"""A probe runs queries that a server may refuse, and records what that hides and what would show it."""

import re
from collections.abc import Iterable
from typing import Any

from mtsanalyze.logs.live.connection import Connection, ConnectionLost, Denied, TooSlow
from mtsanalyze.mysql import server_versions
from mtsanalyze.records.lag import Unseen
from mtsanalyze.support.errors import MtsError

Row = dict[str, Any]

_LONGEST_QUERY = 1  # in seconds
_TABLE = re.compile(r"FROM (\w+\.\w+)")
_MYSQL_8 = (8, 0, 0)


class Probe:
    def __init__(self, connection: Connection, variables: dict[str, str], show_values: bool) -> None:
        self.connection = connection
        self.show_values = show_values
        self.is_mariadb = server_versions.is_mariadb(connection.server_version)
        self.is_mysql_8 = server_versions.mysql_version(connection.server_version) >= _MYSQL_8
        self.is_mysql_5_7 = not self.is_mariadb and not self.is_mysql_8
        self.unseen: list[Unseen] = []
        self.change_streams: dict[str, int] = {}  # the workers of each channel on the Change Stream Applier
        self._too_slow: set[str] = set()
        if self.is_mariadb:
            self.rows(f"SET SESSION max_statement_time = {_LONGEST_QUERY}")
        else:
            self.rows(f"SET SESSION max_execution_time = {_LONGEST_QUERY * 1000}")
        self.rows("SET SESSION time_zone = '+00:00'")  # or a change to summer time would count as lag
        self.has_performance_schema = self._check_performance_schema(variables.get("performance_schema") == "ON")
        self.has_process = self._check_process()

    def rows(self, statement: str) -> list[Row] | None:
        """The result is None if the server lacks the table, refuses it, or takes too long over it."""
        table = next(iter(_TABLE.findall(statement)), statement)
        if table in self._too_slow:
            return None
        try:
            return self.connection.query(statement)
        except ConnectionLost:
            raise
        except TooSlow:
            self._too_slow.add(table)
            self.cannot_see(table, f"Reading it took over {_LONGEST_QUERY} s, so it was left alone.")
            return None
        except MtsError:
            return None

    def performance(self, statement: str) -> list[Row] | None:
        return self.rows(statement) if self.has_performance_schema else None

    def cannot_see(self, what: str, remedy: str, sql: str | None = None) -> None:
        unseen = Unseen(what, remedy, sql)
        if unseen not in self.unseen:
            self.unseen.append(unseen)

    def _check_performance_schema(self, is_on: bool) -> bool:
        what = "the workers' transactions and tables, who holds their locks, and the time spent on disk"
        if self.is_mariadb:
            what = "the tables that the workers have open, and the time spent on disk"
        if not is_on:
            self.cannot_see(what, "That needs performance_schema=ON in the option file, and a restart.")
            return False
        if self._is_denied("SELECT 1 FROM performance_schema.threads LIMIT 1"):
            grant = self.connection.grant("SELECT", "performance_schema.*")
            self.cannot_see(what, "The account needs SELECT on performance_schema.", grant)
            return False
        return True

    def _check_process(self) -> bool:
        if not self._is_denied("SELECT 1 FROM information_schema.innodb_trx LIMIT 1"):
            return True
        what = "open transactions, which say who holds a row lock"
        if self.is_mariadb or not self.has_performance_schema:
            what = f"what the workers are doing, and {what}"
        self.cannot_see(what, "The account needs PROCESS.", self.connection.grant("PROCESS"))
        return False

    def _is_denied(self, statement: str) -> bool:
        try:
            self.connection.query(statement)
        except ConnectionLost:
            raise
        except MtsError as problem:
            return isinstance(problem, Denied)
        return False


def listed(numbers: Iterable[int]) -> str:
    """Join them for IN (...)."""
    return ", ".join(str(int(number)) for number in numbers) or "NULL"
