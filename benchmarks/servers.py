"""Throwaway MySQL and MariaDB servers on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import filelock
import pymysql

from benchmarks import tools

MARIADB = "mariadb"


def versions(*in_ci: str) -> list[str]:
    """Return the versions that a test runs on: those given, unless MTS_TEST_VERSIONS names others."""
    named = os.environ.get("MTS_TEST_VERSIONS")
    return named.split(",") if named else list(in_ci)


class Server:
    """`with Server("8.4.2", binlog_format="ROW") as server`. Settings are mysqld's options."""

    def __init__(self, version: str = "8.4.2", environment: Mapping[str, str] | None = None, **settings: object):
        self.version = version
        self.port = tools.free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="mysqld-"))
        self.data = self.folder / "data"
        self.option_file = self.folder / "my.cnf"
        self.option_file.write_text("[mysqld]\n")
        gtids = {} if version == MARIADB else {"gtid_mode": "ON", "enforce_gtid_consistency": "ON"}
        quick = {"sync_binlog": 0, "innodb_flush_log_at_trx_commit": 0, "innodb_use_native_aio": 0}
        logs = {"log_bin": "binlog", "relay_log": "relay", "binlog_format": "ROW"}
        self.settings: dict[str, object] = {"server_id": 1, **logs, **gtids, **quick, **settings}
        self._environment = {**os.environ, **(environment or {})}
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        try:
            shutil.copytree(self._template(), self.data)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(kill=True)
        shutil.rmtree(self.folder)

    def program(self, name: str) -> str:
        if self.version == MARIADB:
            return tools.system_program(name.replace("mysqlbinlog", "mariadb-binlog"), "mariadb-server")
        return str(tools.mysql_prefix(self.version) / "bin" / name)

    def _command(self, program: str, data: Path) -> list[str]:
        as_root = ["--user=root"] if os.geteuid() == 0 else []
        # Under --no-defaults, a server would not read what SET PERSIST wrote.
        return [self.program(program), f"--defaults-file={self.option_file}", f"--datadir={data}", *as_root]

    @property
    def _daemon(self) -> str:
        return "mariadbd" if self.version == MARIADB else "mysqld"

    def _template(self) -> Path:
        """Return a fresh data folder to copy. Initialising one takes seconds, so it is done once for each build."""
        fixed = [f"--{name}={value}" for name, value in self.settings.items() if name == "innodb_page_size"]
        built = int(os.path.getmtime(self.program(self._daemon)))
        template = tools.TOOLS / "initialised" / "".join([f"{self.version}-{built}", *fixed])
        template.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(f"{template}.lock"):
            if not template.exists():
                with tempfile.TemporaryDirectory(dir=template.parent) as partial:
                    data = Path(partial, "data")
                    self._initialize(data, fixed)
                    (data / "auto.cnf").unlink(missing_ok=True)  # so that each copy makes up its own server_uuid
                    data.rename(template)
        return template

    def _initialize(self, data: Path, fixed: list[str]) -> None:
        if self.version == MARIADB:
            command = self._command("mariadb-install-db", data)
            command += ["--auth-root-authentication-method=normal", "--skip-test-db"]
        else:
            command = [*self._command("mysqld", data), "--initialize-insecure", "--innodb_use_native_aio=0"]
        subprocess.run([*command, *fixed], check=True, capture_output=True)

    def start(self) -> None:
        options = {"bind_address": "127.0.0.1", "port": self.port, "socket": self.folder / "socket", "loose_mysqlx": 0}
        if self.version.startswith("5."):  # this build does not find its error messages by itself
            options["lc_messages_dir"] = tools.mysql_prefix(self.version) / "share" / "mysql"
        command = self._command(self._daemon, self.data)
        for name, value in (options | self.settings).items():
            command.append(f"--skip-{name}" if value is None else f"--{name}={value}")
        with open(self.folder / "error.log", "ab") as log:
            process = self._process = subprocess.Popen(command, stdout=log, stderr=log, env=self._environment)
        tools.wait_until(lambda: process.poll() is not None or tools.is_listening(self.port), "mysqld")
        if process.poll() is not None:
            raise RuntimeError((self.folder / "error.log").read_text()[-2000:])

    def stop(self, kill: bool = False) -> None:
        if self._process:
            self._process.send_signal(signal.SIGKILL if kill else signal.SIGTERM)
            self._process.wait()
            self._process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def variable(self, name: str) -> Any:
        return self.run(self.spell(f"SELECT @@global.{name} AS value"))[0]["value"]

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def connect(self) -> "pymysql.Connection[Any]":
        return pymysql.connect(host="127.0.0.1", port=self.port, user="root", autocommit=True, ssl_disabled=True)

    def run(self, *statements: str) -> list[dict[str, Any]]:
        """Run the statements on one connection, and return the last one's rows."""
        with self.connect() as connection, connection.cursor(pymysql.cursors.DictCursor) as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall())

    def run_clients(self, clients: int, script: Callable[[int], Iterable[str]]) -> None:
        """Run `script(client)`'s statements on each of several connections at once."""

        def client(number: int) -> None:
            with self.connect() as connection, connection.cursor() as cursor:
                for statement in script(number):
                    cursor.execute(statement)

        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(client, range(clients)))

    def rotate(self) -> str:
        """Begin a new log, and return its name."""
        return str(self.run("FLUSH BINARY LOGS", "SHOW BINARY LOGS")[-1]["Log_name"])

    def logs_since(self, first: str) -> list[Path]:
        """Close the current log, and return those from `first` to that one."""
        following = self.rotate()
        return [path for path in sorted(self.data.glob("binlog.[0-9]*")) if first <= path.name < following]

    def spell(self, statement: str) -> str:
        """A replication statement in this server's vocabulary."""
        if self.version != MARIADB and not self.version.startswith("5."):
            return statement
        statement = statement.replace("REPLICATION SOURCE", "MASTER").replace("SOURCE_", "MASTER_")
        return statement.replace("REPLICA", "SLAVE").replace("replica_", "slave_")

    def follow(self, source: "Server", options: str = "SOURCE_AUTO_POSITION=1") -> None:
        address = f"SOURCE_HOST='127.0.0.1', SOURCE_PORT={source.port}, SOURCE_USER='root'"
        self.run(self.spell(f"CHANGE REPLICATION SOURCE TO {address}, {options}"))

    def catch_up(self, source: "Server", seconds: int = 300) -> None:
        if self.version == MARIADB:
            wait = f"MASTER_GTID_WAIT('{source.variable('gtid_binlog_pos')}', {seconds})"
        else:
            wait = f"WAIT_FOR_EXECUTED_GTID_SET('{source.variable('gtid_executed')}', {seconds})"
        if self.run(f"SELECT {wait} AS late")[0]["late"]:
            raise TimeoutError(str(self.run(self.spell("SHOW REPLICA STATUS"))))
