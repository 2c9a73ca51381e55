import contextlib
import csv
import io
import json
import lzma
import os
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest
from hypothesis import HealthCheck, settings

import mtsanalyze
from mtsanalyze.cli import main
from mtsanalyze.model.causes.working import records
from mtsanalyze.support.caches import cache_folder
from tests import in_process

ROOT = Path(__file__).parent.parent
DATA = Path(__file__).with_name("data")
SAMPLES = ROOT / "sample_logs"
ON_SPARK = {"test_docs", "test_cluster", "test_object_store"}

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["MTSANALYZE_CLASS_ARCHIVE"] = "off"  # making one takes 40 s of a core
os.environ["NUMBA_CACHE_DIR"] = str(cache_folder())  # so that a test with another HOME does not compile again


@pytest.fixture(autouse=True)
def clean_surroundings(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("MTSANALYZE_", "GITHUB_", "MYSQL_"))]:
        if name != "MTSANALYZE_CLASS_ARCHIVE":
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def without_spark():
    """A job costs over a second on Spark, so tests run its tasks in their own process unless Spark is their subject."""
    with in_process.without_spark():
        yield


@pytest.fixture(autouse=True)
def spark_where_it_is_tested(request, without_spark):
    is_tested = request.path.parent.name == "spark" or request.path.stem in ON_SPARK
    with in_process.with_spark() if is_tested or request.node.get_closest_marker("spark") else contextlib.nullcontext():
        yield


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for source in filter(Path.is_file, DATA.rglob("*")):
        target = folder / str(source.relative_to(DATA)).removesuffix(".xz")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(lzma.decompress(source.read_bytes()) if source.suffix == ".xz" else source.read_bytes())
    return folder


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The sample logs' analyses, as `before` and `after`."""
    folder = tmp_path_factory.mktemp("saved")
    for name in "before", "after":
        mtsanalyze.analyze(SAMPLES / name, out=folder / name)
    return folder


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    def refused(self, *words):
        """Exit 2, with one line that has these words."""
        errors = [line for line in self.err.splitlines() if not line.startswith("warning: ")]
        assert (self.code, len(errors)) == (2, 1), self.err
        assert all(str(word) in errors[0] for word in words), errors[0]


def cli(*arguments):
    """The command line, in this process, so that all tests share one JVM."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main.run([str(argument) for argument in arguments])
    out.flush()
    return Ran(code, out.buffer.getvalue().decode(), err.getvalue())


def rows_of(paths, **options):
    return [row for batch in mtsanalyze.transactions(paths, **options) for row in records(batch)]


def summary_of(paths, **options):
    return mtsanalyze.analyze(paths, keep_transactions=False, **options).summary


def expected(folder):
    with open(folder / "expected.tsv") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def column(rows, name):
    return [row[name] for row in rows]


def without(rows, *names):
    return [{name: value for name, value in row.items() if name not in names} for row in rows]


def reads_a_log(process):
    """Whether a task is under way in one of its descendants."""
    try:
        family = psutil.Process(process.pid).children(recursive=True)
        return any("binlog." in file.path for member in family for file in member.open_files())
    except psutil.Error:
        return False
