"""Starts PySpark's worker daemon in local mode. It runs as a copy, outside the package.

Spark puts its own zip and jar files first on the path. Python cannot cache what it compiles from them, and reads
their directories again for every task. The installed package has the same code, and starts a second sooner.
"""

import gc
import importlib.machinery
import runpy
import sys

if __name__ == "__main__":
    folders = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    if all(importlib.machinery.PathFinder.find_spec(name, folders) for name in ("pyspark", "py4j")):
        sys.path[:] = folders
        sys.path_importer_cache.clear()
    gc.set_threshold(100_000)  # as in the command itself: a plan of many logs has no cycles to find
    runpy.run_module("pyspark.daemon", run_name="__main__")
