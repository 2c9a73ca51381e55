import os
from typing import TYPE_CHECKING, Any

from mtsanalyze.cli import output
from mtsanalyze.cli.command import command
from mtsanalyze.cli.plan import MIGRATION, TABLE_ROWS
from mtsanalyze.records import options as o
from mtsanalyze.records.options import Group, Option, flag
from mtsanalyze.records.settings import Thresholds
from mtsanalyze.support import files
from mtsanalyze.support import values as v
from mtsanalyze.support.errors import MtsError

if TYPE_CHECKING:
    from mtsanalyze.records.results import Verdict

_THRESHOLDS = Group(
    Thresholds,
    workers=Option(
        "workers", "N", v.whole, "Judge the speedup with so many workers [default: the baseline's recommendation]."
    ),
    max_drop=Option("max-drop", "PERCENT", v.percent, "Fail on a larger drop that is also beyond noise [default: 10]."),
    min_speedup=Option("min-speedup", "X", v.factor, "Fail below this speedup."),
    max_serialization_share=Option(
        "max-serialization-share", "PERCENT", v.percent, "Fail if more transactions are serialization points."
    ),
    max_lag=Option(
        "max-lag", "SECONDS", v.seconds, "Fail if the lag passes this, or would go on growing. Needs a calibration."
    ),
    requests=Option("requests", "N", v.whole, "How many units of work the load test did. A baseline keeps it."),
    max_growth=Option(
        "max-growth", "PERCENT", v.percent, "Fail if the work for each request grows by more [default: 25]."
    ),
    min_transactions=Option("min-transactions", "N", v.whole, "Give no verdict on fewer [default: 500]."),
)


@command(
    "[PATH...|ANALYSIS]",
    baseline=Option("baseline", "ANALYSIS", v.path, "What to compare with."),
    update_baseline=flag("update-baseline", "Write the baseline from this run."),
    migration=MIGRATION,
    table_rows=TABLE_ROWS,
    thresholds=_THRESHOLDS,
    format=o.output_format("table", "json", "markdown"),
    junit=Option("junit", "FILE", v.path, "Write the verdict as JUnit XML."),
    markdown=Option("markdown", "FILE", v.path, "Write the verdict as Markdown, for a pull request."),
    replica=o.CALIBRATED_REPLICA,
    source=o.SOURCE,
    range=o.RANGE,
    input=o.INPUT,
    cluster=o.CLUSTER,
)
def gate(paths: list[str], format: str = "table", junit: str = "", markdown: str = "", **options: Any) -> int:
    """The CI verdict: exit 0 for a pass, 1 for a regression, 2 for no verdict.

    Examples:
      mtsanalyze gate ci-logs/ --baseline baseline.json --update-baseline
      mtsanalyze gate ci-logs/ --baseline baseline.json --workers 16 --junit gate.xml
      mtsanalyze gate analysis --min-speedup 4
      mtsanalyze gate --migration migrations/*.sql --baseline production.json
    """
    from mtsanalyze.api.gate import gate
    from mtsanalyze.records.results import NO_VERDICT
    from mtsanalyze.report import verdict as forms

    if options.get("migration"):  # a shell's wildcard puts several files after the one option
        options["migration"], paths = [*options["migration"], *paths], []
    for path in filter(None, (junit, markdown)):
        files.check_writable(path)
    with output.progress(hidden=options["cluster"].verbose) as progress:
        verdict = gate(paths, **options, progress=progress)
    if junit:
        files.write_whole(junit, forms.junit(verdict))
    if markdown:
        files.write_whole(markdown, forms.markdown(verdict))
    output.warn(verdict.warnings)
    _write_step_summary(verdict)
    # The exit code is the verdict, whatever becomes of the output.
    try:
        if format == "json":
            output.show_json(verdict)
        elif format == "markdown":
            output.write(forms.markdown(verdict))
        elif verdict.verdict != NO_VERDICT:
            output.write("\n".join(forms.lines(verdict)) + "\n")
        _annotate(verdict, on_stdout=format == "table")
    except output.ReaderGone:
        pass
    except output.CannotWrite as problem:
        output.warn([str(problem)])
    if verdict.verdict == NO_VERDICT:
        raise MtsError(f"no verdict: {verdict.reason}")
    return verdict.exit_code


def _write_step_summary(verdict: "Verdict") -> None:
    from mtsanalyze.report import verdict as forms

    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as summary:
                summary.write(forms.markdown(verdict))
        except OSError as problem:
            output.warn([f"the step summary cannot be written: {problem.strerror}."])


def _annotate(verdict: "Verdict", on_stdout: bool) -> None:
    from mtsanalyze.report import verdict as forms

    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    for line in forms.annotations(verdict):
        if on_stdout:
            output.write(line + "\n")
        else:
            output.tell(line)
