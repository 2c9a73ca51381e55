"""What any set of fixes would save over a whole stream, from the terms that its pieces have added up."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.totals.counted import ByWorkers, Savings
from mtsanalyze.support.compiled import Floats

_OFTEN_TOGETHER = 0.1  # of the time that some tables lose


class Cure(NamedTuple):
    """This is what one fix cures. Its tables are families, and none stands for all of them."""

    cause: str
    tables: tuple[str, ...]


def entered(savings: Savings, cure: Cure) -> str:
    """Return an id that is the same in every piece, so that a long list of tables is kept only once."""
    words = [cure.cause, *cure.tables]
    digest = hashlib.blake2b(repr(words).encode(), digest_size=8).hexdigest()
    savings.cures[digest] = words
    return digest


class Gains:
    def __init__(self, savings: Savings, families: Mapping[str, str], workers: Sequence[int], most: int) -> None:
        """Each term has an entry for each count of `workers`. Causes are judged with the `most`."""
        self._workers = workers
        self._most = most
        at = workers.index(most)
        # A piece may have seen too few of a family's tables to know it for one.
        cures = {
            digest: Cure(cause, tuple(sorted({families[table] for table in tables})))
            for digest, (cause, *tables) in savings.cures.items()
        }
        terms: dict[frozenset[Cure], Floats] = {}
        for ids, saved in sorted(savings.by_fixes.items()):
            parts = frozenset(map(cures.__getitem__, ids.split()))
            terms[parts] = terms.get(parts, 0) + np.array(saved)
        covering = dict(_covering(_shares(terms, at)))
        self._terms: dict[frozenset[Cure], Floats] = {}
        for parts, term in terms.items():
            if covering.keys() >= parts:
                merged = frozenset(covering[part] for part in parts)
                self._terms[merged] = self._terms.get(merged, 0) + term
        self.shares = _shares(self._terms, at)

    def saved(self, fixed: Collection[Cure]) -> float:
        return self.saved_by_workers(fixed)[self._most]

    def saved_by_workers(self, fixed: Collection[Cure]) -> ByWorkers:
        wanted = set(fixed)
        saved = sum((term for parts, term in self._terms.items() if parts <= wanted), np.zeros(len(self._workers)))
        return dict(zip(self._workers, saved.tolist(), strict=True))


def _shares(terms: Mapping[frozenset[Cure], Floats], at: int) -> dict[Cure, float]:
    """These are Shapley values: causes that hide each other share the time that they lose together."""
    shares: dict[Cure, float] = {}
    for parts, term in terms.items():
        for part in sorted(parts):
            shares[part] = shares.get(part, 0) + float(term[at]) / len(parts)
    return shares


def _covering(shares: Mapping[Cure, float]) -> Iterator[tuple[Cure, Cure]]:
    """Pair what each piece would fix with the stream's fix that takes it in.

    Pieces may group a cause's tables differently. Overlapping groups become one, unless they mostly gain apart.
    """
    for cause in sorted({target.cause for target in shares}):
        for overlapping in _overlapping([target for target in shares if target.cause == cause]):
            several = [target for target in overlapping if len(target.tables) != 1]
            lost = Counter({target: abs(shares[target]) for target in overlapping})
            if sum(lost[target] for target in several) < _OFTEN_TOGETHER * lost.total():
                yield from ((target, target) for target in overlapping if target not in several)
                continue
            tables = sorted({table for target in overlapping for table in target.tables})
            whole = Cure(cause, tuple(tables) if all(target.tables for target in overlapping) else ())
            yield from ((target, whole) for target in overlapping)


def _overlapping(targets: list[Cure]) -> list[list[Cure]]:
    if not all(target.tables for target in targets):
        return [targets]
    sets: list[tuple[set[str], list[Cure]]] = []
    for target in targets:
        tables = set(target.tables)
        members = [target]
        apart = []
        for other_tables, others in sets:
            if tables.isdisjoint(other_tables):
                apart.append((other_tables, others))
            else:
                tables |= other_tables
                members += others
        sets = [*apart, (tables, members)]
    return [sorted(members) for _, members in sets]
