"""How close `plan --migration` comes to the time for which a real replica stands still.

    python -m benchmarks.migrations record FOLDER [--version 8.4.2] [--read-ms 0] [--scale 1]
    python -m benchmarks.migrations judge FOLDER...

Each statement is predicted from each other one in the replica's log alone. Only the replica's tables have rows.
"""

import argparse
import json
import math
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.rig.pair import slow_storage
from benchmarks.servers import Server
from mtsanalyze import Input, Replica
from mtsanalyze.api.plan_migration import plan_migration
from mtsanalyze.records.inventory import TimedDdl
from mtsanalyze.records.summary import Calibration, Costs
from mtsanalyze.saved import documents
from mtsanalyze.scan import learning

# Each table has its rows, its further columns and keys, and their values. The rig slows down tables named `cold`.
TABLES = {
    "narrow": (400_000, "", ""),
    "orders": (200_000, ", at DATETIME, note VARCHAR(200), KEY (at), KEY (b)", ", NOW(), REPEAT('x', id % 200)"),
    "events": (120_000, ", body TEXT, KEY (b)", ", REPEAT(MD5(id), 20)"),
    "people": (150_000, ", mail CHAR(32), c INT, KEY (mail), KEY (c), KEY (b), KEY (c, b)", ", MD5(-id), id % 97"),
}
# Each comes with what takes it back, if that is needed.
CHANGES = [
    ("ADD INDEX k (a)", "DROP INDEX k"),
    ("ADD INDEX k (name, a)", "DROP INDEX k"),
    ("ENGINE=InnoDB", None),
    ("MODIFY a INT NOT NULL", None),
    ("MODIFY b BIGINT", None),
    ("ADD CONSTRAINT positive CHECK (a >= 0)", None),
]


def record(folder: Path, version: str, read_ms: float, scale: float) -> None:
    (folder / "storage").mkdir(parents=True)
    latencies, environments = slow_storage(folder / "storage")
    definitions = []
    for database, (_, more, _) in TABLES.items():
        columns = f"id INT PRIMARY KEY, a INT, b INT, name VARCHAR(24){more}"
        definitions += [f"CREATE DATABASE {database}", f"CREATE TABLE {database}.cold ({columns})"]
    (folder / "schema.sql").write_text(f"-- Server version {version}\n" + ";\n".join(definitions))
    rows = {f"{database}.cold": round(count * scale) for database, (count, _, _) in TABLES.items()}
    runs = []
    with Server(version) as source, Server(version, environments[1], server_id=2) as replica:
        source.run(*definitions)
        replica.follow(source)
        replica.run("START REPLICA")
        replica.catch_up(source)
        for database, (_, _, values) in TABLES.items():
            table = f"{database}.cold"
            ids = f"WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < {rows[table]})"
            selected = f"SELECT id, CRC32(id) % 1000003, CRC32(-id) % 9973, LEFT(SHA2(id, 256), 12){values} FROM n"
            replica.run("SET sql_log_bin = 0, cte_max_recursion_depth = 100000000", f"INSERT {table} {ids} {selected}")
        latencies[1].set(read_ms=read_ms)
        for clauses, back in CHANGES:
            for table in rows:
                source.run(f"ALTER TABLE {table} {clauses}")
                began = time.monotonic()
                replica.catch_up(source, 3600)
                runs.append({"table": table, "clauses": clauses, "seconds": time.monotonic() - began})
                print(runs[-1], flush=True)
                if back:
                    source.run(f"ALTER TABLE {table} {back}")
                    replica.catch_up(source)
        (folder / "replica").mkdir()
        for log in replica.logs_since("binlog.000001"):
            shutil.copy(log, folder / "replica")
    (folder / "runs.json").write_text(json.dumps({"rows": rows, "runs": runs}))


def judge(folder: Path, errors: dict[str, list[tuple[float, bool]]], scratch: Path) -> None:
    recorded = json.loads((folder / "runs.json").read_text())
    given = Input(schema=folder / "schema.sql")
    timed = learning.ddl_of(Replica(log=(str(folder / "replica"),)), given)
    for run in recorded["runs"]:
        (scratch / "migration.sql").write_text(f"ALTER TABLE {run['table']} {run['clauses']}")
        of_table = [each for each in timed if each.table == run["table"]]
        itself = min(of_table, key=lambda each: abs(each.seconds - run["seconds"]))
        others = [each for each in timed if each is not itself]
        cases: list[tuple[str, list[TimedDdl]]] = [("no earlier DDL", []), ("all the other DDL", others)]
        for each in others:
            table = "the same table" if each.table == run["table"] else "another table"
            cases.append((f"{'the same' if each.work == itself.work else 'other'} work on {table}", [each]))
        for case, earlier in cases:
            (scratch / "costs.json").write_text(documents.to_json(Calibration(Costs(), ddl=earlier)))
            replica = Replica(calibration=scratch / "costs.json")
            plan = plan_migration(scratch / "migration.sql", table_rows=recorded["rows"], input=given, replica=replica)
            ours = plan.statements[0]
            assert ours.lag_seconds and ours.lag_low and ours.lag_high
            factor = math.exp(abs(math.log(ours.lag_seconds / run["seconds"])))
            errors[case].append((factor, ours.lag_low <= run["seconds"] <= ours.lag_high))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=("record", "judge"))
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--version", default="8.4.2")
    parser.add_argument("--read-ms", type=float, default=0)
    parser.add_argument("--scale", type=float, default=1)
    given = parser.parse_args()
    if given.action == "record":
        record(given.folders[0], given.version, given.read_ms, given.scale)
        return
    errors: dict[str, list[tuple[float, bool]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for folder in given.folders:
            judge(folder, errors, Path(scratch))
    for case, found in sorted(errors.items()):
        factors = [factor for factor, _ in found]
        within_two = statistics.mean(factor <= 2 for factor in factors)
        in_range = statistics.mean(inside for _, inside in found)
        print(
            f"{case}: {len(found)} predictions, median factor {statistics.median(factors):.2f}, worst "
            f"{max(factors):.2f}, {within_two:.0%} within 2, {in_range:.0%} in range"
        )


if __name__ == "__main__":
    main()
