"""Whether two runs had like loads, and whether the later gives a replica more work."""

import statistics
from collections.abc import Iterator

from mtsanalyze.gate import comparison, writers
from mtsanalyze.records.appliers import unseen_conflicts_share
from mtsanalyze.records.results import Check
from mtsanalyze.records.settings import Thresholds
from mtsanalyze.records.summary import Summary, rounded
from mtsanalyze.records.writers import WorkChange

_OTHER_CLIENTS = 1.4  # times as many
_MOST_UNSEEN = 0.1  # of the transactions; if they conflict, they alone hold the speedup to about 10


def unseen_conflicts(name: str, summary: Summary) -> str | None:
    """Say why the logs cannot show that a run is parallel, if they cannot."""
    share = max(unseen_conflicts_share(stream.applier, stream.kinds) for stream in summary.streams)
    if share <= _MOST_UNSEEN:
        return None
    return (
        f"{share:.0%} of {name}'s transactions are logged as statements, which show no conflicts, so its speedup is "
        "only an upper bound. Run the load test with binlog_format=ROW."
    )


def other_clients(before: Summary, after: Summary) -> str | None:
    """Go by the tables that both runs write, so that a release's new connections, as to a cache, do not count."""
    if not (before.workload and after.workload):
        return None
    earlier, later = before.workload.clients, after.workload.clients
    tables = sorted(earlier.keys() & later.keys())
    if not tables:
        return None
    was, now = (max(1, statistics.median(clients[table] for table in tables)) for clients in (earlier, later))
    if max(was, now) < _OTHER_CLIENTS * min(was, now):
        return None
    return (
        f"the runs had different numbers of clients: on average {now:.1f} connections were writing at once, and "
        f"{was:.1f} in the baseline. That alone moves the speedup. "
        "Run the test with the baseline's clients, or refresh it with --update-baseline."
    )


def growth(before: Summary, after: Summary, limits: Thresholds) -> tuple[list[Check], list[WorkChange]]:
    """Check the work for each request, if both runs counted theirs, and name the writers that grew or are new."""
    requests = _requests(after, limits)
    if not (before.workload and before.workload.requests and after.workload and requests):
        return [], writers.new_work(before, after)
    factor = after.transactions / before.transactions  # which another version of the model counts alike
    if comparison.share_a_model(before, after):
        factor = after.workload.work / before.workload.work
    factor *= before.workload.requests / requests
    percent = 100 * (factor - 1)
    message = (
        f"the replica's work for each request {'grew' if factor >= 1 else 'fell'} by {abs(percent):.0f}% "
        f"(threshold {limits.max_growth:g}%), and a request's transactions went from "
        f"{before.transactions / before.workload.requests:.3g} to {after.transactions / requests:.3g}"
    )
    check = Check("max-growth", percent <= limits.max_growth + 1e-9, rounded(percent, 4), limits.max_growth, message)
    if not check.passed:
        return [check], writers.grown_work(before, after, factor)
    return [check], [
        WorkChange(new.writer, 0, rounded(new.after * factor, 3)) for new in writers.new_work(before, after)
    ]


def notes(before: Summary, after: Summary, limits: Thresholds) -> Iterator[str]:
    counted = before.workload and before.workload.requests
    if not after.workload:
        yield "The candidate was saved by an earlier version, so its clients and its work were not compared."
    elif not before.workload:
        if comparison.share_a_model(before, after):  # or it is told to refresh it already
            yield "The baseline is too old to show its clients and its work. Refresh it with --update-baseline."
    elif counted and not _requests(after, limits):
        yield "The work for each request was not checked. Give --requests, as the baseline had."
    elif limits.requests and not counted:
        yield "The work for each request was not checked. Refresh the baseline with --update-baseline and --requests."


def _requests(candidate: Summary, limits: Thresholds) -> int | None:
    return limits.requests or (candidate.workload.requests if candidate.workload else None)
