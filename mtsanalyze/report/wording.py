"""The sentences and figures that the terminal and the HTML report share."""

from datetime import datetime

from mtsanalyze.advice import catalogue, risk
from mtsanalyze.advice.risk import Finding, speedup_reached
from mtsanalyze.advice.situation import LEAST_GAIN, Situation, listed
from mtsanalyze.mysql.server_versions import DEFAULT_MAX_QUEUED
from mtsanalyze.records import appliers
from mtsanalyze.records.lag import DELAYED
from mtsanalyze.records.results import Comparison
from mtsanalyze.records.settings import DATABASE, SELF_MANAGED
from mtsanalyze.records.summary import (
    NO,
    Calibration,
    Cause,
    Figures,
    Fix,
    Forecast,
    LaneEntry,
    LiveReplica,
    Period,
    Position,
    ReplicaLimit,
    Settings,
    StreamFigures,
    Stretch,
    Subject,
    Summary,
    microseconds_of,
)
from mtsanalyze.support.amounts import counted as counted
from mtsanalyze.support.amounts import duration as duration

FIGURES = {
    "transactions": "Transactions",
    "recommended_workers": "Recommended workers",
    "ceiling": "Ceiling",
    "median_max_parallelism": "Median max_parallelism",
    "serialization_share": "Serialization points",
}
_SHORT_LOG_SECONDS = 3600
_UNITS = ("B", "kB", "MB", "GB", "TB", "PB")


def times(speedup: float | None) -> str:
    if speedup is None:
        return "-"
    return f"{speedup:,.0f}x" if speedup >= 99.95 else f"{speedup:.1f}x"


def times_beside(speedup: float | None, other: float | None) -> str:
    """Gives one more digit, if it would otherwise look the same as the other."""
    if speedup is not None and speedup != other and times(speedup) == times(other):
        return f"{speedup:.2f}x"
    return times(speedup)


def share(fraction: float | None) -> str:
    if fraction is None:
        return "-"
    if 0 < fraction < 0.0005:
        return "<0.1%"
    return f"{fraction:.1%}" if 0 < fraction < 0.0995 else f"{fraction:.0%}"


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.1f}"


def size(count: float) -> str:
    digits = len(str(int(count)))
    power = min((digits - 1) // 3, len(_UNITS) - 1)
    decimals = 1 if power else 0
    return f"{count / 1000**power:.{decimals}f} {_UNITS[power]}"


def moment(time: str | None) -> str:
    return f"{time[:10]} {time[11:19]} UTC" if time else "-"


def span(figures: Figures) -> str:
    if not figures.first_time or not figures.last_time:
        return "no commit times"
    return between(figures.first_time, figures.last_time)


def between(first: str, last: str) -> str:
    end = moment(last).removeprefix(f"{first[:10]} ")  # the date only once
    return f"{moment(first).removesuffix(' UTC')} to {end}"


def position(place: Position | Stretch | LaneEntry | None) -> str:
    if place is None:
        return "-"
    return place.file if place.start_pos is None else f"{place.file}:{place.start_pos}"


def figure(name: str, value: float | None) -> str:
    if name.endswith("share"):
        return share(value)
    return times(value) if name == "ceiling" else number(value)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def uncapitalized(text: str) -> str:
    return text[:1].lower() + text[1:]


def cause(found: catalogue.Named) -> str:
    title = catalogue.cause_title(found)
    return f"{title} (a guess)" if catalogue.is_guess(found) else title


def limit(found: ReplicaLimit) -> str:
    return catalogue.limit_title(found.limit)


def finding(found: Finding) -> str:
    return cause(found) if isinstance(found, Cause) else f"{limit(found)} on the replica"


def _as_found(subject: Fix | Subject, figures: Figures) -> str:
    """Names it as its own finding is named, so that one finding has one name."""
    same = (each for each in figures.causes if (each.cause, each.table) == (subject.cause, subject.table))
    return cause(next(same, subject))


def fix(found: Fix, figures: Figures) -> str:
    said = _as_found(found, figures)
    if found.together_with:
        return f"{said} together with {listed([_as_found(other, figures) for other in found.together_with])}"
    return said


def fix_order(figures: Figures) -> str:
    return ", then ".join(f"{fix(each, figures)} (reaching {times(each.speedup)})" for each in figures.fix_order)


def behind(found: Cause, figures: Figures) -> str:
    return listed([_as_found(other, figures) for other in found.behind]) or "other causes"


def _range(found: Cause | ReplicaLimit) -> tuple[str, str] | None:
    if isinstance(found, Cause) or found.speedup_low is None or found.speedup_high is None:
        return None
    ends = times(found.speedup_low), times(found.speedup_high)
    return ends if ends[0] != ends[1] else None


def gain(found: Cause | ReplicaLimit, now: float | None = None) -> str:
    """Words the speedup once it is dealt with: `5.5x`, `up to 5.5x` or `3.0x (1.1x to 3.4x)`."""
    reached = speedup_reached(found)
    said = times_beside(reached, now)
    if isinstance(found, Cause) and found.gain_is_bound and reached is not None:
        return f"up to {said}"
    if ends := _range(found):
        return f"{said} ({ends[0]} to {ends[1]})"
    return said


def before_and_after(found: Cause | ReplicaLimit, now: float | None) -> str:
    reached = speedup_reached(found)
    return "" if reached is None else f"{times_beside(now, reached)} → {gain(found, now)}"


def has_nearly_enough(stream: StreamFigures, summary: Summary) -> bool:
    """The replica is known to have fewer workers than it can use, and the rest would gain little."""
    present = risk.known_workers(summary)
    return bool(present and present < stream.recommended_workers and risk.gain_of_workers(stream, summary) < LEAST_GAIN)


def answer(stream: StreamFigures, summary: Summary) -> str:
    workers = stream.recommended_workers
    if summary.replica and summary.replica.blocked:
        return "No number of workers helps until that is dealt with. The figures below are only those of its backlog."
    if summary.replica and not summary.replica.is_modelled:
        return "This channel uses the Change Stream Applier, which is not modelled. These figures are the older one's."
    if not stream.transactions:
        return "There are no transactions here, so there is nothing to apply."
    if stream.clock == "none" and summary.settings.scheduler != DATABASE:
        return (
            "These logs have no logical clock, so LOGICAL_CLOCK would apply them serially: 1 worker is all it can use."
        )
    if workers == 1 and (mode := appliers.named(stream.applier).parallel_mode):
        return f"In {mode} mode this workload is serial: 1 worker applies it about as fast as any number would."
    if workers == 1:
        return "This workload is serial: 1 worker applies it about as fast as any number would."
    speed = f"should apply this workload {times(stream.recommended_speedup)} as fast as one"
    present = risk.present_workers(stream, summary)
    slower = f" From {stream.slower_from} on, retries make it slower." if stream.slower_from else ""
    if stream.risk == NO:
        return f"It can use up to {workers} workers, which {speed}.{slower}"
    if has_nearly_enough(stream, summary):
        return f"Keep the replica's {counted(present, 'worker')}: more would gain under 10%.{slower}"
    if present <= workers or (stream.slower_from and present >= stream.slower_from):
        return f"Run {workers} workers: they {speed}.{slower}"
    whose = "the replica's" if risk.known_workers(summary) else "the default of"
    return f"Keep {whose} {present} workers: {workers} are enough, and {speed}."


def first_to_fix(stream: StreamFigures, settings: Settings) -> list[Finding]:
    """Gives the main limit, with the causes without which its fix gains nothing."""
    main = risk.main_limit(stream, settings.max_workers)
    if not isinstance(main, Cause):
        return [main] if main else []
    needed = {(other.cause, other.table) for other in main.behind}
    return [main, *(other for other in stream.causes if (other.cause, other.table) in needed)]


def obstacle(stream: StreamFigures, summary: Summary) -> str:
    """Words the main limit, and what removing it would give."""
    workers = summary.settings.max_workers
    if stream.transactions < risk.FEW_TRANSACTIONS:
        return ""
    if main := risk.main_limit(stream, workers):
        is_guess = isinstance(main, Cause) and catalogue.is_guess(main)
        name = catalogue.cause_title(main) if isinstance(main, Cause) else finding(main)
        lead = "What would limit growth" if stream.risk == NO else "The main limit"
        return f"{lead} {'seems to be' if is_guess else 'is'} {name}. {cost_and_gain(main, stream, summary)}"
    if bound := appliers.named(stream.applier).bound:
        return bound
    if stream.clock == "none":
        return "Try --scheduler database."
    return f"No lasting change would gain 10% at {workers} workers."


def cost_and_gain(found: Finding, figures: Figures, summary: Summary) -> str:
    now = figures.speedup_at(summary.settings.max_workers)
    reached = speedup_reached(found)
    cost = f"It costs {share(found.time_lost_share)} of the time"
    change = f"the speedup from {times_beside(now, reached)} to {gain(found, now).replace('up to', 'at most')}"
    if isinstance(found, ReplicaLimit):
        return f"{cost}; lifting it takes {change}."
    if found.is_event:
        return f"It happened {when(found)}. Without it, the speedup is {gain(found, now)}, not {times(now)}."
    if reached is None:
        return f"{cost}, but fixing it gains nothing without a fix for {behind(found, figures)}."
    if found.hidden:
        return f"{cost}; fixing it and {behind(found, figures)} takes {change}."
    return f"{cost}; a fix takes {change}{at_present(found)}."


def at_present(found: Cause) -> str:
    """Words what the fix gives without more workers, where it needs more for all of its gain."""
    present = found.present_workers
    if not (present and found.speedup_if_fixed_at_present and (found.workers_if_fixed or 0) > present):
        return ""
    return f" with {found.workers_if_fixed} workers, or {times(found.speedup_if_fixed_at_present)} with {present}"


def when(found: Cause) -> str:
    """Says how often it occurs, and at what times."""
    count = found.occurrences or found.waits
    if count == 1:
        return f"once, at {moment(found.first_time)}" if found.first_time else "once"
    said = counted(count, "time")
    if found.first_time and found.last_time:
        said += f", {'all ' * found.is_event}from {between(found.first_time, found.last_time)}"
    if found.hours:
        said += f", mostly at {listed([f'{hour:02}:00' for hour in found.hours], most=6)} UTC"
    return said


def growth(headroom: float, seconds_seen: float) -> str:
    """A short log says little of a load many times its own, so the claim is capped."""
    most = 10 if seconds_seen < _SHORT_LOG_SECONDS else 100
    if headroom < 2:
        return f"about {headroom - 1:.0%}"
    return f"over {most} times" if headroom > most else f"about {headroom:.2g} times"


def which_replica(stream: StreamFigures, summary: Summary) -> str:
    """Names the server that the steps are for, so that a wrong assumption is seen before they are run."""
    replica = Situation.of(stream, summary.settings, summary.replica).replica
    said = str(replica) if replica.is_known else "of unknown version"
    if summary.settings.platform != SELF_MANAGED:
        said += f" on {summary.settings.platform}"
    is_stated = summary.settings.replica_version or (summary.replica and summary.replica.settings)
    if replica.is_known and not is_stated:
        said += ", like the source; if not, give --replica-version"
    return said


def modelled(settings: Settings, applier: str) -> str:
    kind = appliers.named(applier)
    parts = [kind.title]
    if kind.parallel_mode:
        if settings.parallel_max_queued != DEFAULT_MAX_QUEUED:
            parts.append(f"queues of {settings.parallel_max_queued / 2**20:g} MiB")
    elif kind.has_coordinator:
        parts += [
            f"commit order {'on' if settings.preserve_commit_order else 'off'}",
            f"checkpoint group {settings.checkpoint_group}",
            f"pending jobs {settings.pending_jobs_size_max / 2**20:g} MiB",
        ]
    if settings.replica_cores:
        parts.append(f"{settings.replica_cores} cores")
    if settings.filters:
        parts.append("replication filters")
    if settings.source.as_if and not settings.source.cluster:
        history = f" with history {settings.source.history_size:,}" if settings.source.history_size else ""
        parts.append(f"as if {_in_capitals(settings.source.as_if)}{history}")
    if settings.source.alter:
        parts.append(f"as if {settings.source.alter} had been run")
    return ", ".join(parts)


def serialization_caveat(applier: str) -> str:
    """In MariaDB's logs the points are counted by commit groups, whatever the mode."""
    kind = appliers.named(applier)
    return f"Each begins a commit group, which {kind.parallel_mode} mode does not wait for." if kind.speculates else ""


def tracking(stream: StreamFigures) -> str | None:
    found = stream.tracking
    if not found.policy:
        return None
    said = _in_capitals(found.policy) if found.policy_certain else f"probably {_in_capitals(found.policy)}"
    if found.history_size:
        said += f", history about {found.history_size:,}"
    return said


def _in_capitals(keyword: str) -> str:
    """Spells it as the server does."""
    return keyword.upper().replace("-", "_")


def period(found: Period) -> str:
    exact = found.start[11:22] if found.seconds < 1 else found.start[11:19]
    return f"{times(found.speedup)} in the {duration(found.seconds)} from {found.start[:10]} {exact} UTC"


def forecast(made: Forecast) -> list[str]:
    most = duration(made.max_lag_seconds)
    with_workers = counted(made.workers, "worker")
    seen = (microseconds_of(made.lag[-1].time) - microseconds_of(made.lag[0].time)) / 1e6 if made.lag else 0
    peak = f"{duration(made.peak_lag_seconds)}, at {moment(made.peak_lag_time)}"
    sentences = [f"With {with_workers}, lag peaks at {peak}."]
    if made.sustained_headroom and made.sustained_headroom < 1:
        sentences = [
            f"With {with_workers}, the replica cannot sustain this load: it applies {share(made.sustained_headroom)} "
            "of what is written.",
            f"In these logs lag reaches {peak}, and it would go on growing.",
        ]
    elif made.least_headroom >= 1:
        sentences.append(
            f"From the {duration(seen)} of logs that were seen, writes can grow {growth(made.least_headroom, seen)} "
            f"before the lag passes {most}."
        )
    if made.fewest_workers:
        sentences.append(f"The fewest workers that sustain the load and keep lag under {most}: {made.fewest_workers}.")
    else:
        sentences.append(f"No number of workers sustains the load and keeps lag under {most}: {made.obstacle}.")
    if made.sustained_headroom:
        takes = (
            "never happens at this write rate"
            if made.catch_up_seconds is None
            else f"takes {duration(made.catch_up_seconds)}"
        )
        sentences.append(f"Catching up from {duration(made.backlog_seconds)} behind {takes}.")
    return sentences


def live_replica(replica: LiveReplica, recommended: int) -> str:
    state = (
        f"The replica has {counted(replica.workers, 'worker')} and is "
        f"{counted(replica.backlog_transactions, 'transaction')} behind"
    )
    if replica.blocked:  # unless that is a delay, the risk has named it
        return f"{replica.title} {state}." if replica.reason == DELAYED else f"{state}."
    if replica.reason and replica.running:
        state = f"{replica.title} {state}"
    if not replica.running:
        state += "; its applier is stopped"
    elif replica.lag_seconds:
        state += f" ({duration(replica.lag_seconds)}), applying {number(replica.transactions_per_second)} a second"
    if not replica.is_modelled:
        return f"{state}."
    if not replica.catch_up_seconds:
        return f"{state}. It was not seen working off a backlog, so a catch-up time needs --measured."

    def outlook(workers: int) -> str:
        seconds = replica.catch_up_seconds.get(workers)
        return "never catches up" if seconds is None else f"catches up in {duration(seconds)}"

    better = f"; with {recommended} it {outlook(recommended)}" if recommended != replica.workers else ""
    return f"{state}. As it is, it {outlook(replica.workers)}{better}."


def basis(summary: Summary) -> str:
    """Says what the curve rests on."""
    if not summary.calibration:
        return "Uncalibrated estimates: --replica-log or --measured tells how fast your replica is."
    if summary.calibration.is_rough:
        return "Rough estimates: the times rest on a few seconds of the replica's pace, and the range still holds."
    if log := summary.calibration.replica_log:
        return f"Calibrated on a replica's log: {log.transactions:,} transactions, {counted(log.workers, 'worker')}."
    return "Calibrated estimates."


def learned_costs(calibration: Calibration) -> str:
    """Words the fsync and the most expensive tables."""
    fsync = calibration.costs.fsync
    parts = [f"an fsync {duration(fsync)}" if fsync else "no fsync seen"]
    for price in calibration.tables[:3]:
        parts.append(f"{price.table} {duration(price.seconds_per_row)} a row ({share(price.time_share)} of the time)")
    return "; ".join(parts)


def change(compared: Comparison) -> str:
    speedup = compared.speedup
    figures = f"from {times(speedup.before)} to {times(speedup.after)} at {counted(speedup.workers, 'worker')}"
    if not (compared.before.transactions and compared.after.transactions):
        return "One of the analyses has no transactions, so there is nothing to compare."
    if abs(speedup.change) <= max(speedup.noise, 0.005):
        return f"{'The hop made no' if compared.hop else 'No'} change beyond noise: the speedup went {figures}."
    if compared.hop:
        return (
            f"The hop {'lost' if speedup.change < 0 else 'gained'} {abs(speedup.change):.0%} of the parallelism: "
            f"the same transactions go {figures}."
        )
    return f"The speedup {'fell' if speedup.change < 0 else 'rose'} by {abs(speedup.change):.0%}, {figures}."


def parsed(time: str) -> datetime:
    return datetime.fromisoformat(time)
