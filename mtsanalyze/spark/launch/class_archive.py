"""Class-data sharing shortens Spark's start: one run lists the classes that it loads, and later ones map them.

Making the archive takes Java longer than several runs do, so nobody waits for it. A process that outlives the run
makes it, at the lowest priority.
"""

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from zlib_ng import zlib_ng

from mtsanalyze.spark.launch.java import Installation
from mtsanalyze.support import caches

SWITCH = "MTSANALYZE_CLASS_ARCHIVE"

_MOST_ARCHIVES = 3  # Each has about 170 MB, and serves one installation of Spark with one Java.
_LEAST_ROOM = 1 << 30
_DUMP_SECONDS = 600
_LOWEST_PRIORITY = 19
_ENDED_BY_SIGNAL = 128


class ClassArchive:
    def __init__(self, java: Path, spark: Installation, class_path: Sequence[str], scratch: Path) -> None:
        """`class_path` is what adds to Spark's own jars. The JVM ignores an archive that was made with other jars."""
        jars = [(str(path), path.stat().st_mtime) for path in (java.resolve(), *spark.jars)]
        self._name = "spark-" + hashlib.sha256(repr((jars, class_path)).encode()).hexdigest()[:16]
        self._class_list = scratch / "classes"

    def java_options(self) -> list[str]:
        archive = self._whole_archive()
        if archive is None:
            return [] if os.environ.get(SWITCH) == "off" else [f"-XX:DumpLoadedClassList={self._class_list}"]
        if not archive.stat().st_size:  # This Java cannot make one.
            return []
        caches.mark_as_used(archive)
        return [f"-XX:SharedArchiveFile={archive}", "-Xshare:auto", "-Xlog:disable"]

    def _whole_archive(self) -> Path | None:
        """Java crashes on a damaged archive, so the file's name holds its checksum."""
        for folder in caches.folders_to_read():
            for path in folder.glob(f"{self._name}-*.jsa"):
                with contextlib.suppress(OSError):
                    if path.stem == f"{self._name}-{_checksum(path)}":
                        return path
                    path.unlink()
        return None

    def save(self, command_with: Callable[[Sequence[str]], list[str]], environment: Mapping[str, str]) -> None:
        """Follows a run that listed its classes. `command_with` starts the same JVM again, with options for Java."""
        folder = caches.cache_folder()
        if folder is None or not self._class_list.exists() or self._whole_archive():
            return
        classes = folder / f"{self._name}.classes"
        partial = classes.with_suffix(".partial")
        options = ["-Xshare:dump", f"-XX:SharedClassListFile={classes}", f"-XX:SharedArchiveFile={partial}"]
        with contextlib.suppress(OSError):
            if shutil.disk_usage(folder).free < _LEAST_ROOM:
                return
            with open(classes, "ab") as file:
                # The processes that make the archive inherit the lock, and so hold it for as long as they live.
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                file.truncate(0)
                file.write(self._class_list.read_bytes().rpartition(b"\n")[0] + b"\n")  # The JVM ended in mid-line.
                file.flush()
                subprocess.Popen(
                    [sys.executable, "-m", __name__, partial, *command_with(options)],
                    env=environment,
                    cwd=folder,
                    stdin=file,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            caches.say(
                f"note: a process stays behind for a minute or so to make Java's class archive in {folder}, so that "
                f"later runs start sooner. {SWITCH}=off prevents that."
            )


def _checksum(path: Path) -> str:
    checksum = 0
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib_ng.crc32(block, checksum)
    return f"{checksum:08x}"


def _make(partial: Path, command: Sequence[str]) -> None:
    """If Java is killed or takes too long, the next run tries again."""
    try:
        status = subprocess.run(command, timeout=_DUMP_SECONDS).returncode
        if 0 < status < _ENDED_BY_SIGNAL:  # An empty archive says that this Java cannot make one.
            partial.unlink(missing_ok=True)
            partial.touch()
        if 0 <= status < _ENDED_BY_SIGNAL:
            partial.replace(partial.with_name(f"{partial.stem}-{_checksum(partial)}.jsa"))
        for kind in "jsa", "partial", "classes":
            caches.remove_unused(partial.parent.glob(f"spark-{'[0-9a-f]' * 16}*.{kind}"), _MOST_ARCHIVES)
    finally:
        partial.unlink(missing_ok=True)
        partial.with_suffix(".classes").unlink()


if __name__ == "__main__":
    os.nice(_LOWEST_PRIORITY)
    with contextlib.suppress(OSError):  # Linux first shares the processor out between sessions.
        Path("/proc/self/autogroup").write_text(str(_LOWEST_PRIORITY))
    _make(Path(sys.argv[1]), sys.argv[2:])
