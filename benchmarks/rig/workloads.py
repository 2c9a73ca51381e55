"""The workloads that the model is judged on. Its constants were tuned on others: `benchmarks/runs/tuning`."""

import random
from dataclasses import dataclass, field

ROWS_PER_PAGE = 45  # more than fit a page of 4 KiB, so each updated row costs a read


@dataclass(frozen=True)
class Workload:
    name: str
    version: str = "8.4.2"
    transactions: int = 500
    clients: int = 6
    rows: tuple[int, int] = (1, 1)
    schemas: tuple[int, ...] = (1,)  # their shares of the traffic
    cross_schema: float = 0
    hot_row: float = 0
    keyless: float = 0
    huge_statements: int = 0
    read_ms: float = 0
    random_reads: bool = False
    fsync_ms: float = 0
    scheduler: str = "logical-clock"
    source: dict[str, object] = field(default_factory=dict)

    @property
    def cost_visible_in_log(self) -> bool:
        return self.read_ms > 0 and not self.random_reads

    def statements(self) -> tuple[list[str], list[list[str]]]:
        """What both servers begin with, and the transactions."""
        choice, schemas = random.Random(self.name), range(len(self.schemas))
        used = [0 for _ in schemas]

        def update(schema: int, rows: int) -> str:
            ids = [str(ROWS_PER_PAGE * (used[schema] + row + 1)) for row in range(rows)]
            used[schema] += rows
            return f"UPDATE s{schema}.cold SET n = n + 1 WHERE id IN ({', '.join(ids)})"

        transactions = []
        for number in range(self.transactions):
            (schema,) = choice.choices(schemas, self.schemas)
            body = [update(schema, choice.randint(*self.rows))]
            if choice.random() < self.cross_schema:
                body.append(update(choice.choice([other for other in schemas if other != schema]), 1))
            if choice.random() < self.hot_row:
                body.append("UPDATE s0.counter SET n = n + 1 WHERE id = 1")
            if choice.random() < self.keyless:
                body.append(f"INSERT INTO s0.journal VALUES ({number})")
            if number == self.transactions // 3:
                body += [update(schema, 1) for _ in range(self.huge_statements)]
            transactions.append(["BEGIN", *body, "COMMIT"])
        setup = ["SET sql_log_bin = 0", "SET cte_max_recursion_depth = 100000000"]
        for schema in schemas:
            last = ROWS_PER_PAGE * (used[schema] + 1)
            ids = f"WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < {last})"
            setup += [
                f"CREATE DATABASE s{schema}",
                f"CREATE TABLE s{schema}.cold (id INT PRIMARY KEY, n INT, padding BINARY(70))",
                f"INSERT INTO s{schema}.cold {ids} SELECT id, 0, '' FROM ids",
            ]
        setup += ["CREATE TABLE s0.counter (id INT PRIMARY KEY, n INT)", "INSERT INTO s0.counter VALUES (1, 0)"]
        return [*setup, "CREATE TABLE s0.journal (n INT)"], transactions


_TRACKING = "binlog_transaction_dependency_tracking"
WORKLOADS = (
    Workload("hot-rows", rows=(1, 3), hot_row=0.15, read_ms=4),
    Workload("cross-schema", "8.0.33", schemas=(5, 4, 3, 3, 2, 1), cross_schema=0.15, read_ms=6, scheduler="database"),
    Workload("reads-and-fsync", rows=(1, 2), read_ms=5, fsync_ms=1.5),
    Workload("keyless", "8.0.33", rows=(1, 8), keyless=0.05, read_ms=2, source={_TRACKING: "WRITESET"}),
    Workload(
        "commit-order", "8.0.33", clients=12, rows=(1, 4), read_ms=3, source={"binlog_group_commit_sync_delay": 3000}
    ),
    Workload("all-fsync", hot_row=0.04, fsync_ms=4),
    Workload("random-reads", transactions=700, read_ms=7, random_reads=True),
    Workload("one-huge", transactions=900, rows=(4, 10), huge_statements=11000, read_ms=0.4),
)
BURST = Workload("burst", transactions=2600, rows=(1, 3), hot_row=0.05, read_ms=5)
