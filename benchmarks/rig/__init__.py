"""A real source and replica on loopback, timed. `python -m benchmarks.rig` measures every workload."""
