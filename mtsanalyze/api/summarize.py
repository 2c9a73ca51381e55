"""From each stream's total to the summary."""

from collections.abc import Sequence
from dataclasses import replace

from mtsanalyze.model.replica import curve_range
from mtsanalyze.model.totals import caveats, figures
from mtsanalyze.model.totals.figures import Total
from mtsanalyze.model.totals.findings import Findings
from mtsanalyze.model.totals.measure import Model
from mtsanalyze.model.totals.tally import Tally
from mtsanalyze.model.writers import workload
from mtsanalyze.records.summary import DETAILED_STREAMS, Calibration, Settings, StreamFigures, Summary, by_need
from mtsanalyze.saved import migration
from mtsanalyze.saved.state import State, StreamRecord
from mtsanalyze.scan import replay

_MOST_WARNINGS = 200


def summarize(
    state: State, totals: Sequence[Total], model: Model, settings: Settings, calibration: Calibration | None
) -> Summary:
    """`totals` has one for each of the state's streams, and then that of all."""
    *of_streams, of_all = totals
    whole = of_all.tally
    streams = [_stream_figures(*pair, model, settings) for pair in zip(state.streams, of_streams, strict=True)]
    neediest = by_need(streams)
    findings = Findings(whole, model, settings.source.version or neediest[0].server_version)
    shared = figures.shared_figures(of_all, model, findings)
    shared["recommended_workers"] = max(stream.recommended_workers for stream in streams)
    shared["recommended_speedup"] = shared["speedup_by_workers"][shared["recommended_workers"]]
    if calibration:
        shared["curve"] = curve_range.with_range(shared["curve"], shared["speedup_by_workers"], calibration)
        streams = [
            replace(stream, curve=curve_range.with_range(stream.curve, stream.speedup_by_workers, calibration))
            for stream in streams
        ]
    detailed = {stream.name for stream in neediest[:DETAILED_STREAMS]}
    assumed_one_client = any(unit.assumed_one_client for unit in state.units())
    return Summary(
        **shared,
        distinct_transactions=figures.distinct_transactions([total.tally for total in of_streams], whole),
        settings=settings,
        calibration=calibration,
        workload=workload.figures(whole.workload, model.costs),
        streams=[stream if stream.name in detailed else _brief(stream) for stream in streams],
        notes=list(caveats.notes(whole, model, settings.source, assumed_one_client)),
        warnings=warnings_of(state, whole, calibration),
    )


def _stream_figures(stream: StreamRecord, total: Total, model: Model, settings: Settings) -> StreamFigures:
    last = stream.units[-1].series[-1]
    version = settings.source.version or last.server_version
    history_size = settings.source.history_size or last.history_size
    found = figures.stream_figures(stream.name, stream.server_id, version, history_size, total, model)
    return replace(found, server_version=last.server_version)  # it is reported as it is, whatever --as-if-version says


def _brief(stream: StreamFigures) -> StreamFigures:
    return replace(
        stream,
        timeline=[],
        lanes=[],
        per_file=[],
        stretches=stream.stretches[:1],
        tables=stream.tables[:3],
        days=stream.days[-31:],
    )


def warnings_of(state: State, whole: Tally, calibration: Calibration | None) -> list[str]:
    found = list(caveats.warnings(whole))
    if calibration:
        found += replay.doubts(calibration)
    found += migration.warnings(state) + state.warnings
    for unit in state.units():
        found += [warning for series in unit.series for file in series.files for warning in file.warnings]
        found += unit.schema_warnings
    distinct = list(dict.fromkeys(found))
    left_out = len(distinct) - _MOST_WARNINGS
    if left_out <= 0:
        return distinct
    return [
        *distinct[:_MOST_WARNINGS],
        f"{left_out:,} more warnings are left out; `mtsanalyze inspect` shows each file's.",
    ]
