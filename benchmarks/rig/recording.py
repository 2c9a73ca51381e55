"""Where the rig keeps its recordings, and how it reads a replica's lag without the product."""

import lzma
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from benchmarks.servers import Server

RUNS = Path(__file__).parent.parent / "runs"


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def keep(logs: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for log in logs:
        (folder / f"{log.name}.xz").write_bytes(lzma.compress(log.read_bytes()))


def peak_lag(replica: Server, logs: Iterable[Path]) -> float:
    """Return the largest gap between a transaction's two commit times, as mysqlbinlog prints them."""
    text = subprocess.run([replica.program("mysqlbinlog"), *logs], check=True, capture_output=True).stdout
    times = re.findall(rb"original_committed_timestamp=(\d+)\s+immediate_commit_timestamp=(\d+)", text)
    return max(int(immediate) - int(original) for original, immediate in times) / 1e6
