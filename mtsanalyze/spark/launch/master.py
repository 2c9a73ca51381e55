"""What a master URL says about where Spark runs."""

import os
import re
from dataclasses import dataclass

LOOPBACK_NAMES = ("127.0.0.1", "localhost")


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Master:
    url: str

    @property
    def is_local(self) -> bool:
        """Whether tasks run on this machine, as they do under `local-cluster` too."""
        return self.url.startswith("local")

    @property
    def is_local_cluster(self) -> bool:
        return self.url.startswith("local-cluster")

    @property
    def is_one_jvm(self) -> bool:
        return self.is_local and not self.is_local_cluster

    @property
    def local_cores(self) -> int:
        """Of `local`, `local[*]`, `local[THREADS]`, `local[THREADS,TRIES]` or `local-cluster[WORKERS,CORES,MB]`."""
        numbers = [int(number) for number in re.findall(r"\d+", self.url)]
        if "*" in self.url:
            return available_cores()
        if self.is_local_cluster and len(numbers) > 1:
            return max(1, numbers[0] * numbers[1])
        return max(1, numbers[0]) if numbers else 1

    @property
    def standalone_addresses(self) -> list[str]:
        """A standalone cluster may have several masters, of which one leads."""
        if not self.url.startswith("spark://"):
            return []
        return self.url.removeprefix("spark://").split(",")

    @property
    def is_reached_over_loopback(self) -> bool:
        """Whether executors can reach a driver on 127.0.0.1. Pods cannot, even if Kubernetes answers there."""
        hosts = [address.partition(":")[0] for address in self.standalone_addresses]
        return self.is_local or (bool(hosts) and all(host in LOOPBACK_NAMES for host in hosts))
