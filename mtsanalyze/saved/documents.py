"""Summaries, calibrations and states as JSON."""

import json
import os
from dataclasses import replace
from typing import Any, TypeVar

import msgspec

from mtsanalyze.advice import steps
from mtsanalyze.records.settings import Source
from mtsanalyze.records.summary import Calibration, Figures, StreamFigures, Summary
from mtsanalyze.records.versions import FORMAT_VERSION
from mtsanalyze.saved import STATE, SUMMARY, migration
from mtsanalyze.saved.state import State
from mtsanalyze.support import files, object_store
from mtsanalyze.support.errors import MtsError, NewerFormatError, reason
from mtsanalyze.support.files import PathLike

T = TypeVar("T")
_LINE = 400
_LARGEST = 1 << 28


def to_json(document: object) -> str:
    """Indent it, but keep each short record on one line, so that a committed baseline's diff reads well."""
    return _rendered(json.loads(msgspec.json.encode(document)), "") + "\n"


def _rendered(value: Any, indent: str) -> str:
    flat = json.dumps(value)
    inner = indent + "  "
    if not isinstance(value, dict | list) or not value or (indent and len(flat) <= _LINE):
        return flat
    if isinstance(value, list):
        items = ",\n".join(inner + _rendered(item, inner) for item in value)
        return f"[\n{items}\n{indent}]"
    if indent and not any(isinstance(item, list) for item in value.values()):
        return flat
    fields = ",\n".join(f"{inner}{json.dumps(key)}: {_rendered(item, inner)}" for key, item in value.items())
    return f"{{\n{fields}\n{indent}}}"


def read_bytes(path: str, what: str, any_size: bool = False) -> bytes:
    if not object_store.is_url(path):
        return files.read_small(path, what, os.path.getsize(path) if any_size and exists(path) else _LARGEST)
    try:
        with object_store.as_os_errors():
            return object_store.file_system(path).cat_file(path)
    except OSError as problem:
        raise MtsError(f"cannot read {what} {path}: {reason(problem)}. Check the URL and the credentials.") from None


def sizes_in(folder: str) -> dict[str, int]:
    """Return the sizes of its files, by name. None of them is opened."""
    try:
        if not object_store.is_url(folder):
            return {entry.name: entry.stat().st_size for entry in os.scandir(folder) if entry.is_file()}
        with object_store.as_os_errors():
            listed = object_store.file_system(folder).ls(folder + "/", detail=True)
        return {os.path.basename(facts["name"]): facts["size"] for facts in listed}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as problem:
        raise MtsError(f"cannot list {folder}: {reason(problem)}. Check that you may read it.") from None


def exists(path: str) -> bool:
    if not object_store.is_url(path):
        return os.path.isfile(path)
    try:
        with object_store.as_os_errors():
            return bool(object_store.file_system(path).isfile(path))
    except OSError:
        return False


def is_saved_analysis(path: str) -> bool:
    """Say whether the path is a saved analysis or its summary, and so not a log."""
    if path == "-" or path.lower().startswith("mysql://"):
        return False
    summary = os.path.join(path, SUMMARY)
    if exists(summary):
        return b'"format_version"' in read_bytes(summary, "the summary").replace(b"\0", b"")
    if object_store.is_url(path) or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return path.endswith(".json")
    with open(path, "rb") as file:
        return path.endswith(".json") or files.to_text(file.read(64)).lstrip().startswith("{")


def load_summary(path: PathLike) -> Summary:
    path = os.fspath(path)
    if os.path.isdir(path) or (object_store.is_url(path) and not path.endswith(".json")):
        if not exists(os.path.join(path, SUMMARY)):
            raise MtsError(
                f"{path} is not a saved analysis: it has no {SUMMARY}. Make one with `mtsanalyze analyze --out`."
            )
        path = os.path.join(path, SUMMARY)
    summary = _converted(_document(path, "the analysis"), Summary, path, "analysis")
    for figures in summary, *summary.streams:
        _check(figures, path)
    return steps.of_saved(migration.of_summary(summary))


def load_state(folder: str) -> State:
    path = os.path.join(folder, STATE)
    content = read_bytes(path, "the saved analysis's", any_size=True)
    try:
        versions = msgspec.json.decode(content, type=migration.Versions)
        check_format(versions.format_version, path)
        state = migration.of_state(content, versions)
    except (msgspec.DecodeError, UnicodeDecodeError) as problem:
        raise _damaged(path, str(problem)) from None
    if any(os.path.basename(name) != name for name in state.parts + state.tallies):
        raise _damaged(path, "it names a file outside the folder")
    if not all(stream.units for stream in state.streams) or not all(unit.series for unit in state.units()):
        raise _damaged(path, "a stream has no logs")
    return state


def _damaged(path: str, problem: str) -> MtsError:
    return MtsError(f"{path} is damaged ({problem}). Analyze the logs again.")


def check_needs_no_logs(saved: Summary, path: str, new_schema: bool, source: Source) -> None:
    if new_schema or (source.recomputes and source != saved.settings.source):
        raise MtsError(f"{path} keeps no row images, which --as-if, --schema, --alter and whatif need. Give the logs.")


def load_calibration(path: PathLike) -> Calibration:
    """Load it from a calibration file, or from an analysis that was calibrated."""
    path = os.fspath(path)
    path = os.path.join(path, SUMMARY) if os.path.isdir(path) else path
    document = _document(path, "the calibration")
    if document.get("calibration", document) is None:
        raise MtsError(f"{path} was not calibrated. Make it again with --replica-log or --measured W=SECONDS.")
    calibration = _converted(document.get("calibration", document), Calibration, path, "calibration")
    calibration.costs.check(path)
    return migration.of_calibration(calibration)


def as_baseline(summary: Summary) -> Summary:
    """Leave out what only the report draws."""
    return replace(summary, streams=[_without_charts(stream) for stream in summary.streams])


def _without_charts(stream: StreamFigures) -> StreamFigures:
    forecast = stream.forecast and replace(stream.forecast, lag=[])
    return replace(
        stream, timeline=[], days=[], per_file=[], lanes=[], stretches=stream.stretches[:3], forecast=forecast
    )


def check_format(version: object, path: str) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NewerFormatError(
            f"{path} has format_version {version}, and this mtsanalyze reads up to {FORMAT_VERSION}. Upgrade it."
        )


def _document(path: str, what: str) -> dict[str, Any]:
    try:
        document = json.loads(files.to_text(read_bytes(path, what)), parse_constant=str)
    except (ValueError, RecursionError) as problem:
        where = f" at line {problem.lineno}" if isinstance(problem, json.JSONDecodeError) else ""
        raise MtsError(
            f"{path} is not valid JSON{where}. Give a file that mtsanalyze wrote, or write it again."
        ) from None
    if not isinstance(document, dict) or "format_version" not in document:
        raise MtsError(f"{path} has no format_version, so mtsanalyze did not write it. Check the path.")
    check_format(document["format_version"], path)
    return document


def _converted(document: object, kind: type[T], path: str, what: str) -> T:
    try:
        return msgspec.convert(document, kind, str_keys=True)
    except (msgspec.ValidationError, MtsError) as problem:
        raise MtsError(f"{path} is not a complete {what}: {str(problem).rstrip('.')}. Write it again.") from None


def _check(figures: Figures, path: str) -> None:
    speedups = [*figures.speedup_by_workers.values(), *(point.speedup for point in figures.curve)]
    if not figures.curve or not figures.speedup_by_workers or min(speedups) <= 0 or figures.transactions < 0:
        raise MtsError(f"{path} is not a complete analysis: its curve is empty or not above 0. Write it again.")
