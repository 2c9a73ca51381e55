"""A folder and a store commit what they are given, recover from a failed run, and keep two runs apart."""

import errno
import fcntl
import os
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from mtsanalyze.saved import folder
from mtsanalyze.saved.bucket import Bucket
from mtsanalyze.saved.destination import Destination
from mtsanalyze.saved.folder import Folder
from mtsanalyze.support.errors import MtsError

FILES = {"state.json": b"{}", "summary.json": b"{}"}
KEPT = "0123abcd-0000000001-0123456789abcdef.parquet"
DROPPED = "0123abcd-0000000002-0123456789abcdef.parquet"
MENDED = "0123abcd-0000000001-0123456789abcdef-0123456789abcdef.tally"
KILLED_RUN = """
import os, socket, sys
socket.gethostname = lambda: sys.argv[1]
from mtsanalyze.saved.folder import Folder, filelock
place = Folder("out")
place._lease = filelock.SoftFileLease(place._lease.lock_file, lease_duration=float(sys.argv[2]))
with place.locked():
    os._exit(0)
"""


@pytest.fixture
def url():
    return f"memory://bucket/{uuid.uuid4().hex}"


def contents(path):
    store, root = fsspec.url_to_fs(path)
    return {name.removeprefix(root + "/"): store.cat_file(name) for name in store.find(root)}


def commit(place, files, staged, wanted):
    with place.locked():
        for name, content in staged.items():
            with fsspec.open(f"{place.staging}/{name}", "wb") as file:
                file.write(content)
        place.commit(files, wanted)


@pytest.mark.parametrize("kind", ["bucket", "folder", "folder without exchange"])
def test_any_files_and_folders_are_committed(kind, url, monkeypatch):
    place, path = (Bucket, url) if kind == "bucket" else (Folder, "out")
    if kind == "folder without exchange":
        monkeypatch.setattr(folder, "_exchange", lambda *_: False)
    first = {f"transactions/{KEPT}": b"1", f"transactions/{DROPPED}": b"2", f"tallies/{MENDED}": b"cut"}
    commit(place(path), FILES, first, {"transactions": [KEPT, DROPPED], "tallies": [MENDED]})
    mine = dict.fromkeys(["report.html", "transactions/notes.txt", "transactions/2026/a.parquet", "tallies/b"], b"mine")
    for name, content in mine.items():
        with fsspec.open(f"{path}/{name}", "wb") as file:
            file.write(content)
    second = {"transactions/unwanted": b"3", f"tallies/{MENDED}": b"whole"}
    commit(place(path), {"logs": b"4"} | FILES, second, {"transactions": [KEPT], "tallies": [MENDED]})
    assert contents(path) == FILES | mine | {
        "logs": b"4",
        f"transactions/{KEPT}": b"1",
        f"tallies/{MENDED}": b"whole",
    }
    assert os.listdir() == ([] if kind == "bucket" else ["out"])


@pytest.mark.parametrize("failing", FILES)
def test_a_failed_first_commit_does_not_block_the_prefix(url, monkeypatch, failing):
    pipe_file = MemoryFileSystem.pipe_file

    def flaky(store, path, *arguments, **options):
        if path.endswith(failing):
            raise ConnectionError("reset")
        pipe_file(store, path, *arguments, **options)

    with monkeypatch.context() as outage, pytest.raises(ConnectionError):
        outage.setattr(MemoryFileSystem, "pipe_file", flaky)
        commit(Bucket(url), FILES, {f"transactions/{DROPPED}": b"1"}, {"transactions": [DROPPED]})
    assert f"transactions/{DROPPED}" in contents(url)
    with Destination(url).opened(must_keep=True) as earlier:
        assert earlier is None
    commit(Bucket(url), FILES, {f"transactions/{KEPT}": b"2"}, {"transactions": [KEPT]})
    assert contents(url) == FILES | {f"transactions/{KEPT}": b"2"}


def test_someone_elses_transactions_are_left_alone(url):
    fsspec.filesystem("memory").pipe_file(f"{url}/transactions/2026.parquet", b"theirs")
    with pytest.raises(MtsError, match="left alone"), Destination(url).opened(must_keep=False):
        pass


def test_a_damaged_lease_has_lapsed(url):
    fsspec.filesystem("memory").pipe_file(f"{url}/_lease", b'[["db')
    commit(Bucket(url), FILES, {}, {})
    assert contents(url) == FILES


def test_two_runs_are_kept_apart_without_flock(monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    with Folder("out").locked(), pytest.raises(MtsError, match="another run"), Folder("out").locked():
        pass


def test_the_lease_of_a_run_that_died_here_is_taken_at_once():
    subprocess.run([sys.executable, "-c", KILLED_RUN, socket.gethostname(), "60"], check=True)
    assert sorted(os.listdir()) == [".out.lease", ".out.partial"]
    commit(Folder("out"), FILES, {}, {})
    assert os.listdir() == ["out"]


def test_another_hosts_lease_holds_until_it_lapses(monkeypatch):
    monkeypatch.setattr(folder, "_LEASE_SECONDS", 1.5)
    subprocess.run([sys.executable, "-c", KILLED_RUN, "elsewhere", "1.5"], check=True)
    Path(".out.lease").touch()
    with pytest.raises(MtsError, match="another run"):
        commit(Folder("out"), FILES, {}, {})
    os.utime(".out.lease", (0, 0))
    commit(Folder("out"), FILES, {}, {})
    assert os.listdir() == ["out"]
