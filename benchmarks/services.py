"""An S3 server, a Spark cluster and a Spark Connect server, all on loopback."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil
import pyspark

from benchmarks import tools

LOOPBACK = "127.0.0.1"
SPARK_HOME = Path(pyspark.__file__).parent
SPARK_ENVIRONMENT = {"SPARK_HOME": str(SPARK_HOME), "SPARK_LOCAL_IP": LOOPBACK, "PYSPARK_PYTHON": sys.executable}


def kill_family(process: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        root = psutil.Process(process.pid)
        for member in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@contextlib.contextmanager
def running(
    command: list[object], port: int, environment: Mapping[str, str] = {}
) -> Iterator["subprocess.Popen[bytes]"]:
    """`{}` in the command stands for a folder of its own."""
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "log"), "wb") as log:
        words = [str(word).replace("{}", folder) for word in command]
        scratch = {
            "SPARK_LOCAL_DIRS": folder,
            "JAVA_TOOL_OPTIONS": f"-XX:TieredStopAtLevel=1 -Djava.io.tmpdir={folder}",
        }
        process = subprocess.Popen(
            words, stdout=log, stderr=log, cwd=folder, env={**os.environ, **scratch, **environment}
        )
        try:
            tools.wait_until(lambda: process.poll() is not None or tools.is_listening(port), words[0])
            if process.poll() is not None:
                raise RuntimeError(Path(folder, "log").read_text()[-2000:])
            yield process
        finally:
            kill_family(process)


@contextlib.contextmanager
def s3_server(identities: list[dict[str, object]]) -> Iterator[int]:
    """SeaweedFS. Gives its port."""
    weed = tools.conda_prefix("seaweedfs", "weed", "seaweedfs") / "bin" / "weed"
    ports = {
        f"{part}.port{kind}": tools.free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    offered = subprocess.run([weed, "server", "-h"], capture_output=True, text=True).stderr
    unwanted = [
        f"-{flag}"
        for flag in ("master.telemetry=false", "s3.port.iceberg=0", "s3.port.lance=0")
        if flag.split("=")[0] in offered
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as config:
        json.dump({"identities": identities}, config)
        config.flush()
        command = [
            weed,
            "server",
            "-dir={}",
            f"-ip={LOOPBACK}",
            f"-ip.bind={LOOPBACK}",
            "-s3",
            f"-s3.config={config.name}",
        ]
        command += [
            "-master.volumeSizeLimitMB=256",
            "-volume.max=64",
            *unwanted,
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        with running(list(command), ports["s3.port"]):
            yield ports["s3.port"]


@contextlib.contextmanager
def standalone_cluster(workers: int = 2) -> Iterator[tuple[str, list["subprocess.Popen[bytes]"]]]:
    """The master's URL, and the workers' processes."""
    port, page = tools.free_port(), tools.free_port()
    url, spark_class = f"spark://{LOOPBACK}:{port}", SPARK_HOME / "bin" / "spark-class"
    environment = SPARK_ENVIRONMENT | {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
    with contextlib.ExitStack() as started:
        master = [
            spark_class,
            "org.apache.spark.deploy.master.Master",
            "--host",
            LOOPBACK,
            "--port",
            port,
            "--webui-port",
            page,
        ]
        started.enter_context(running(master, page, environment))
        processes = []
        for own_page in (tools.free_port() for _ in range(workers)):
            worker = [
                spark_class,
                "org.apache.spark.deploy.worker.Worker",
                "--host",
                LOOPBACK,
                "--webui-port",
                own_page,
            ]
            worker += ["--cores", 1, "--memory", "1g", "--work-dir", "{}", url]
            processes.append(started.enter_context(running(worker, own_page, environment)))
        tools.wait_until(lambda: _alive_workers(page) == workers, "the workers")
        yield url, processes


def _alive_workers(page: int) -> int:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{LOOPBACK}:{page}/json/") as answer:
        return int(json.load(answer)["aliveworkers"])


@contextlib.contextmanager
def connect_server() -> Iterator[str]:
    port = tools.free_port()
    conf = {
        "spark.connect.grpc.binding.address": LOOPBACK,
        "spark.connect.grpc.binding.port": port,
        "spark.ui.enabled": "false",
    }
    conf |= {"spark.driver.host": LOOPBACK, "spark.driver.bindAddress": LOOPBACK}
    command: list[object] = [
        SPARK_HOME / "bin" / "spark-submit",
        "--master",
        "local[2]",
        *(f"--conf={k}={v}" for k, v in conf.items()),
    ]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    with running(command, port, SPARK_ENVIRONMENT):
        yield f"sc://{LOOPBACK}:{port}"
