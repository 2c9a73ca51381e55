import itertools
import sys
from typing import Any

from mtsanalyze.cli import metrics, output
from mtsanalyze.cli.command import command, exactly
from mtsanalyze.records import options as o
from mtsanalyze.records.options import Option
from mtsanalyze.records.settings import check_between
from mtsanalyze.support import values as v
from mtsanalyze.support.plain_text import plain_json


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
