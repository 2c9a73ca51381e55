"""The manual is complete and true. `tests/services` runs those of its commands that need a server."""

import dataclasses
import re
import shlex
import typing
from pathlib import Path

import pytest

import mtsanalyze
import mtsanalyze.spark
from mtsanalyze import Comparison, Explanation, Inspection, JobPlan, Lag, MigrationPlan, Snapshot, Summary, Verdict
from mtsanalyze.cli.command import OPTIONS
from mtsanalyze.records.causes import CAUSES
from mtsanalyze.records.columns import SAVED_COLUMNS
from mtsanalyze.support.errors import ExitCode
from tests import manual
from tests.conftest import ROOT, SAMPLES, cli

REFERENCE = (ROOT / "docs/reference.md").read_text()
CI = (ROOT / ".ci/run").read_text()
each_page = pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)


@pytest.mark.parametrize("page", [page for page in manual.PAGES if any(manual.commands(page))], ids=lambda p: p.name)
def test_commands_run_and_print_what_is_shown(page, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    manual.copy_samples()
    for command, shown in manual.commands(page):
        if command.startswith("make "):
            assert re.search(rf"^[^#]*\bmake (.* )?{command.split()[1]}( |$)", CI, re.MULTILINE)
        elif manual.service_of(command):
            continue
        elif "|" in command or "--cores" in command:  # the latter would pin this process
            manual.in_shell(command)
        else:
            program, *arguments = shlex.split(command)
            ran = cli(*arguments)
            assert (program, ran.code) == ("mtsanalyze", int("REGRESSION" in (shown or ""))), (command, ran.err)
            printed = "".join(f"{line.rstrip()}\n" for line in ran.out.splitlines())
            if page.name == "README.md":  # it shows only how the output begins
                assert printed.startswith(shown.removesuffix("...\n"))
            else:
                assert shown in (None, printed), printed


def test_the_library_example_runs(capsys):
    manual.copy_samples()
    _, example = manual.blocks(ROOT / "docs/spark.md", "python")
    exec(example, {})
    assert "8 shop.invoice_numbers" in capsys.readouterr().out


def test_the_settings_example_is_read(saved):
    Path("setup.cfg").write_text(*manual.blocks(ROOT / "docs/gate.md", "ini"))
    Path("replication-baseline.json").write_bytes((saved / "after/summary.json").read_bytes())
    assert [check["limit"] for check in cli("gate", saved / "after", "--format", "json").json["checks"]] == [15, 2]


def test_commands_options_and_exit_codes_are_documented():
    assert [name for name in OPTIONS if f"| `{name} " not in REFERENCE] == []
    documented = {name.removeprefix("no-") for name in re.findall(r"`--([a-z-]+)", REFERENCE)}
    declared = {option.name for options in OPTIONS.values() for option in options}
    assert documented == declared | {"version", "install-completion"}
    assert [code for code in ExitCode if f"| {code.value} |" not in REFERENCE] == []


def keys_of(kind):
    if dataclasses.is_dataclass(kind):
        for name, inner in typing.get_type_hints(kind).items():
            yield from (name, *keys_of(inner))
    for inner in typing.get_args(kind):
        yield from keys_of(inner)


def test_columns_keys_causes_and_exports_are_documented():
    results = (Summary, Lag, JobPlan, MigrationPlan, Comparison, Verdict, Explanation, Inspection, Snapshot)
    keys = {key for result in (*results, mtsanalyze.Check) for key in keys_of(result)}
    exported = [*mtsanalyze.__all__, *mtsanalyze.spark.__all__]
    for page, names in ("reference", {*keys, *SAVED_COLUMNS}), ("causes", CAUSES), ("spark", exported):
        quoted = re.findall(r"`([\w.-]+)", (ROOT / f"docs/{page}.md").read_text())
        assert sorted(set(names) - {step for path in quoted for step in path.split(".")}) == []


@each_page
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
        assert linked.exists()
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
    modules = [name.replace(".", "/") for name in re.findall(r"python -m ([\w.]+)", text)]
    for path in *re.findall(r"`([\w/]+\.py)`", text), *modules:
        assert any((root / path).exists() or (root / f"{path}.py").exists() for root in (ROOT, ROOT / "mtsanalyze"))
    assert set(re.findall(r"`make ([\w-]+)`", text)) <= set(
        re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    )


def test_the_readme_lists_every_page():
    readme, *pages = manual.PAGES
    assert [page.name for page in pages if f"({page.relative_to(ROOT)})" not in readme.read_text()] == []


def test_the_diagram_has_every_package():
    (diagram,) = manual.blocks(ROOT / "docs/architecture.md", "text")
    packages = {path.parent.name for path in ROOT.glob("mtsanalyze/*/__init__.py")}
    assert set(re.findall(r"(\w+)/", diagram)) == packages


def test_the_example_baseline_is_current():
    cli("gate", SAMPLES / "before", "--baseline", "baseline.json", "--update-baseline")
    assert Path("baseline.json").read_text() == (ROOT / "reports/baseline.json").read_text()
