from typing import Any

from mtsanalyze.cli import output
from mtsanalyze.cli.command import command
from mtsanalyze.records import options as o
from mtsanalyze.records.options import Group, Option, flag
from mtsanalyze.records.settings import Cluster, Input
from mtsanalyze.support import values as v


@command(
    "URL...",
    out=Option("out", "DIR", v.path, "Keep the days here, for the trend. A later run fetches only what is new."),
    html=o.HTML,
    format=o.TABLE_OR_JSON,
    all_steps=flag("all-steps", "Show every replica's steps, even where they do not fit the screen."),
    hours=Option("hours", "N", v.whole, "Read the logs of so many hours [default: 24]."),
    max_bytes=Option("max-bytes", "BYTES", v.size, "Read no more of each server's logs [default: 2G]."),
    max_lag=o.MAX_LAG,
    accept=o.ACCEPT,
    platform=Option("platform", "NAME", v.keyword, "self-managed, rds, aurora, cloud-sql or azure [default: as seen]."),
    input=Group(
        Input,
        max_read_rate=Option("max-read-rate", "BYTES", v.size, "Fetch no more than this each second [default: 20M]."),
        temp_dir=Option("temp-dir", "DIR", v.path, "Where temporary files go."),
        login=o.LOGIN,
    ),
    cluster=Group(Cluster, cores=Option("cores", "N", v.whole, "Use no more cores than this."), verbose=o.VERBOSE),
)
def check(paths: list[str], format: str = "table", all_steps: bool = False, **options: Any) -> None:
    """Whether these replicas are at risk, and the one thing to do.

    Give a source and its replicas, in any order. It only reads, and connects to no other server.

    Examples:
      mtsanalyze check mysql://dba@source mysql://dba@replica1 mysql://dba@replica2
      mtsanalyze check mysql://dba@source mysql://dba@replica --out checks --html check.html
    """
    from mtsanalyze.api.check import check
    from mtsanalyze.report.terminal.check import render

    with output.progress(hidden=options["cluster"].verbose) as progress:
        found = check(paths, **options, progress=progress)
    output.warn(found.warnings)
    if format == "json":
        output.show_json(found)
    else:
        output.show(render(found, options.get("html"), all_steps))
