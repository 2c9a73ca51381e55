"""Programs that benchmarks and service tests need, from conda-forge into the project's `.tools` folder."""

import argparse
import os
import shutil
import socket
import subprocess
import tempfile
import time
import venv
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
GALERA = Path("/usr/lib/galera/libgalera_smm.so")
_IN_CI = ("8.0.33", "8.4.2")  # 8.0 is the last that lets a test choose the tracking policy
_OTHER_VERSIONS = ("5.7.20", "9.6.0")
_APPLICATIONS = ("django-oscar==4.2.1", "sorl-thumbnail", "optuna==5.1.0", "PyMySQL")
# By program. The server's core package, unlike mariadb-server, starts no service.
_DEBIAN = {
    "chromium": "chromium",
    "mariadbd": "mariadb-server-core",
    "mariadb": "mariadb-client",
    "mydumper": "mydumper",
    "sysbench": "sysbench",
    "zstd": "zstd",
}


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


def actionlint_prefix() -> Path:
    return conda_prefix("actionlint", "actionlint", "actionlint", "shellcheck")


def applications_python() -> Path:
    """The real applications have an environment of their own, so that none of their code enters the project's."""
    python = TOOLS / "applications/bin/python"
    if not python.with_name("optuna").exists():
        venv.create(python.parent.parent, with_pip=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "--disable-pip-version-check", *_APPLICATIONS], check=True
        )
    return python


def promtool() -> str:
    """Debian's. Its package is unpacked and not installed, which would start a server on every interface."""
    unpacked = TOOLS / "prometheus"
    found = shutil.which("promtool") or shutil.which("promtool", path=unpacked / "usr/bin")
    if found:
        return found
    if not shutil.which("apt-get"):
        raise SystemExit("promtool is missing: install Prometheus first.")
    has_its_own_package = subprocess.run(["apt-cache", "show", "promtool"], capture_output=True).stdout
    with tempfile.TemporaryDirectory() as folder:
        download = ["apt-get", "-qq", "download", "promtool" if has_its_own_package else "prometheus"]
        subprocess.run(download, check=True, cwd=folder)
        TOOLS.mkdir(exist_ok=True)
        subprocess.run(["dpkg-deb", "--extract", *Path(folder).glob("*.deb"), unpacked], check=True)
    return str(unpacked / "usr/bin/promtool")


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


def _install_from_debian(with_galera: bool) -> None:
    path = f"{os.environ['PATH']}:/usr/sbin"
    missing = {package for name, package in _DEBIAN.items() if not shutil.which(name, path=path)}
    if with_galera and not GALERA.exists():
        missing.add("galera-4")
    if missing and shutil.which("apt-get"):
        apt = [*["sudo"] * (os.geteuid() != 0), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run(
            [*apt, "install", "-y", "--no-install-recommends", *sorted(missing)], check=True, stdout=subprocess.DEVNULL
        )
    promtool()


def install(every_version: bool) -> None:
    """Install what `make test-services` needs, and with `every_version` what `make test-versions` needs too."""
    with ThreadPoolExecutor(1) as beside:
        debian = beside.submit(_install_from_debian, every_version)
        for version in _IN_CI + _OTHER_VERSIONS if every_version else _IN_CI:
            mysql_prefix(version)
        conda_prefix("seaweedfs", "weed", "seaweedfs")
        actionlint_prefix()
        debian.result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every-version", action="store_true", help="also MySQL 5.7 and 9.6, and Galera")
    install(parser.parse_args().every_version)
