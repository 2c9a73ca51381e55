"""`lag` beside `analyze` on a large replica's log: python -m benchmarks.lag [COPIES] [--log FILE]

The log is the benchmarks' source log with a replica's times and workers written into it, under many numbers. That
replica falls behind again and again, so that every part of the log has to be explained.
"""

import argparse
import json
import shutil
import struct
import sys
from pathlib import Path

from benchmarks import logs, rewriting
from benchmarks.rewriting import TIME_AT, TYPE_AT
from benchmarks.timing import timed, warm

_HAS_ORIGINAL = 1 << 55
_WORKERS = 8
_STALL_EVERY = 25_000  # transactions
_STALL = 12_000_000  # microseconds
_APPLY = 20  # microseconds for a transaction


def as_a_replica_logs_it(source: Path, target: Path) -> Path:
    committed = 0
    count = 0
    with target.open("wb") as file:
        file.write(rewriting.MAGIC)
        for event in rewriting.events(source):
            if event[TYPE_AT] == rewriting.GTID:
                count += 1
                committed = max(committed, rewriting.commit_time(event)) + (_APPLY if count % _STALL_EVERY else _STALL)
                event[TIME_AT:TIME_AT] = (committed | _HAS_ORIGINAL).to_bytes(7, "little")
            elif event[TYPE_AT] == rewriting.QUERY:
                struct.pack_into("<I", event, rewriting.HEADER.size, 10 + count % _WORKERS)
            rewriting.append(file, event)
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("copies", nargs="?", type=int, default=10)
    parser.add_argument("--log", type=Path, help="a source's log to start from")
    arguments = parser.parse_args()
    source = arguments.log or logs.log_of("sysbench")
    replica = source.parent.with_name(f"{source.parent.name}-replica") / source.name
    if not replica.exists():
        replica.parent.mkdir(exist_ok=True)
        as_a_replica_logs_it(source, replica.with_suffix(".part")).rename(replica)
    warm(replica)
    command = [sys.executable, "-m", "mtsanalyze"]
    for copies in sorted({max(1, arguments.copies // 5), arguments.copies}):
        folder = logs.archive(replica, copies)
        lag = timed(*command, "lag", folder, "--format", "json")
        analyze = timed(*command, "analyze", folder, "--format", "json")
        shutil.rmtree(folder)
        found = json.loads(lag.out)
        if found["transactions"] != json.loads(analyze.out)["transactions"]:
            raise SystemExit("the two commands count different transactions")
        print(
            f"| {copies * replica.stat().st_size / 1e9:.1f} GB, {len(found['incidents'])} incidents "
            f"| {lag.seconds:.1f} s | {lag.gigabytes:.2f} GB | {analyze.seconds:.1f} s | {analyze.gigabytes:.2f} GB "
            f"| {lag.seconds / analyze.seconds:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
