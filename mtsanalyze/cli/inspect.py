import contextlib
from typing import Any

from mtsanalyze.cli import output
from mtsanalyze.cli.command import command
from mtsanalyze.records import options as o


@command("PATH...", format=o.TABLE_OR_JSON, range=o.RANGE, input=o.INPUT)
def inspect(paths: list[str], format: str = "table", **options: Any) -> None:
    """What the files are: versions, ranges, origin servers, damage.

    Examples:
      mtsanalyze inspect /var/lib/mysql
      mtsanalyze inspect backup.tar.gz --format json
    """
    from mtsanalyze.api.inspect import examine
    from mtsanalyze.report.terminal import inspection

    found, obstacle = examine(paths, **options)
    with contextlib.suppress(output.ReaderGone):  # damage still decides the exit code
        if format == "json":
            output.show_json(found)
        else:
            output.show(inspection.render(found))
    output.warn([warning for warning in found.warnings if not obstacle or warning != obstacle.warning])
    if obstacle:
        raise obstacle.refusal
