"""Makes the arrays that compiled code fills, since it never allocates."""

from typing import TypeVar, cast

import numpy as np

from mtsanalyze.support.compiled import Record

A = TypeVar("A", bound=np.ndarray)


class Full(Exception):
    """Compiled code ran out of room. The caller makes more, and feeds the same event again."""


def new_record(kind: np.dtype[np.void]) -> Record:
    """Returns one record of zeros. Compiled code gets its address, and so has no index to check."""
    return np.zeros(1, kind)[0]


def at_least(array: A, size: int) -> A:
    """Returns the same array if it has `size` elements, or else a copy with zeros added."""
    if size <= len(array):
        return array
    larger = np.zeros(size, array.dtype)
    larger.view(np.uint8)[: array.nbytes] = array.view(np.uint8)  # NumPy would copy records field by field
    return cast(A, larger)
