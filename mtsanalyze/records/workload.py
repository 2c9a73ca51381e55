"""What a load asks of a replica, however parallel it is, and how much of that its log can show."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mtsanalyze.records import appliers
from mtsanalyze.records.writers import Writer


@dataclass(frozen=True)
class Workload:
    work: float  # one worker's time, in units of the time for one row, so that a calibration's scale does not move it
    clients: dict[str, float]  # by a busy table, how many connections that write it are in use at once, on average
    writers: list[Writer] = field(default_factory=list)  # with their shares of the work
    requests: int | None = None  # the units of work that a load test did


def unseen_conflicts_share(applier: str, kinds: Mapping[str, int]) -> float:
    """An applier that speculates meets conflicts in the rows, and a transaction that is logged as SQL shows none."""
    if not appliers.named(applier).speculates:
        return 0.0
    return (kinds.get("statement", 0) + kinds.get("mixed", 0)) / max(1, sum(kinds.values()))
