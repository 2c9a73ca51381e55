"""Starting Spark, shipping the package and reporting failures, as far as that needs no JVM of its own."""

import functools
import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from pyspark import cloudpickle

from benchmarks.tools import wait_until
from mtsanalyze import Cluster, MtsError
from mtsanalyze.records.settings import check_between
from mtsanalyze.spark import failures
from mtsanalyze.spark.launch import class_archive, java, secrecy, settings
from mtsanalyze.spark.launch.java import Installation, find_spark
from mtsanalyze.spark.launch.jvm import Jvm
from mtsanalyze.spark.launch.scratch import Scratch
from mtsanalyze.spark.launch.settings import Master
from mtsanalyze.spark.session import Spark
from mtsanalyze.spark.shipping import shipped
from mtsanalyze.support import caches
from mtsanalyze.support.errors import TaskFault


@pytest.mark.parametrize(
    ("url", "conf", "is_bound"),
    [
        ("local[2]", {}, True),
        ("local-cluster[2,1,1024]", {}, True),
        ("spark://localhost:7077", {}, True),
        ("spark://localhost:7077", {"spark.driver.host": "driver"}, False),
        ("spark://localhost.example:7077", {}, False),
        ("k8s://https://127.0.0.1:6443", {}, False),
        ("yarn", {}, False),
    ],
)
def test_the_driver_binds_to_loopback_only_where_executors_reach_it(url, conf, is_bound, tmp_path, monkeypatch):
    monkeypatch.delenv("SPARK_LOCAL_IP", raising=False)
    launch = settings.Launch(Master(url), Cluster(conf=conf))
    assert ("spark.driver.bindAddress" in settings.conf_for(launch, tmp_path)) == is_bound
    assert ("SPARK_LOCAL_IP" in settings.environment_for(launch, tmp_path, Path("java"), tmp_path)) == is_bound


def test_the_cores_of_a_local_master():
    cores = {"local": 1, "local[3]": 3, "local[3,4]": 3, "local-cluster[2,3,1024]": 6}
    assert {url: Spark(Cluster(master=url)).cores for url in cores} == cores


def test_java_23_needs_spark_4_2(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/java").write_text("""#!/bin/sh\necho 'openjdk version "23.0.1"' >&2""")
    (tmp_path / "bin/java").chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert java.find_java(Installation(tmp_path, (4, 2))) == tmp_path / "bin/java"
    with pytest.raises(MtsError, match=r"Spark 4\.1 needs Java 17 or 21, and .* is Java 23"):
        java.find_java(Installation(tmp_path, (4, 1)))


def test_a_full_temporary_folder_is_refused(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=4096))
    with pytest.raises(MtsError, match=f"{tmp_path} is full"):
        Jvm(settings.Launch(Master("local"), Cluster(), str(tmp_path))).start()


def test_a_comma_in_the_temporary_folder_never_reaches_spark(tmp_path):
    (tmp_path / "a,b").mkdir()
    scratch = Scratch(str(tmp_path / "a,b"))
    assert "," not in str(scratch.path)
    assert scratch.path.resolve().parent.name == "a,b"
    scratch.remove()
    assert not os.path.lexists(scratch.path)
    assert not list((tmp_path / "a,b").iterdir())


def test_the_reason_why_java_did_not_start():
    log = "Picked up _JAVA_OPTIONS: x\nInvalid maximum heap size\nError: Could not create the Java Virtual Machine."
    assert "did not start: Invalid maximum heap size. Check" in str(failures.of_log(log))


def test_the_package_is_shipped_to_an_executor_that_lacks_it(tmp_path):
    (tmp_path / "local").mkdir()
    (tmp_path / "work").mkdir()
    (tmp_path / "task").write_bytes(cloudpickle.dumps(shipped(importlib.import_module, home=tmp_path / "elsewhere")))
    executor = "import pickle; print(pickle.load(open('../task', 'rb'))('mtsanalyze.version').__file__)"
    variables = {"SPARK_LOCAL_DIRS": str(tmp_path / "local")}
    found = subprocess.check_output([sys.executable, "-c", executor], cwd="work", env=os.environ | variables, text=True)
    assert found.startswith(str(tmp_path / "local"))
    assert not list((tmp_path / "work").iterdir())


@pytest.mark.parametrize(
    ("function", "raised", "words"),
    [
        (functools.partial(check_between, "--cores", 0, 1), MtsError, "^--cores cannot be 0"),
        (functools.partial(importlib.import_module, "absent"), MtsError, "'absent'. Install"),
        (functools.partial(divmod, 1, 0), TaskFault, "^ZeroDivisionError"),
    ],
)
def test_what_a_task_raises_is_one_line(function, raised, words):
    spark = Spark(Cluster())
    run = shipped(function)
    with pytest.raises(raised, match=words) as caught, spark.reporting_failures():
        spark.session().range(0, 1, 1, 1).mapInArrow(lambda _: run(), "id long").collect()
    assert "\n" not in str(caught.value)


def archive_in(cache, monkeypatch):
    monkeypatch.delenv(class_archive.SWITCH, raising=False)
    monkeypatch.setenv(caches.VARIABLE, str(cache))
    monkeypatch.setattr(caches, "cache_folder", lambda: cache)
    return class_archive.ClassArchive(Path(sys.executable), find_spark(), [], cache.parent)


def option_names(archive):
    return re.findall(r"-XX:(\w+)=/", " ".join(archive.java_options()))


def test_an_archive_that_was_killed_or_damaged_is_made_again(tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    cache.mkdir()
    archive = archive_in(cache, monkeypatch)
    (tmp_path / "classes").write_text("java/lang/Object\n")
    archive.save(lambda _: ["sh", "-c", "kill -9 $PPID"], os.environ)

    def is_made():
        archive.save(lambda options: ["cp", *(option.partition("=")[2] for option in options[1:])], os.environ)
        return option_names(archive) == ["SharedArchiveFile"]

    for damaged in "", "java/", "java/lang/0bject\n":
        wait_until(is_made, "the archive")
        next(cache.glob("*.jsa")).write_text(damaged)
        assert option_names(archive) == ["DumpLoadedClassList"]
    monkeypatch.setenv(class_archive.SWITCH, "off")
    assert option_names(archive) == []


def test_the_folder_of_a_killed_run_is_removed_by_the_next(tmp_path):
    running = Scratch(str(tmp_path))
    (running.path / "in use").touch()
    killed = "from mtsanalyze.spark.launch.scratch import *; (Scratch('.').path / 'left').touch(); os._exit(0)"
    subprocess.run([sys.executable, "-c", killed], check=True, cwd=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2
    Scratch(str(tmp_path)).remove()
    assert list(tmp_path.iterdir()) == [running.path]
    running.remove()


@pytest.mark.parametrize(
    ("status", "files", "next_options"),
    [(0, ["java/lang/Object\n"], ["SharedArchiveFile"]), (1, [""], []), (143, [], ["DumpLoadedClassList"])],
    ids=["made", "impossible", "killed"],
)
def test_no_run_waits_for_the_class_archive(tmp_path, monkeypatch, status, capsys, files, next_options):
    cache = tmp_path / "cache"
    cache.mkdir()
    archive = archive_in(cache, monkeypatch)
    (tmp_path / "classes").write_text("java/lang/Object\njava/la")
    os.mkfifo("go")

    def command_with(options):
        classes, partial = (option.partition("=")[2] for option in options[1:])
        return ["sh", "-c", f"cat {tmp_path}/go; nice >> {tmp_path}/began; cp {classes} {partial}; exit {status}"]

    for _ in range(2):
        archive.save(command_with, os.environ)
    Path("go").write_text("")
    wait_until(lambda: not list(cache.glob("*.classes")), "the archive")
    assert capsys.readouterr().err.count("a process stays behind") == 1
    assert Path("began").read_text() == "19\n"
    assert option_names(archive) == next_options
    assert [path.read_text() for path in cache.iterdir()] == files


@pytest.mark.parametrize(
    ("turned_on", "is_exposed"),
    [
        ([], True),
        (["spark.authenticate"], True),
        (["spark.network.crypto.enabled"], True),
        (["spark.authenticate", "spark.network.crypto.enabled"], False),
        (["spark.authenticate", "spark.authenticate.enableSaslEncryption"], False),
        (["spark.ssl.enabled"], True),
        (["spark.ssl.rpc.enabled"], False),
    ],
)
def test_keys_go_only_to_a_cluster_that_encrypts(turned_on, is_exposed):
    conf = dict.fromkeys(turned_on, "true")
    assert bool(secrecy.exposure(SimpleNamespace(conf=conf | {"spark.master": "yarn"}))) == is_exposed
    assert secrecy.exposure(SimpleNamespace(conf=conf | {"spark.master": "local[2]"})) is None
