"""The cache of compiled code follows its sources and heals itself."""

import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mtsanalyze.binlog import assembler
from mtsanalyze.support import caches
from mtsanalyze.support.compiled import cache
from tests.conftest import ROOT, SAMPLES, rows_of

KERNEL = """
from typing import NamedTuple

import numpy as np

from mtsanalyze.support.compiled.borrowing import borrow
from mtsanalyze.binlog.buffers.wire import Malformed, take
from mtsanalyze.near import FACTOR
from mtsanalyze.support.compiled import kernel


class Held(NamedTuple):
    values: np.ndarray
    other: np.ndarray


@kernel
def scaled(held, at):
    return FACTOR * take(held.values, at, 2)[1]


held = borrow(Held(np.arange(4), np.zeros(1)))
print(scaled(held, 2), sum(scaled.stats.cache_hits.values()))
try:
    scaled(held, 3)
except Malformed:
    print("refused")
"""


@pytest.fixture
def package(tmp_path):
    """The plumbing of compiled code, and a kernel whose constant comes through two modules that have no kernel."""
    package = tmp_path / "mtsanalyze"
    for folder in "support", "binlog/buffers":
        shutil.copytree(ROOT / "mtsanalyze" / folder, package / folder, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "__init__.py").touch()
    (package / "far.py").write_text("BASE = 1\n")
    (package / "near.py").write_text("from mtsanalyze import far\n\nFACTOR = 10 * far.BASE\n")
    (package / "example.py").write_text(KERNEL)
    return package


def run(package, before="", warning=""):
    """The kernel's result, whether it came from the cache, and whether a read past the end was refused."""
    environment = os.environ | {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": str(package.parent / "cache")}
    command = [sys.executable, "-B", "-c", f"{before}\nimport mtsanalyze.example"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, cwd=package.parent)
    assert done.returncode == 0, done.stderr
    assert warning in done.stderr and len(done.stderr.splitlines()) == bool(warning), done.stderr
    return done.stdout.split()


def test_the_cache_lasts_until_something_imported_changes(package):
    assert run(package) == ["30", "0", "refused"]
    (package / "unrelated.py").write_text("OTHER = 1\n")
    assert run(package) == ["30", "1", "refused"]
    (package / "far.py").write_text("BASE = 2\n")
    assert run(package) == ["60", "0", "refused"]


def test_of_two_processes_only_one_compiles(package):
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(run, [package] * 2)) == [["30", "0", "refused"], ["30", "1", "refused"]]


def test_every_binary_log_takes_one_compiled_scanner(corpus):
    for logs in SAMPLES / "after", corpus / "formats/8.0-compressed", corpus / "formats/mariadb-10.11":
        assert rows_of(logs)
    assert len(assembler.assemble.signatures) == 1
    assert cache.is_cached(assembler.assemble)


def test_another_checkout_of_the_same_sources_shares_the_cache(package, tmp_path):
    run(package)
    other = shutil.copytree(package, tmp_path / "other" / "mtsanalyze", copy_function=shutil.copyfile)
    (other.parent / "cache").symlink_to(tmp_path / "cache")
    assert run(other) == ["30", "1", "refused"]


def test_a_damaged_file_is_made_again(package, tmp_path):
    run(package)
    (path,) = tmp_path.glob("cache/*/*.nbc")
    whole = path.read_bytes()
    for damaged in b"", whole[: len(whole) // 2], whole[:500] + bytes(100) + whole[600:]:
        path.write_bytes(damaged)
        assert run(package) == ["30", "0", "refused"]
    assert run(package) == ["30", "1", "refused"]


def test_a_full_disk_costs_only_time(package):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(package, limit, warning="cannot keep compiled code in") == ["30", "0", "refused"]


def test_without_a_home_the_cache_is_a_private_temporary_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "/dev/null/cache")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    folder = caches.cache_folder.__wrapped__()
    assert folder.parent == tmp_path
    folder.chmod(0o777)
    assert caches.cache_folder.__wrapped__() is None


def test_entries_that_are_old_or_too_many_are_removed(tmp_path):
    for days in 1, 2, 3, 40:
        (tmp_path / str(days)).touch()
        os.utime(tmp_path / str(days), (0, time.time() - days * 86400))
    caches.remove_unused(tmp_path.iterdir(), most=10)
    assert sorted(os.listdir(tmp_path)) == ["1", "2", "3"]
    caches.mark_as_used(tmp_path / "3")
    caches.remove_unused(tmp_path.iterdir(), most=2)
    assert sorted(os.listdir(tmp_path)) == ["1", "3"]


@pytest.mark.parametrize("helper", ["buffers.wire", "events.header", "keys.hashing", "compiled", "compiled.intrinsics"])
def test_the_scanners_cache_follows_its_helpers(monkeypatch, helper):
    source = cache._source
    before = cache._digest_of_sources.__wrapped__(assembler.__name__)
    monkeypatch.setattr(cache, "_source", lambda name: source(name) + ("#" if name.endswith(helper) else ""))
    assert cache._digest_of_sources.__wrapped__(assembler.__name__) != before


def test_only_one_folder_imports_numba_or_llvmlite():
    importing = re.compile(r"^\s*(from|import) (numba|llvmlite)", re.MULTILINE)
    folders = {path.parent for path in (ROOT / "mtsanalyze").rglob("*.py") if importing.search(path.read_text())}
    assert folders == {ROOT / "mtsanalyze" / "support" / "compiled"}
