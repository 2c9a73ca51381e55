from typing import Any

from mtsanalyze.cli import output
from mtsanalyze.cli.command import command, exactly
from mtsanalyze.records import options as o
from mtsanalyze.records.options import Option
from mtsanalyze.support import values as v


@command(
    "ANALYSIS ANALYSIS",
    html=o.HTML,
    format=o.TABLE_OR_JSON,
    workers=Option("workers", "N", v.whole, "The worker count of the headline [default: the analyses' --max-workers]."),
)
def compare(paths: list[str], format: str = "table", **options: Any) -> None:
    """Two saved analyses, before and after.

    Examples:
      mtsanalyze compare last-week this-week
      mtsanalyze compare baseline.json analysis --html comparison.html
    """
    from mtsanalyze.api.report import compare
    from mtsanalyze.report.terminal import comparison
    from mtsanalyze.saved.documents import as_baseline

    before, after = exactly(2, paths, "two analyses")
    compared = compare(before, after, **options)
    if format == "json":
        shortened = {"before": as_baseline(compared.before), "after": as_baseline(compared.after)}
        output.show_json(vars(compared) | shortened)
    else:
        output.show(comparison.render(compared))
