"""Timing a command, with the memory of all its processes."""

import contextlib
import statistics
import subprocess
import threading
import time
from pathlib import Path
from typing import NamedTuple

import psutil


class Timed(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of the resident memory, summed over all processes
    out: str


def timed(*command: object, repeats: int = 1) -> Timed:
    """The median run. One argument is a shell command."""
    runs = sorted(_once(*map(str, command)) for _ in range(repeats))
    return runs[repeats // 2]._replace(seconds=statistics.median(run.seconds for run in runs))


def warm(path: Path) -> Path:
    with path.open("rb", buffering=0) as file:
        while file.read(1 << 24):
            pass
    return path


def _once(*command: str) -> Timed:
    peak, done, began = 0, threading.Event(), time.perf_counter()
    process = subprocess.Popen(
        command if len(command) > 1 else ["bash", "-o", "pipefail", "-c", *command], stdout=subprocess.PIPE, text=True
    )

    def sample() -> None:
        nonlocal peak
        while not done.wait(0.25):
            with contextlib.suppress(psutil.Error):
                root = psutil.Process(process.pid)
                peak = max(peak, sum(member.memory_info().rss for member in [root, *root.children(recursive=True)]))

    threading.Thread(target=sample, daemon=True).start()
    out, seconds = process.communicate()[0], time.perf_counter() - began
    done.set()
    if process.returncode:
        raise SystemExit(f"exit {process.returncode}: {' '.join(command)}")
    return Timed(seconds, peak / 1e9, out)
