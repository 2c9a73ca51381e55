from mtsanalyze.cli.command import command, exactly
from mtsanalyze.records import options as o
from mtsanalyze.support.errors import MtsError


@command("DIR", html=o.HTML)
def report(paths: list[str], html: str = "") -> None:
    """The HTML report of a saved analysis, without the logs.

    Examples:
      mtsanalyze report analysis --html report.html
    """
    from mtsanalyze.api.report import report

    if not html:
        raise MtsError("report needs a file to write. Add --html FILE.")
    (path,) = exactly(1, paths, "one saved analysis")
    report(path, html=html)
