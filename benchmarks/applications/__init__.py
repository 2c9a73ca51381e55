"""Loads for real applications. They run in the Python environment that `benchmarks.tools` installs for them."""
