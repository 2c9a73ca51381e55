"""These notes say what a replica's log suggests of its set-up. Each gives way to what a live replica has shown."""

from collections.abc import Iterator, Sequence

from mtsanalyze.advice.situation import listed
from mtsanalyze.model.lag.constants import SECOND
from mtsanalyze.model.lag.floor import Floor
from mtsanalyze.model.lag.survey import Survey
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.records.lag import Lag, OriginLag
from mtsanalyze.records.samples import Channel
from mtsanalyze.records.summary import LiveReplica

_NOT_TRANSACTIONAL = ("myisam", "memory", "aria", "csv", "archive")


def on_baselines(survey: Survey, origins: dict[int, OriginLag]) -> Iterator[str]:
    for key, origin in origins.items():
        whose = f"The lag of server {origin.server_id}'s transactions" if len(origins) > 1 else "The lag"
        baseline = origin.baseline_lag_seconds
        floors = survey.setup.floors.get(key, [Floor()])
        if len(floors) > 1:
            yield f"{whose} jumps as it does when a clock is stepped. Incidents count from each new level."
        elif rounding := floors[0].rounding:
            yield (
                f"{whose} looks like a SOURCE_DELAY of about {baseline:,.0f} s. A delay runs up to "
                f"{rounding // SECOND} s over, so incidents count from {baseline + rounding / SECOND:,.1f} s."
            )
        elif origin.least_lag_seconds < 0:
            level = " Incidents count from that level." if baseline else ""
            yield (
                f"{whose} falls to {origin.least_lag_seconds:.3g} s, so the replica's clock is at least that far "
                f"behind its source's, and each lag is too low by as much.{level}"
            )
        elif baseline:
            yield (
                f"{whose} keeps returning to {baseline:,.1f} s and never goes below. That is the clocks, the network "
                "or SOURCE_DELAY; the log cannot tell which. Any further incident counts from that level."
            )


def on_the_replica(
    survey: Survey, found: Lag, schema: Schema | None, live: LiveReplica | None, channels: Sequence[Channel]
) -> Iterator[str]:
    servers = len({origin.server_id for origin in survey.figures.origins.values()})
    if survey.most_channels > 1 and len(channels) != 1:
        yield (
            f"The log looks like that of {survey.most_channels} channels, each judged by itself. The chart and the "
            "workers are the highest of any."
        )
    elif servers > 1:
        yield (
            f"The transactions began on {servers} servers. A lag counts from the first server of a chain; "
            "with --source-log, the part that arose before this replica's own source is told apart."
        )
    elif survey.stretches and survey.source_version is None:
        yield "If this replica's source is itself a replica, the lag may be that server's. --source-log would show it."
    if empty := found.empty_transactions:
        may_filter = not channels or any(channel.filters for channel in channels)
        why = (
            " A replication filter would leave them so, as would a statement that changed no row." if may_filter else ""
        )
        yield f"Some transactions are empty ({empty:,}), and their lag counts.{why}"
    if survey.figures.overtaking:
        yield _on_overtaking(sorted(survey.figures.overtaking), schema, live)


def _on_overtaking(tables: list[str], schema: Schema | None, live: LiveReplica | None) -> str:
    seen = f"Transactions on {listed(tables)} committed before earlier ones"
    defined = [schema and schema.find_joined(table) for table in tables]
    if all(found and found[1].engine in _NOT_TRANSACTIONAL for found in defined):
        return f"{seen}. Writes to a non-transactional table, such as a MyISAM one, do that even with commit order on."
    why = "Commit order that is off would do that, and so would a MyISAM table."
    if live and live.settings:
        is_on = live.settings.preserve_commit_order
        why = "Commit order is on now, so they may be MyISAM tables." if is_on else "Commit order is off."
    return f"{seen}, so the shares of an incident's reasons are rougher. {why}"
