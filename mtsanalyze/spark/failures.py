"""From what Spark raises to one line."""

import contextlib
import itertools
from dataclasses import dataclass

from mtsanalyze.support import errors
from mtsanalyze.support.errors import MtsError, TaskFault

_LONGEST = 300
_SEE_THE_LOG = "Run again with --verbose to see Spark's log."
_FREE_MEMORY = "Give fewer --cores, or more memory with --conf spark.driver.memory=4g or spark.executor.memory=4g."
_FREE_SPACE = "Check that the temporary folder has room, or give --temp-dir another."

# By the name of the exception's type, in Python or in Java.
_REMEDIES = {
    "ModuleNotFoundError": "Install mtsanalyze's dependencies on Spark's executors.",
    "ImportError": "Install mtsanalyze's dependencies on Spark's executors.",
    "pyspark.errors.exceptions.base.PySparkImportError": "Install mtsanalyze's dependencies on Spark's executors.",
    "pyspark.errors.exceptions.base.PySparkRuntimeError": _SEE_THE_LOG,
    "MemoryError": _FREE_MEMORY,
    "java.lang.OutOfMemoryError": _FREE_MEMORY,
    "org.apache.spark.memory.SparkOutOfMemoryError": _FREE_MEMORY,
    "OSError": _FREE_SPACE,
    "java.io.IOException": _FREE_SPACE,
    "java.nio.file.FileSystemException": _FREE_SPACE,
}


@dataclass(frozen=True)
class _Thrown:
    type_name: str
    text: str

    @property
    def line(self) -> str:
        first = self.text.strip().partition("\n")[0] or self.type_name
        return first[:_LONGEST].rstrip(".")


def is_from_spark(problem: Exception) -> bool:
    """A connection that breaks is one to the JVM."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    return isinstance(problem, Py4JError | PySparkException | ConnectionError | EOFError)


def of_start(problem: Exception) -> MtsError:
    return _did_not_start(_root_cause(problem).line)


def of_log(log: str) -> MtsError:
    """A JVM that ended before it could raise anything gives its reason in the last line that is no frame."""
    remarks = ("Picked up ", "WARNING: ", "Run with --help", "Error: Could not create the Java", "Error: A fatal")
    lines = [line for line in log.splitlines() if line and not line[0].isspace() and not line.startswith(remarks)]
    return _did_not_start(lines[-1] if lines else "Java ended")


def _did_not_start(reason: str) -> MtsError:
    said = reason.strip()[:_LONGEST].rstrip(".")
    return MtsError(f"Spark did not start: {said}. Check --master and --conf; --verbose shows its log.")


def of_job(problem: Exception) -> Exception:
    in_task = _raised_in_task(problem)
    if in_task and in_task.type_name.startswith(errors.__name__) and not in_task.type_name.endswith(TaskFault.__name__):
        return MtsError(in_task.text)
    if in_task and in_task.type_name not in _REMEDIES:
        return TaskFault(f"{in_task.type_name}: {in_task.text}")
    cause = in_task or _root_cause(problem)
    return MtsError(f"Spark could not finish the job: {cause.line}. {_REMEDIES.get(cause.type_name, _SEE_THE_LOG)}")


def _raised_in_task(problem: Exception) -> _Thrown | None:
    """Spark hands on a Python exception only as a printed traceback, where its type follows the last frame."""
    lines = str(problem).splitlines()
    frames = [at for at, line in enumerate(lines) if line.startswith('  File "')]
    if not frames:
        return None
    last = next(itertools.dropwhile(lambda line: line.startswith(" "), lines[frames[-1] :]), "")
    type_name, _, text = last.partition(": ")
    return _Thrown(type_name, text)


def _root_cause(problem: Exception) -> _Thrown:
    from py4j.protocol import Py4JError, Py4JJavaError

    if isinstance(problem, Py4JJavaError):
        with contextlib.suppress(Py4JError, ConnectionError):  # the JVM may have gone since
            thrown = problem.java_exception
            while thrown.getCause() is not None:
                thrown = thrown.getCause()
            return _Thrown(thrown.getClass().getName(), thrown.getMessage() or "")
    return _Thrown(type(problem).__name__, str(problem))
