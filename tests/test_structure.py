"""Imports point one way, and every command has its library twin."""

import ast
import graphlib
from collections import Counter

import pytest

import mtsanalyze
from mtsanalyze.cli.command import OPTIONS
from tests.conftest import ROOT

PACKAGE = ROOT / "mtsanalyze"
BASE = {"support", "mysql", "records"}
# What each package may import, besides itself.
MAY_IMPORT = {
    "support": set(),
    "mysql": {"support"},
    "records": {"support", "mysql"},
    "binlog": BASE,
    "logs": BASE | {"binlog"},
    "advice": BASE,
    "preflight": BASE | {"advice"},
    "model": BASE,
    "saved": BASE | {"advice", "logs", "model"},
    "scan": BASE | {"binlog", "logs", "model", "advice", "preflight", "saved"},
    "spark": BASE | {"binlog", "logs", "model", "advice", "saved", "scan"},
    "diagnosis": BASE | {"advice", "model"},
    "gate": BASE,
    "report": BASE | {"advice"},
    "api": BASE
    | {"binlog", "logs", "model", "advice", "preflight", "saved", "scan", "spark", "diagnosis", "gate", "report"},
    "cli": BASE | {"api", "report", "saved"},
}
MOST_FILES_IN_A_FOLDER = 18


def imports(node):
    """Those that run: not those for the type checker alone."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


def name_of(path):
    return tuple(part for part in path.relative_to(PACKAGE).with_suffix("").parts if part != "__init__")


IMPORTED = {name_of(path): set(imports(ast.parse(path.read_text()))) for path in PACKAGE.rglob("*.py")}


def ours(names):
    """The modules of ours among imported names."""
    for name in names:
        package, *parts = name.split(".")
        if package == "mtsanalyze":
            yield tuple(parts) if tuple(parts) in IMPORTED else tuple(parts[:-1])


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_one_way(package):
    found = {name for module, names in IMPORTED.items() if module[:1] == (package,) for name in names}
    assert {module[0] for module in ours(found) if module} - {"version"} <= MAY_IMPORT[package] | {package}
    assert any(name.startswith("pyspark") for name in found) == (package == "spark")


def test_there_is_no_circle_among_the_files_and_folders_of_any_folder():
    needs = {}
    for module, names in IMPORTED.items():
        for other in ours(names):
            shared = sum(module[:end] == other[:end] for end in range(1, min(len(module), len(other)) + 1))
            if shared < min(len(module), len(other)):
                needs.setdefault(module[: shared + 1], set()).add(other[: shared + 1])
    assert ("binlog",) in needs["logs",]
    graphlib.TopologicalSorter(needs).prepare()


def test_every_package_has_a_rule_and_no_folder_is_a_heap():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == MAY_IMPORT.keys()
    assert {path.stem for path in PACKAGE.glob("*.py")} == {"__init__", "__main__", "version"}
    folders = Counter(path.parent for path in PACKAGE.rglob("[!_]*.py"))
    assert [folder for folder, count in folders.items() if count > MOST_FILES_IN_A_FOLDER] == []


def test_every_command_has_a_twin():
    assert all(callable(getattr(mtsanalyze, name)) for name in OPTIONS)
    assert all(hasattr(mtsanalyze, name) for name in mtsanalyze.__all__)
