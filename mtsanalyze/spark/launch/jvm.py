"""A JVM of our own: started quietly by spark-submit, and ended with all its workers when we end."""

import atexit
import contextlib
import functools
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from mtsanalyze.spark import failures
from mtsanalyze.spark.launch import internals, settings
from mtsanalyze.spark.launch.class_archive import ClassArchive
from mtsanalyze.spark.launch.installation import find_spark
from mtsanalyze.spark.launch.java import find_java
from mtsanalyze.spark.launch.scratch import Scratch
from mtsanalyze.spark.launch.settings import Launch
from mtsanalyze.support import caches
from mtsanalyze.support.errors import MtsError

_STDERR = 2


class Jvm:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.has_run_a_job = False
        self._spark = find_spark()
        self._java = find_java(self._spark)
        self._scratch = Scratch(launch.temp_dir)
        self._log = self._scratch.path / "spark.log"
        self._handshake = self._scratch.path / "gateway"
        self._process: subprocess.Popen[bytes] | None = None
        self._session: Any = None
        self._archive = None
        if launch.master.is_one_jvm:
            self._archive = ClassArchive(self._java, self._spark, _class_path(launch), self._scratch.path)

    @property
    def is_alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def _is_known(self) -> bool:
        return self._spark.version <= internals.NEWEST_KNOWN_SPARK

    def start(self) -> None:
        """Returns at once, if it can."""
        if problem := self._scratch.lack_of_room():
            raise problem
        if self.launch.master.is_local and caches.cache_folder() is None:
            caches.warn_of_no_cache()  # The workers' own warning goes to Spark's log.
        java_options = self._archive.java_options() if self._archive else []
        if self._is_known:
            self._process = self._submit(java_options)
        else:
            self._start_through_pyspark(java_options)
        from mtsanalyze.spark.launch import compiling  # only now, since importing numba takes a while

        if self.launch.master.is_local and compiling.is_needed():
            compiling.start(self._environment())

    def session(self) -> Any:
        if self._session is None:
            from pyspark.java_gateway import launch_gateway

            with with_variables(self._gateway_variables()):
                self._open_session(launch_gateway())
        return self._session

    def trouble(self) -> MtsError | None:
        """What its state says of a failure, which is more than Spark's exception does."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            if self._process and (status := self._process.wait(0.2)):
                return MtsError(
                    f"Spark's Java ended in mid-run, with status {status}. "
                    "Check the free memory; --verbose shows its log."
                )
        return self._scratch.lack_of_room()

    def stop(self) -> None:
        """A cluster should hear that we have gone. A local JVM holds nothing of value, and killing it is quicker."""
        try:
            if self._session and self.is_alive and not (self.launch.master.is_local and self._is_known):
                with contextlib.suppress(Exception):
                    self._session.stop()
            if self._process:
                _kill_with_workers(self._process)
            if self._archive and self.has_run_a_job:
                # It outlives the scratch folder, so it must not look for modules there.
                lasting = settings.environment_for(self.launch, None, self._java, self._home)
                self._archive.save(self._command, lasting)
        finally:
            self._scratch.remove()
            if "pyspark.sql" in sys.modules:
                internals.forget_the_jvm()

    def _submit(self, java_options: Sequence[str]) -> "subprocess.Popen[bytes]":
        environment = self._environment() | {internals.HANDSHAKE_VARIABLE: str(self._handshake)}
        with self._process_options() as options:
            # If we are killed, the end of its input ends it.
            return subprocess.Popen(self._command(java_options), stdin=subprocess.PIPE, env=environment, **options)

    def _command(self, java_options: Sequence[str]) -> list[str]:
        command = [str(self._home / "bin" / "spark-submit")]
        for name, value in settings.conf_for(self.launch, self._scratch.path, java_options).items():
            command += ["--conf", f"{name}={value}"]
        return [*command, "pyspark-shell"]

    def _start_through_pyspark(self, java_options: Sequence[str]) -> None:
        from pyspark import SparkConf
        from pyspark.errors import PySparkRuntimeError
        from pyspark.java_gateway import launch_gateway

        conf = SparkConf(loadDefaults=False)
        conf.setAll(list(settings.conf_for(self.launch, self._scratch.path, java_options).items()))
        unset = dict.fromkeys([*os.environ, "PYSPARK_SUBMIT_ARGS"])
        with with_variables(unset | self._environment()), self._process_options() as options:
            try:
                gateway = launch_gateway(conf, options)
            except PySparkRuntimeError:
                raise self._did_not_start() from None
        self._process = gateway.proc
        self._open_session(gateway)

    @functools.cached_property
    def _home(self) -> Path:
        if self.launch.master.is_local_cluster:  # its workers write into Spark's home
            return _linked_copy(self._spark.home, self._scratch.path / "spark")
        return self._spark.home

    def _environment(self) -> dict[str, str]:
        return settings.environment_for(self.launch, self._scratch.path, self._java, self._home)

    @contextlib.contextmanager
    def _process_options(self) -> Iterator[dict[str, Any]]:
        with open(self._log, "wb") as log:
            output = _STDERR if self.launch.cluster.verbose else log
            yield {
                "stdout": output,
                "stderr": output,
                "start_new_session": True,  # keeps Ctrl-C for us to handle
                "cwd": None if _java_can_work_here() else self._scratch.path,
            }

    def _gateway_variables(self) -> dict[str, str]:
        while not self._handshake.exists():
            if problem := self._scratch.lack_of_room():
                raise problem
            if not self.is_alive:
                raise self._did_not_start()
            time.sleep(0.01)
        return internals.gateway_variables(self._handshake)

    def _did_not_start(self) -> MtsError:
        return failures.of_log(self._log.read_text(errors="replace"))

    def _open_session(self, gateway: Any) -> None:
        from pyspark import SparkContext
        from pyspark.sql import SparkSession

        logging.getLogger().addFilter(_is_not_from_py4j)
        # PySpark reads only the variable. It is the `pyspark` shell and spark-submit that copy the setting there.
        python = gateway.jvm.java.lang.System.getProperty(settings.PYTHON)
        if not python and not self.launch.master.is_local:
            python = os.environ.get("PYSPARK_PYTHON")
        variables = {"PYSPARK_PYTHON": python or sys.executable, "SPARK_CONNECT_MODE_ENABLED": None}
        with with_variables(variables), keeping_interrupt_handler():
            context = SparkContext(gateway=gateway)
        internals.silence_the_end(context)
        self._session = SparkSession(context)


_current: Jvm | None = None


def current() -> Jvm | None:
    return _current


def started(launch: Launch) -> Jvm:
    """A JVM with the same settings is used again."""
    global _current
    if not (_current and _current.launch == launch and _current.is_alive):
        stop()
        _current = Jvm(launch)
        atexit.register(stop)  # only now, so that it runs before the temporary folder's owner removes that
        _current.start()
    return _current


def stop() -> None:
    global _current
    ending = _current
    _current = None
    if ending:
        ending.stop()


@contextlib.contextmanager
def keeping_interrupt_handler() -> Iterator[None]:
    """A new SparkContext installs its own, which would talk to the JVM in mid-call."""
    handler = signal.getsignal(signal.SIGINT)
    yield
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, handler)


@contextlib.contextmanager
def with_variables(values: Mapping[str, str | None]) -> Iterator[None]:
    """In our own environment, for a while. None unsets one."""

    def assign(variables: Mapping[str, str | None]) -> None:
        for name, value in variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    before = {name: os.environ.get(name) for name in values}
    assign(values)
    try:
        yield
    finally:
        assign(before)


def _class_path(launch: Launch) -> list[str]:
    variables = [os.environ.get(name, "") for name in ("SPARK_CONF_DIR", "HADOOP_CONF_DIR", "YARN_CONF_DIR")]
    return [*variables, launch.cluster.conf.get("spark.driver.extraClassPath", "")]


def _java_can_work_here() -> bool:
    """It fails in a working folder that was deleted, or whose name is not valid text."""
    try:
        os.getcwd().encode()
    except (OSError, UnicodeError):
        return False
    return True


def _linked_copy(folder: Path, copy: Path) -> Path:
    copy.mkdir()
    for entry in folder.iterdir():
        if entry.name != "work":
            (copy / entry.name).symlink_to(entry)
    return copy


def _kill_with_workers(process: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(process.pid)
        for member in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                member.kill()
    process.wait()
    if process.stdin:
        process.stdin.close()


def _is_not_from_py4j(record: logging.LogRecord) -> bool:
    """It reports a JVM that has gone with a traceback, on the root logger, and from a thread of its own too."""
    return Path(record.pathname).parent.name != "py4j"
