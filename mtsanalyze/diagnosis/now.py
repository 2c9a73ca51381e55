"""This judges a few seconds of samples of a live replica, and gives one answer for each channel."""

from dataclasses import replace

from mtsanalyze.advice.lag import BLOCKING, Circumstances, advised
from mtsanalyze.diagnosis import blockages, slowness
from mtsanalyze.diagnosis.activity import Activity
from mtsanalyze.mysql import server_versions
from mtsanalyze.mysql import thread_states as states
from mtsanalyze.records.findings import Finding
from mtsanalyze.records.lag import DELAYED, RECEIVER, SLOW_APPLY, ChannelLag, Now
from mtsanalyze.records.samples import Observation
from mtsanalyze.records.settings import Replica
from mtsanalyze.records.summary import iso_time, rounded

# In each, the first that holds is the reason: a lock also looks like a long transaction, and a scan like cold reads.
_BLOCKAGES = (
    blockages.stopped,
    blockages.locked,
    blockages.retrying,
    blockages.stalled,
    blockages.not_receiving,
    blockages.delayed,
)
_ONE_TRANSACTION = (slowness.ddl, slowness.scan, slowness.long_transaction)
# These can hold together, and each has a remedy of its own.
_THROUGHPUT = (slowness.fsync, slowness.cold_reads, slowness.dependencies, slowness.too_few_workers)


def of_replica(observation: Observation, max_lag: float, platform: str) -> Now:
    """The answer is that of its most urgent channel, with a line for each of the others."""
    names = [channel.name for channel in observation.samples[-1].channels]
    worst, *others = sorted((of_channel(observation, name, max_lag, platform) for name in names), key=_urgency)
    if not others:
        return worst
    word = "connection" if server_versions.is_mariadb(observation.version) else "channel"
    lines = [f"On {word} '{each.channel}': {each.title}" for each in others]
    return replace(worst, title=f"On {word} '{worst.channel}': {worst.title}", evidence=worst.evidence + lines)


def channel_lags(observation: Observation, max_lag: float, platform: str, logged: list[ChannelLag]) -> list[ChannelLag]:
    """The most urgent comes first. A server shows a delay, but only its logs show that a clock is off."""
    found = []
    every = observation.samples[-1].channels
    for channel in every:
        own = of_channel(observation, channel.name, max_lag, platform)
        name = channel.name if len(every) > 1 else ""
        in_logs = next((each for each in logged if len(every) == 1 or each.name == str(channel.source_server_id)), None)
        explained = channel.delay or (in_logs.explained_lag_seconds if in_logs else 0)
        found.append((_urgency(own), ChannelLag(name, own.lag_seconds, explained, own.reason)))
    return [each for _, each in sorted(found, key=lambda pair: pair[0])]


def of_channel(observation: Observation, channel: str, max_lag: float, platform: str) -> Now:
    activity = Activity(observation, channel, max_lag, platform)
    finding = _finding(activity)
    is_unknown = not activity.is_modelled or activity.hides_its_lag
    is_unknown |= finding is not None and finding.reason == RECEIVER
    lags = [] if is_unknown else [moment.lag_seconds for moment in activity.moments if moment.lag_seconds is not None]
    lag = None if is_unknown else activity.last.lag_seconds
    now = Now(
        start=iso_time(observation.began),
        end=iso_time(observation.began + int(observation.seconds * 1e6)),
        peak_lag_seconds=rounded(max(lags)) if lags else None,
        lag_seconds=None if lag is None else rounded(lag),
        title=_all_is_well(activity),
        evidence=_facts(activity, lag),
        certain=activity.is_modelled,
        transactions=activity.transactions,
        channel=channel,
        workers=activity.workers,
        unseen=observation.unseen,
    )
    if finding is None:
        return now
    holders = list(finding.wait.holders) if finding.wait else []
    now = replace(now, error_number=finding.error_number, holders=holders, ongoing=True)
    return advised(
        now, finding, Circumstances(observation.version, Replica(platform=platform), channel=activity.status)
    )


def _finding(activity: Activity) -> Finding | None:
    if not activity.is_modelled:  # only the state of its two threads means what it does on other channels
        return blockages.stopped(activity) or blockages.not_receiving(activity)
    for rule in _BLOCKAGES:
        if finding := rule(activity):
            return finding
    if not activity.is_in_trouble:
        return None
    for rule in _ONE_TRANSACTION:
        if finding := rule(activity):
            return finding
    found = [finding for rule in _THROUGHPUT if (finding := rule(activity))]
    if not found:
        return Finding(SLOW_APPLY, "The applier is at work and behind, and no one wait stands out.", [], certain=False)
    first, *others = found
    evidence = first.evidence + [f"Also: {other.title} {other.evidence[0]}" for other in others]
    return replace(first, evidence=evidence, also=tuple(other.reason for other in others))


def _all_is_well(activity: Activity) -> str:
    if not activity.is_modelled:
        return "The Change Stream Applier is running. It is not modelled, so whether it keeps up is not known."
    if activity.excess_lag > activity.max_lag:
        return "The applier is idle, so the lag that it shows comes from a clock or from a server upstream."
    if activity.excess_lag > 1 and activity.idle_share == 0:
        return f"The replica is busy, but within the acceptable lag of {activity.max_lag:g} s."
    return "The replica is keeping up."


def _facts(activity: Activity, lag: float | None) -> list[str]:
    facts = []
    if lag is not None:
        facts.append(f"It is {lag:,.1f} s behind{_trend(activity)}.")
    if activity.hides_its_lag and activity.is_modelled:
        facts.append("It says that it is 0 s behind, but has not yet applied what had arrived before the samples.")
    own_figure = activity.status.seconds_behind
    if lag is not None and own_figure is not None and abs(own_figure - lag) > max(activity.max_lag, activity.seconds):
        facts.append(
            f"Seconds_Behind_Source says {own_figure:,}: it counts from a statement's start on the first source, "
            "allows for clocks that differ, and changes only at a checkpoint."
        )
    if activity.status.applying and activity.sees_workers and activity.transactions:
        at_work = activity.mean(states.APPLYING, states.COMMITTING)
        pace = activity.transactions / activity.seconds
        workers = activity.workers
        how = f", with {at_work:.1f} of {workers} workers at work on average" if workers > 1 else ""
        facts.append(f"It applied {pace:,.1f} transactions a second{how}.")
    upstream = activity.receipts.upstream_seconds or 0
    if upstream > activity.max_lag:
        facts.append(f"Its source was itself {upstream:,.0f} s behind at the last transaction. Look at that server.")
    return facts


def _trend(activity: Activity) -> str:
    """Seconds_Behind_Source is in whole seconds, so a change of one says nothing."""
    if abs(activity.lag_growth) <= 1:
        return ""
    return ", and falling further behind" if activity.lag_growth > 0 else ", and catching up"


def _urgency(now: Now) -> tuple[int, float]:
    """A delay is meant, so a slow channel comes before it."""
    rank = len(BLOCKING)
    if now.reason is None:
        rank += 3 if now.certain else 2
    elif now.reason == DELAYED:
        rank += 1
    elif now.reason in BLOCKING:
        rank = BLOCKING.index(now.reason)
    return rank, -(now.lag_seconds or 0)
