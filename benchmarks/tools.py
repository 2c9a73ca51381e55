"""Programs that benchmarks and service tests need, from conda-forge into the project's `.tools` folder."""

import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

TOOLS = Path(__file__).resolve().parent.parent / ".tools"


def conda_prefix(name: str, program: str, *packages: str) -> Path:
    prefix = TOOLS / name
    if not (prefix / "bin" / program).exists():
        client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if client is None:
            raise SystemExit(f"{name} comes from conda-forge: install micromamba, mamba or conda first.")
        options = ["-q", "-y", "-p", str(prefix), "--override-channels", "-c", "conda-forge"]
        subprocess.run([client, "create", *options, *packages], check=True, stdout=subprocess.DEVNULL)
    return prefix


def mysql_prefix(version: str) -> Path:
    names = ["mysql"] if version.startswith("5.") else ["mysql-server", "mysql-client"]
    return conda_prefix(f"mysql-{version}", "mysqld", *(f"{name}={version}" for name in names))


def system_program(name: str, package: str) -> str:
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if found is None:
        raise SystemExit(f"{name} is missing: run `sudo apt-get install {package}`.")
    return found


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until(condition: Callable[[], object], what: str, seconds: float = 120, pause: float = 0.05) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
