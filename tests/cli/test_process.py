"""What only a process of its own can show: silence, signals, a missing Java."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from benchmarks.tools import wait_until
from tests.binlogs import independent, log_of
from tests.conftest import SAMPLES, Ran, cli, reads_a_log

COMMAND = [sys.executable, "-m", "mtsanalyze"]


def run(*arguments, **environment):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment
    )


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_spark_is_silent_and_leaves_nothing_behind_in_awkward_surroundings(tmp_path, saved, monkeypatch):
    """And no file of the working folder runs, while relative paths still start there."""
    here = tmp_path / "données"
    shutil.copytree(SAMPLES / "after", here / "logs")
    (here / "a,b c").mkdir()
    (here / "conf").mkdir()
    for name in "secrets", "numpy", "pyspark", "json", "zipfile", "socket", "mtsanalyze_daemon", "sitecustomize":
        (here / f"{name}.py").write_text("open('ran', 'w'); raise SystemExit(9)")
    for folder in here, here / "conf":
        (folder / "spark-env.sh").write_text("touch ran; exit 9")
        (folder / "spark-defaults.conf").write_text("spark.driver.memory nonsense")
    (here / ".hotspotrc").write_text("+NoSuchFlag")
    before = set(tmp_path.rglob("*"))
    monkeypatch.chdir(here)
    arguments = ["analyze", "logs", "--cores", 1, "--temp-dir", "a,b c", "--format", "json"]
    ran = run(*arguments, LC_ALL="C", JAVA_TOOL_OPTIONS="-XX:+UseG1GC")
    assert (ran.returncode, ran.stderr) == (0, "")
    assert ran.stdout == (saved / "after/summary.json").read_text()
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_no_jvm_and_the_earlier_analysis(tmp_path, number):
    log_of(independent(50)).write(tmp_path / "logs/binlog.000001")
    earlier = cli("analyze", "logs", "--out", "out", "--format", "json").json
    log_of(independent(3000)).write(tmp_path / "logs/binlog.000002")
    arguments = ["analyze", "logs", "--out", "out", "--max-read-rate", "20k", "--temp-dir", "."]
    process = subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    wait_until(lambda: reads_a_log(process), "a task")
    family = psutil.Process(process.pid).children(recursive=True)
    listening = [each.laddr.ip for member in family for each in member.net_connections() if each.status == "LISTEN"]
    process.send_signal(number)
    assert (process.communicate()[0], process.returncode) == (b"", 130 if number == signal.SIGINT else -number)
    wait_until(lambda: all(map(has_ended, family)), "Spark to end", 30)
    assert set(listening) == {"127.0.0.1"}
    assert json.loads((tmp_path / "out/summary.json").read_text()) == earlier
    assert cli("analyze", "logs", "--out", "out", "--temp-dir", ".", "--format", "json").json["files"] == 2
    assert not list(tmp_path.glob(".out*"))


def test_a_jvm_that_dies_is_one_line(tmp_path):
    log_of(independent(3000)).write(tmp_path / "logs/binlog.000001")
    arguments = ["analyze", "logs", "--max-read-rate", "20k"]
    process = subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: reads_a_log(process), "a task")
    psutil.Process(process.pid).children()[0].kill()
    out, err = process.communicate()
    Ran(process.returncode, out, err).refused("Java ended")


def test_java_missing_or_too_old(tmp_path, saved):
    if os.path.exists(os.path.join(sys.prefix, "java")):
        pytest.skip("this environment has a Java of its own, which is always found")
    (tmp_path / "bin").mkdir()
    without_java = {"PATH": str(tmp_path / "bin"), "JAVA_HOME": ""}
    ran = run("analyze", SAMPLES / "after", **without_java)
    assert (ran.returncode, len(ran.stderr.splitlines())) == (2, 1)
    assert "Java 17" in ran.stderr
    assert "absent" in run("analyze", "absent", **without_java).stderr
    assert run("report", saved / "after", "--html", "r.html", **without_java).returncode == 0
    assert run("gate", saved / "after", "--baseline", saved / "before", **without_java).returncode == 1
    assert run("forecast", saved / "after", "--workers", 4, "--measured", "1=9", **without_java).returncode == 0
    (tmp_path / "bin/java").write_text("#!/bin/sh\necho 'java version \"1.8.0_292\"' >&2\n")
    (tmp_path / "bin/java").chmod(0o755)
    assert "is Java 8" in run("analyze", SAMPLES / "after", **without_java).stderr


def test_quick_commands_import_neither_spark_nor_matplotlib():
    ran = run("explain", SAMPLES / "after/binlog.000003", "--sequence-number", 9, PYTHONPROFILEIMPORTTIME="1")
    assert not {"pyspark", "matplotlib"} & {line.split()[-1] for line in ran.stderr.splitlines()}
    assert "numpy" not in run("--help", PYTHONPROFILEIMPORTTIME="1").stderr


def test_usage_version_and_completion():
    cli("analyze").refused("PATH")
    cli("analyze", SAMPLES, "--wrkers", 4).refused("--wrkers")
    assert "hunter2" not in cli("inspect", "mysql://dba@127.0.0.1:1", "--password", "hunter2").err
    cli("report", "mysql://dba@127.0.0.1:1", "--html", "r.html").refused("analyze --out")
    assert cli("--version").out.startswith("mtsanalyze 0.")
    assert (
        "--workers"
        in run(_MTSANALYZE_COMPLETE="complete_bash", COMP_WORDS="mtsanalyze analyze --wo", COMP_CWORD="2").stdout
    )


def test_a_fault_of_ours_is_exit_3(monkeypatch):
    monkeypatch.setattr("mtsanalyze.api.gate.judging.judge", lambda *_: 1 / 0)
    ran = cli("gate", SAMPLES / "after", "--min-speedup", 1)
    assert (ran.code, len(ran.err.splitlines())) == (3, 1)


def test_an_interrupt_while_java_starts_leaves_nothing(tmp_path):
    arguments = ["analyze", SAMPLES / "after", "--temp-dir", tmp_path]
    process = subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    wait_until(lambda: list(tmp_path.glob("*/spark.log")) and psutil.Process(process.pid).children(), "Java")
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[0], process.returncode) == (b"", 130)
    wait_until(lambda: all(map(has_ended, family)), "Java to end", 2)
    assert not list(tmp_path.iterdir())


def test_a_file_of_ours_that_ends_early_does_not_pass_for_an_interrupt(monkeypatch):
    monkeypatch.setattr("mtsanalyze.binlog.scanner.Scanner.scan", lambda *_: pickle.loads(b""))
    ran = cli("inspect", SAMPLES / "after")
    assert ran.code == 3 and "EOFError" in ran.err
