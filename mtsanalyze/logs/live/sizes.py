"""This asks a server how large its tables are."""

import contextlib

from mtsanalyze.logs.live.account import Account
from mtsanalyze.logs.live.connection import Connection
from mtsanalyze.records.inventory import TableUse

_SIZES = """
    SELECT CONCAT(table_schema, '.', table_name) AS name, table_rows AS row_count, data_length AS bytes
    FROM information_schema.tables
    WHERE table_rows IS NOT NULL AND table_schema NOT IN ('mysql', 'sys', 'performance_schema', 'information_schema')"""


def table_sizes(account: Account) -> dict[str, TableUse]:
    with contextlib.closing(Connection(account)) as connection:
        if connection.variables("information_schema_stats_expiry"):  # or else they may be a day old
            connection.query("SET SESSION information_schema_stats_expiry = 0")
        rows = connection.query(_SIZES)
    return {row["name"]: TableUse(rows=int(row["row_count"]), bytes=int(row["bytes"] or 0)) for row in rows}
