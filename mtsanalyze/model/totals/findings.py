"""From a tally to what stands in the way: causes in the workload, and limits of the replica."""

import itertools
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from mtsanalyze.model.constants import COMBINED, LEAST_SHARE, LEAST_SHARE_OF_A_MINOR_FIX
from mtsanalyze.model.totals import evidence, remedies
from mtsanalyze.model.totals.counted import ByWorkers, commonest
from mtsanalyze.model.totals.gains import Cure, Gains
from mtsanalyze.model.totals.measure import UNSEEN, Model
from mtsanalyze.model.totals.tally import MAIN, Tally
from mtsanalyze.mysql.server_versions import default_history_size, mysql_version
from mtsanalyze.records.appliers import CLUSTERS, PARALLEL_MODES
from mtsanalyze.records.causes import PARALLEL_MODE_LIMIT
from mtsanalyze.records.settings import DATABASE, POLICIES
from mtsanalyze.records.summary import Cause, Fix, ReplicaLimit, Scenario, Subject, TrackingFigures, rounded

Cures = tuple[Cure, ...]

_LEADING = 24  # fixes that are looked at whatever their share, since they may gain after others
_MOST_FIXES = 5  # steps of the fix order, and fixes that `whatif` shows singly


class Findings:
    def __init__(self, tally: Tally, model: Model, server_version: str) -> None:
        self._tally = tally
        self._model = model
        self._version = server_version
        self._workers = model.replica.max_workers
        self._seconds = tally.seconds.get(MAIN, {})
        self._time = self._seconds.get(self._workers, 0.0)
        families = evidence.families_in(tally)
        self._gains = Gains(tally.would_save, families, model.gain_workers, self._workers)
        shares = self._gains.shares
        ranked = sorted(shares, key=lambda target: (-rounded(shares[target], 6), target))
        worthwhile = sum(share >= LEAST_SHARE / 2 * self._time for share in shares.values())
        self._targets = ranked[: max(_LEADING, worthwhile)]
        self._causes: dict[Cure, Cause] = {}
        self._waits: dict[Cure, dict[str, int]] = {}
        for target in self._targets:
            self._causes[target], self._waits[target] = evidence.described(target, tally, families, server_version)
        for target in self._targets:
            self._causes[target] = self._with_gain(target)
        self._ranked = self._significant()
        self._scans = remedies.scan_causes(tally, model.costs, self._workers, server_version)

    def causes(self) -> list[Cause]:
        return remedies.among([self._causes[target] for target in self._ranked], self._scans)

    def time_lost_by_table(self) -> dict[str, float]:
        shares = {table: scan.time_lost_share for scan in self._scans for table in scan.tables}
        for target, waits in self._waits.items():
            total = sum(waits.values())
            for table, count in waits.items():
                part = count / total if total else 1 / len(waits)
                shares[table] = min(1.0, shares.get(table, 0) + max(0, self._causes[target].time_lost_share) * part)
        return shares

    def fix_order(self) -> list[Fix]:
        """Each step takes the fix that gains most after those before it, or the fewest that gain together."""
        order: list[Fix] = []
        fixed: list[Cure] = []
        while self._ranked and len(order) < _MOST_FIXES:
            step = self._next_step(fixed)
            if not step:
                break
            fixed += step
            chief = self._causes[step[0]]
            speedup = self._speedups_if_fixed(fixed)[self._workers]
            order.append(Fix(chief.cause, chief.table, speedup, chief.tables, self._subjects(step[1:]), chief.family))
        return remedies.fix_order(self.causes(), order)

    def replica_limits(self) -> list[ReplicaLimit]:
        saved = {name: times[self._workers] for name, times in self._tally.would_save.by_limit.items()}
        limits = []
        for name in sorted(saved, key=lambda name: (-saved[name], name)):
            if saved[name] >= LEAST_SHARE * self._time:
                lifted = self._speedup(saved[name])
                possible = [lifted, *self._with_unseen_costs(name)]
                limit = ReplicaLimit(name, lifted, rounded(saved[name] / self._time, 4))
                if self._model.has_range:
                    limit = replace(limit, speedup_low=min(possible), speedup_high=max(possible))
                limits.append(limit)
        return limits

    def scenarios(self) -> list[Scenario]:
        if not self._model.whole_curves or not self._time:
            return []
        workers = self._model.fix_workers
        is_certified = any(applier in CLUSTERS for applier in self._tally.census.appliers)
        savings = self._tally.would_save
        found = [self._scenario("as certified" if is_certified else "as logged", "logged", dict.fromkeys(workers, 0.0))]
        if by_mode := savings.by_mode:
            for mode in PARALLEL_MODES:
                found.append(self._scenario(mode, "mode", by_mode[mode]))
        for name, saved in savings.by_variant.items():
            group = "policy" if name in POLICIES else "history"
            if self._model.replica.scheduler == DATABASE:
                name += ", with LOGICAL_CLOCK"
            found.append(self._scenario(name, group, saved))
        for name, saved in savings.by_limit.items():
            if name != PARALLEL_MODE_LIMIT:  # it is among the modes
                found.append(self._scenario(f"{name} lifted", "replica", saved))
        found += remedies.scenarios(self._tally, workers)
        for target in self._ranked[:_MOST_FIXES]:
            cause = self._causes[target]
            if not cause.hidden:
                name = " ".join(filter(None, (cause.cause, cause.family or cause.table, "fixed")))
                found.append(self._fix_scenario(name, [target]))
        if len(self._ranked) > 1:
            found.append(self._fix_scenario("all causes fixed", self._ranked))
        return found

    def tracking(self, known_size: int | None) -> TrackingFigures:
        census = self._tally.census
        size = known_size
        if size is None and census.overflows:
            estimate = census.overflow_keys / census.overflows
            default = default_history_size(mysql_version(self._version))
            size = default if 0.7 < estimate / default < 1.5 else round(rounded(estimate, 2))
        return TrackingFigures(
            commonest(census.policies), len(census.policies) == 1 and not census.policy_guessed, size
        )

    def _with_gain(self, target: Cure) -> Cause:
        alone = self._gains.saved([target])
        cause = evidence.with_speedups(self._causes[target], self._speedups_if_fixed([target]), self._workers)
        cause = replace(cause, time_lost_share=rounded(alone / self._time, 4))
        if self._gains_something([], [target]):
            return cause
        share = rounded(self._gains.shares[target] / self._time, 4)
        if share < LEAST_SHARE:
            return cause
        others = _small_sets([other for other in self._targets if other != target])
        behind = self._best(others, lambda before: self._gains_something(before, [target]), [target])
        together = self._speedups_if_fixed([target, *behind])[self._workers] if behind else None
        return replace(
            cause, hidden=True, time_lost_share=share, behind=self._subjects(behind), speedup_together=together
        )

    def _next_step(self, fixed: list[Cure]) -> Cures:
        def is_worth_it(more: Cures) -> bool:
            least = LEAST_SHARE if set(more) <= set(self._ranked) else LEAST_SHARE_OF_A_MINOR_FIX
            return self._gains_something(fixed, more, least)

        left = [target for target in self._targets if target not in fixed]
        return self._best(_small_sets(left), is_worth_it, fixed)

    def _significant(self) -> list[Cure]:
        """Return the fixes that gain alone, by their gain, and then those that gain with others."""
        alone = [target for target in self._targets if self._gains_something([], [target])]
        alone.sort(key=lambda target: -rounded(self._gains.saved([target]), 6))
        hidden = [target for target in self._targets if self._causes[target].behind]
        return [*alone, *hidden]

    def _gains_something(self, fixed: Collection[Cure], more: Collection[Cure], least: float = LEAST_SHARE) -> bool:
        """A gain must be enough to count, and to show in a speedup with one decimal."""
        before = self._gains.saved(fixed)
        after = self._gains.saved([*fixed, *more])
        shows = round(self._speedup(after), 1) > round(self._speedup(before), 1)
        return shows and after - before >= least * (self._time - before)

    def _best(self, by_size: Iterator[list[Cures]], will_do: Callable[[Cures], bool], beside: list[Cure]) -> Cures:
        """Choose, from the smallest sets that will do, the one that saves most. It is empty if none will."""
        for sets in by_size:
            if good := list(filter(will_do, sets)):
                return max(good, key=lambda more: rounded(self._gains.saved([*beside, *more]), 6))
        return ()

    def _subjects(self, targets: Cures) -> list[Subject]:
        return [Subject(each.cause, each.table, each.family) for each in map(self._causes.__getitem__, targets)]

    def _with_unseen_costs(self, limit: str) -> Iterator[float]:
        """Yield the speedup with that limit lifted, if it gained as each other kind of replica would."""
        for name, times in self._tally.seconds.items():
            if name.startswith(UNSEEN):
                saved = self._tally.would_save.by_limit_if_unseen.get(limit, {}).get(name, 0.0)
                yield self._speedup(self._time * max(0.0, saved) / times[self._workers])

    def _scenario(self, name: str, group: str, saved: ByWorkers) -> Scenario:
        return Scenario(name, group, {count: self._speedup(saved[count], count) for count in self._model.fix_workers})

    def _fix_scenario(self, name: str, fixed: Collection[Cure]) -> Scenario:
        speedups = self._speedups_if_fixed(fixed)
        return Scenario(name, "fix", {count: speedups[count] for count in self._model.fix_workers})

    def _speedups_if_fixed(self, fixed: Collection[Cure]) -> ByWorkers:
        """These are what the log would show afterwards, so work that a fix takes from one worker is no part of them."""
        saved = self._gains.saved_by_workers(fixed)
        alone = self._seconds[1] - max(saved[1], 0)
        return {count: rounded(alone / max(self._seconds[count] - saved[count], alone / count)) for count in saved}

    def _speedup(self, saved: float, workers: int | None = None) -> float:
        workers = workers or self._workers
        return rounded(self._seconds[1] / max(self._seconds[workers] - saved, self._seconds[1] / workers))


def _small_sets(targets: list[Cure]) -> Iterator[list[Cures]]:
    """Yield the sets of each size, from one up. Beyond the leading targets, they are combined only in order."""
    yield [(target,) for target in targets]
    for size in range(2, COMBINED + 1):
        yield list(itertools.combinations(targets[:COMBINED], size))
    for size in range(COMBINED + 1, len(targets) + 1):
        yield [tuple(targets[:size])]
