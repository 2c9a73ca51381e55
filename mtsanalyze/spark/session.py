"""Provides the Spark session: the caller's, one through Spark Connect, spark-submit's, or one in a JVM of our own."""

import contextlib
import functools
import os
import socket
import sys
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from mtsanalyze.records.settings import Cluster
from mtsanalyze.spark import failures
from mtsanalyze.spark.launch import jvm, secrecy
from mtsanalyze.spark.launch.settings import PYTHON, Launch, Master, available_cores
from mtsanalyze.support.errors import MtsError, missing_extra

_CONNECT_PORT = 15002
_MASTER_PORT = 7077
_PROBE_SECONDS = 10
_ROOM_TO_GROW = 256  # cores; a cluster adds executors only for tasks that are waiting
_REGISTRATION_SECONDS = 1


class Spark:
    """Nothing starts until it is needed, so a run with nothing to do needs no Java.

    The first of these decides: a given session, --master or --remote, an active session, SPARK_REMOTE, spark-submit.
    """

    def __init__(self, cluster: Cluster, given: Any = None, temp_dir: str | None = None) -> None:
        self._cluster = cluster
        self._temp_dir = temp_dir
        self._session = given
        self._remote = cluster.remote if given is None else None
        if given is None and not (cluster.master or cluster.remote):
            self._session = _callers_session()
            if self._session is None:
                self._remote = os.environ.get("SPARK_REMOTE")
        is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
        self._has_own_jvm = self._session is None and not self._remote and not is_submitted

    @functools.cached_property
    def _master(self) -> Master:
        """It is empty for Spark Connect, whose server does not share our disk as far as we know."""
        if self._has_own_jvm:
            return Master(self._cluster.master or f"local[{self._cluster.cores or available_cores()}]")
        if self._remote or type(self.session()).__module__.startswith("pyspark.sql.connect"):
            return Master("")
        return Master(self.session().sparkContext.master)

    @property
    def is_local(self) -> bool:
        """Says whether tasks share our disk."""
        return self._master.is_local

    @functools.cached_property
    def cores(self) -> int:
        """Returns how many tasks run at once. A cluster is asked, once its executors have stopped arriving."""
        if self.is_local:
            return self._master.local_cores
        earlier = 0
        while (registered := self._registered_cores()) > earlier:
            earlier = registered
            time.sleep(_REGISTRATION_SECONDS)
        return min(registered, self._cluster.cores or registered)

    @property
    def cores_to_plan_for(self) -> int:
        """In dividing the work, too many cost little, and too few leave a cluster idle."""
        if self.is_local:
            return self.cores
        return self._cluster.cores or _ROOM_TO_GROW

    def session(self) -> Any:
        if self._session is None:
            try:
                if self._has_own_jvm:
                    self._session = self._started()
                elif self._remote:
                    self._session = self._connected(self._remote)
                else:
                    self._session = self._submitted()
            except MtsError:
                raise
            except Exception as problem:
                raise failures.of_start(problem) from problem
        return self._session

    def check_may_carry_keys(self) -> None:
        """Comes before any task that holds the keys of a keyring."""
        if not self.is_local and (refusal := secrecy.exposure(self.session())):
            raise MtsError(refusal)

    @contextlib.contextmanager
    def reporting_failures(self) -> Iterator[None]:
        """Goes around a Spark action. Spark's own failure becomes an MtsError, and a fault of ours a TaskFault."""
        own = jvm.current() if self._has_own_jvm else None
        try:
            yield
        except Exception as problem:
            if not failures.is_from_spark(problem):
                raise
            trouble = own.trouble() if own else None
            raise trouble or failures.of_job(problem) from problem
        if own:
            own.has_run_a_job = True

    def share_done(self) -> float:
        """Returns the share of the running job's tasks, where the session tells."""
        with contextlib.suppress(Exception):
            tracker = self._session.sparkContext.statusTracker()
            stage = tracker.getStageInfo(tracker.getActiveStageIds()[0])
            return float(stage.numCompletedTasks / stage.numTasks)
        return 0.0

    def _registered_cores(self) -> int:
        """Spark cuts a range into as many partitions as it has cores, and at least two. The job awaits an executor."""
        partitions = self.session().range(1 << 16).selectExpr("spark_partition_id() AS number")
        with self.reporting_failures():
            return int(partitions.selectExpr("max(number) + 1").first()[0])

    def _started(self) -> Any:
        addresses = self._master.standalone_addresses
        if len(addresses) == 1:  # of several masters, any but one may be down
            _probe(f"spark://{addresses[0]}", _MASTER_PORT, "--master")
        return jvm.started(Launch(self._master, self._cluster, self._temp_dir)).session

    def _submitted(self) -> Any:
        from pyspark import SparkConf, SparkContext
        from pyspark.sql import SparkSession

        conf = SparkConf().setAppName("mtsanalyze").setExecutorEnv("PYTHONSAFEPATH", "1")
        conf.setAll(list(self._cluster.conf.items()))
        if self._cluster.master:
            conf.setMaster(self._cluster.master)
        python = self._cluster.conf.get(PYTHON) or os.environ.get("PYSPARK_PYTHON")
        with jvm.with_variables({"PYSPARK_PYTHON": python}), jvm.keeping_interrupt_handler():
            return SparkSession(SparkContext.getOrCreate(conf))

    def _connected(self, url: str) -> Any:
        if not url.startswith("sc://"):
            raise MtsError("--remote takes a Spark Connect address. Give it as sc://host:port.")
        _probe(url.partition(";")[0], _CONNECT_PORT, "--remote")
        try:
            import grpc  # noqa: F401
            from pyspark.sql.connect.session import SparkSession
        except ImportError:
            raise missing_extra("Spark Connect", "connect") from None
        return SparkSession.builder.remote(url).config(map=dict(self._cluster.conf)).create()


def _callers_session() -> Any:
    """Returns a notebook's, say. Importing PySpark only to find none would slow every command."""
    if "pyspark.sql" not in sys.modules:
        return None
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    is_connect = "SPARK_CONNECT_MODE_ENABLED" in os.environ
    if jvm.current() and not is_connect:
        return None  # the active one is our own
    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        return None


def _probe(url: str, default_port: int, option: str) -> None:
    """Spark itself would keep trying for minutes."""
    try:
        address = urlsplit(url)
        socket.create_connection((address.hostname or "", address.port or default_port), _PROBE_SECONDS).close()
    except (OSError, ValueError) as problem:
        raise MtsError(
            f"cannot reach Spark at {url.rstrip('/')}: {problem}. Check {option}, and that Spark is running there."
        ) from None
