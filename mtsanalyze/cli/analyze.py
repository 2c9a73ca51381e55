from typing import Any

from mtsanalyze.cli import output
from mtsanalyze.cli.command import command
from mtsanalyze.records import options as o
from mtsanalyze.records.options import Option, flag
from mtsanalyze.support import values as v


@command(
    "PATH...|DIR",
    out=Option("out", "DIR", v.path, "Save the analysis. A later run with the same DIR reads only what is new."),
    html=o.HTML,
    format=o.TABLE_OR_JSON,
    all_steps=flag("all-steps", "Show the steps for every cause and limit, not only for the first."),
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
def analyze(paths: list[str], format: str = "table", all_steps: bool = False, **options: Any) -> None:
    """How many workers to run, and what stands in the way.

    Given a saved analysis, it models that again with other replica settings.

    Examples:
      mtsanalyze analyze /var/lib/mysql
      mtsanalyze analyze /var/lib/mysql --out analysis --html report.html
      mtsanalyze analyze /var/lib/mysql --replica-log replica-logs/
      mtsanalyze analyze analysis --no-preserve-commit-order --measured 1=95
      mtsanalyze analyze mysql://dba@source --replica mysql://dba@replica
    """
    from mtsanalyze.api.analyze import analyze
    from mtsanalyze.report.terminal import analysis

    with output.progress(hidden=options["cluster"].verbose) as progress:
        result = analyze(paths, **options, keep_transactions=False, progress=progress)
    output.warn(result.summary.warnings)
    if result.history_let_go:
        output.warn([f"the figures of purged logs ({result.history_let_go:,}) were let go."])
    if format == "json":
        output.show_json(result.summary)
    else:
        output.show(analysis.render(result.summary, options.get("out"), options.get("html"), all_steps))
