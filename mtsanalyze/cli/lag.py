from typing import Any

from mtsanalyze.cli import metrics, output
from mtsanalyze.cli.command import command
from mtsanalyze.records import options as o
from mtsanalyze.records.options import Option
from mtsanalyze.support import values as v


@command(
    "REPLICA_PATH...",
    source_log=Option("source-log", "PATH", v.path, "The source's logs of the same time.", repeatable=True),
    max_lag=o.MAX_LAG,
    replica_workers=Option("replica-workers", "N", v.whole, "The workers that it ran [default: as its log shows]."),
    html=o.HTML,
    format=o.TABLE_OR_JSON,
    outlets=metrics.REPEATING_OPTIONS,
    replica=o.REPLICA,
    range=o.RANGE,
    input=o.INPUT,
)
def lag(paths: list[str], outlets: metrics.Outlets, format: str = "table", **options: Any) -> None:
    """The lag that a real replica had, and why.

    Examples:
      mtsanalyze lag /var/lib/mysql --html lag.html
      mtsanalyze lag replica-logs/ --source-log source-logs/ --schema schema.sql --max-lag 5
      mtsanalyze lag mysql://monitor@replica
    """
    from mtsanalyze.api.lag import lag
    from mtsanalyze.records.lag import Lag
    from mtsanalyze.report.terminal import incidents

    def look() -> Lag:
        with output.progress() as progress:
            return lag(paths, **options, progress=progress)

    for found in metrics.of_lag(outlets, paths, look):
        output.warn(found.warnings)
        if format == "json":
            output.show_json(found)
        else:
            output.show(incidents.render(found, options.get("html")))
