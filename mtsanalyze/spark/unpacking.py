"""This is the executor's half of shipping.py.

This module travels by value and runs before the package is there, so it imports only the standard library.
"""

import contextlib
import importlib.util
import io
import os
import pickle
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

_NAME = "mtsanalyze"


def load(pickled: bytes, archive: bytes, version: str, home: str) -> Any:
    """Unpickles an object of ours, with the package in `archive`. `home` is the folder that the driver has it in."""
    if getattr(sys.modules.get(_NAME), "_shipped", None) != version:
        with zipfile.ZipFile(io.BytesIO(archive)) as sources:
            root = Path(home) if _holds(Path(home), sources) else _unpacked(sources, version)
        vars(_imported_from(root))["_shipped"] = version
    return pickle.loads(pickled)


def _holds(root: Path, sources: zipfile.ZipFile) -> bool:
    try:
        return all((root / name).read_bytes() == sources.read(name) for name in sources.namelist())
    except OSError:
        return False


def _unpacked(sources: zipfile.ZipFile, version: str) -> Path:
    """Unpacks it in the executor's own folder, which Spark removes. The executor's workers all try at once."""
    folder = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or tempfile.mkdtemp(prefix=f"{_NAME}-")
    root = Path(folder, f"{_NAME}-{version}")
    if not root.exists():
        with tempfile.TemporaryDirectory(dir=folder) as partial:
            sources.extractall(Path(partial, "whole"))
            with contextlib.suppress(OSError):  # Another worker was quicker.
                Path(partial, "whole").rename(root)
    return root


def _imported_from(root: Path) -> Any:
    """`root` stays off the path, since other files may lie there."""
    init = root / _NAME / "__init__.py"
    if getattr(sys.modules.get(_NAME), "__file__", None) != str(init):
        for name in list(sys.modules):
            if name.partition(".")[0] == _NAME:
                del sys.modules[name]
        spec = importlib.util.spec_from_file_location(_NAME, init)
        assert spec and spec.loader
        sys.modules[_NAME] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_NAME])
    return sys.modules[_NAME]
