from typing import TYPE_CHECKING

from mtsanalyze.cli import options as o
from mtsanalyze.cli.command import command

if TYPE_CHECKING:
    from mtsanalyze.cli.given import Given


@command(
    "PATH...",
    o.output_format("table", "json"),
    o.CURVE_WORKERS,
    *o.REPLICA,
    *o.CALIBRATION,
    *o.SOURCE[1:],
    *o.RANGE,
    *o.INPUT,
    *o.SPARK,
)
def whatif(paths: list[str], given: "Given") -> None:
    """The curve under each tracking policy and each fix, side by side.

    Examples:
      mtsanalyze whatif /var/lib/mysql --schema schema.sql
      mtsanalyze whatif binlog.000042 --workers 4,16 --format json
    """
    from mtsanalyze.api.analyze import whatif
    from mtsanalyze.cli import output
    from mtsanalyze.report.terminal import scenarios

    options = given.pipeline
    with output.progress(hidden=given["verbose"]) as progress:
        summary = whatif(paths, **options, progress=progress)
    output.warn(summary.warnings)
    if given["format"] == "json":
        streams = [{"name": stream.name, "scenarios": stream.scenarios} for stream in summary.streams]
        output.show_json(
            {
                "scenarios": summary.scenarios,
                "streams": streams,
                **{name: getattr(summary, name) for name in ("settings", "notes", "warnings")},
            }
        )
    else:
        output.show(scenarios.render(summary))
