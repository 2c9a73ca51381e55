"""The digests that tell whether something stored can be used again."""

from collections.abc import Sequence
from dataclasses import replace

from mtsanalyze.logs.find.streams import Stream
from mtsanalyze.model.totals.measure import Model
from mtsanalyze.records.columns import SAVED_COLUMNS
from mtsanalyze.records.settings import SELF_MANAGED
from mtsanalyze.records.versions import TALLY_VERSION
from mtsanalyze.saved import format_1
from mtsanalyze.saved.state import SeriesRecord, State, digest
from mtsanalyze.scan.rows import Scan
from mtsanalyze.spark.job import plan

# Of the scan key. Messages name them, and saved analyses hold them.
AS_IF = "--as-if"
SCHEMA = "--schema"
FOLLOWING_DDL = "following DDL"
RANGE = "the range"

_COLUMNS = digest(SAVED_COLUMNS)


def scan_key(scan: Scan, range: dict[str, str], streams: Sequence[Stream]) -> dict[str, str]:
    """By option, each setting that decides a transaction's columns. If one changes, every log is read again."""
    reading = scan.reading
    source = scan.source
    options = {
        AS_IF: source.recomputes and [source.as_if, source.history_size, source.version],
        SCHEMA: reading.schema and reading.first_schema().as_changes(),
        "--as-if-version": reading.schema and not source.recomputes and source.version,  # it decides the keys too
        "--alter": bool(source.alter),
        "--skip-damaged": reading.skip_damaged,
        "--no-verify-checksums": not reading.verify_checksums,
        "--show-values": reading.show_values,
        FOLLOWING_DDL: reading.follows_ddl,
        RANGE: range and _anchored(range, streams),
    }
    return {option: digest(value) for option, value in options.items() if value}


def _anchored(range: dict[str, str], streams: Sequence[Stream]) -> tuple[dict[str, str], list[str]]:
    """A bare offset is one in the first or the last log, and so means something else once those change."""
    anchors = []
    for stream in streams:
        if range.get("start_position", "").isdecimal():
            anchors.append(stream.logs[0].name)
        if range.get("stop_position", "").isdecimal():
            anchors.append(stream.logs[-1].name)
    return range, anchors


def unit_name(stream: str, series: Sequence[SeriesRecord], scan_key: dict[str, str]) -> str:
    """A new column changes every name, so a folder never mixes parts: readers take its columns from one of them."""
    logs = [(each.number, file.identity) for each in series for file in each.files]
    return f"{digest(stream)[:8]}-{series[0].number:010}-{digest(scan_key, _COLUMNS, logs)}"


def model_key(model: Model, scan: Scan) -> str:
    """Of all that decides a tally, besides the unit's rows."""
    replica = replace(model.replica, version=None, platform=SELF_MANAGED)  # these shape only the advice
    return digest(TALLY_VERSION, replace(model, replica=replica), scan.source, scan.variants)


def renew_format_1(state: State, scan: Scan, range: dict[str, str], streams: Sequence[Stream]) -> None:
    """Puts today's digests in place of those of format 1, wherever they stand for today's settings and logs."""
    source = scan.source
    spelled = f"(Source(as_if={source.as_if!r}, history_size={source.history_size!r}, version={source.version!r}),)"
    earlier = {
        AS_IF: format_1.digest_of_text(spelled),
        RANGE: format_1.digest((range, _anchored(range, streams)[1])),
        # Its digest was of what an earlier parser made of the file. The logs that are left are read again anyway.
        SCHEMA: state.scan_key.get(SCHEMA),
    }
    for option, today in scan_key(scan, range, streams).items():
        if option in state.scan_key and state.scan_key[option] == earlier.get(option, format_1.digest(True)):
            state.scan_key[option] = today
    beginnings = {}
    identities = {}
    for log in (log for stream in streams for log in stream.logs):
        beginnings[format_1.digest(log.name, log.server_id, log.created)] = plan.beginning_of(log)
        identities[format_1.digest(log.name, log.size, log.entry.version, log.beginning)] = plan.identity_of(log)
    for _, file in state.files():
        file.beginning = beginnings.get(file.beginning, file.beginning)
        file.identity = identities.get(file.identity, file.identity)
