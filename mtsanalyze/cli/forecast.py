from typing import Any

from mtsanalyze.cli import output
from mtsanalyze.cli.command import command
from mtsanalyze.records import options as o
from mtsanalyze.records.options import Option
from mtsanalyze.support import values as v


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
    from mtsanalyze.report.terminal import lag

    with output.progress(hidden=options["cluster"].verbose) as progress:
        made = forecast(paths, **options, progress=progress)
    output.warn(made.warnings)
    if format == "json":
        output.show_json(made)
    else:
        output.show(lag.render(made, made.settings))
