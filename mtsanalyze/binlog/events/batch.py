"""Events are handed to compiled code in batches, each of consecutive events of one log."""

from dataclasses import dataclass, replace

from mtsanalyze.binlog.events.format_description import Format
from mtsanalyze.support.compiled import Bytes, Ints


@dataclass(frozen=True)
class Events:
    """Event i is data[starts[i]:starts[i + 1]], and stands at positions[i]:positions[i + 1] in its file."""

    data: Bytes
    starts: Ints
    positions: Ints
    types: Bytes
    format: Format

    @property
    def count(self) -> int:
        return len(self.types)

    def has(self, event_type: int) -> bool:
        return event_type in self.types.tobytes()  # NumPy's own search takes far longer to start

    def part(self, first: int, end: int) -> "Events":
        return replace(
            self,
            starts=self.starts[first : end + 1],
            positions=self.positions[first : end + 1],
            types=self.types[first:end],
        )
