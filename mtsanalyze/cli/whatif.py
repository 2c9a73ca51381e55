from typing import Any

from mtsanalyze.cli import output
from mtsanalyze.cli.command import command
from mtsanalyze.records import options as o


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
