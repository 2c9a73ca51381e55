from typing import Any

from mtsanalyze.cli import output
from mtsanalyze.cli.command import command
from mtsanalyze.records import options as o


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
