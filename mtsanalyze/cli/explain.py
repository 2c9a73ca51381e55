from typing import TYPE_CHECKING

from mtsanalyze.cli import options as o
from mtsanalyze.cli import values as v
from mtsanalyze.cli.command import command

if TYPE_CHECKING:
    from mtsanalyze.cli.given import Given


@command(
    "PATH...",
    o.Option("position", "[FILE:]POS", str, "Any offset inside the transaction."),
    o.Option("gtid", "GTID", str, "The transaction with this GTID."),
    o.Option("sequence-number", "N", v.whole, "The transaction with this sequence_number."),
    o.Option("time", "TIME", v.moment, "The first transaction that committed at or after this time."),
    *(o.REPLICA_STATUS, o.output_format("table", "json"), o.STREAM, o.CHECKPOINT_GROUP, *o.SOURCE, *o.INPUT),
)
def explain(paths: list[str], given: "Given") -> None:
    """Parallelism at one place, with the working shown.

    Examples:
      mtsanalyze explain /var/lib/mysql --position binlog.000042:123456
      mtsanalyze explain binlog.000042 --sequence-number 870
      mysql -e 'SHOW REPLICA STATUS\\G' | mtsanalyze explain logs/ --replica-status -
    """
    from mtsanalyze.api.explain import explain
    from mtsanalyze.cli import output

    place = given.named("position", "gtid", "sequence-number", "time", "stream")
    found = explain(
        paths,
        **place,
        replica_status=given.replica_status,
        input=given.input,
        source=given.source,
        replica=given.replica,
    )
    output.warn(found.warnings)
    if given["format"] == "json":
        output.show_json(
            found.transaction | {name: value for name, value in vars(found).items() if name != "transaction"}
        )
    else:
        from mtsanalyze.report.terminal import explanation

        output.show(explanation.render(found))
