"""Speed and memory beside `mysqlbinlog | grep`: `python -m benchmarks.speed [SECTION...]`."""

import functools
import json
import os
import shlex
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import mtsanalyze
from benchmarks import logs, services, tools
from benchmarks.servers import Server
from benchmarks.timing import Timed, timed, warm
from mtsanalyze.records.summary import rounded
from mtsanalyze.support.caches import cache_folder

COMMAND = Path(sys.executable).with_name("mtsanalyze")
SAMPLE = Path(__file__).parent.parent / "sample_logs" / "after"
SCRATCH = tools.TOOLS / "scratch"
APPLICATIONS = {"shop": "django-oscar", "studies": "Optuna"}
REPEATS = 3  # of the main rows, whose median counts


def mysqlbinlog() -> Path:
    return tools.mysql_prefix("8.4.2") / "bin" / "mysqlbinlog"


def log_and_options(workload: str) -> tuple[Path, list[object]]:
    if workload not in APPLICATIONS:
        return warm(logs.log_of(workload)), []
    log, schema = logs.application_log(workload)
    return warm(log), ["--schema", schema]


@functools.cache
def recipe(workload: str) -> Timed:
    """It reads one log after another, so ten take it ten times as long."""
    log = log_and_options(workload)[0]
    return timed(f"{mysqlbinlog()} --base64-output=DECODE-ROWS {log} | grep -c last_committed", repeats=REPEATS)


@functools.cache
def analyzed(workload: str, copies: int, *more: str, repeats: int = 1) -> Timed:
    log, options = log_and_options(workload)
    folder, out = logs.archive(log, copies), SCRATCH / "out"
    words = map(str, [COMMAND, "analyze", folder, "--out", out, "--format", "json", *options, *more])
    run = timed(f"rm -rf {out}; {shlex.join(words)}", repeats=repeats)
    assert json.loads(run.out)["transactions"] == copies * int(recipe(workload).out)
    return run


def line(work: str, run: Timed, other: str = "", seconds: float = 0) -> str:
    against = f"{other}: {rounded(seconds, 3):g} s | {seconds / run.seconds:.1f}" if other else " | "
    return (
        f"| {work} | {rounded(run.seconds, 3):g} s | {f'{run.gigabytes:.2f} GB' if run.gigabytes else ''} | {against} |"
    )


def beside_the_recipe(work: str, workload: str, copies: int) -> str:
    return line(work, analyzed(workload, copies, repeats=REPEATS), "recipe", copies * recipe(workload).seconds)


def main_job() -> Iterator[str]:
    for workload, name in *APPLICATIONS.items(), ("sysbench", "sysbench"):
        yield beside_the_recipe(f"{name}, one log of 1 GB", workload, 1)
        yield beside_the_recipe("the same, ten logs", workload, 10)
    further = (analyzed("sysbench", 50).seconds - analyzed("sysbench", 10, repeats=REPEATS).seconds) / 40
    yield line("the same, each further GB", Timed(further, 0, ""), "recipe", recipe("sysbench").seconds)
    yield beside_the_recipe("sysbench with uniform keys, ten logs", "uniform", 10)


def other_options() -> Iterator[str]:
    ten = analyzed("sysbench", 10, repeats=REPEATS).seconds
    yield line("sysbench, ten logs, on one core", analyzed("sysbench", 10, "--cores", "1"), "on two", ten)
    measured = "--measured", "1=6000", "--measured", "8=1100"
    yield line("the same, calibrated", analyzed("sysbench", 10, *measured), "uncalibrated", ten)
    yield line(
        "`whatif` on them", timed(COMMAND, "whatif", logs.archive(logs.log_of("sysbench"), 10)), "`analyze`", ten
    )


def settle(cache: Path) -> Timed:
    """Waits for the class archive, which Java makes after a first run has ended."""
    began = time.perf_counter()
    tools.wait_until(lambda: not any(cache.glob("spark-*.classes")), "the class archive", 600)
    return Timed(time.perf_counter() - began, 0, "")


def first_run() -> Iterator[str]:
    rounds = []
    for number in range(3):
        cache = SCRATCH / f"cache{number}"
        command = f"NUMBA_CACHE_DIR={cache} {COMMAND} analyze {SAMPLE}"
        rounds.append([timed(command), settle(cache), timed(command, repeats=3)])
    first, archive, later = (sorted(runs)[1] for runs in zip(*rounds, strict=True))
    yield line("the first `analyze` of the sample, with nothing cached", first, "a later one", later.seconds)
    yield line("Java's class archive, in the background after it", archive)


def other_workloads() -> Iterator[str]:
    yield line("10 GB of huge transactions", analyzed("huge", 10), "recipe", 10 * recipe("huge").seconds)
    yield line("10 GB of tiny ones (35 million)", analyzed("tiny", 10), "recipe", 10 * recipe("tiny").seconds)
    page = SCRATCH / "report.html"
    run = timed(COMMAND, "report", SCRATCH / "out", "--html", page)
    yield line(f"their report ({page.stat().st_size / 1e6:.2f} MB)", run)


def quick_commands() -> Iterator[str]:
    log = warm(logs.log_of("sysbench"))
    last = mtsanalyze.explain(log, position=log.stat().st_size - 1000).transaction
    for option, value in ("position", last["start_pos"]), ("gtid", last["gtid"]):
        yield line(
            f"`explain --{option}`, end of 1 GB",
            timed(COMMAND, "explain", log, f"--{option}", value, repeats=5),
            "recipe",
            recipe("sysbench").seconds,
        )
    yield line(
        "`transactions`, 1 GB as CSV",
        timed(f"{COMMAND} transactions {log} --format csv | wc -l"),
        "recipe",
        recipe("sysbench").seconds,
    )
    typer = timed(sys.executable, "-c", "import typer", repeats=15)
    yield line("`--help`", timed(COMMAND, "--help", repeats=15)._replace(gigabytes=0), "`import typer`", typer.seconds)
    script = timed(
        (
            f"SPARK_LOCAL_IP=127.0.0.1 PYSPARK_PYTHON={sys.executable} {sys.executable} -m "
            "benchmarks.default_pyspark 2> /dev/null"
        ),
        repeats=3,
    )
    yield line(
        "`analyze` on the sample", timed(COMMAND, "analyze", SAMPLE, repeats=3), "default PySpark", script.seconds
    )
    with services.connect_server() as url:
        timed(COMMAND, "analyze", SAMPLE, "--remote", url)
        yield line(
            "the same through Spark Connect",
            timed(COMMAND, "analyze", SAMPLE, "--remote", url, repeats=3),
            "default PySpark",
            script.seconds,
        )


def read_in_process(path: object) -> Timed:
    began = time.perf_counter()
    assert sum(file.transactions for file in mtsanalyze.inspect(str(path)).files)
    return Timed(time.perf_counter() - began, 0, "")


def other_forms() -> Iterator[str]:
    """Read by `inspect`, without the second that a process takes to start."""
    part = SCRATCH / "binlog.000001"
    timed(f"head -c 300M {logs.log_of('sysbench')} > {part}")
    read_in_process(part)
    for program, level in ("gzip", "-6"), ("zstd", "-3"), ("xz", "-0"), ("bzip2", "-9"):
        timed(f"{program} {level} < {part} > {part}.packed")
        yield line(
            f"300 MB, {program}",
            read_in_process(f"{part}.packed"),
            f"`{program} -d`",
            timed(f"{program} -d < {part}.packed > /dev/null").seconds,
        )
    written = timed(f"{mysqlbinlog()} --stop-position=300000000 {logs.log_of('sysbench')} > {part}.txt")
    timed(f"head -c 100K {part}.txt > {part}.head")
    read_in_process(f"{part}.head")
    yield line("300 MB, as text", read_in_process(f"{part}.txt"), "writing it", written.seconds)


def live_server() -> Iterator[str]:
    with Server() as server:
        server.stop()
        shutil.copyfile(logs.log_of("sysbench"), server.data / "binlog.000001")
        server.start()
        login = f"--no-defaults -h127.0.0.1 -P{server.port} -uroot --read-from-remote-server"
        raw = timed(f"{mysqlbinlog()} {login} --raw --result-file={SCRATCH}/ binlog.000001", repeats=3)
        yield line(
            "`inspect mysql://`, 1 GB",
            timed(COMMAND, "inspect", f"mysql://root@127.0.0.1:{server.port}", repeats=3),
            "`mysqlbinlog --raw`",
            raw.seconds,
        )


def many_files() -> Iterator[str]:
    def linked(name: str, size: int, count: int) -> Path:
        log, folder = logs.log_of("sysbench"), SCRATCH / name
        end = mtsanalyze.explain(log, position=size).transaction["start_pos"]
        folder.mkdir()
        for number in range(1, count + 1):
            if number % 50_000 == 1:  # a file can have only so many links
                timed(f"head -c {end} {log} > {folder}/binlog.{number:06}")
                original = folder / f"binlog.{number:06}"
            else:
                os.link(original, folder / f"binlog.{number:06}")
        return folder

    small = timed(COMMAND, "analyze", linked("small", 11_000, 100_000), "--out", SCRATCH / "small-out")
    yield line("100,000 files, 1 GB together", small, "one file", analyzed("sysbench", 1, repeats=REPEATS).seconds)
    folder, out = linked("growing", 20_000_000, 1000), SCRATCH / "growing-out"
    yield line("1,000 files of 20 MB", timed(COMMAND, "analyze", folder, "--out", out))
    os.link(folder / "binlog.000001", folder / "binlog.001001")
    alone = timed(COMMAND, "analyze", folder / "binlog.001001", "--out", SCRATCH / "alone-out")
    yield line(
        "again, with one new file", timed(COMMAND, "analyze", folder, "--out", out), "that file alone", alone.seconds
    )


def fleet_report() -> Iterator[str]:
    for server in range(500):
        shutil.copytree(SAMPLE, SCRATCH / "fleet" / f"db{server}")
        for log in (SCRATCH / "fleet" / f"db{server}").iterdir():
            log.rename(log.with_stem(f"db{server}-bin"))
    yield line("500 streams of 1.3 MB", timed(COMMAND, "analyze", SCRATCH / "fleet", "--out", SCRATCH / "fleet-out"))
    run = timed(COMMAND, "report", SCRATCH / "fleet-out", "--html", SCRATCH / "fleet.html")
    yield line(f"their report ({(SCRATCH / 'fleet.html').stat().st_size / 1e6:.2f} MB)", run)


SECTIONS = (
    main_job,
    other_options,
    first_run,
    other_workloads,
    quick_commands,
    other_forms,
    live_server,
    many_files,
    fleet_report,
)

if __name__ == "__main__":
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir(parents=True)
    timed(COMMAND, "analyze", SAMPLE)
    settle(cache_folder())
    print("| Work | Time | Memory | Beside | Times as fast |\n|---|---|---|---|---|")
    for section in SECTIONS:
        for row in section() if section.__name__ in sys.argv[1:] or not sys.argv[1:] else ():
            print(row, flush=True)
