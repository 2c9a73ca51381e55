from typing import TYPE_CHECKING

from mtsanalyze.cli import options as o
from mtsanalyze.cli import values as v
from mtsanalyze.cli.command import command

if TYPE_CHECKING:
    from mtsanalyze.cli.given import Given


@command(
    "PATH...|DIR",
    o.Option("out", "DIR", v.path, "Save the analysis. A later run with the same DIR reads only what is new."),
    o.HTML,
    o.output_format("table", "json"),
    o.Option("keep-history", "", v.flag, "Keep the figures of logs that have since been purged."),
    o.Option("replica", "URL", str, "A live replica, whose backlog, settings and pace are to be used."),
    o.CURVE_WORKERS,
    *(*o.REPLICA, *o.CALIBRATION, o.SAVE_CALIBRATION, o.MAX_LAG, *o.SOURCE, *o.RANGE, *o.INPUT, *o.SPARK),
)
def analyze(paths: list[str], given: "Given") -> None:
    """How many workers to run, and what stands in the way.

    Given a saved analysis, it models that again with other replica settings.

    Examples:
      mtsanalyze analyze /var/lib/mysql
      mtsanalyze analyze /var/lib/mysql --out analysis --html report.html
      mtsanalyze analyze analysis --no-preserve-commit-order --measured 1=95
      mtsanalyze analyze mysql://dba@source --replica mysql://dba@replica
    """
    from mtsanalyze.api.analyze import analyze
    from mtsanalyze.cli import output
    from mtsanalyze.report.terminal import analysis

    options = given.pipeline | given.named(
        "out", "html", "keep-history", "save-calibration", "max-lag", live_replica="replica"
    )
    with output.progress(hidden=given["verbose"]) as progress:
        result = analyze(paths, **options, keep_transactions=False, progress=progress)
    output.warn(result.summary.warnings)
    if result.history_let_go:
        output.warn([f"without --keep-history, the figures of purged logs ({result.history_let_go:,}) were let go."])
    if given["format"] == "json":
        output.show_json(result.summary)
    else:
        output.show(analysis.render(result.summary, given["out"], given["html"]))
