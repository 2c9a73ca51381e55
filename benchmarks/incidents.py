"""Stages lag incidents on a real source and replica, and counts how many `lag` gives the right reason.

python -m benchmarks.incidents [--version 8.0.33] [--keep DIR] [NAME...]
"""

import argparse
import contextlib
import itertools
import random
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import mtsanalyze
from benchmarks.rig.pair import Latency, slow_storage
from benchmarks.servers import Server
from mtsanalyze.records.lag import Lag

MAX_LAG = 1.0
_PAUSE = 3.0  # seconds for which the replica is held up
_CALM = 2.0  # seconds of the steady load before and after
_SLOW_COMMIT = 30_000  # microseconds
_ACCOUNTS = 150_000
_TABLES = {
    "accounts": "id INT PRIMARY KEY, balance INT NOT NULL, note VARCHAR(60)",
    "payments": "id BIGINT AUTO_INCREMENT PRIMARY KEY, amount INT NOT NULL",
    "totals": "id INT PRIMARY KEY, amount BIGINT NOT NULL",
    "history": "id INT NOT NULL, seen INT NOT NULL, note VARCHAR(200)",
    "archive": "id INT PRIMARY KEY, balance INT NOT NULL, note VARCHAR(60)",
}
# These are larger than the buffer pool of the replica that the jobs run against.
_COLD_TABLES = {
    "events": "id INT PRIMARY KEY, token CHAR(128) NOT NULL, seen INT NOT NULL, KEY (token)",
    "invoices": "id INT PRIMARY KEY, token VARCHAR(700) NOT NULL, KEY (token)",
    "branches": "id INT PRIMARY KEY",
    "visits": "id INT PRIMARY KEY, branch INT NOT NULL, token CHAR(128) NOT NULL, KEY (token), "
    "FOREIGN KEY (branch) REFERENCES bank.branches (id) ON DELETE CASCADE",
}
_COLD = {"innodb_buffer_pool_size": "6M", "innodb_change_buffering": "none", "innodb_read_ahead_threshold": 0}
_TOOLKITS_VERSION = "8.0.33"  # Percona Toolkit 3.2.1 does not know MySQL 8.4's statements
_NUMBERS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})"


@dataclass(frozen=True)
class Stage:
    source: Server
    replica: Server
    latency: Latency

    @contextlib.contextmanager
    def slow_disk(self) -> Iterator[None]:
        """The delay stands where the binary log's fsync does."""
        self.replica.run(f"SET GLOBAL binlog_group_commit_sync_delay = {_SLOW_COMMIT}")
        try:
            yield
        finally:
            self.replica.run("SET GLOBAL binlog_group_commit_sync_delay = 0")

    def hold(self, *statements: str) -> None:
        """On the replica, in a session that then stays open for a while."""
        self.replica.run(*statements, f"DO SLEEP({_PAUSE})")

    def pause(self, thread: str) -> None:
        self.replica.run(f"STOP REPLICA {thread}", f"DO SLEEP({_PAUSE})", f"START REPLICA {thread}")

    def burst(self, count: int, statement: Callable[[int], str]) -> None:
        self.source.run_clients(8, lambda client: map(statement, range(client, count, 8)))

    def tool(self, name: str, table: str, *options: str) -> None:
        """Run one of Percona's tools on the source, where it does not find the replica."""
        address = f"h=127.0.0.1,P={self.source.port},u=root"
        target = {
            "pt-archiver": ["--source", f"{address},D=bank,t={table}", "--no-check-charset"],
            "pt-online-schema-change": [f"{address},D=bank,t={table}", "--recursion-method=none"],
            "pt-table-checksum": [address, f"--tables=bank.{table}", "--recursion-method=none"],
        }[name]
        subprocess.run([name, "--no-version-check", *target, *options], check=True, stdout=subprocess.DEVNULL)

    def purge(self, up_to: int) -> None:
        self.tool(
            "pt-archiver", "events", f"--where=id<={up_to}", "--purge", "--bulk-delete", "--limit=100", "--commit-each"
        )


def together(*plays: Callable[[Stage], object]) -> Callable[[Stage], None]:
    """Each begins a second after the one before."""

    def play(stage: Stage) -> None:
        with ThreadPoolExecutor() as pool:
            running = []
            for each in plays:
                running.append(pool.submit(each, stage))
                time.sleep(1)
            for each_running in running:
                each_running.result()

    return play


@dataclass(frozen=True)
class Scene:
    reason: str | None
    table: str | None
    play: Callable[[Stage], object]
    on_slow_disk: bool = False  # from start to end, so that it is the replica's usual pace
    read_ms: float = 0  # for each page, on a replica with a small buffer pool
    tool: str | None = None  # that must be named, given the source's log
    beside: str | None = None  # a second reason that overlaps the first; both must be named

    def is_answered(self, found: Lag, helped: bool) -> bool:
        if self.beside:
            return {self.reason, self.beside} <= {share.reason for each in found.incidents for share in each.shares}
        worst = found.worst
        if helped and self.tool:
            return bool(worst and worst.reason == self.reason and worst.changed[0].tool == self.tool)
        return ((worst.reason, worst.table) if worst else (None, None)) == (self.reason, self.table)


def _ddl_behind_a_reader(stage: Stage) -> None:
    with stage.replica.connect() as reader:
        reader.query("BEGIN")
        reader.query("SELECT * FROM bank.totals")
        stage.source.run("ALTER TABLE bank.totals COMMENT 'sums'")
        time.sleep(_PAUSE)


def _slow_disk(stage: Stage) -> None:
    with stage.slow_disk():
        time.sleep(2 * _PAUSE)


def _backfill(stage: Stage) -> None:
    for first in range(30_000, 32_000, 50):
        change = f"UPDATE bank.events SET token = SHA2(-id, 512) WHERE id BETWEEN {first} AND {first + 49}"
        stage.source.run("BEGIN", change, f"UPDATE bank.totals SET amount = {first}", "COMMIT")


def _restore(stage: Stage) -> None:
    """This is what mysqldump writes for a table's rows."""
    rows = [f"({n}, SHA2({n}, 512), 0)" for n in range(100_000, 104_000)]
    inserts = [f"INSERT INTO bank.events VALUES {', '.join(rows[at : at + 1000])}" for at in range(0, len(rows), 1000)]
    keys = "ALTER TABLE bank.events {} KEYS"
    stage.source.run("LOCK TABLES bank.events WRITE", keys.format("DISABLE"), *inserts, keys.format("ENABLE"))


SCENES = {
    "calm": Scene(None, None, lambda stage: time.sleep(_PAUSE)),
    "lock-tables": Scene("replica-stall", None, lambda stage: stage.hold("LOCK TABLES bank.payments READ")),
    "global-read-lock": Scene("replica-stall", None, lambda stage: stage.hold("FLUSH TABLES WITH READ LOCK")),
    "row-lock": Scene(
        "replica-stall", None, lambda stage: stage.hold("BEGIN", "SELECT SUM(balance) FROM bank.accounts FOR SHARE")
    ),
    "applier-stopped": Scene("replica-stall", None, lambda stage: stage.pause("SQL_THREAD")),
    "receiver-stopped": Scene("replica-stall", None, lambda stage: stage.pause("IO_THREAD")),
    "ddl-behind-a-reader": Scene("ddl", "bank.totals", _ddl_behind_a_reader),
    "table-copy": Scene(
        "ddl", "bank.archive", lambda stage: stage.source.run("ALTER TABLE bank.archive ADD KEY (note), ALGORITHM=COPY")
    ),
    "mass-update": Scene(
        "big-transaction",
        "bank.archive",
        lambda stage: stage.source.run("UPDATE bank.archive SET balance = balance + 1"),
    ),
    "one-scanning-update": Scene(
        "table-scan",
        "bank.history",
        lambda stage: stage.source.run("UPDATE bank.history SET seen = seen + 1 WHERE id % 300 = 0"),
    ),
    "many-scanning-updates": Scene(
        "table-scan",
        "bank.history",
        lambda stage: stage.source.run(
            *(f"UPDATE bank.history SET seen = seen + 1 WHERE id % 10000 = {n}" for n in range(12))
        ),
    ),
    "hot-row": Scene(
        "hot-row",
        "bank.totals",
        lambda stage: stage.burst(150, lambda n: "UPDATE bank.totals SET amount = amount + 1 WHERE id = 1"),
        on_slow_disk=True,
    ),
    "independent-burst": Scene(
        "too-few-workers",
        None,
        lambda stage: stage.burst(400, lambda n: f"INSERT INTO bank.payments (amount) VALUES ({n})"),
        on_slow_disk=True,
    ),
    "slow-disk": Scene("slow-apply", None, _slow_disk),
    "pt-archiver": Scene("batch-job", "bank.events", lambda stage: stage.purge(5000), read_ms=3, tool="pt-archiver"),
    "pt-online-schema-change": Scene(
        "batch-job",
        "bank.invoices",
        lambda stage: stage.tool("pt-online-schema-change", "invoices", "--alter=ADD note INT", "--execute"),
        read_ms=3,
        tool="pt-online-schema-change",
    ),
    "pt-table-checksum": Scene(
        "batch-job",
        "percona.checksums",
        lambda stage: stage.tool("pt-table-checksum", "events", "--chunk-size=10000", "--no-check-binlog-format"),
        read_ms=10,
        tool="pt-table-checksum",
    ),
    "purge-row-by-row": Scene(
        "batch-job",
        "bank.events",
        lambda stage: stage.source.run(*(f"DELETE FROM bank.events WHERE id = {n}" for n in range(50_000, 54_000))),
        read_ms=3,
    ),
    "optimize": Scene("ddl", "bank.visits", lambda stage: stage.source.run("OPTIMIZE TABLE bank.visits"), read_ms=5),
    "backfill-with-progress": Scene("batch-job", "bank.events", _backfill, read_ms=3),
    "restore": Scene("batch-job", "bank.events", _restore, read_ms=3),
    "foreign-key-burst": Scene(
        "foreign-key",
        "bank.branches",
        lambda stage: stage.source.run(*(f"INSERT INTO bank.branches VALUES ({n})" for n in range(100, 250))),
        on_slow_disk=True,
        read_ms=0.1,
    ),
    "purge-and-lock": Scene(
        "batch-job",
        None,
        together(lambda stage: stage.purge(12000), lambda stage: stage.hold("LOCK TABLES bank.payments READ")),
        read_ms=3,
        beside="replica-stall",
    ),
    "stop-and-scan": Scene(
        "replica-stall",
        None,
        together(
            lambda stage: stage.pause("SQL_THREAD"),
            lambda stage: stage.source.run("UPDATE bank.history SET seen = seen + 1 WHERE id % 300 = 1"),
        ),
        beside="table-scan",
    ),
    "hot-row-and-ddl": Scene(
        "hot-row",
        None,
        together(
            lambda stage: stage.burst(150, lambda n: "UPDATE bank.totals SET amount = amount + 1 WHERE id = 1"),
            lambda stage: stage.source.run("ALTER TABLE bank.archive FORCE, ALGORITHM=COPY"),
        ),
        on_slow_disk=True,
        beside="ddl",
    ),
}


def create_tables(source: Server, rows: int = _ACCOUNTS) -> None:
    source.run(
        "CREATE DATABASE bank",
        *(f"CREATE TABLE bank.{name} ({columns})" for name, columns in _TABLES.items()),
        "SET cte_max_recursion_depth = 10000000",
        "INSERT INTO bank.totals VALUES (1, 0)",
        f"INSERT INTO bank.accounts {_NUMBERS.format(rows // 10)} SELECT i, 0, MD5(i) FROM n",
        f"INSERT INTO bank.history {_NUMBERS.format(rows)} SELECT i, 0, REPEAT(MD5(i), 6) FROM n",
        f"INSERT INTO bank.archive {_NUMBERS.format(2 * rows)} SELECT i, 0, MD5(i) FROM n",
    )


def create_cold_tables(source: Server) -> None:
    source.run(
        *(f"CREATE TABLE bank.{name} ({columns})" for name, columns in _COLD_TABLES.items()),
        "SET cte_max_recursion_depth = 10000000",
        f"INSERT INTO bank.events {_NUMBERS.format(60_000)} SELECT i, SHA2(i, 512), 0 FROM n",
        f"INSERT INTO bank.invoices {_NUMBERS.format(6000)} SELECT i, REPEAT(SHA2(i, 512), 5) FROM n",
        f"INSERT INTO bank.branches {_NUMBERS.format(10)} SELECT i FROM n",
        f"INSERT INTO bank.visits {_NUMBERS.format(30_000)} SELECT i, 1 + i % 10, SHA2(i, 512) FROM n",
    )


@contextlib.contextmanager
def steady_load(source: Server, per_second: float, accounts: int = _ACCOUNTS // 10) -> Iterator[None]:
    done = threading.Event()

    def statements(client: int) -> Iterator[str]:
        luck = random.Random(time.time() + client)
        for turn in itertools.count():
            if done.wait(luck.expovariate(per_second / 4)):
                return
            if turn % 2:
                yield f"UPDATE bank.accounts SET balance = balance + 1 WHERE id = {luck.randint(1, accounts)}"
            else:
                yield f"INSERT INTO bank.payments (amount) VALUES ({turn})"

    clients = threading.Thread(target=source.run_clients, args=(4, statements))
    clients.start()
    try:
        yield
    finally:
        done.set()
        clients.join()


@contextlib.contextmanager
def staged(version: str, is_cold: bool = False) -> Iterator[Stage]:
    with contextlib.ExitStack() as stack:
        latencies, environments = slow_storage(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        source = stack.enter_context(Server(version, binlog_rows_query_log_events="ON"))
        if version.startswith("8.0"):
            source.run("SET GLOBAL binlog_transaction_dependency_tracking = WRITESET")
        settings = {"server_id": 2, "replica_parallel_workers": 3, **(_COLD if is_cold else {})}
        replica = stack.enter_context(Server(version, environments[1] | {"SLOW_FILES": "/bank/"}, **settings))
        replica.follow(source)
        replica.run("START REPLICA")
        create_tables(source, _ACCOUNTS // 10 if is_cold else _ACCOUNTS)
        if is_cold:
            create_cold_tables(source)
        replica.catch_up(source)
        yield Stage(source, replica, latencies[1])


def record(stage: Stage, scene: Scene, folder: Path) -> None:
    firsts = stage.source.rotate(), stage.replica.rotate()
    rate = 150 if scene.reason == "slow-apply" else 30
    stage.latency.set(read_ms=scene.read_ms)
    with stage.slow_disk() if scene.on_slow_disk else contextlib.nullcontext(), steady_load(stage.source, rate):
        time.sleep(_CALM)
        scene.play(stage)
        stage.replica.catch_up(stage.source)
        time.sleep(_CALM / 2)
    stage.replica.catch_up(stage.source)
    for name, server, first in zip(("source", "replica"), (stage.source, stage.replica), firsts, strict=True):
        (folder / name).mkdir(parents=True)
        for log in server.logs_since(first):
            shutil.copy(log, folder / name)
    creates = [f"CREATE TABLE bank.{name} ({columns});\n" for name, columns in (_TABLES | _COLD_TABLES).items()]
    (folder / "schema.sql").write_text("".join(creates))


def judge(name: str, folder: Path) -> list[bool]:
    """From the replica's log alone, and with the source's log and the schema."""
    scene = SCENES[name]
    alone = mtsanalyze.lag(folder / "replica", max_lag=MAX_LAG)
    given = mtsanalyze.Input(schema=folder / "schema.sql")
    helped = mtsanalyze.lag(folder / "replica", max_lag=MAX_LAG, source_log=folder / "source", input=given)
    shown = " | ".join(found.worst.title if found.worst else "no incident" for found in (alone, helped))
    right = [scene.is_answered(alone, helped=False), scene.is_answered(helped, helped=True)]
    print(f"| {name} | {alone.peak_lag_seconds:.1f} s | {shown} | {sum(right)} of 2 right |", flush=True)
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SCENES))
    parser.add_argument("--version", default="8.4.2")
    parser.add_argument("--keep", type=Path, help="keep the logs here; scenes that are there are only judged again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        missing = [name for name in arguments.names if not (folder / name).exists()]
        for is_cold, version in (True, _TOOLKITS_VERSION), (False, arguments.version):
            if names := [name for name in missing if bool(SCENES[name].read_ms) == is_cold]:
                with staged(version, is_cold) as stage:
                    for name in names:
                        record(stage, SCENES[name], folder / name)
        right = [judge(name, folder / name) for name in arguments.names]
    alone, helped = map(sum, zip(*right, strict=True))
    print(f"Right: {alone} of {len(right)} from the replica's log alone, {helped} with the source's and the schema.")


if __name__ == "__main__":
    main()
