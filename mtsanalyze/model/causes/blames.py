"""A blame says what a wait is put down to: a cause and, for most causes, a table.

Arrays have a blame for each transaction or key, so there it is packed into an integer. Only this file knows how.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from mtsanalyze.model.piece import NOTHING, look_up
from mtsanalyze.mysql.families import families
from mtsanalyze.records.causes import CAUSES
from mtsanalyze.support.compiled import Flags, Floats, Ints

Blames: TypeAlias = Ints  # packed, or NOTHING where none applies

_NAMES = tuple(CAUSES)


class Blame(NamedTuple):
    cause: str
    table: str | None


def blame(cause: str, table: Ints | int = NOTHING) -> Blames:
    """Pack a cause with each table, which is given as its place in the codebook's names."""
    return (np.asarray(table) + 1) * len(_NAMES) + _NAMES.index(cause)


def cause_codes(blames: Blames) -> Ints:
    return blames % len(_NAMES)


def table_codes(blames: Blames) -> Ints:
    """Return places in the codebook's names, or NOTHING."""
    return blames // len(_NAMES) - 1


def have_cause(blames: Blames, cause: str) -> Flags:
    return (blames != NOTHING) & (cause_codes(blames) == _NAMES.index(cause))


def commonest_cause(blames: Blames) -> str | None:
    blamed = blames[blames != NOTHING]
    return _NAMES[np.bincount(cause_codes(blamed)).argmax()] if len(blamed) else None


def first_that_applies(count: int, *rules: tuple[Flags, Blames, Flags | bool]) -> tuple[Blames, Flags]:
    """Return each row's blame, and whether it is certain. A rule says where it applies, and gives those two."""
    blames = np.full(count, NOTHING)
    certain = np.zeros(count, np.bool_)
    for applies, blamed, is_certain in reversed(rules):
        np.copyto(blames, blamed, where=applies)
        np.copyto(certain, is_certain, where=applies)
    return blames, certain


def nearness(distance: Ints, workers: int) -> Floats:
    """Say how much a wait for a transaction so far back can cost: 1 for the one just before, 0 beyond the workers."""
    return np.maximum(0, 1 - (distance - 1) / workers)


class Codebook:
    """This numbers the blames that are possible among one piece's tables."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.places = {name: place for place, name in enumerate(names)}
        self.size = (len(names) + 1) * len(_NAMES)

    def pack(self, one: Blame) -> int:
        table = NOTHING if one.table is None else self.places[one.table]
        return (table + 1) * len(_NAMES) + _NAMES.index(one.cause)

    def unpack(self, packed: int) -> Blame:
        table, cause = divmod(packed, len(_NAMES))
        return Blame(_NAMES[cause], self.names[table - 1] if table else None)

    @cached_property
    def families(self) -> dict[str, str]:
        return families(self.names)

    @cached_property
    def heads(self) -> Blames:
        """This has, for each packed blame, the one on its family's first table, which stands for the family."""
        firsts: dict[str, int] = {}
        tables = [firsts.setdefault(self.families[name], place) for place, name in enumerate(self.names)]
        return np.column_stack([blame(cause, np.array([NOTHING, *tables])) for cause in _NAMES]).ravel()


class Fixed:
    """These are the blames that a trial takes to have been fixed. Each is the head of a family, and fixes it all."""

    def __init__(self, blames: Collection[Blame], codebook: Codebook) -> None:
        self._blames = blames
        is_given = np.zeros(codebook.size, np.bool_)
        is_given[[codebook.pack(one) for one in blames]] = True
        self._is_fixed = is_given[codebook.heads]

    def has(self, cause: str) -> bool:
        """This is for the causes that have no table."""
        return Blame(cause, None) in self._blames

    def cures(self, blames: Blames) -> Flags:
        return look_up(self._is_fixed, blames, False)

    def leaves(self, blames: Blames) -> Flags:
        """Say where there is a blame, and it is not fixed."""
        return look_up(~self._is_fixed, blames, False)
