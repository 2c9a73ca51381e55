import os
import shutil
import subprocess
import sys

from tests.conftest import ROOT, SAMPLES


def test_a_wheel_runs_the_main_job_outside_the_checkout(tmp_path, saved):
    shutil.copytree(ROOT / "mtsanalyze", tmp_path / "source/mtsanalyze", ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, "source")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", "site", "./source"], check=True
    )
    command = [
        sys.executable,
        "site/bin/mtsanalyze",
        "analyze",
        SAMPLES / "after",
        "--html",
        "r.html",
        "--format",
        "json",
    ]
    ran = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    )
    assert (ran.stdout, ran.stderr) == ((saved / "after/summary.json").read_text(), "")
    assert [path for path in tmp_path.glob("site/**/__pycache__/*") if path.suffix != ".pyc"] == []
