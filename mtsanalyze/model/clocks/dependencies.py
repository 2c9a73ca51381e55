"""Where the numbering starts afresh, the formula, and the cases in which a real replica is stricter than it."""

from typing import NamedTuple

import numpy as np

from mtsanalyze.records.columns import EPOCHS_PER_SERIES
from mtsanalyze.support.compiled import Flags, Ints, kernel

ABSENT = -1
BARRIER_REASONS = ("rotation", "last-committed-zero", "sequence-number-zero", "no-clock", "gap", "incident", "invalid")
ROTATION, LAST_COMMITTED_ZERO, SEQUENCE_NUMBER_ZERO, NO_CLOCK, GAP, INCIDENT, INVALID = range(len(BARRIER_REASONS))

_EPOCH, _LAST_NUMBER, _COUNT = range(3)
_Z, _NUMBER, _WAS_BARRIER, _DOMAIN, _COMMIT_ID = range(5)


class Epochs:
    """It is fed a stream's batches in order."""

    def __init__(self) -> None:
        self._state = np.array([-1, 0, 0])

    def assign(self, series: Ints, rotated: Flags, sequence_number: Ints) -> tuple[Ints, Ints]:
        """Return each transaction's epoch, and its place there, counted from 1."""
        epoch = np.empty_like(series)
        place = np.empty_like(series)
        _assign(series, rotated, sequence_number, self._state, epoch, place)
        return epoch, place


@kernel
def _assign(series: Ints, rotated: Flags, sequence_number: Ints, state: Ints, epochs: Ints, places: Ints) -> None:
    epoch = state[_EPOCH]
    last_number = state[_LAST_NUMBER]
    count = state[_COUNT]
    for i in range(len(series)):
        if epoch // EPOCHS_PER_SERIES != series[i] or epoch < 0:
            epoch = series[i] * EPOCHS_PER_SERIES
            last_number = count = 0
        elif rotated[i] or 0 < sequence_number[i] <= last_number:
            epoch = min(epoch + 1, (series[i] + 1) * EPOCHS_PER_SERIES - 1)
            last_number = count = 0
        last_number = max(last_number, sequence_number[i])
        count += 1
        epochs[i] = epoch
        places[i] = count
    state[_EPOCH] = epoch
    state[_LAST_NUMBER] = last_number
    state[_COUNT] = count


class Clocks(NamedTuple):
    """ABSENT stands for what the log does not say."""

    place: Ints
    last_committed: Ints
    sequence_number: Ints
    domain_id: Ints
    commit_id: Ints
    incident: Flags


class Derived(NamedTuple):
    waits_for: Ints
    barrier_reason: Ints
    serialization_point: Flags


class Dependencies:
    """It is fed a stream's batches in order."""

    def __init__(self) -> None:
        self._state = np.zeros(5, np.int64)

    def of(self, clocks: Clocks) -> Derived:
        size = len(clocks.place)
        waits = Derived(np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.bool_))
        _derive(clocks, self._state, waits)
        return waits


@kernel
def _derive(clocks: Clocks, state: Ints, waits: Derived) -> None:
    for i in range(len(clocks.place)):
        x = clocks.last_committed[i]
        y = clocks.sequence_number[i]
        first = clocks.place[i] == 1
        if first:
            state[_Z] = 0
            state[_DOMAIN] = ABSENT
        reason = ABSENT
        valid = 0 <= x < y
        if clocks.domain_id[i] != ABSENT:  # MariaDB: a group waits for all before it in its domain
            same_domain = clocks.domain_id[i] == state[_DOMAIN]
            in_group = clocks.commit_id[i] != ABSENT and clocks.commit_id[i] == state[_COMMIT_ID]
            serial = first or (same_domain and not in_group)
        else:
            if y == ABSENT:
                reason = NO_CLOCK
            elif y == 0:
                reason = SEQUENCE_NUMBER_ZERO
            elif not valid:
                reason = INVALID
            elif clocks.incident[i]:
                reason = INCIDENT
            elif first:
                reason = ROTATION
            elif x == 0:
                reason = LAST_COMMITTED_ZERO
            elif y != state[_NUMBER] + 1 or state[_NUMBER] == 0:
                reason = GAP
            if valid:
                state[_Z] = max(state[_Z], x)
            serial = reason != ABSENT or state[_WAS_BARRIER] != 0 or y - state[_Z] == 1
        waits.waits_for[i] = state[_Z] if valid else ABSENT
        waits.barrier_reason[i] = reason
        waits.serialization_point[i] = serial
        state[_NUMBER] = y if valid else 0
        state[_WAS_BARRIER] = reason != ABSENT
        state[_DOMAIN] = clocks.domain_id[i]
        state[_COMMIT_ID] = clocks.commit_id[i]
