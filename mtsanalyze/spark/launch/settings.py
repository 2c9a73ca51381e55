"""Decides what spark-submit is given: settings, Java's options and the environment."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mtsanalyze.records.settings import Cluster
from mtsanalyze.support import caches

PYTHON = "spark.pyspark.python"
JAVA_OPTIONS = "spark.driver.defaultJavaOptions"  # spark.driver.extraJavaOptions follows it, and so overrides it

LOOPBACK_NAMES = ("127.0.0.1", "localhost")

_LOOPBACK = "127.0.0.1"
_DAEMON = "mtsanalyze_daemon"
_QUIET = {"spark.app.name": "mtsanalyze", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}

# Python does the heavy work, so a local Spark is tuned to start, not to run.
_QUICK = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
_LOCAL_JAVA = (
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:TieredStopAtLevel=1",
    "-XX:+NeverActAsServerClassMachine",  # This takes the serial collector, unless the user has chosen one.
    "-XX:-UsePerfData",  # A JVM that is killed would leave that file behind.
    "-Xms96m",
    "-Xmn16m",
    "-Djava.net.preferIPv4Stack=true",
)

# Workers make and drop arrays of a few megabytes all the time. Keeping that memory saves faulting it in again.
_WORKERS = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Master:
    """A master URL says where Spark runs."""

    url: str

    @property
    def is_local(self) -> bool:
        """Tasks run on this machine under `local-cluster` too."""
        return self.url.startswith("local")

    @property
    def is_local_cluster(self) -> bool:
        return self.url.startswith("local-cluster")

    @property
    def is_one_jvm(self) -> bool:
        return self.is_local and not self.is_local_cluster

    @property
    def local_cores(self) -> int:
        """Reads `local`, `local[*]`, `local[THREADS]`, `local[THREADS,TRIES]` or `local-cluster[WORKERS,CORES,MB]`."""
        numbers = [int(number) for number in re.findall(r"\d+", self.url)]
        if "*" in self.url:
            return available_cores()
        if self.is_local_cluster and len(numbers) > 1:
            return max(1, numbers[0] * numbers[1])
        return max(1, numbers[0]) if numbers else 1

    @property
    def standalone_addresses(self) -> list[str]:
        """A standalone cluster may have several masters, of which one leads."""
        if not self.url.startswith("spark://"):
            return []
        return self.url.removeprefix("spark://").split(",")

    @property
    def is_reached_over_loopback(self) -> bool:
        """Says whether executors can reach a driver on 127.0.0.1. Kubernetes' pods never can."""
        hosts = [address.partition(":")[0] for address in self.standalone_addresses]
        return self.is_local or (bool(hosts) and all(host in LOOPBACK_NAMES for host in hosts))


@dataclass(frozen=True)
class Launch:
    """These decide whether a running JVM can be used again."""

    master: Master
    cluster: Cluster
    temp_dir: str | None = None

    @property
    def binds_to_loopback(self) -> bool:
        names_its_host = "spark.driver.host" in self.cluster.conf
        return self.master.is_local or (self.master.is_reached_over_loopback and not names_its_host)


def conf_for(launch: Launch, scratch: Path, more_java_options: Sequence[str] = ()) -> dict[str, str]:
    master = launch.master
    conf = {"spark.master": master.url, "spark.sql.warehouse.dir": str(scratch), **_QUIET}
    java_options = [f"-Djava.io.tmpdir={scratch}", f"-XX:ErrorFile={scratch}/crash.log", *more_java_options]
    if launch.binds_to_loopback:
        conf |= {"spark.driver.host": _LOOPBACK, "spark.driver.bindAddress": _LOOPBACK}
    if master.is_local:
        conf |= _QUICK
        conf |= {"spark.local.dir": str(scratch), "spark.sql.shuffle.partitions": str(master.local_cores)}
        java_options += _LOCAL_JAVA
    elif launch.cluster.cores:
        conf["spark.cores.max"] = str(launch.cluster.cores)
    if master.is_one_jvm and PYTHON not in launch.cluster.conf:
        shutil.copyfile(Path(__file__).with_name("daemon.py"), scratch / f"{_DAEMON}.py")
        conf["spark.python.daemon.module"] = _DAEMON
    conf |= launch.cluster.conf
    conf[JAVA_OPTIONS] = " ".join([*map(_quoted, java_options), conf.get(JAVA_OPTIONS, "")])
    return conf


def _quoted(option: str) -> str:
    escaped = option.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'


def environment_for(launch: Launch, scratch: Path | None, java: Path, spark_home: Path) -> dict[str, str]:
    environment = dict(os.environ)
    for name in "SPARK_REMOTE", "SPARK_API_MODE", "JAVA_HOME":
        environment.pop(name, None)
    if java.parent.name == "bin":  # else it is a version manager's stand-in, which PATH leads to
        environment["JAVA_HOME"] = str(java.absolute().parent.parent)
    environment |= {
        "SPARK_HOME": str(spark_home),
        "SPARK_CONNECT_MODE": "0",
        "PYSPARK_DRIVER_PYTHON": sys.executable,
        # Spark starts workers with `python -m`, which would put the working folder first on their path.
        "PYTHONSAFEPATH": "1",
        "PYTHONPATH": os.pathsep.join([str(scratch), *_python_path()] if scratch else _python_path()),
    }
    if sys.getfilesystemencoding() == "utf-8":  # Python takes the C locale for UTF-8, and Java for ASCII
        environment["LC_ALL"] = "C.UTF-8"
    if launch.binds_to_loopback:
        environment |= {"SPARK_LOCAL_IP": _LOOPBACK, "SPARK_LOCAL_HOSTNAME": _LOOPBACK}
    if launch.master.is_local and scratch:
        environment |= {"TMPDIR": str(scratch), "SPARK_LOCAL_DIRS": _local_dirs(launch, scratch), **_WORKERS}
        if cache := caches.cache_folder():  # It may lie in our own TMPDIR, which is not theirs.
            environment[caches.VARIABLE] = str(cache)
    return environment


def _python_path() -> list[str]:
    """Leaves out the entries that mean the working folder, as the empty one in `PYTHONPATH=$UNSET:lib` does."""
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return [entry for entry in entries if os.path.normpath(entry) != os.curdir]


def _local_dirs(launch: Launch, scratch: Path) -> str:
    """The variable overrides the setting, and one that is set for other Spark jobs must not override --temp-dir."""
    return launch.cluster.conf.get("spark.local.dir", str(scratch))
