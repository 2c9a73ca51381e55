from typing import Any

from mtsanalyze.cli import output
from mtsanalyze.cli.command import command
from mtsanalyze.records import options as o
from mtsanalyze.records.options import Group, Option
from mtsanalyze.records.settings import Replica
from mtsanalyze.support import values as v


@command(
    "PATH...",
    position=Option("position", "[FILE:]POS", str, "Any offset inside the transaction."),
    gtid=Option("gtid", "GTID", str, "The transaction with this GTID."),
    sequence_number=Option("sequence-number", "N", v.whole, "The transaction with this sequence_number."),
    time=Option("time", "TIME", v.moment, "The first transaction that committed at or after this time."),
    replica_status=o.REPLICA_STATUS,
    format=o.TABLE_OR_JSON,
    stream=o.STREAM,
    replica=Group(Replica, checkpoint_group=o.CHECKPOINT_GROUP, parallel_mode=o.PARALLEL_MODE),
    source=o.SOURCE,
    input=o.INPUT,
)
def explain(paths: list[str], format: str = "table", **options: Any) -> None:
    """Parallelism at one place, with the working shown.

    Examples:
      mtsanalyze explain /var/lib/mysql --position binlog.000042:123456
      mtsanalyze explain binlog.000042 --sequence-number 870
      mysql -e 'SHOW REPLICA STATUS' | mtsanalyze explain logs/ --replica-status -
    """
    from mtsanalyze.api.explain import explain

    found = explain(paths, **options)
    output.warn(found.warnings)
    if format == "json":
        working = {name: value for name, value in vars(found).items() if name != "transaction"}
        output.show_json(found.transaction | working)
    else:
        from mtsanalyze.report.terminal import explanation

        output.show(explanation.render(found))
