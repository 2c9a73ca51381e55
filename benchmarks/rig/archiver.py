"""Run the options that `plan` prints with the real pt-archiver: python -m benchmarks.rig.archiver [VERSION]

It purges rows beside the load. Then it runs with the replica's applier stopped, which its guard must notice.
"""

import contextlib
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mtsanalyze
from benchmarks import tools
from benchmarks.rig.jobs import JOBS, PAGE_SIZE, TABLE, Stage
from benchmarks.rig.pair import pair
from benchmarks.rig.recording import peak_lag

ROWS = 10_000
MAX_LAG = 1


def main(version: str) -> None:
    (job,) = (job for job in JOBS if job.name == "purge")
    with pair(version, PAGE_SIZE) as servers, tempfile.TemporaryDirectory() as folder:
        source, replica = servers.source, servers.replica
        stage = Stage(servers, job, 2 * ROWS)
        plan = stage.planned(Path(folder), ROWS, MAX_LAG)
        (printed,) = re.findall(r"pt-archiver (--.*h=REPLICA)", plan.steps[-1].text)
        print(printed)

        def count() -> int:
            return int(source.run(f"SELECT COUNT(*) AS n FROM {TABLE}")[0]["n"])

        def command() -> list[str]:
            last = source.run(f"SELECT id FROM {TABLE} ORDER BY id LIMIT {ROWS - 1}, 1")[0]["id"]
            ours = (
                f"--source h=127.0.0.1,P={source.port},u=root,D=s0,t=cold --purge --no-check-charset --no-version-check"
            )
            theirs = printed.replace("h=REPLICA", f"h=127.0.0.1,P={replica.port},u=root")
            program = tools.system_program("pt-archiver", "percona-toolkit")
            return [program, *ours.split(), "--where", f"id <= {last}", *theirs.split()]

        first_log, before, began = replica.rotate(), count(), time.monotonic()
        with subprocess.Popen(command()) as archiver:
            stage.run_load(plan.rows / (plan.archiver_limit or 1))
        if archiver.returncode:
            raise SystemExit(f"pt-archiver failed on {version}")
        seconds = time.monotonic() - began
        replica.catch_up(source)
        logs = replica.logs_since(first_log)
        largest = max(rows or 0 for batch in mtsanalyze.transactions(logs) for rows in batch["rows"].to_pylist())
        print(f"It deleted {before - count():,} rows in {seconds:.1f} s, {largest:,} at a time.")
        print(f"The lag reached {peak_lag(replica, logs):.2f} s.")

        replica.run("STOP REPLICA SQL_THREAD")
        before = count()
        with contextlib.suppress(subprocess.TimeoutExpired):
            subprocess.run(command(), timeout=5, check=True)
        print(f"With the applier stopped, it deleted {before - count():,} rows in 5 s.")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "8.0.33")
