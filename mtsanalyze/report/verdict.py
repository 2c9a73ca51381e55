"""The gate's verdict as text, Markdown, JUnit XML and GitHub's annotations."""

from collections.abc import Iterator
from xml.etree import ElementTree

from mtsanalyze.records import appliers
from mtsanalyze.records.results import NO_VERDICT, PASSED, REGRESSION, Verdict
from mtsanalyze.report import markdown as as_markdown
from mtsanalyze.report import wording, writers
from mtsanalyze.support.plain_text import plain

_TITLES = {PASSED: "Pass", REGRESSION: "Regression", NO_VERDICT: "No verdict"}


def _work(verdict: Verdict) -> list[str]:
    per_request = any(check.name == "max-growth" for check in verdict.checks)
    return [writers.work(grown, per_request) for grown in verdict.work]


def _remarks(verdict: Verdict) -> list[str]:
    """These are what a pass must not hide."""
    return [*_work(verdict), *verdict.notes, *_warnings(verdict)]


def _warnings(verdict: Verdict) -> list[str]:
    """A terminal gets these on standard error, which a reader of the other forms never sees."""
    return [f"Warning: {warning}" for warning in verdict.warnings]


def _evidence(verdict: Verdict) -> Iterator[str]:
    has_baseline = any(check.name in ("max-drop", "max-growth") for check in verdict.checks)
    yield from _work(verdict)
    for cause in verdict.causes[:5]:
        label = "New cause" if has_baseline else "Cause"
        yield (
            f"{label}: {wording.cause(cause)} ({cause.cause}), {wording.share(cause.time_lost_share)} of the time. "
            f"{cause.remedy}"
        )
    for grown in verdict.writers:
        yield writers.change(grown, has_baseline)
    for table in verdict.tables[:5]:
        by_time = table.time_lost_share.after != table.time_lost_share.before
        change = table.time_lost_share if by_time else table.serialization_share
        what = "time lost" if by_time else "serialization points"
        was = f"{wording.share(change.before)} -> " if has_baseline else ""
        first = wording.position(table.first)
        yield f"Table {table.table}: {what} {was}{wording.share(change.after)}, first at {first}"
    if verdict.first:
        yield f"First position: {wording.position(verdict.first)}; `mtsanalyze explain LOGS --position` shows it."
    if verdict.applier:
        yield f"Modelled: {appliers.named(verdict.applier).title}."
    yield from verdict.notes
    if any(check.name.startswith(("max-drop", "max-growth")) and not check.passed for check in verdict.checks):
        yield "If the change is intended, accept it with --update-baseline, and commit that file."


def lines(verdict: Verdict) -> list[str]:
    found = [f"{_TITLES[verdict.verdict].upper()}: {verdict.reason}"]
    for check in verdict.checks:
        if check.file or len(verdict.checks) > 1:
            place = f"{check.name}: " if check.file else ""
            found.append(f"  {'ok  ' if check.passed else 'FAIL'}  {place}{check.message}")
    found += [f"  {line}" for line in _evidence(verdict)]
    return [plain(line) for line in found]


def markdown(verdict: Verdict) -> str:
    subject = "Migrations" if any(check.file for check in verdict.checks) else "Replication parallelism"
    title = f"### {subject}: {_TITLES[verdict.verdict].lower()}"
    found = [title, "", as_markdown.text(wording.capital(verdict.reason)), ""]
    if verdict.checks:
        found += ["| Check | Result | |", "|---|---|---|"]
        for check in verdict.checks:
            result = "passed" if check.passed else "**failed**"
            found.append(f"| {as_markdown.text(check.name)} | {result} | {as_markdown.text(check.message)} |")
        found.append("")
    found += [f"- {as_markdown.text(line)}" for line in (*_evidence(verdict), *_warnings(verdict))]
    return "\n".join(found) + "\n"


def junit(verdict: Verdict) -> str:
    counts = {
        "name": "mtsanalyze",
        "tests": str(len(verdict.checks) or 1),
        "failures": str(sum(not check.passed for check in verdict.checks)),
        "errors": "1" if verdict.verdict == NO_VERDICT else "0",
    }
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts)
    for check in verdict.checks:
        case = _add_case(suite, check.name)
        if check.passed:
            ElementTree.SubElement(case, "system-out").text = "\n".join(map(plain, (check.message, *_remarks(verdict))))
        else:
            failure = ElementTree.SubElement(case, "failure", message=plain(check.message))
            failure.text = "\n".join(map(plain, (check.message, *_evidence(verdict), *_warnings(verdict))))
    if not verdict.checks:
        case = _add_case(suite, "verdict")
        if verdict.verdict == NO_VERDICT:
            ElementTree.SubElement(case, "error", message=plain(verdict.reason))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def _add_case(suite: ElementTree.Element, name: str) -> ElementTree.Element:
    return ElementTree.SubElement(suite, "testcase", classname="mtsanalyze.gate", name=plain(name))


def annotations(verdict: Verdict) -> Iterator[str]:
    def annotation(level: str, *text: str) -> str:
        message = "%0A".join(map(_escaped, text))
        return f"::{level} title=mtsanalyze {_TITLES[verdict.verdict].lower()}::{message}"

    if verdict.verdict != PASSED:
        yield annotation("error", verdict.reason, *_evidence(verdict), *_warnings(verdict))
    elif remarks := _remarks(verdict):
        yield annotation("warning", *remarks)
    for check in verdict.checks:
        if check.file and not check.passed:
            file = _escaped(check.file).replace(":", "%3A").replace(",", "%2C")
            yield f"::error file={file},line={check.line or 1}::{_escaped(check.message)}"


def _escaped(text: str) -> str:
    return plain(text).replace("%", "%25")
