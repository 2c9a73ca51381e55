from typing import TYPE_CHECKING

from mtsanalyze.cli import options as o
from mtsanalyze.cli import values as v
from mtsanalyze.cli.command import command

if TYPE_CHECKING:
    from mtsanalyze.cli.given import Given


@command(
    "ANALYSIS ANALYSIS",
    o.HTML,
    o.output_format("table", "json"),
    o.Option("workers", "N", v.whole, "The worker count of the headline [default: the analyses' --max-workers]."),
)
def compare(paths: list[str], given: "Given") -> None:
    """Two saved analyses, before and after.

    Examples:
      mtsanalyze compare last-week this-week
      mtsanalyze compare baseline.json analysis --html comparison.html
    """
    from mtsanalyze.api.report import compare
    from mtsanalyze.cli import output
    from mtsanalyze.report.terminal import comparison
    from mtsanalyze.saved.documents import as_baseline

    before, after = output.exactly(2, paths, "two analyses")
    compared = compare(before, after, **given.named("html", "workers"))
    if given["format"] == "json":
        output.show_json(
            vars(compared) | {"before": as_baseline(compared.before), "after": as_baseline(compared.after)}
        )
    else:
        output.show(comparison.render(compared))
