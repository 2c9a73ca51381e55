"""Has PySpark start a JVM quietly, and ends that with all its workers when we end."""

import atexit
import contextlib
import logging
import os
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from mtsanalyze.spark import failures
from mtsanalyze.spark.launch import settings
from mtsanalyze.spark.launch.class_archive import ClassArchive
from mtsanalyze.spark.launch.java import find_java, find_spark
from mtsanalyze.spark.launch.scratch import Scratch
from mtsanalyze.spark.launch.settings import Launch
from mtsanalyze.support import caches
from mtsanalyze.support.errors import MtsError

_STDERR = 2


class Jvm:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.session: Any = None
        self.has_run_a_job = False
        spark = find_spark()
        self._home = spark.home
        self._java = find_java(spark)
        self._scratch = Scratch(launch.temp_dir)
        self._process: subprocess.Popen[bytes] | None = None
        self._archive = None
        if launch.master.is_one_jvm:
            self._archive = ClassArchive(self._java, spark, _class_path(launch), self._scratch.path)

    @property
    def is_alive(self) -> bool:
        return self.session is not None and self._process is not None and self._process.poll() is None

    def start(self) -> None:
        if problem := self._scratch.lack_of_room():
            raise problem
        if self.launch.master.is_local and caches.cache_folder() is None:
            caches.warn_of_no_cache()  # The workers' own warning goes to Spark's log.
        if self.launch.master.is_local_cluster:  # Its workers write into Spark's home.
            self._home = _linked_copy(self._home, self._scratch.path / "spark")
        gateway = self._launched_gateway()
        self._process = gateway.proc
        self.session = self._opened_session(gateway)

    def trouble(self) -> MtsError | None:
        """Its state says more of a failure than Spark's exception does."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            if self._process and (status := self._process.wait(0.2)):
                return MtsError(
                    f"Spark's Java ended in mid-run, with status {status}. "
                    "Check the free memory; --verbose shows its log."
                )
        return self._scratch.lack_of_room()

    def stop(self) -> None:
        """A cluster should hear that we have gone. A local JVM holds nothing of value, and may be in mid-call."""
        try:
            if self.is_alive and not self.launch.master.is_local:
                with contextlib.suppress(Exception):
                    self.session.stop()
            self._kill()
            if self._archive and self.has_run_a_job:
                # It outlives the scratch folder, so it must not look for modules there.
                lasting = settings.environment_for(self.launch, None, self._java, self._home)
                self._archive.save(self._command, lasting)
        finally:
            self._scratch.remove()
            if "pyspark.sql" in sys.modules:
                _forget_the_jvm()

    def _kill(self) -> None:
        """After an interrupt, PySpark has not handed us the process. Its command line names the scratch folder."""
        for child in psutil.Process().children():
            with contextlib.suppress(psutil.Error):
                if any(self._scratch.path.name in word for word in child.cmdline()):
                    for member in [child, *child.children(recursive=True)]:
                        with contextlib.suppress(psutil.Error):
                            member.kill()
        if self._process:
            self._process.kill()
            self._process.communicate()

    def _command(self, java_options: Sequence[str]) -> list[str]:
        command = [str(self._home / "bin" / "spark-submit")]
        for name, value in settings.conf_for(self.launch, self._scratch.path, java_options).items():
            command += ["--conf", f"{name}={value}"]
        return [*command, "pyspark-shell"]

    def _launched_gateway(self) -> Any:
        """If we are killed, the end of the JVM's input ends it."""
        from pyspark.errors import PySparkRuntimeError
        from pyspark.java_gateway import launch_gateway

        arguments = self._command(self._archive.java_options() if self._archive else [])[1:]
        environment = settings.environment_for(self.launch, self._scratch.path, self._java, self._home)
        environment["PYSPARK_SUBMIT_ARGS"] = shlex.join(arguments)
        log_path = self._scratch.path / "spark.log"
        with open(log_path, "wb") as log, with_variables(dict.fromkeys(os.environ) | environment):
            output = _STDERR if self.launch.cluster.verbose else log
            options = {
                "stdout": output,
                "stderr": output,
                "start_new_session": True,  # This keeps Ctrl-C for us to handle.
                "cwd": None if _java_can_work_here() else self._scratch.path,
            }
            try:
                return launch_gateway(popen_kwargs=options)
            except PySparkRuntimeError:
                raise self._scratch.lack_of_room() or failures.of_log(log_path.read_text(errors="replace")) from None

    def _opened_session(self, gateway: Any) -> Any:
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
        if accumulators := getattr(context, "_accumulatorServer", None):
            accumulators.handle_error = lambda *_: None  # Its thread would print a traceback when the JVM goes.
        return SparkSession(context)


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
    """Sets them in our own environment for a while. None unsets one."""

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


def _forget_the_jvm() -> None:
    """PySpark expects one JVM in the life of a process. Resetting its private state lets it start another."""
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    logging.getLogger("py4j").setLevel(logging.CRITICAL + 1)  # Its objects say goodbye to a JVM that has gone.
    SparkContext._active_spark_context = None
    SparkContext._gateway = None
    SparkContext._jvm = None
    SparkSession._instantiatedSession = None
    SparkSession._activeSession = None


def _is_not_from_py4j(record: logging.LogRecord) -> bool:
    """It reports a JVM that has gone with a traceback, on the root logger, and from a thread of its own too."""
    return Path(record.pathname).parent.name != "py4j"
