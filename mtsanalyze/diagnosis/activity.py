"""This sums up what one channel's threads did over the samples, as shares and counts."""

import statistics
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from mtsanalyze.mysql import server_versions
from mtsanalyze.mysql import thread_states as states
from mtsanalyze.records.samples import Channel, LockWait, Observation, Receipts, Table, Worker

_AT_WORK = (states.APPLYING, states.COMMITTING, states.LOCKED)
_READS_FOR_A_CHANGE = 100  # a lookup by key makes none of the kind that is counted
_READS_A_SECOND = 10_000  # the server's own housekeeping reads fewer
_MANY_RETRIES = 0.2  # for each transaction


@dataclass(frozen=True)
class Moment:
    """This is one sample of one channel."""

    status: Channel
    workers: list[Worker]
    lock_waits: list[LockWait] | None

    def count(self, *meanings: str) -> int:
        return sum(worker.doing in meanings for worker in self.workers)

    @property
    def coordinator(self) -> str:
        return states.of_coordinator(self.status.coordinator_state)

    @property
    def at_work(self) -> list[Worker]:
        """These wait neither for events nor for their turn. The oldest transaction comes first."""
        found = [worker for worker in self.workers if worker.doing in _AT_WORK]
        return sorted(found, key=lambda worker: -(worker.seconds or 0))

    @property
    def is_idle(self) -> bool:
        if self.workers:
            has_nothing = self.coordinator == states.IDLE or self.status.is_delaying
            return has_nothing and self.count(states.IDLE) == len(self.workers)
        return self.coordinator == states.IDLE and not self.status.seconds_behind

    @property
    def lag_seconds(self) -> float | None:
        """This is the age of the oldest transaction in hand. Seconds_Behind_Source changes only at a checkpoint."""
        if not self.status.applying:
            return None
        ages = [worker.lag_seconds for worker in self.workers if worker.lag_seconds is not None]
        return max(ages, default=self.status.seconds_behind)


class Activity:
    def __init__(self, observation: Observation, channel: str, max_lag: float, platform: str) -> None:
        self.observation = observation
        self.work = observation.work
        self.seconds = observation.seconds
        self.max_lag = max_lag
        self.platform = platform
        self.is_mariadb = server_versions.is_mariadb(observation.version)
        self.workers = observation.workers_of(channel)
        self.is_modelled = channel not in observation.change_streams
        self.receipts = observation.receipts.get(channel, Receipts())
        self.moments = []
        for sample in observation.samples:
            workers = [worker for worker in sample.workers if worker.channel in (None, channel)]
            own = {worker.connection for worker in workers}
            waits = None if sample.lock_waits is None else [wait for wait in sample.lock_waits if wait.waiter in own]
            self.moments += [Moment(status, workers, waits) for status in sample.channels if status.name == channel]
        self.last = self.moments[-1]
        self.status = self.last.status
        self.sees_workers = any(worker.connection is not None for worker in self.last.workers)
        self.lag_growth = (self.last.lag_seconds or 0) - (self.moments[0].lag_seconds or 0)
        self.excess_lag = (self.last.lag_seconds or 0) - self.status.delay
        # Only the later samples count here, so that an applier that has just caught up counts as idle.
        self.latest = self.moments[len(self.moments) // 2 :]
        self.idle_share = statistics.fmean(moment.is_idle for moment in self.latest)

    def share(self, holds: Callable[[Moment], object]) -> float:
        return statistics.fmean(bool(holds(moment)) for moment in self.moments)

    def mean(self, *meanings: str) -> float:
        """Count the workers that were doing one of these, on average."""
        return statistics.fmean(moment.count(*meanings) for moment in self.moments)

    @property
    def held_by_workers(self) -> float:
        """This many waited for another worker's lock. Their state says that they are applying."""
        readings = [sample.held_by_workers for sample in self.observation.samples if sample.lock_waits is not None]
        return statistics.fmean(readings or [0])

    @property
    def is_stuck(self) -> bool:
        """One transaction held it up throughout. The first samples may precede a checkpoint."""
        settled = self.moments[len(self.moments) // 3 :]
        has_backlog = self.status.applied != self.status.received
        if not has_backlog or any(moment.is_idle or moment.status.is_delaying for moment in settled):
            return False
        if oldest := [worker.seconds for worker in self.last.workers if worker.seconds is not None]:
            return max(oldest) >= self.seconds * 2 / 3
        return all(moment.status.applied == self.status.applied for moment in settled)

    @property
    def is_in_trouble(self) -> bool:
        """It is too far behind, or on its way there without a pause."""
        if self.idle_share > 0.5:
            return False
        if self.excess_lag > self.max_lag or self.is_stuck or self.hides_its_lag:
            return True
        is_losing = self.excess_lag >= self.seconds and self.lag_growth >= self.seconds / 4
        # Unlike a transaction's age, Seconds_Behind_Source allows for clocks that differ.
        says_so = (self.status.seconds_behind or 0) - self.status.delay > self.max_lag
        return self.idle_share == 0 and (is_losing or says_so)

    @property
    def hides_its_lag(self) -> bool:
        """MariaDB can say 0 while its workers are still on what had arrived before the samples began."""
        is_on_old_work = self.status.applied < self.moments[0].status.received and self.idle_share == 0
        return is_on_old_work and self.sees_workers and self.last.lag_seconds == 0

    @property
    def is_scanning(self) -> bool:
        return self.work.rows_read >= max(_READS_FOR_A_CHANGE * self.work.rows_changed, _READS_A_SECOND * self.seconds)

    @property
    def retries_often(self) -> bool:
        transactions = self.work.rows_changed if self.transactions is None else self.transactions
        return self.work.retries > _MANY_RETRIES * transactions

    @property
    def transactions(self) -> int | None:
        """Count the commits during the samples. GTIDs are the whole server's, so several channels give None."""
        first = self.moments[0].status.transactions
        if first is None or self.status.transactions is None or len(self.observation.samples[-1].channels) > 1:
            return None
        return max(0, self.status.transactions - first)

    @property
    def busiest_table(self) -> str | None:
        """It was open for at least half of the work seen."""
        workers = [worker for moment in self.moments for worker in moment.at_work if worker.tables]
        for table, count in Counter(table for worker in workers for table in set(worker.tables)).most_common(1):
            if 2 * count >= len(workers):
                return named(table)
        return None

    @property
    def oldest(self) -> Worker:
        """Where no worker was seen at work, this is one of which nothing is known."""
        return next(iter(self.last.at_work), Worker(state=""))


def on(table: str | None) -> str:
    return f" on {table}" if table else ""


def named(table: Table | None) -> str | None:
    return ".".join(table) if table else None
