import sys
from typing import TYPE_CHECKING

from mtsanalyze.cli import options as o
from mtsanalyze.cli.command import command

if TYPE_CHECKING:
    from mtsanalyze.cli.given import Given


@command("PATH...", o.output_format("table", "csv", "jsonl"), *o.RANGE, *o.SOURCE, *o.INPUT)
def transactions(paths: list[str], given: "Given") -> None:
    """A row per transaction, in log order.

    Examples:
      mtsanalyze transactions binlog.000042 | head
      mtsanalyze transactions /var/lib/mysql --start-datetime '2026-03-01 14:00' --format csv
      mysqlbinlog binlog.000042 | mtsanalyze transactions - --format jsonl
    """
    from mtsanalyze.api.transactions import transactions
    from mtsanalyze.cli import output
    from mtsanalyze.report import rows

    found = transactions(paths, range=given.range, input=given.input, source=given.source)
    for text in rows.FORMATS[given["format"] or "table"](found):
        sys.stdout.buffer.write(text)
        sys.stdout.buffer.flush()
    output.warn(found.warnings)
