"""Sums by period of time, which can be joined into longer periods."""

import itertools
import operator
from typing import NamedTuple

import msgspec
import numpy as np

DAY = 86_400_000_000
# In microseconds, from 10 ms by way of a second, a minute, an hour and a day. Each divides the next.
WIDTHS = tuple(itertools.accumulate((10_000, 5, 2, 5, 2, 5, 2, 3, 2, 5, 2, 3, 2, 3, 2, 4, *[2] * 16), operator.mul))


class Sums(NamedTuple):
    """These are added up for each period, each file and each origin server."""

    transactions: float = 0
    bytes: float = 0
    one_worker: float = 0  # seconds
    max_workers: float = 0  # seconds
    parallelism: float = 0  # the sum of max_parallelism
    clocked: float = 0  # transactions that have a max_parallelism
    serial: float = 0
    ddl: float = 0
    rotations: float = 0


class Periods(msgspec.Struct):
    width: int = WIDTHS[0]
    packed: bytes = b""  # of `table`

    @classmethod
    def of(cls, width: int, numbers: np.ndarray, sums: np.ndarray) -> "Periods":
        """Rows with the same number are added up."""
        distinct, places = np.unique(numbers, return_inverse=True)
        table = np.column_stack([distinct, *(np.bincount(places, column) for column in sums.T)])
        return cls(width, table.astype("<f8").tobytes())

    @property
    def table(self) -> np.ndarray:
        """It has a row for each period that has transactions: its number since 1970, then the Sums."""
        return np.frombuffer(self.packed, "<f8").reshape(-1, 1 + len(Sums._fields))

    def by_start(self) -> dict[int, Sums]:
        return {round(number) * self.width: Sums(*sums) for number, *sums in self.table.tolist()}

    def joined(self, other: "Periods", least_width: int) -> "Periods":
        width = max(self.width, other.width, least_width)
        numbers = np.concatenate([each.table[:, 0] // (width // each.width) for each in (self, other)])
        return self.of(width, numbers, np.concatenate([self.table[:, 1:], other.table[:, 1:]]))

    def at_least(self, width: int) -> "Periods":
        return self.joined(Periods(), width)


def width_for(span: int, most: int) -> int:
    """Return the least width that covers the span in at most so many periods."""
    return next((width for width in WIDTHS if span < width * (most - 1)), WIDTHS[-1])
