"""Finds the Spark that PySpark brings, and a Java that it can run on."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from mtsanalyze.support.errors import MtsError

LEAST_VERSION = 17
# The Hadoop client of older Sparks calls Subject.getSubject, which fails from Java 23 on.
_NEWEST_FOR_OLDER_SPARKS = 22
_FIRST_SPARK_FOR_ANY_JAVA = (4, 2)
_REMEDY = (
    "Install it with `sudo apt-get install openjdk-17-jre-headless` or `conda install -c conda-forge openjdk=17`, "
    "or point JAVA_HOME at one."
)


@dataclass(frozen=True)
class Installation:
    home: Path
    version: tuple[int, int]

    @property
    def jars(self) -> list[Path]:
        return sorted((self.home / "jars").glob("*.jar"))


def find_spark() -> Installation:
    spec = importlib.util.find_spec("pyspark")
    if not spec or not spec.origin:
        raise MtsError("PySpark is not installed. Run `pip install .` in the checkout.")
    package = Path(spec.origin).parent
    for home in package, Path(os.environ.get("SPARK_HOME") or package):
        for jar in home.glob("jars/spark-core_*.jar"):  # such as spark-core_2.13-4.0.1.jar
            major, minor, *_ = jar.name.split("-")[2].split(".")
            return Installation(home, (int(major), int(minor)))
    raise MtsError("this PySpark comes without Spark itself. Install the pyspark package, or give --remote.")


def find_java(spark: Installation | None = None) -> Path:
    spark = spark or find_spark()
    home = os.environ.get("JAVA_HOME")
    linked = Path(sys.prefix, "java", "bin", "java")  # by `make`, from conda-forge, where the system has none
    named = Path(home, "bin", "java") if home else shutil.which("java")
    where = f" in JAVA_HOME, {home}" if home else ""
    problem: str | None = f"Spark needs Java {LEAST_VERSION} or later, and none was found{where}."
    for java in linked, named:
        if java and os.access(java, os.X_OK):
            problem = _problem_with(Path(java), spark)
            if problem is None:
                return Path(java)
    raise MtsError(f"{problem} {_REMEDY}")


def _problem_with(java: Path, spark: Installation) -> str | None:
    version = _version(java)
    if version is None:
        return f"Spark needs Java {LEAST_VERSION} or later, and {java} does not run."
    if version < LEAST_VERSION:
        return f"Spark needs Java {LEAST_VERSION} or later, and {java} is Java {version}."
    if version > _NEWEST_FOR_OLDER_SPARKS and spark.version < _FIRST_SPARK_FOR_ANY_JAVA:
        return f"Spark {spark.version[0]}.{spark.version[1]} needs Java 17 or 21, and {java} is Java {version}."
    return None


def _version(java: Path) -> int | None:
    try:
        answer = subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace", timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(r'version "(?:1\.)?(\d+)', answer.stderr + answer.stdout)
    return int(found[1]) if found else None
