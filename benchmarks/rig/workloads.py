"""The workloads that the model is judged on. It was tuned on those for tuning, and never on those held out."""

import random
from dataclasses import dataclass

ROWS_PER_PAGE = 45  # more than fit a page of 4 KiB, so each updated row of a table named `cold` costs a read
_WARM_ROWS = 5000

Sizes = tuple[tuple[int, int, int], ...]  # each kind's weight, and its fewest and most rows


@dataclass(frozen=True)
class Workload:
    name: str
    version: str = "8.0.33"
    transactions: int = 400
    sizes: Sizes = ((1, 1, 1),)
    schemas: tuple[int, ...] = (1,)  # their shares of the traffic
    huge_statements: int = 0  # in one transaction
    ddl_every: int = 0
    # The shares of the transactions that:
    cached: float = 0  # update a cached table in place of the cold one
    inserts: float = 0  # insert their rows in place of updating them
    cross_schema: float = 0  # also update a row of another schema
    hot_row: float = 0  # also update one and the same row
    keyless: float = 0  # also insert into a table without a key
    scans: float = 0  # also update a row of a table without any index
    # The source:
    tracking: str = "WRITESET"
    clients: int = 6
    source_fsync_ms: float = 0  # gives COMMIT_ORDER its overlapping commits
    max_binlog_size: int = 1 << 30
    # The replica:
    read_ms: float = 0
    random_reads: bool = False
    cached_pages: float = 0  # the share of the cold table that it has read already
    scanned_rows: int = 1
    fsync_ms: float = 0
    scheduler: str = "logical-clock"
    busy: bool = False  # it has one core, and shares that with a process that never rests
    # To judge the costs that are learned from the replica's own log:
    dear_table: str = ""  # that log is kept only if this is named
    live_rate: float = 0  # it is written while the replica follows so many transactions a second, not from a backlog
    remedy: str = ""  # the replica is also timed with this change

    @property
    def cost_visible_in_log(self) -> bool:
        return self.read_ms > 0 and not (self.random_reads or self.dear_table)


class Script:
    """A workload's statements: `setup` for the source, `transactions` for its clients, `warm_up` for the replica."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._random = random.Random(workload.name)
        self._schemas = range(len(workload.schemas))
        self._cold_rows = [0 for _ in self._schemas]
        self._warm_rows = 0
        self.transactions = [self._transaction(number) for number in range(1, workload.transactions + 1)]
        self.databases = [f"s{schema}" for schema in self._schemas]
        self.tables = {
            **{f"{database}.cold": "id INT PRIMARY KEY, n INT, padding BINARY(70)" for database in self.databases},
            "s0.warm": "id INT PRIMARY KEY, n INT",
            "s0.entries": "id INT AUTO_INCREMENT PRIMARY KEY, n INT",
            "s0.counter": "id INT PRIMARY KEY, n INT",
            "s0.journal": "n INT",
            "s0.unindexed": "id INT, n INT",
        }

    def definitions(self) -> list[str]:
        databases = [f"CREATE DATABASE {database}" for database in self.databases]
        return databases + [f"CREATE TABLE {table} ({columns})" for table, columns in self.tables.items()]

    def setup(self) -> list[str]:
        cold = [
            filled(f"s{schema}.cold", ROWS_PER_PAGE * (rows + 1), "id, 0, ''")
            for schema, rows in enumerate(self._cold_rows)
        ]
        return [
            "SET cte_max_recursion_depth = 100000000",
            *cold,
            filled("s0.warm", _WARM_ROWS, "id, 0"),
            filled("s0.counter", 1, "id, 0"),
            filled("s0.unindexed", self._workload.scanned_rows, "id, 0"),
        ]

    def warm_up(self) -> list[str]:
        statements = [f"SELECT SUM(n) FROM {table}" for table in self.tables if not table.endswith(".cold")]
        for schema, rows in enumerate(self._cold_rows):
            pages = random.Random(schema).sample(range(1, rows + 1), round(rows * self._workload.cached_pages))
            ids = ", ".join(str(ROWS_PER_PAGE * page) for page in [0, *pages])
            statements.append(f"SELECT SUM(n) FROM s{schema}.cold WHERE id IN ({ids})")
        return statements

    def _transaction(self, number: int) -> list[str]:
        workload = self._workload
        if workload.ddl_every and number % workload.ddl_every == 0:
            return [f"CREATE TABLE s0.extra{number} (id INT PRIMARY KEY)"]
        (schema,) = self._random.choices(self._schemas, workload.schemas)
        ((_, fewest, most),) = self._random.choices(workload.sizes, [weight for weight, _, _ in workload.sizes])
        body = [self._main_statement(schema, self._random.randint(fewest, most))]
        if self._happens(workload.cross_schema):
            body.append(self._cold_update(self._random.choice([each for each in self._schemas if each != schema]), 1))
        if self._happens(workload.hot_row):
            body.append("UPDATE s0.counter SET n = n + 1 WHERE id = 1")
        if self._happens(workload.keyless):
            body.append(f"INSERT INTO s0.journal VALUES ({number})")
        if self._happens(workload.scans):
            row = self._random.randint(1, workload.scanned_rows)
            body.append(f"UPDATE s0.unindexed SET n = n + 1 WHERE id = {row}")
        if number == workload.transactions // 3:
            body += [self._cold_update(schema, 1) for _ in range(workload.huge_statements)]
        return ["BEGIN", *body, "COMMIT"]

    def _happens(self, share: float) -> bool:
        return self._random.random() < share

    def _main_statement(self, schema: int, rows: int) -> str:
        if self._happens(self._workload.inserts):
            return "INSERT INTO s0.entries (n) VALUES " + ", ".join(["(0)"] * rows)
        if not self._happens(self._workload.cached):
            return self._cold_update(schema, rows)
        ids = [str((self._warm_rows + row) % _WARM_ROWS + 1) for row in range(rows)]
        self._warm_rows += rows
        return f"UPDATE s0.warm SET n = n + 1 WHERE id IN ({', '.join(ids)})"

    def _cold_update(self, schema: int, rows: int) -> str:
        ids = [str(ROWS_PER_PAGE * (self._cold_rows[schema] + row + 1)) for row in range(rows)]
        self._cold_rows[schema] += rows
        return f"UPDATE s{schema}.cold SET n = n + 1 WHERE id IN ({', '.join(ids)})"


def filled(table: str, rows: int, values: str) -> str:
    ids = f"WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < {rows})"
    return f"INSERT INTO {table} {ids} SELECT {values} FROM ids"


_COMMIT_ORDER = "COMMIT_ORDER"
_SESSION = "WRITESET_SESSION"
_MIXED: Sizes = ((70, 1, 1), (25, 2, 8), (5, 20, 60))

_COLD = "s0.cold"
_UNINDEXED = "s0.unindexed"

# fmt: off
TUNING = (
    Workload("hot-rows", "8.4.2", 500, ((1, 1, 3),), hot_row=0.15, read_ms=4),
    Workload("hot-row-often", transactions=300, hot_row=0.3, read_ms=5),
    Workload("keyless-often", transactions=300, keyless=0.15, read_ms=5),
    Workload("session-3-clients", transactions=250, sizes=((1, 1, 4),), tracking=_SESSION, clients=3, read_ms=2),
    Workload("commit-order-32-clients", tracking=_COMMIT_ORDER, clients=32, source_fsync_ms=5, read_ms=5),
    Workload("writeset-rotations", clients=16, source_fsync_ms=2, max_binlog_size=32768, read_ms=5),
    Workload("giants", transactions=700, sizes=((99, 1, 1), (1, 50, 150)), read_ms=1),
    Workload("inserts-and-updates", transactions=300, sizes=((1, 1, 6),), inserts=0.4, read_ms=3),
    Workload("one-cold-table", transactions=1200, sizes=((1, 1, 3),), cached=0.75, read_ms=4, fsync_ms=0.7,
             dear_table=_COLD),
    Workload("slow-commits", transactions=600, hot_row=0.1, read_ms=2, fsync_ms=2, dear_table=_COLD, remedy="relaxed"),
    Workload("keeping-up", "8.4.2", 1000, cached=0.6, read_ms=6, fsync_ms=0.7, dear_table=_COLD, live_rate=150),
)
HELD_OUT = (
    Workload("cross-schema", transactions=500, schemas=(5, 4, 3, 3, 2, 1), cross_schema=0.15, read_ms=6,
             scheduler="database"),
    Workload("reads-and-fsync", "8.4.2", 500, ((1, 1, 2),), read_ms=5, fsync_ms=1.5),
    Workload("keyless", transactions=500, sizes=((1, 1, 8),), keyless=0.05, read_ms=2),
    Workload("commit-order", transactions=500, sizes=((1, 1, 4),), tracking=_COMMIT_ORDER, clients=12,
             source_fsync_ms=1.5, read_ms=3),
    Workload("all-fsync", "8.4.2", 500, hot_row=0.04, fsync_ms=4),
    Workload("random-reads", "8.4.2", 700, read_ms=7, random_reads=True),
    Workload("one-huge", "8.4.2", 900, ((1, 4, 10),), huge_statements=11000, read_ms=0.4),
    Workload("hot-row-and-keyless", "8.4.2", 300, hot_row=0.15, keyless=0.04, read_ms=6),
    Workload("hot-row-mixed", "8.4.2", 250, _MIXED, hot_row=0.2, read_ms=2),
    Workload("rotations-mixed", "8.4.2", 300, _MIXED, clients=8, source_fsync_ms=1, max_binlog_size=65536,
             read_ms=1.5),
    Workload("two-sizes", "8.4.2", 250, ((9, 1, 1), (1, 15, 15)), inserts=0.25, read_ms=4),
    Workload("cold-among-inserts", "8.4.2", 1200, ((1, 1, 2),), inserts=0.6, cached=0.5, read_ms=7, fsync_ms=0.5,
             dear_table=_COLD),
    Workload("uneven-reads", "8.4.2", 1000, read_ms=3, random_reads=True, fsync_ms=0.5, dear_table=_COLD,
             live_rate=200),
    Workload("scans", "8.4.2", 700, cached=1, scans=0.05, scanned_rows=60000, fsync_ms=1.5, dear_table=_UNINDEXED,
             remedy="index"),
)
# On these, the replica runs out of processor time somewhere between 2 and 32 workers.
BUSY = (
    Workload("slow-reads", "8.4.2", 450, ((1, 1, 2),), inserts=0.2, read_ms=6, busy=True),
    Workload("commits-and-hot-row", "8.4.2", 700, ((1, 1, 10),), cached=1, hot_row=0.03, fsync_ms=1.5, busy=True),
    Workload("all-cached", "8.4.2", 2500, ((1, 1, 10),), cached=1, inserts=0.5, busy=True),
    Workload("commits", "8.4.2", 700, _MIXED, cached=1, inserts=0.5, fsync_ms=2, dear_table="s0.warm", busy=True),
    Workload("reads-among-inserts", "8.4.2", 900, ((1, 1, 3),), inserts=0.6, read_ms=3, fsync_ms=0.3,
             dear_table=_COLD, busy=True),
)
# fmt: on
GROUPS = {"tuning": TUNING, "held-out": HELD_OUT, "busy": BUSY}
BURST = Workload("burst", "8.4.2", transactions=2600, sizes=((1, 1, 3),), hot_row=0.05, read_ms=5)
