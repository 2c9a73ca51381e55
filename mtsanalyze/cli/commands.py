"""The commands. Each is its options, a call of its twin in `api/`, and the printing of the result.

They import what they need only when they run, which keeps `--help` quick. The longer ones have files of their own.
"""

import contextlib
import itertools
import sys
from typing import Any

from mtsanalyze.cli import check, gate, lag, metrics, output, plan  # noqa: F401 (importing a command registers it)
from mtsanalyze.cli.command import command, exactly
from mtsanalyze.records import options as o
from mtsanalyze.records.options import Group, Option, flag
from mtsanalyze.records.settings import Replica, check_between
from mtsanalyze.support import values as v
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.plain_text import plain_json


@command(
    "PATH...|DIR",
    out=Option("out", "DIR", v.path, "Save the analysis. A later run with the same DIR reads only what is new."),
    html=o.HTML,
    format=o.TABLE_OR_JSON,
    finding=Option("finding", "ID", str, "Show the evidence and the steps of one finding, or of `workers`."),
    all_steps=flag("all-steps", "Show every finding with its evidence and its steps."),
    accept=o.ACCEPT,
    keep_history=flag("keep-history", "Keep the figures of purged logs [default: as DIR does].", negatable=True),
    live_replica=Option("replica", "URL", str, "A live replica, whose backlog, settings and pace are to be used."),
    replica=o.REPLICA_CURVE,
    save_calibration=o.SAVE_CALIBRATION,
    max_lag=o.MAX_LAG,
    source=o.SOURCE,
    range=o.RANGE,
    input=o.INPUT,
    cluster=o.CLUSTER,
)
def analyze(
    paths: list[str], format: str = "table", finding: str | None = None, all_steps: bool = False, **options: Any
) -> None:
    """Whether a replica is at risk, how many workers to run, and what stands in the way.

    Given a saved analysis, it models that again with other replica settings.

    Examples:
      mtsanalyze analyze /var/lib/mysql
      mtsanalyze analyze /var/lib/mysql --out analysis --html report.html
      mtsanalyze analyze /var/lib/mysql --replica-log replica-logs/
      mtsanalyze analyze analysis --no-preserve-commit-order --measured 1=95
      mtsanalyze analyze mysql://dba@source --replica mysql://dba@replica
    """
    from mtsanalyze.api.analyze import analyze
    from mtsanalyze.report.terminal import analysis, findings

    with output.progress(hidden=options["cluster"].verbose) as progress:
        result = analyze(paths, **options, keep_transactions=False, progress=progress)
    output.warn(result.summary.warnings)
    if result.history_let_go:
        output.warn([f"the figures of purged logs ({result.history_let_go:,}) were let go."])
    if format == "json":
        output.show_json(result.summary)
    elif finding:
        output.show(findings.one(finding, result.summary, result.log_paths))
    elif all_steps:
        saved = analysis.saved(options.get("out"), options.get("html"))
        output.show([*findings.every(result.summary, result.log_paths), *saved])
    else:
        output.show(analysis.render(result.summary, options.get("out"), options.get("html")))


@command(
    "PATH...",
    format=o.TABLE_OR_JSON,
    replica=o.REPLICA_CURVE,
    source=o.TRACKER_OR_CLUSTER,
    range=o.RANGE,
    input=o.INPUT,
    cluster=o.CLUSTER,
)
def whatif(paths: list[str], format: str = "table", **options: Any) -> None:
    """The curve under each tracking policy and each fix, side by side.

    For MariaDB, it sets the values of slave_parallel_mode side by side.
    With --replica-log, it also prices an index on the replica, and relaxed durability there.

    Examples:
      mtsanalyze whatif /var/lib/mysql --schema schema.sql
      mtsanalyze whatif /var/lib/mysql --schema schema.sql --replica-log replica-logs/
      mtsanalyze whatif binlog.000042 --workers 4,16 --format json
    """
    from mtsanalyze.api.analyze import whatif
    from mtsanalyze.report.terminal import scenarios

    with output.progress(hidden=options["cluster"].verbose) as progress:
        summary = whatif(paths, **options, progress=progress)
    output.warn(summary.warnings)
    if format == "json":
        output.show_json(
            {
                "scenarios": summary.scenarios,
                "streams": [
                    {"name": stream.name, "applier": stream.applier, "scenarios": stream.scenarios}
                    for stream in summary.streams
                ],
                "applier": summary.applier,
                "settings": summary.settings,
                "calibration": summary.calibration,
                "notes": summary.notes,
                "warnings": summary.warnings,
            }
        )
    else:
        output.show(scenarios.render(summary))


@command(
    "PATH...|DIR",
    workers=Option("workers", "N", v.whole, "The replica's workers."),
    live_replica=Option("replica", "URL", str, "A live replica, whose workers, settings, lag and pace are to be used."),
    save_calibration=o.SAVE_CALIBRATION,
    max_lag=o.MAX_LAG,
    backlog=Option("backlog", "SECONDS", v.seconds, "The lag to catch up from [default: the peak]."),
    format=o.TABLE_OR_JSON,
    replica=o.CALIBRATED_REPLICA,
    source=o.SOURCE,
    range=o.RANGE,
    input=o.INPUT,
    cluster=o.CLUSTER,
)
def forecast(paths: list[str], format: str = "table", **options: Any) -> None:
    """Lag over time, and how much more the replica can take.

    Examples:
      mtsanalyze forecast /var/lib/mysql --workers 8 --replica-log replica-logs/
      mtsanalyze forecast /var/lib/mysql --workers 8 --measured 4=1200/s
      mtsanalyze forecast analysis --workers 16 --calibration replica.json --max-lag 30
    """
    from mtsanalyze.api.forecast import forecast
    from mtsanalyze.report.terminal.lag import render

    with output.progress(hidden=options["cluster"].verbose) as progress:
        made = forecast(paths, **options, progress=progress)
    output.warn(made.warnings)
    if format == "json":
        output.show_json(made)
    else:
        output.show(render(made, made.settings))


@command(
    "ANALYSIS ANALYSIS",
    html=o.HTML,
    format=o.TABLE_OR_JSON,
    workers=Option("workers", "N", v.whole, "The worker count of the headline [default: the analyses' --max-workers]."),
)
def compare(paths: list[str], format: str = "table", **options: Any) -> None:
    """Two saved analyses, before and after.

    Examples:
      mtsanalyze compare last-week this-week
      mtsanalyze compare baseline.json analysis --html comparison.html
    """
    from mtsanalyze.api.report import compare
    from mtsanalyze.report.terminal import comparison
    from mtsanalyze.saved.documents import as_baseline

    before, after = exactly(2, paths, "two analyses")
    compared = compare(before, after, **options)
    if format == "json":
        shortened = {"before": as_baseline(compared.before), "after": as_baseline(compared.after)}
        output.show_json(vars(compared) | shortened)
    else:
        output.show(comparison.render(compared))


@command("DIR", html=o.HTML)
def report(paths: list[str], html: str = "") -> None:
    """The HTML report of a saved analysis, without the logs.

    Examples:
      mtsanalyze report analysis --html report.html
    """
    from mtsanalyze.api.report import report

    if not html:
        raise MtsError("report needs a file to write. Add --html FILE.")
    (path,) = exactly(1, paths, "one saved analysis")
    report(path, html=html)


@command(
    "PATH...",
    position=Option("position", "[FILE:]POS", str, "Any offset inside the transaction."),
    gtid=Option("gtid", "GTID", str, "The transaction with this GTID."),
    sequence_number=Option("sequence-number", "N", v.whole, "The transaction with this sequence_number."),
    time=Option("time", "TIME", v.moment, "The first transaction that committed at or after this time."),
    replica_status=o.REPLICA_STATUS,
    format=o.TABLE_OR_JSON,
    stream=o.STREAM,
    replica=Group(Replica, checkpoint_group=o.CHECKPOINT_GROUP, parallel_mode=o.PARALLEL_MODE),
    source=o.SOURCE,
    input=o.INPUT,
)
def explain(paths: list[str], format: str = "table", **options: Any) -> None:
    """Parallelism at one place, with the working shown.

    Examples:
      mtsanalyze explain /var/lib/mysql --position binlog.000042:123456
      mtsanalyze explain binlog.000042 --sequence-number 870
      mysql -e 'SHOW REPLICA STATUS' | mtsanalyze explain logs/ --replica-status -
    """
    from mtsanalyze.api.explain import explain

    found = explain(paths, **options)
    output.warn(found.warnings)
    if format == "json":
        working = {name: value for name, value in vars(found).items() if name != "transaction"}
        output.show_json(found.transaction | working)
    else:
        from mtsanalyze.report.terminal import explanation

        output.show(explanation.render(found))


@command("PATH...", format=o.output_format("table", "csv", "jsonl"), range=o.RANGE, source=o.SOURCE, input=o.INPUT)
def transactions(paths: list[str], format: str = "table", **options: Any) -> None:
    """A row per transaction, in log order.

    Examples:
      mtsanalyze transactions binlog.000042 | head
      mtsanalyze transactions /var/lib/mysql --start-datetime '2026-03-01 14:00' --format csv
      mysqlbinlog binlog.000042 | mtsanalyze transactions - --format jsonl
    """
    from mtsanalyze.api.transactions import transactions
    from mtsanalyze.report import rows

    found = transactions(paths, **options)
    for lines in rows.FORMATS[format](found):
        output.write(lines)
    output.warn(found.warnings)


@command("PATH...", format=o.TABLE_OR_JSON, range=o.RANGE, input=o.INPUT)
def inspect(paths: list[str], format: str = "table", **options: Any) -> None:
    """What the files are: versions, ranges, origin servers, damage.

    Examples:
      mtsanalyze inspect /var/lib/mysql
      mtsanalyze inspect backup.tar.gz --format json
    """
    from mtsanalyze.api.inspect import examine
    from mtsanalyze.report.terminal import inspection

    found, obstacle = examine(paths, **options)
    with contextlib.suppress(output.ReaderGone):  # damage still decides the exit code
        if format == "json":
            output.show_json(found)
        else:
            output.show(inspection.render(found))
    output.warn([warning for warning in found.warnings if not obstacle or warning != obstacle.warning])
    if obstacle:
        raise obstacle.refusal


@command(
    "PATH",
    interval=Option("interval", "SECONDS", v.seconds, "The time between two updates [default: 1]."),
    count=Option("count", "N", v.whole, "End after so many updates [default: at Ctrl-C]."),
    format=o.output_format("table", "jsonl"),
    outlets=metrics.OPTIONS,
    stream=o.STREAM,
    replica=o.REPLICA.plus(
        calibration=Option("calibration", "FILE", v.path, "A saved calibration, which gives the headroom.")
    ),
    input=o.INPUT,
)
def watch(
    paths: list[str], outlets: metrics.Outlets, format: str = "table", count: int | None = None, **options: Any
) -> None:
    """A live view of a server or of a growing folder.

    Examples:
      mtsanalyze watch mysql://dba@db1:3306
      mtsanalyze watch /var/lib/mysql --interval 10 --format jsonl
      mtsanalyze watch mysql://dba@db1 --interval 15 --calibration replica.json --metrics-port 9370
    """
    import msgspec

    from mtsanalyze.api.watch import watch
    from mtsanalyze.report.terminal import live

    check_between("--count", count, 1)
    (path,) = exactly(1, paths, "one server or folder")
    snapshots = metrics.of_watch(outlets, path, itertools.islice(watch(path, **options), count))
    if format == "jsonl":
        for snapshot in snapshots:
            output.write(plain_json(msgspec.json.encode(snapshot).decode()) + "\n")
    elif sys.stdout.isatty():
        live.show(snapshots)
    else:
        for snapshot in snapshots:
            output.write(live.line(snapshot) + "\n")
