"""Real logs for the benchmarks, made once by a throwaway MySQL 8.4 and kept under `.tools/logs`."""

import os
import shutil
import subprocess
from pathlib import Path

from benchmarks import rewriting, tools
from benchmarks.servers import Server

FOLDER = tools.TOOLS / "logs"
_TABLES, _TABLE_SIZE = 8, 20_000
_GIGABYTE = 10**9


def log_of(workload: str) -> Path:
    """Return 1 GB of `sysbench` with its skewed keys or with `uniform` ones, or of `tiny` or `huge` transactions."""
    path = FOLDER / workload / "binlog.000001"
    if not path.exists():
        with Server(innodb_buffer_pool_size="2G", innodb_redo_log_capacity="2G", performance_schema=0) as server:
            server.run("CREATE DATABASE sbtest")
            _sysbench(server, "oltp_write_only", "prepare")
            first = server.rotate()
            {"sysbench": _write_only, "uniform": _uniform, "tiny": _tiny, "huge": _huge}[workload](server)
            path.parent.mkdir(parents=True, exist_ok=True)
            rewriting.grown(server.logs_since(first)[0], path, _GIGABYTE)
    return path


def application_log(name: str) -> tuple[Path, Path]:
    """Return 1 GB of what `shop` or `studies` writes, with the statements' text, and its schema."""
    path, schema = FOLDER / name / "binlog.000001", FOLDER / f"{name}.sql"
    if not path.exists():
        with Server(binlog_rows_query_log_events=1, performance_schema=0) as server:
            load = [
                tools.applications_python(),
                Path(__file__).with_name("applications") / f"{name}.py",
                str(server.port),
            ]
            server.run(f"CREATE DATABASE {name}")
            subprocess.run([*load, "prepare"], check=True)
            first = server.rotate()
            subprocess.run([*load, "run"], check=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            login = ["--no-defaults", "-h127.0.0.1", f"-P{server.port}", "-uroot", "--set-gtid-purged=OFF"]
            subprocess.run([server.program("mysqldump"), *login, "--no-data", "-B", name, "-r", schema], check=True)
            rewriting.grown(server.logs_since(first)[0], path, _GIGABYTE)
    return path, schema


def archive(log: Path, copies: int) -> Path:
    """The same log under many numbers. Hard links keep it in the page cache whatever the size."""
    folder = log.parent.with_name(f"{log.parent.name}-x{copies}")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for number in range(1, copies + 1):
        os.link(log, folder / f"binlog.{number:06}")
    return folder


def _sysbench(server: Server, *arguments: str) -> None:
    options = ["--mysql-host=127.0.0.1", f"--mysql-port={server.port}", "--mysql-user=root", "--time=0"]
    options += [f"--tables={_TABLES}", f"--table-size={_TABLE_SIZE}", "--threads=16"]
    subprocess.run(
        [tools.system_program("sysbench", "sysbench"), *options, *arguments], check=True, capture_output=True
    )


def _write_only(server: Server) -> None:
    _sysbench(server, "--events=58000", "oltp_write_only", "run")


def _uniform(server: Server) -> None:
    _sysbench(server, "--events=58000", "--rand-type=uniform", "oltp_write_only", "run")


def _tiny(server: Server) -> None:
    server.run(
        "CREATE TABLE sbtest.counters (id INT PRIMARY KEY)",
        "CREATE PROCEDURE sbtest.fill(n INT) WHILE n > 0 DO INSERT INTO counters VALUES (n); SET n = n - 1; END WHILE",
        "CALL sbtest.fill(350000)",
    )


def _huge(server: Server) -> None:
    server.run(*(f"UPDATE sbtest.sbtest{1 + i % _TABLES} SET c = REVERSE(c)" for i in range(_TABLES)))
