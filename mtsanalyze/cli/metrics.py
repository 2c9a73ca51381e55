"""Where `watch` and `lag` put their Prometheus metrics: in a text file, on a port, or both."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from mtsanalyze.cli import output
from mtsanalyze.records.options import Group, Option
from mtsanalyze.records.settings import check_between
from mtsanalyze.support import files
from mtsanalyze.support import values as v
from mtsanalyze.support.errors import MtsError, reason
from mtsanalyze.support.plain_text import plain

if TYPE_CHECKING:
    from prometheus_client import Metric

    from mtsanalyze.records.lag import Lag
    from mtsanalyze.records.results import Snapshot


@dataclass(frozen=True)
class Outlets:
    file: str | None = None
    port: int | None = None
    address: str = "127.0.0.1"
    interval: float | None = None  # of a command that would otherwise run once

    def __post_init__(self) -> None:
        check_between("--metrics-port", self.port, 1, 65535)
        check_between("--metrics-interval", self.interval, 0.05, 86400)
        if not self.address.strip():  # which would mean every interface
            raise MtsError("--metrics-address is empty. Give an address of this host, such as 127.0.0.1.")
        if self.interval and not self.are_wanted:
            raise MtsError("--metrics-interval has nowhere to put metrics. Add --metrics-file or --metrics-port.")

    @property
    def are_wanted(self) -> bool:
        return bool(self.file or self.port)


OPTIONS = Group(
    Outlets,
    file=Option("metrics-file", "FILE", v.path, "Keep Prometheus metrics in this text file."),
    port=Option("metrics-port", "PORT", v.whole, "Serve Prometheus metrics on this port."),
    address=Option("metrics-address", "ADDRESS", str, "The address that --metrics-port is on [default: 127.0.0.1]."),
)
REPEATING_OPTIONS = OPTIONS.plus(
    interval=Option(
        "metrics-interval", "SECONDS", v.seconds, "Renew the metrics this often [default: 60 with a port, else once]."
    )
)
_SERVING_INTERVAL = 60


class _Exporter(contextlib.ExitStack):
    """This is also the collector that prometheus_client asks at each scrape."""

    def __init__(self, outlets: Outlets, command: str, path: str) -> None:
        from prometheus_client import CollectorRegistry

        from mtsanalyze.report.metrics import Families

        super().__init__()
        self.families = Families(command, _target(path))
        self._outlets = outlets
        self._updated: float | None = None
        self._metrics: list[Metric] = []
        self._registry = CollectorRegistry()
        self._registry.register(self)

    def __enter__(self) -> Self:
        from prometheus_client import start_http_server

        outlets = self._outlets
        if outlets.file:
            files.check_writable(outlets.file)
        if outlets.port:
            try:
                server, _ = start_http_server(outlets.port, outlets.address, self._registry)
            except (OSError, UnicodeError) as problem:
                why = reason(problem) if isinstance(problem, OSError) else "that is not an address"
                raise MtsError(
                    f"cannot serve metrics on {outlets.address}, port {outlets.port}: {why}. "
                    "Give another --metrics-port or --metrics-address."
                ) from None
            self.callback(server.server_close)
            self.callback(server.shutdown)
        return self

    def collect(self) -> list["Metric"]:
        return self._metrics

    def publish(self, figures: Iterable["Metric"]) -> None:
        self._updated = time.time()
        self._replace([*self.families.health(True, self._updated), *figures])

    def publish_failure(self) -> None:
        """Leave out the last figures, which would pass for present ones."""
        self._replace(list(self.families.health(False, self._updated)))

    def _replace(self, metrics: list["Metric"]) -> None:
        from prometheus_client import generate_latest

        self._metrics = metrics
        if self._outlets.file:
            files.write_whole(self._outlets.file, generate_latest(self._registry).decode())


def _target(path: str) -> str:
    """A URL goes without its account and its query, which may hold a secret."""
    if "://" not in path:
        return plain(os.path.abspath(path))
    scheme, _, rest = path.partition("://")
    return plain(f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}")


def of_watch(outlets: Outlets, path: str, snapshots: Iterable["Snapshot"]) -> Iterator["Snapshot"]:
    """Pass the snapshots on, once their metrics are out."""
    if not outlets.are_wanted:
        yield from snapshots
        return
    with _Exporter(outlets, "watch", path) as exporter:
        try:
            for snapshot in snapshots:
                if snapshot.warning:  # the connection is lost, so its figures are old
                    exporter.publish_failure()
                else:
                    exporter.publish(exporter.families.of_snapshot(snapshot))
                yield snapshot
        except MtsError:
            exporter.publish_failure()
            raise


def of_lag(outlets: Outlets, paths: Sequence[str], look: Callable[[], "Lag"]) -> Iterator["Lag"]:
    """Yield the first result once its metrics are out. With a port or an interval, go on renewing them.

    Only the first look can end the command: a monitor must outlast a restart of what it watches.
    """
    if not outlets.are_wanted:
        yield look()
        return
    interval = outlets.interval or (_SERVING_INTERVAL if outlets.port else None)
    with _Exporter(outlets, "lag", paths[0]) as exporter:
        try:
            found = look()
        except MtsError:
            exporter.publish_failure()
            raise
        exporter.publish(exporter.families.of_lag(found))
        yield found
        while interval:
            time.sleep(interval)
            try:
                found = look()
            except MtsError as problem:
                output.warn([str(problem)])
                exporter.publish_failure()
            else:
                exporter.publish(exporter.families.of_lag(found))
