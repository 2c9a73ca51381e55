"""A manager's three questions: are we at risk, how much growth is left, and what is the one thing to do?"""

from dataclasses import dataclass

from mtsanalyze.advice.situation import APPLICATION, LEAST_GAIN, Situation
from mtsanalyze.records.settings import DEFAULT_MAX_LAG
from mtsanalyze.records.summary import Cause, Forecast, ReplicaLimit, StreamFigures, Summary, microseconds_of
from mtsanalyze.report import wording as say

# An answer's tone, which is also its class in the style sheet.
BAD = "bad"
CLOSE = "close"
GOOD = "good"
UNKNOWN = "unknown"

_LITTLE_HEADROOM = 1.5  # as in the alert rules
_CLEAR_GAIN = 1.5  # more workers are so cheap that this much puts them before any fix
_NOT_MODELLED = "This channel uses the Change Stream Applier, which is not modelled."


@dataclass(frozen=True)
class Answer:
    word: str
    why: str
    tone: str = ""


@dataclass(frozen=True)
class Outlook:
    risk: Answer
    growth: Answer
    action: Answer
    fixes: Cause | ReplicaLimit | None = None  # what the action deals with
    sets_workers: bool = False


@dataclass(frozen=True)
class _Room:
    """This is how a replica fares with some number of workers."""

    workers: str  # in words
    peak_lag: float
    headroom: float  # the multiple of this load that it can take


def of(stream: StreamFigures, summary: Summary) -> Outlook:
    risk = _risk_now(summary, stream) or _forecast_risk(stream, summary)
    growth = _growth(stream, summary)
    if summary.replica and (summary.replica.blocked or not summary.replica.running):
        why = "For the DBA. `mtsanalyze lag` on the replica says what holds it up, and gives the steps."
        return Outlook(risk, growth, Answer("Get the replica applying again", why))
    if summary.replica and not summary.replica.is_modelled:
        return Outlook(risk, growth, Answer("Not known", _NOT_MODELLED, UNKNOWN))
    if stream.transactions < say.FEW_TRANSACTIONS:
        return Outlook(risk, growth, Answer("Analyze more logs", "Take those of the busiest hour."))
    main = say.main_limit(stream)
    by_fix = _gain_of(main, stream, summary)
    by_workers = _gain_of_workers(stream, summary)
    when = "Nothing is urgent. " if risk.tone == GOOD else ""
    are_workers_best = by_workers >= max(LEAST_GAIN, min(by_fix, _CLEAR_GAIN))
    if are_workers_best or (by_workers > 1 and _workers_end_the_lag(stream, summary)):
        return Outlook(risk, growth, _more_workers(stream, summary, by_workers, when), sets_workers=True)
    if main and by_fix >= LEAST_GAIN:
        return Outlook(risk, growth, _fix(main, by_fix, summary.settings.max_workers, when), fixes=main)
    why = "No change that these logs suggest would make a replica 10% faster."
    if risk.tone in (BAD, CLOSE):
        return Outlook(risk, growth, Answer("Use a faster replica, or write less", why))
    return Outlook(risk, growth, Answer("Nothing for now", why))


def count_at_risk(summary: Summary) -> int:
    return sum(_forecast_risk(stream, summary).tone == BAD for stream in summary.streams)


def _usable_forecast(stream: StreamFigures, summary: Summary) -> Forecast | None:
    if summary.replica and not summary.replica.is_modelled:
        return None
    return stream.forecast if stream.transactions >= say.FEW_TRANSACTIONS else None


def _known_workers(summary: Summary) -> int | None:
    """Gives the workers that the real replica runs."""
    if summary.replica:
        return max(1, summary.replica.workers)
    if summary.calibration and summary.calibration.replica_log and len(summary.streams) == 1:
        return summary.calibration.replica_log.workers
    return None


def _at_most(workers: int, by_workers: dict[int, float]) -> float | None:
    """Gives the figure of the nearest count that was simulated, and not above."""
    counts = [count for count in by_workers if count <= workers]
    return by_workers[max(counts)] if counts else None


def _present_workers(stream: StreamFigures, summary: Summary) -> int:
    """Where they are not known, its version's default stands in."""
    return _known_workers(summary) or max(1, Situation.of(stream, summary.settings, None).present_workers)


def _room(made: Forecast, stream: StreamFigures, summary: Summary) -> _Room:
    return _present_room(made, stream, summary) if _known_workers(summary) else _recommended_room(made)


def _recommended_room(made: Forecast) -> _Room:
    """Short logs end before a backlog has had time to grow, so the load must also be one that can be kept up."""
    headroom = min(made.headroom, made.sustained_headroom or made.headroom)
    return _Room(say.counted(made.workers, "worker"), made.peak_lag_seconds, headroom)


def _present_room(made: Forecast, stream: StreamFigures, summary: Summary) -> _Room:
    """The forecast has the headroom of the recommended workers alone. Fewer have less, as their speedup is less."""
    peak = _at_most(_present_workers(stream, summary), made.peak_lag_by_workers) or made.peak_lag_seconds
    slower = max(1, _gain_of_workers(stream, summary))
    headroom = 0.0 if peak > made.max_lag_seconds else max(1, made.headroom / slower)
    if made.sustained_headroom:
        headroom = min(headroom, made.sustained_headroom / slower)
    return _Room(_as_it_is(stream, summary), peak, headroom)


def _risk_now(summary: Summary, stream: StreamFigures) -> Answer | None:
    replica = summary.replica
    if replica is None:
        return None
    if replica.blocked or not replica.running:
        return Answer("Yes, now", replica.title or "The replica's applier is stopped.", BAD)
    acceptable = stream.forecast.max_lag_seconds if stream.forecast else DEFAULT_MAX_LAG
    if replica.lag_seconds and replica.lag_seconds > acceptable:
        return Answer("Yes, now", f"The replica is {say.duration(replica.lag_seconds)} behind.", BAD)
    return None


def _forecast_risk(stream: StreamFigures, summary: Summary) -> Answer:
    made = _usable_forecast(stream, summary)
    if made is None:
        return Answer("Not known", _what_is_missing(stream, summary), UNKNOWN)
    room = _room(made, stream, summary)
    doubt = _doubt(summary)
    why = _how_far_behind(room, made)
    if room.peak_lag > made.max_lag_seconds:
        return Answer("Yes", why + doubt, BAD)
    if room.headroom < 1:
        return Answer("Yes", f"{why} But it keeps falling behind for as long as this load lasts.{doubt}", BAD)
    if _known_workers(summary) is None:
        default = _present_room(made, stream, summary)
        if default.peak_lag > made.max_lag_seconds:
            word = f"Yes, with under {made.fewest_workers} workers"
            return Answer(word, _how_far_behind(default, made) + doubt, BAD)
    if room.headroom < _LITTLE_HEADROOM:
        return Answer("Close to it", f"{why} But it has little room to spare.{doubt}", CLOSE)
    return Answer("Not at this load", why + doubt, GOOD)


def _how_far_behind(room: _Room, made: Forecast) -> str:
    return (
        f"With {room.workers}, the replica would be up to {say.duration(room.peak_lag)} behind; "
        f"{say.duration(made.max_lag_seconds)} is acceptable."
    )


def _as_it_is(stream: StreamFigures, summary: Summary) -> str:
    workers = say.counted(_present_workers(stream, summary), "worker")
    return f"the {workers} that it has" if _known_workers(summary) else f"the default of {workers}"


def _what_is_missing(stream: StreamFigures, summary: Summary) -> str:
    if stream.transactions < say.FEW_TRANSACTIONS:
        return f"{say.counted(stream.transactions, 'transaction')} cannot show a real load."
    if summary.replica and not summary.replica.is_modelled:
        return _NOT_MODELLED
    if summary.calibration:
        return "This analysis has no forecast of lag, which needs the logs' commit times."
    return "These logs show how much a replica can do in parallel, but not how fast your replica is."


def _doubt(summary: Summary) -> str:
    if summary.settings.source.is_hypothetical:
        return " That is with the change that this analysis tries out, not with the logs as they are."
    if summary.calibration and not summary.calibration.fits:
        return " The model fits this replica's measurements poorly, so this is rough."
    if summary.calibration and summary.calibration.is_rough:
        return " This rests on a few seconds of the replica's pace, so it is rough."
    return ""


def _growth(stream: StreamFigures, summary: Summary) -> Answer:
    made = _usable_forecast(stream, summary)
    if made is None:
        return Answer("Not known", "That takes a forecast of the replica's lag too.", UNKNOWN)
    room = _room(made, stream, summary)
    best = _recommended_room(made)
    more = f" It is an estimate from {_length(stream)} of logs."
    if best.headroom > max(1, room.headroom * LEAST_GAIN):
        more = f" With {best.workers}: {_amount(best.headroom).lower()}.{more}"
    if room.headroom < 1:
        return Answer("None", f"With {room.workers}, the replica cannot keep up with this load.{more}", BAD)
    limit = say.duration(made.max_lag_seconds)
    why = f"With {room.workers}, writes can grow that far before the replica is {limit} behind.{more}"
    return Answer(_amount(room.headroom), why, CLOSE if room.headroom < _LITTLE_HEADROOM else GOOD)


def _amount(headroom: float) -> str:
    if headroom < 2:
        return f"About {headroom - 1:.0%}"
    return "Over 100 times" if headroom > 100 else f"About {_roughly(headroom)} times"


def _length(stream: StreamFigures) -> str:
    if not (stream.first_time and stream.last_time):
        return "an unknown span"
    return say.duration((microseconds_of(stream.last_time) - microseconds_of(stream.first_time)) / 1e6)


def _roughly(factor: float) -> str:
    return f"{factor:.0f}" if factor >= 10 else f"{factor:.1f}"


def _gain_of_workers(stream: StreamFigures, summary: Summary) -> float:
    return stream.recommended_speedup / (_at_most(_present_workers(stream, summary), stream.speedup_by_workers) or 1)


def _workers_end_the_lag(stream: StreamFigures, summary: Summary) -> bool:
    made = stream.forecast
    if made is None:
        return False
    return _present_room(made, stream, summary).headroom < 1 <= _recommended_room(made).headroom


def _gain_of(main: Cause | ReplicaLimit | None, stream: StreamFigures, summary: Summary) -> float:
    reached = say.speedup_reached(main) if main else None
    now = stream.speedup_at(summary.settings.max_workers)
    return reached / now if reached and now else 1


def _more_workers(stream: StreamFigures, summary: Summary, gain: float, when: str) -> Answer:
    than = _as_it_is(stream, summary)
    why = f"It is a setting, for the DBA. A replica should then be {_roughly(gain)} times as fast as with {than}."
    return Answer(f"Run {stream.recommended_workers} workers", when + why)


def _fix(main: Cause | ReplicaLimit, gain: float, workers: int, when: str) -> Answer:
    is_bound = isinstance(main, Cause) and (main.gain_is_bound or not main.certain)
    why = (
        f"{when}It is work for {_who(main)}. With {workers} workers, a replica would then be "
        f"{'at best' if is_bound else 'an estimated'} {_roughly(gain)} times as fast as it can be now."
    )
    if isinstance(main, ReplicaLimit):
        return Answer(f"Lift the limit of {say.limit(main)}", why)
    if main.cause == "unknown":
        return Answer("Find out why transactions wait", why)
    others = f", and with {say.behind(main)}" if main.hidden else ""
    return Answer(f"Deal with {say.cause(main)}{others}", why)


def _who(main: Cause | ReplicaLimit) -> str:
    people = ["the application's team" if step.on == APPLICATION else "the DBA" for step in main.steps]
    return " and ".join(dict.fromkeys(people)) or "the DBA"
