"""`plan`'s peak lag against real runs: python -m benchmarks.job_accuracy [FOLDER]

Each folder holds a pilot and the runs that `python -m benchmarks.rig.jobs` recorded. The plan sees only the pilot.
"""

import csv
import json
import statistics
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.rig.recording import RUNS
from mtsanalyze.api.plan_job import JobPlanner
from mtsanalyze.api.run import Request, Run
from mtsanalyze.records.job_plan import BatchJob, JobPlan
from mtsanalyze.records.settings import Input, Replica

JOBS = RUNS / "jobs"


def error(predicted: float, real: float) -> float:
    """Half a second is added, so that a few milliseconds on a calm replica do not count as a large miss."""
    return abs(predicted - real) / (real + 0.5)


def predictions(folder: Path) -> Iterator[tuple[JobPlan, float]]:
    """Yield the plan for each run, with the peak lag that the run had."""
    about = json.loads((folder / "about.json").read_text())
    request = Request([str(folder / "source")], input=Input(schema=folder / "schema.sql"))
    job = BatchJob(about["table"], about["operation"], rows=1)
    with Run(request) as run:
        planner = JobPlanner(replace(request, replica=Replica(log=folder / "replica")), run.one_stream(), job, None)
    for line in csv.DictReader((folder / "runs.csv").read_text().splitlines()):
        pace = replace(job, rows=int(line["rows"]), batch=int(line["batch"]), rate=float(line["rows_per_second"]))
        yield planner.plan(pace), float(line["peak_lag_seconds"])


def main(jobs: Path) -> None:
    errors = []
    inside = 0
    print("| Job | Batch | Rows a second | Real | Predicted | Range | Error |\n|---|--:|--:|--:|--:|--:|--:|")
    for folder in sorted(path.parent for path in jobs.glob("*/runs.csv")):
        for plan, real in predictions(folder):
            errors.append(error(plan.peak_lag_seconds, real))
            inside += plan.peak_lag_low <= real <= plan.peak_lag_high
            print(
                f"| {folder.name} | {plan.batch} | {plan.rows_per_second:.0f} | {real:.2f} s "
                f"| {plan.peak_lag_seconds:.2f} s | {plan.peak_lag_low:.2f} to {plan.peak_lag_high:.2f} s "
                f"| {errors[-1]:.1%} |"
            )
    print(f"{len(errors)} runs: {statistics.median(errors):.1%} at the median, {max(errors):.1%} at worst.")
    print(f"{inside} lie within the range.")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else JOBS)
