"""These are the tools that DBAs run: how each shows in a log, which table it works on, and how it is slowed.

The facts are from the manuals and the source of Percona Toolkit 3.2.1, gh-ost and Spirit. No tool signs its row events,
and a fingerprint has no comments, so a tool is known by the tables that it makes and by the shape of its statements.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Tool:
    name: str
    work: str  # what it does to a table, as in "pt-archiver purging shop.orders"
    slower: str  # its own options for going slower, in whole sentences
    statement: str | None = None  # matches its statements; the group `table` is the real table
    own_table: str | None = None  # matches the name of a table that it makes; the group `table` is the real one
    companion: str | None = None  # a further table that must be there, where two tools give theirs one name
    reruns: bool = False  # the replica runs its statements again, whatever the binlog_format


class ToolUse(NamedTuple):
    tool: Tool
    table: str  # the real one, or the tool's own where the log does not show that
    certain: bool  # otherwise only a table's name suggests the tool

    @property
    def title(self) -> str:
        return self.tool.name if self.table == _CHECKSUMS else f"{self.tool.name} {self.tool.work} {self.table}"


_SEES_REPLICA = (
    "It pauses while a replica is further behind than --max-lag, but only for those that it finds: name this one with "
    "--check-slave-lag or --recursion-method."
)
NEEDS_NEW_TOOLKIT = "Older releases, such as 3.2.1, cannot read the lag of MySQL 8.4 or later."
_FROM = r"FROM `(?P<database>[^`]+)`\.`(?P<table>[^`]+)`"

GH_OST = Tool(
    "gh-ost",
    "altering",
    "Name this replica in --throttle-control-replicas, and lower --max-lag-millis. A lower --chunk-size and a higher "
    "--nice-ratio slow the copy. It pauses while its --throttle-flag-file exists.",
    own_table=r"_(?P<table>.+)_(?:gho|ghc)",
)
SPIRIT = Tool(
    "Spirit",
    "altering",
    "Name this replica in --replica-dsn, lower --replica-max-lag, and use fewer --threads. Spirit is not made to keep "
    "a replica within 10 s.",
    own_table=r"_(?P<table>.+)_(?:new|chkpnt)",
    companion="_{table}_chkpnt",
)
PT_ONLINE_SCHEMA_CHANGE = Tool(
    "pt-online-schema-change",
    "altering",
    f"{_SEES_REPLICA} A lower --chunk-time makes each chunk smaller, and --sleep waits after each. {NEEDS_NEW_TOOLKIT}",
    statement=r"INSERT LOW_PRIORITY IGNORE INTO `(?P<database>[^`]+)`\.`_+(?P<table>[^`]+)_new` ",
    own_table=r"_+(?P<table>.+)_new",
)
PT_TABLE_CHECKSUM = Tool(
    "pt-table-checksum",
    "checking",
    f"{_SEES_REPLICA} It sizes its chunks by the source's speed, so lower --chunk-time for a slower replica. "
    f"{NEEDS_NEW_TOOLKIT}",
    statement=rf"REPLACE INTO \S+ \(db, tbl, chunk, chunk_index, lower_boundary, (?:.*? {_FROM})?",
    reruns=True,
)
PT_ARCHIVER = Tool(
    "pt-archiver",
    "purging",
    "It heeds --max-lag only for a replica that --check-slave-lag names. --sleep waits so many whole seconds after "
    f"each fetch of --limit rows. {NEEDS_NEW_TOOLKIT}",
    # Only --bulk-delete has a shape of its own. Its deletes of single rows look like anybody's.
    statement=rf"DELETE (?:LOW_PRIORITY )?(?:QUICK )?{_FROM} "
    r"WHERE \(\(\(`[^`]+` >=? \?\).*\) AND \(\(\(`[^`]+` <=? \?\)",
)
TOOLS = {tool.name: tool for tool in (GH_OST, SPIRIT, PT_ONLINE_SCHEMA_CHANGE, PT_TABLE_CHECKSUM, PT_ARCHIVER)}
_CHECKSUMS = "percona.checksums"  # an application may well have a table of that name in a database of its own


def tool_of(table: str, statement: str | None = None, tables: Collection[str] = ()) -> ToolUse | None:
    """Say which tool wrote `database.table` with this fingerprint. `tables` are any others that the log shows."""
    for tool in TOOLS.values():
        if tool.statement and (found := re.match(tool.statement, statement or "")):
            return ToolUse(tool, f"{found['database']}.{found['table']}" if found["table"] else table, certain=True)
    if table == _CHECKSUMS:
        return ToolUse(PT_TABLE_CHECKSUM, table, certain=True)
    database, _, name = table.partition(".")
    for tool in TOOLS.values():
        if not (tool.own_table and (found := re.fullmatch(tool.own_table, name))):
            continue
        companion = tool.companion and f"{database}.{tool.companion.format(table=found['table'])}"
        if not companion or companion in (table, *tables):
            # Spirit's copy has the name of pt-online-schema-change's, and its checkpoints may be out of sight.
            return ToolUse(tool, f"{database}.{found['table']}", certain=tool is not PT_ONLINE_SCHEMA_CHANGE)
    return None
