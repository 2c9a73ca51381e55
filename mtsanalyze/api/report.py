"""`report` and `compare`. Neither needs Java or the logs."""

from mtsanalyze.advice import steps
from mtsanalyze.api.result import Analysis, load
from mtsanalyze.gate import comparison
from mtsanalyze.records.results import Comparison
from mtsanalyze.records.summary import Summary
from mtsanalyze.saved import documents
from mtsanalyze.support import files
from mtsanalyze.support.files import PathLike

Given = Analysis | Summary | PathLike


def summary_of(given: Given) -> Summary:
    """Whatever it came from, its steps are made anew."""
    if isinstance(given, Analysis):
        return steps.rebuilt(given.summary)
    return steps.rebuilt(given if isinstance(given, Summary) else documents.load_summary(given))


def report(analysis: Given, *, html: PathLike | None = None) -> str:
    """Return the HTML report, which is also written to `html` if that is given."""
    if html:
        files.check_writable(html)
    if isinstance(analysis, Summary):
        analysis = Analysis(analysis)
    elif not isinstance(analysis, Analysis):
        analysis = load(analysis)
    from mtsanalyze.report.html import pages

    page = pages.report_page(analysis.summary, analysis.log_paths)
    if html:
        files.write_whole(html, page)
    return page


def compare(before: Given, after: Given, *, html: PathLike | None = None, workers: int | None = None) -> Comparison:
    if html:
        files.check_writable(html)
    compared = comparison.compare(summary_of(before), summary_of(after), workers)
    if html:
        from mtsanalyze.report.html import pages

        files.write_whole(html, pages.comparison_page(compared))
    return compared
