"""A real standalone cluster, Spark Connect and spark-submit give local mode's figures."""

import json
import os
import subprocess
import sys

import pytest

import mtsanalyze
from benchmarks import services, tools
from tests import manual
from tests.conftest import SAMPLES, Ran, cli, reads_a_log, summary_of

COMMAND = [sys.executable, "-m", "mtsanalyze"]
NOTEBOOK_VARIABLES = os.environ | services.SPARK_ENVIRONMENT | {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}


def output(*command, **options):
    ran = subprocess.run([*map(str, command), "--format", "json"], capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stderr[-2000:]
    return ran.stdout


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    for number in range(1, 121):
        (folder / f"binlog.{number:06}").write_bytes((SAMPLES / "after/binlog.000002").read_bytes())
    return folder


@pytest.fixture(scope="module")
def local(archive):
    return cli("analyze", archive, "--format", "json").out


def test_a_standalone_cluster_even_with_a_worker_killed(archive, local, tmp_path):
    with services.standalone_cluster() as (url, workers):
        by_master, by_submit = manual.run_commands_for(
            "spark://", {"spark://master:7077": url}, **services.SPARK_ENVIRONMENT
        )
        assert by_master == by_submit == manual.in_shell("mtsanalyze analyze sample_logs")
        options = [
            "--master",
            url,
            "--conf",
            "spark.executor.memory=600m",
            "--out",
            "out",
            "--max-read-rate",
            "12M",
            "--format",
            "json",
        ]
        process = subprocess.Popen(
            [*COMMAND, "analyze", archive, *options], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        tools.wait_until(
            lambda: process.poll() is not None or reads_a_log(workers[0]), "a task on the first worker", pause=0.01
        )
        assert process.poll() is None
        services.kill_family(workers[0])
        assert process.communicate() == (local, "")
    assert len(mtsanalyze.load("out").to_pandas()) == mtsanalyze.load("out").summary.transactions


def test_spark_connect(archive, local, corpus, tmp_path):
    with services.connect_server() as url:
        encrypted = corpus / "formats/8.4-encrypted"
        assert output(*COMMAND, "analyze", encrypted, "--keyring", encrypted / "keyring", "--remote", url)
        assert output(*COMMAND, "analyze", archive, "--remote", url, "--out", "out") == local
        check_notebook({"spark.remote": url})
        manual.run_commands_for("sc://", {"sc://connect:15002": url})
        with open(SAMPLES / "after/binlog.000003", "rb") as log:
            assert '"transactions": 678' in output(*COMMAND, "analyze", "-", "--remote", url, stdin=log)
        (tmp_path / "binlog.000001").write_bytes(
            (archive / "binlog.000001").read_bytes().replace(b"BEGIN", b"BEGAN", 1)
        )
        ran = subprocess.run([*COMMAND, "analyze", "binlog.000001", "--remote", url], capture_output=True, text=True)
        assert (ran.returncode, ran.stderr.count("\n"), "checksum" in ran.stderr) == (2, 1, True)


@pytest.mark.parametrize(("option", "scheme"), [("--master", "spark"), ("--remote", "sc")])
def test_a_cluster_that_is_not_there(option, scheme):
    cli("analyze", SAMPLES / "after", option, f"{scheme}://127.0.0.1:{tools.free_port()}").refused(
        "cannot reach Spark", option
    )


def test_a_local_cluster_with_a_chosen_python(saved, tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\ntouch {tmp_path}/used\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    options = ["--master", "local-cluster[2,1,1024]", "--conf", f"spark.pyspark.python={python}"]
    variables = os.environ | {"SPARK_REMOTE": "not an address"}  # --master comes first
    printed = output(*COMMAND, "analyze", SAMPLES / "after", *options, env=variables)
    assert printed == (saved / "after/summary.json").read_text()
    assert (tmp_path / "used").exists()
    assert not (services.SPARK_HOME / "work").exists()


NOTEBOOK = """
import json, os, sys
from pyspark.sql import SparkSession
import mtsanalyze, mtsanalyze.spark as mts
from mtsanalyze.spark.session import Spark

spark = SparkSession.builder.config(map=json.loads(sys.argv[1])).getOrCreate()
os.environ["SPARK_REMOTE"] = "not an address"
found = Spark(mtsanalyze.Cluster())
assert found.session() is spark and found.cores == 2
mts.register(spark)
rows = spark.read.format("binlog").load(sys.argv[2])
curve = [point.speedup for point in mts.worker_curve(rows).collect()]
print(json.dumps([curve, mts.serialization_points(rows).count()]))
"""


def check_notebook(conf):
    logs = SAMPLES / "after"
    summary = summary_of(logs)
    curve, points = json.loads(output(sys.executable, "-c", NOTEBOOK, json.dumps(conf), logs, env=NOTEBOOK_VARIABLES))
    assert (curve, points) == ([point.speedup for point in summary.curve], summary.serialization_points)


def test_dataframes_in_a_session_with_spark_s_defaults():
    check_notebook({"spark.master": "local[2]", "spark.ui.enabled": "false", "spark.driver.host": services.LOOPBACK})


def test_keys_go_only_to_a_cluster_that_encrypts(corpus, tmp_path, monkeypatch):
    logs = corpus / "formats/8.4-encrypted"
    arguments = ["analyze", logs, "--keyring", logs / "keyring"]
    local = cli(*arguments, "--format", "json").out
    (tmp_path / "spark-defaults.conf").write_text("spark.authenticate true\nspark.authenticate.secret shared\n")
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    with services.standalone_cluster(workers=1) as (url, _):
        command = [*COMMAND, *map(str, arguments), "--master", url]
        ran = subprocess.run(command, capture_output=True, text=True)
        Ran(ran.returncode, ran.stdout, ran.stderr).refused("in the clear", "spark.network.crypto.enabled")
        assert output(*command, "--conf", "spark.network.crypto.enabled=true") == local
