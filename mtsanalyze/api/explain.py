"""`explain`."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow as pa

from mtsanalyze.advice import steps
from mtsanalyze.logs.find.catalogue import catalogue, listing
from mtsanalyze.logs.find.streams import Stream
from mtsanalyze.logs.live import replica_status as status_text
from mtsanalyze.logs.live.replica_status import LogPosition
from mtsanalyze.logs.live.source import Wanted
from mtsanalyze.model import appliers, gtids
from mtsanalyze.model.selection import Selection
from mtsanalyze.model.totals import caveats
from mtsanalyze.mysql.gtid_set import GtidSet
from mtsanalyze.records.results import Explanation
from mtsanalyze.records.settings import Input, Replica, Source, check_between
from mtsanalyze.records.summary import iso_time, microseconds_of
from mtsanalyze.scan import ranges, search
from mtsanalyze.scan.rows import Remarks, Scan, Server
from mtsanalyze.scan.search import Found, Target
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.files import Paths

_LOOK_LIVE = (
    "If the replica stays here, this transaction is slow to apply or is waiting for a lock. `mtsanalyze lag` with the "
    "replica's address says which."
)
_CHECKPOINT = (
    "With workers, the position moves only at a checkpoint, and this status has no GTIDs to correct it. The replica "
    "may be a little further on."
)


@dataclass(frozen=True)
class _Unapplied(Target):
    """This is the first transaction from a replica's position on that it has not committed."""

    executed: GtidSet | None = None

    def matches(self, batch: pa.RecordBatch) -> np.ndarray:
        found = super().matches(batch)
        return found & ~gtids.are_in(batch["gtid"], self.executed) if self.executed else found


def explain(
    paths: Paths,
    *,
    position: int | str | None = None,
    gtid: str | None = None,
    sequence_number: int | None = None,
    time: datetime | None = None,
    replica_status: str | None = None,
    stream: str | None = None,
    input: Input = Input(),
    source: Source = Source(),
    replica: Replica = Replica(),
) -> Explanation:
    """Show parallelism at one place, with the working. `replica_status` is the text of SHOW REPLICA STATUS."""
    if sum(given is not None for given in (position, gtid, sequence_number, time, replica_status)) != 1:
        raise MtsError(
            "explain needs one place. Give --position, --gtid, --sequence-number, --time or --replica-status."
        )
    check_between("--sequence-number", sequence_number, 1, 2**62)
    places = []
    if position is not None:
        places = [ranges.parse_position(position, "--position")]
    elif replica_status is not None:
        places = status_text.positions(replica_status)
    wanted_gtid = None if gtid is None else GtidSet.parse(gtid, "--gtid")
    if wanted_gtid and wanted_gtid.count != 1:
        raise MtsError(f"--gtid cannot be {gtid}. Give a single GTID.")
    target = Target(
        gtid=wanted_gtid,
        sequence_number=sequence_number,
        time=microseconds_of(time) if time else None,
    )
    executed = None
    if replica_status is not None:
        executed = status_text.executed(replica_status)
        target = _Unapplied(or_next=True, executed=executed)
    scan = Scan.of(input, source)
    remarks = Remarks([])
    file = places[0].file if places else None
    seconds = target.time and target.time / 1e6
    wanted = Wanted(file, None if target.or_next else file, seconds, seconds, starts=tuple(places))
    with catalogue(paths, scan.reading, stream, wanted) as logs:
        streams, target = _placed(logs.streams, places, target) if places else (logs.streams, target)
        if len(streams) > 1 and target.gtid is None:
            raise MtsError(
                f"these logs hold {len(streams)} streams. Give --stream one of: "
                f"{listing([each.name for each in streams])}."
            )
        matches = [found for each in streams for found in _search(each, scan, target, remarks)]
        found = _only(matches, target, gtid, remarks.warnings)
        explained = _explained(found, scan, replica)
        # A guess, and a wait at a rotation, are judged from the neighbouring logs too, as `analyze` judges them.
        if not (explained.reason and explained.reason.certain):
            own = next(each for each in streams if each.name == found.piece.value("stream", found.row))
            if wider := search.among_neighbours(own.name, own.series(), scan, found):
                explained = _explained(wider, scan, replica)
    doubts = Counter(filter(None, found.piece.table["key_doubt"].to_pylist())) if source.recomputes else {}
    if replica_status is not None:
        explained = _as_next_to_apply(explained, is_exact=executed is not None)
    members = [] if found.piece.certifier else found.piece.labels("member_of")[1]
    return replace(
        explained,
        notes=[
            *explained.notes,
            *caveats.on_members(members),
            *caveats.recomputed_notes(source, doubts, remarks.assumed_one_client),
        ],
        warnings=logs.warnings + remarks.warnings,
    )


def _as_next_to_apply(explained: Explanation, is_exact: bool) -> Explanation:
    """What it depended on is applied, so only a cause that lies in the transaction itself still counts."""
    own = explained.transaction
    reason = explained.reason
    if reason and reason.cause == "ddl":
        is_its_own = own["kind"] == "ddl"
    elif reason and reason.cause == "big-transaction":
        is_its_own = (own["rows"] or 0) >= ((explained.waited_for or {}).get("rows") or 0)
    else:
        is_its_own = reason is not None and reason.table in (own["tables"] or ())
    notes = [_LOOK_LIVE] if is_exact or own["domain_id"] is not None else [_LOOK_LIVE, _CHECKPOINT]
    return replace(
        explained,
        next_to_apply=True,
        reason=reason if is_its_own else None,
        set_by_reason=None,
        notes=[*notes, *explained.notes],
    )


def _explained(found: Found, scan: Scan, replica: Replica) -> Explanation:
    version = found.series.source_version
    known = scan.known_source(Server.of(found.series))
    replica.check_fits([version], scan.source)
    explained = appliers.explanation(found.piece, found.row, found.set_by, known, replica)
    return replace(
        explained,
        reason=explained.reason and steps.with_remedy(explained.reason, version),
        set_by_reason=explained.set_by_reason and steps.with_remedy(explained.set_by_reason, version),
        notes=[*explained.notes, *caveats.on_change_stream_applier([version])],
    )


def _placed(streams: list[Stream], places: list[LogPosition], target: Target) -> tuple[list[Stream], Target]:
    names = [log.name for each in streams for log in each.logs]
    if places[0].file is None and len(names) > 1:
        raise MtsError(
            f"there are {len(names)} logs, so an offset is not enough. "
            f"Give --position as {names[0]}:{places[0].offset}."
        )
    found = ranges.places_in(places, list(map(ranges.outline, streams)))
    if holders := [(stream, place) for stream, place in zip(streams, found, strict=True) if place]:
        holders = [each for each in holders if not each[0].logs[0].relay] or holders  # the source's own, if both
        file, offset, _ = holders[0][1]
        return [stream for stream, _ in holders], replace(target, file=file or names[0], offset=offset)
    if len(names) == 1 and streams[0].logs[0].number is None:  # a renamed log, or mysqlbinlog's text of it
        return streams, replace(target, file=names[0], offset=places[0].offset)
    raise MtsError(f"{places[0].file} is not among the logs, which are: {listing(names)}. Give the path that holds it.")


def _search(stream: Stream, scan: Scan, target: Target, remarks: Remarks) -> Iterator[Found]:
    series = stream.series()
    if target.file is not None:
        at = next(at for at, each in enumerate(series) if any(log.name == target.file for log in each.logs))
        names = [log.name for log in stream.logs]
        target = replace(target, later=frozenset(names[names.index(target.file) + 1 :]))
        series = series[0 if scan.reading.follows_ddl else at : None if target.or_next else at + 1]
    elif target.time is not None:
        series = ranges.needed(series, Selection(start_time=target.time), scan.reading.follows_ddl)
    one_epoch = len(series) == 1 and not (series[0].logs[0].relay or series[0].logs[0].text)
    with contextlib.closing(search.search(stream.name, series, scan, target, remarks)) as matches:
        if target.file is not None and (series[0].logs[0].text or series[0].logs[0].pipe):
            yield from list(matches)[:1]  # read to its end, which shows whether it holds several logs
            return
        yield from itertools.islice(matches, 1 if target.sequence_number is None or one_epoch else 2)


def _only(matches: list[Found], target: Target, gtid: str | None, warnings: list[str]) -> Found:
    if len(matches) == 1:
        return matches[0]
    if matches and gtid:
        names = [found.piece.value("stream", found.row) for found in matches]
        raise MtsError(
            f"{gtid} is in {len(names)} streams, each with its own timestamps. Give --stream one of: {listing(names)}."
        )
    if matches:
        places = [
            f"{found.piece.value('file', found.row)}:{found.piece.value('start_pos', found.row)}" for found in matches
        ]
        raise MtsError(
            f"sequence_number {target.sequence_number} occurs more than once, since it restarts in each log: at "
            f"{' and at '.join(places)}. Give one file, or --position."
        )
    if target.or_next:
        raise MtsError(
            f"no transaction follows {target.file}:{target.offset}. The replica has applied all of these logs; "
            "give later ones."
        )
    if target.file:
        what = f"holds offset {target.offset} of {target.file}"
    elif gtid:
        what = f"has GTID {gtid}"
    elif target.time:
        what = f"committed at or after {iso_time(target.time)}"
    else:
        what = f"has sequence_number {target.sequence_number}"
    kind = "whole transaction" if warnings else "transaction"
    raise MtsError(f"no {kind} {what}. `mtsanalyze transactions` lists those that there are.")
