"""A reader's three questions: are we at risk, how much growth is left, and what is the one thing to do?"""

from dataclasses import dataclass

from mtsanalyze.advice import risk
from mtsanalyze.advice.risk import FEW_TRANSACTIONS, Finding
from mtsanalyze.advice.situation import APPLICATION, LEAST_GAIN
from mtsanalyze.records import causes
from mtsanalyze.records.summary import (
    CLOSE,
    NO,
    NOW,
    UNKNOWN,
    YES,
    Cause,
    Forecast,
    ReplicaLimit,
    StreamFigures,
    Summary,
    microseconds_of,
)
from mtsanalyze.report import wording as say

# Each risk has the words that lead every output, a short answer, and a class in the style sheet.
_RISKS = {
    NOW: ("At risk now", "Yes, now", "bad"),
    YES: ("At risk", "Yes", "bad"),
    CLOSE: ("Close to being at risk", "Close to it", "close"),
    UNKNOWN: ("The risk depends on how fast your replica is", "That depends on the replica", "unknown"),
    NO: ("No risk at this load, and nothing needs doing", "Not at this load", "good"),
}
_CLEAR_GAIN = 1.5  # more workers are so cheap that this much puts them before any fix
_NOT_MODELLED = "This channel uses the Change Stream Applier, which is not modelled."


@dataclass(frozen=True)
class Answer:
    word: str
    why: str
    tone: str = ""


@dataclass(frozen=True)
class Outlook:
    lead: str
    risk: Answer
    growth: Answer
    action: Answer
    fixes: Finding | None = None  # what the action deals with
    sets_workers: bool = False

    @property
    def headline(self) -> str:
        return f"{self.lead}. {self.risk.why}"


def lead_of(level: str) -> str:
    return _RISKS[level][0]


def tone_of(level: str) -> str:
    return _RISKS[level][2]


def of(stream: StreamFigures, summary: Summary) -> Outlook:
    lead, word, tone = _RISKS[stream.risk]
    if stream.risk == UNKNOWN and _why_not_judged(stream, summary):
        lead = "The risk cannot be judged"
        word = "That cannot be judged"
    action, fixes, sets_workers = _action(stream, summary)
    at_risk = Answer(word, _why(stream, summary), tone)
    return Outlook(lead, at_risk, _growth(stream, summary), action, fixes, sets_workers)


def _why_not_judged(stream: StreamFigures, summary: Summary) -> str | None:
    if summary.replica and not summary.replica.is_modelled:
        return _NOT_MODELLED
    if not stream.transactions:
        return "There are no transactions here. Check the path and the range."
    if stream.transactions < FEW_TRANSACTIONS:
        return f"With only {say.counted(stream.transactions, 'transaction')}, these logs cannot show a real load."
    return None if _seconds_seen(stream) else "These logs cover no time, so they do not show a rate of writes."


def _why(stream: StreamFigures, summary: Summary) -> str:
    live = summary.replica
    if stream.risk == NOW and live:
        if risk.is_held_up(live):
            return live.title or "The replica's applier is stopped."
        return f"The replica is {say.duration(live.lag_seconds or 0)} behind."
    if reason := _why_not_judged(stream, summary):
        return reason
    seen = f"the {say.duration(_seconds_seen(stream))} that these logs cover"
    if made := risk.forecast_of(stream):
        said = (
            f"With {_workers(made, stream, summary)}, the replica would be up to {say.duration(made.peak_lag_seconds)} "
            f"behind in {seen}; {say.duration(made.max_lag_seconds)} is acceptable."
        )
        if made.peak_lag_seconds <= made.max_lag_seconds and stream.risk == YES:
            said += " But it keeps falling behind for as long as this load lasts."
        elif stream.risk == CLOSE:
            said += f" But writes can grow by only {made.least_headroom - 1:.0%}."
        return said + _doubt(summary)
    return _by_slow_replica(stream, seen) + _doubt(summary)


def _by_slow_replica(stream: StreamFigures, seen: str) -> str:
    slow = stream.slow_replica
    if slow is None:
        return "This analysis does not show it. Analyze the logs again."
    if stream.risk == NO:
        return f"Even a slow replica with one worker would be at most {say.share(slow.busy)} busy in {seen}."
    if slow.busy > 1:
        return f"A slow one with one worker would not keep up in {seen}, and a quick one may."
    if slow.statements:
        return "It has to run statements again, and no log shows how much those read."
    if slow.may_scan:
        return f"It may have to scan {slow.may_scan}, which is not known to have a primary key."
    return (
        f"A slow one with one worker would be {say.share(slow.busy)} busy in {seen}, and with half as many writes "
        f"again up to {say.duration(slow.peak_lag_seconds)} behind."
    )


def _workers(made: Forecast, stream: StreamFigures, summary: Summary) -> str:
    workers = say.counted(made.workers, "worker")
    if made.workers != risk.present_workers(stream, summary):
        return workers
    return _as_it_is(stream, summary)


def _as_it_is(stream: StreamFigures, summary: Summary) -> str:
    workers = say.counted(risk.present_workers(stream, summary), "worker")
    return f"the {workers} that it has" if risk.known_workers(summary) else f"the default of {workers}"


def _doubt(summary: Summary) -> str:
    if summary.settings.source.is_hypothetical:
        return " That is with the change that this analysis tries out, not with the logs as they are."
    if summary.calibration and not summary.calibration.fits:
        return " The model fits this replica's measurements poorly, so this is rough."
    if summary.calibration and summary.calibration.is_rough:
        return " This rests on a few seconds of the replica's pace, so it is rough."
    return ""


def _seconds_seen(stream: StreamFigures) -> float:
    if not (stream.first_time and stream.last_time):
        return 0
    return (microseconds_of(stream.last_time) - microseconds_of(stream.first_time)) / 1e6


def _growth(stream: StreamFigures, summary: Summary) -> Answer:
    if _why_not_judged(stream, summary):
        return Answer("No estimate", "That takes logs of a real load, on an applier that is modelled.", "unknown")
    seen = _seconds_seen(stream)
    made = risk.forecast_of(stream)
    if made is None and stream.risk == NO:
        return Answer("At least 50%", "That holds even for a slow replica. Yours probably has far more room.", "good")
    if made is None:
        rate = max((period.transactions / period.seconds for period in stream.timeline), default=0)
        rate = max(rate, stream.transactions / seen)
        why = "That was the busiest rate in these logs. What the replica can apply beyond it is its room to grow."
        return Answer(f"It must apply {say.number(rate)} transactions a second", why, "unknown")
    workers = _workers(made, stream, summary)
    more = f" It is an estimate from {say.duration(seen)} of logs."
    best = stream.forecast
    if best and best.least_headroom > max(1, made.least_headroom * LEAST_GAIN):
        more = f" With {say.counted(best.workers, 'worker')}: {say.growth(best.least_headroom, seen)}.{more}"
    if made.least_headroom < 1:
        return Answer("None", f"With {workers}, the replica cannot keep up with this load.{more}", "bad")
    why = f"With {workers}, writes can grow that far before the replica is {say.duration(made.max_lag_seconds)} behind."
    tone = "close" if stream.risk == CLOSE else "good"
    return Answer(say.capital(say.growth(made.least_headroom, seen)), why + more, tone)


def _action(stream: StreamFigures, summary: Summary) -> tuple[Answer, Finding | None, bool]:
    """Gives the one thing to do, the finding that it deals with, and whether it is to set the workers."""
    live = summary.replica
    if live and risk.is_held_up(live):
        why = "For the DBA. `mtsanalyze lag` on the replica says what holds it up, and gives the steps."
        return Answer("Get the replica applying again", why), None, False
    if live and not live.is_modelled:
        return Answer("Watch the replica's own lag", _NOT_MODELLED), None, False
    if stream.transactions < FEW_TRANSACTIONS:
        return Answer("Analyze more logs", "Take those of the busiest hour."), None, False
    most = summary.settings.max_workers
    main = risk.main_limit(stream, most)
    if stream.risk == NO:
        later = f"If the load grows, the first limit will be {say.finding(main)}." if main else "It keeps up as it is."
        return Answer("Nothing", later), None, False
    when = "Only if the replica lags. " if stream.risk == UNKNOWN else ""
    by_fix = risk.gain_of(main, stream, most) if main else 1
    by_workers = risk.gain_of_workers(stream, summary)
    if by_workers >= max(LEAST_GAIN, min(by_fix, _CLEAR_GAIN)) or (by_workers > 1 and _workers_end_the_lag(stream)):
        than = _as_it_is(stream, summary)
        why = f"It is a setting, for the DBA. A replica should then be {by_workers:.1f} times as fast as with {than}."
        return Answer(f"Run {stream.recommended_workers} workers", when + why), None, True
    if main:
        return _fix(main, stream, most, when), main, False
    why = "No lasting change that these logs suggest would make a replica 10% faster."
    if stream.risk == UNKNOWN:
        return Answer("Nothing for now", why), None, False
    event = next((cause for cause in stream.causes if cause.is_event and not cause.accepted), None)
    if event:
        return Answer(f"Prevent another case of {say.cause(event)}", why), event, False
    return Answer("Use a faster replica, or write less", why), None, False


def _workers_end_the_lag(stream: StreamFigures) -> bool:
    present = stream.present_forecast
    return bool(present and stream.forecast and present.least_headroom < 1 <= stream.forecast.least_headroom)


def _fix(main: Finding, stream: StreamFigures, workers: int, when: str) -> Answer:
    is_bound = isinstance(main, Cause) and (main.gain_is_bound or not main.certain)
    people = ["the application's team" if step.on == APPLICATION else "the DBA" for step in main.steps]
    why = (
        f"{when}It is work for {' and '.join(dict.fromkeys(people)) or 'the DBA'}. With {workers} workers, a replica "
        f"would then be {'at best' if is_bound else 'an estimated'} {risk.gain_of(main, stream, workers):.1f} times as "
        "fast as it can be now."
    )
    if isinstance(main, ReplicaLimit):
        return Answer(f"Lift the limit of {say.limit(main)}", why)
    if main.cause == causes.UNKNOWN:
        return Answer("Find out why transactions wait", why)
    others = f", and with {say.behind(main, stream)}" if main.hidden else ""
    return Answer(f"Deal with {say.cause(main)}{others}", why)
