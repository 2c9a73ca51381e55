"""Gets this very code to the executors, whatever kind of session there is.

The package travels inside the task, and an executor that lacks it unpacks it once (unpacking.py). Spark's own ways
would import it from a zip file, and compile it anew in every worker.
"""

import functools
import hashlib
import io
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from mtsanalyze.spark import unpacking

T = TypeVar("T")

_PACKAGE = Path(__file__).resolve().parent.parent


def shipped(function: Callable[..., T], home: Path = _PACKAGE.parent) -> Callable[..., T]:
    """Returns the function in a form that runs on an executor which lacks this package or has another version.

    `function` is one that `pickle` takes: a module-level function of ours, or a `functools.partial` of one.
    """
    from pyspark import cloudpickle

    cloudpickle.register_pickle_by_value(unpacking)
    archive, version = _archive()
    load = functools.partial(unpacking.load, pickle.dumps(function), archive, version, str(home))

    def run(*arguments: Any) -> Any:
        return load()(*arguments)

    return run


@functools.cache
def _archive() -> tuple[bytes, str]:
    """Returns the package's sources as a zip file, and a name that stands for them."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(_PACKAGE.rglob("*.py")):
            undated = zipfile.ZipInfo(path.relative_to(_PACKAGE.parent).as_posix())
            archive.writestr(undated, path.read_bytes(), zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue(), hashlib.sha256(buffer.getvalue()).hexdigest()[:16]
