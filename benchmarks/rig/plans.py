"""Run plans that `plan` chose on a real replica: python -m benchmarks.rig.plans [NUMBER...]

Each must keep the lag within its limit. If the same batches pass the limit at the pace divided by 0.7, the plan had at
least 70% of the fastest pace that holds.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.rig.jobs import JOBS, PAGE_SIZE, VERSION, Pace, Stage
from benchmarks.rig.pair import pair

SHARE = 0.7
# The job, its rows and --max-lag.
PLANS = (
    ("purge", 36_000, 1),
    ("purge", 30_000, 3),
    ("purge-parent", 18_000, 2),
    ("scattered-update", 1_800, 1),
    ("update-with-progress", 16_000, 1),
    ("update-with-progress", 18_000, 5),
    ("import", 18_000, 2),
    ("scattered-import", 1_400, 2),
    ("purge-through-a-rise", 24_000, 1),
    ("purge-through-a-rise", 28_000, 3),
)


def run(name: str, rows: int, max_lag: float) -> str:
    (job,) = (job for job in JOBS if job.name == name)
    with pair(VERSION, PAGE_SIZE) as servers, tempfile.TemporaryDirectory() as folder:
        stage = Stage(servers, job, 2 * rows)
        plan = stage.planned(Path(folder), rows, max_lag)
        chosen = stage.run(Pace(plan.batch, plan.rows_per_second, rows))
        faster = stage.run(Pace(plan.batch, plan.rows_per_second / SHARE, rows))
    return (
        f"| {name} | {rows:,} | {max_lag} s | {plan.batch} | {plan.rows_per_second:,.0f} "
        f"| {plan.seconds:.1f} s | {chosen.source_seconds:.1f} s | {plan.peak_lag_seconds:.2f} s "
        f"| {chosen.peak_lag_seconds:.2f} s | {faster.peak_lag_seconds:.2f} s |"
    )


def main(numbers: list[int]) -> None:
    print("| Job | Rows | Limit | Batch | Rows a second | Planned | Took | Predicted | Real | At the faster pace |")
    for number in numbers or range(len(PLANS)):
        print(run(*PLANS[number]), flush=True)


if __name__ == "__main__":
    main([int(number) for number in sys.argv[1:]])
