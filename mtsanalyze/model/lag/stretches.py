"""The stretches of high lag, which may run on from one piece into the next."""

from dataclasses import dataclass, field

import numpy as np

from mtsanalyze.advice.incidents import Finding, Pace
from mtsanalyze.model.lag.timing import Timing
from mtsanalyze.records.lag import WorkerTimeline
from mtsanalyze.support.compiled import Flags, Ints

Subject = tuple[str, str | None]  # a finding's kind and table


@dataclass
class Stretch:
    """From where the lag passes half of what is acceptable until it falls below that, so that a wobble is one."""

    lag_before: float  # this and the peak are above the baseline
    peak: float = -np.inf
    peak_lag: float = -np.inf  # as logged; this and the next four are of the transactions in the range
    start: int | None = None  # None unless the lag passes all of what is acceptable
    end: int = 0
    transactions: int = 0  # with too high a lag
    ongoing: bool = False
    is_cut_before: bool = False  # it was under way where the logs that were read begin
    is_cut_after: bool = False
    findings: dict[Subject, Finding] = field(default_factory=dict)
    whole: Pace = Pace()
    rising: Pace = Pace()  # while the lag rose
    timelines: dict[Subject, WorkerTimeline] = field(default_factory=dict)

    def add(self, finding: Finding) -> None:
        subject = finding.kind, finding.table
        earlier = self.findings.get(subject)
        self.findings[subject] = earlier.joined(finding) if earlier else finding


@dataclass(frozen=True)
class Runs:
    """Of a piece's rows."""

    firsts: Ints
    ends: Ints
    edges: Flags  # by row: one begins here, or has just ended


def runs_of(timing: Timing, max_lag: float) -> Runs:
    raised = timing.lag > max_lag / 2
    goes_on = np.concatenate([[False], raised[:-1] & raised[1:] & ~timing.caught_up[1:]])
    firsts = np.flatnonzero(raised & ~goes_on)
    ends = np.flatnonzero(raised & ~np.append(goes_on[1:], False)) + 1
    edges = np.zeros(len(timing) + 1, np.bool_)
    edges[firsts] = True
    edges[ends] = True
    return Runs(firsts, ends, edges[:-1])
