"""Each connection's previous transaction. WRITESET_SESSION waits for it, even across a rotation."""

from collections.abc import Sequence

import numpy as np

from mtsanalyze.support.compiled import Ints, kernel

# Connection ids are handed out in turn, so one forgets another only 65,536 connections later.
_SLOTS = 1 << 16
_PER_SERVER = 1_000_003_001  # two servers hand out the same ids
_CONNECTION, _NUMBER, _EPOCH = range(3)

Remembered = Sequence[tuple[int, int]]  # connection and sequence_number


class Sessions:
    def __init__(self, earlier: Remembered = ()) -> None:
        self._slots = np.zeros((_SLOTS, 3), np.int64)
        for connection, number in earlier:
            self._slots[connection % _SLOTS] = connection, number, -1

    def previous(self, server_id: Ints, connection: Ints, sequence_number: Ints, epoch: Ints) -> tuple[Ints, Ints]:
        """Return that transaction's sequence_number in any epoch, and in this one, or 0."""
        anywhere = np.zeros_like(epoch)
        here = np.zeros_like(epoch)
        _previous(server_id, connection, sequence_number, epoch, self._slots, anywhere, here)
        return anywhere, here

    def seen(self) -> list[tuple[int, int]]:
        """Return the sessions of the batches that were fed, without the earlier ones."""
        fed = self._slots[(self._slots[:, _NUMBER] > 0) & (self._slots[:, _EPOCH] >= 0)]
        return list(zip(fed[:, _CONNECTION].tolist(), fed[:, _NUMBER].tolist(), strict=True))


def followed_by(earlier: Remembered, later: Remembered) -> list[tuple[int, int]]:
    by_slot = {connection % _SLOTS: (connection, number) for connection, number in (*earlier, *later)}
    return sorted(by_slot.values())


@kernel
def _previous(
    server_id: Ints, connection: Ints, sequence_number: Ints, epoch: Ints, slots: Ints, anywhere: Ints, here: Ints
) -> None:
    for i in range(len(connection)):
        if connection[i] >= 0 and sequence_number[i] > 0:
            session = connection[i] + max(server_id[i], 0) * _PER_SERVER
            at = session % _SLOTS
            if slots[at, _CONNECTION] == session:
                anywhere[i] = slots[at, _NUMBER]
                here[i] = anywhere[i] if slots[at, _EPOCH] == epoch[i] else 0
            slots[at, _CONNECTION] = session
            slots[at, _NUMBER] = sequence_number[i]
            slots[at, _EPOCH] = epoch[i]
