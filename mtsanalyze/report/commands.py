"""Statements and commands for the reader to paste."""

import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from mtsanalyze.advice.situation import Situation
from mtsanalyze.records.summary import Cause, Position, Step, StreamFigures, Stretch, Summary

WORKERS = "workers"  # stands for the replica's settings among the ids of findings

_LOGS_COMMIT_TIMES = (8, 0, 1)
_PLACES = {"source": "On the source", "replica": "On the replica", "application": "In the application"}


@dataclass
class Paragraph:
    """This is what to read, and then what to paste in one go."""

    place: str
    sentences: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(dict.fromkeys(self.sentences))


def paragraphs(steps: Iterable[Step]) -> list[Paragraph]:
    """A step that a person must take ends a block of statements, so that nobody pastes past it."""
    found: list[Paragraph] = []
    previous = None
    for step in steps:
        joins = previous is not None and previous.on == step.on and bool(previous.sql) == bool(step.sql)
        if not joins:
            found.append(Paragraph(_PLACES.get(step.on, step.on)))
        found[-1].sentences.append(step.text)
        if step.sql:
            found[-1].statements.append(f"{step.sql};")
        previous = step
    return found


CASCADE_COLUMNS = ("Table", "Constraint", "Parent", "On delete", "On update")


def cascade_rows(cause: Cause) -> list[tuple[str, ...]]:
    return [
        (".".join(each.child), each.name, ".".join(each.parent), each.on_delete or "-", each.on_update or "-")
        for each in cause.cascades
    ]


def to_show(stretch: Stretch | Position, path: str | None) -> list[str]:
    """Gives the shell commands that show that place. `path` is the log's, as it was given."""
    if stretch.start_pos is None:
        return []
    path = path or stretch.file
    logs = os.path.dirname(path) if path.startswith("mysql://") else path
    explain = ["mtsanalyze", "explain", logs, "--position", f"{stretch.file}:{stretch.start_pos}"]
    show = ["mysqlbinlog", "-v", "--base64-output=DECODE-ROWS", f"--start-position={stretch.start_pos}"]
    end = stretch.end_pos if isinstance(stretch, Stretch) else None
    if end:
        show.append(f"--stop-position={end}")
    is_plain_file = os.path.basename(path) == stretch.file and "://" not in path
    show.append(path if is_plain_file else stretch.file)
    return [shlex.join(explain), shlex.join(show) + ("" if end else " | head -n 40")]


def to_calibrate(stream: StreamFigures, summary: Summary, log_paths: Mapping[tuple[str, str], str]) -> Paragraph:
    """Gives the one command that learns how fast the replica is. The reader fills in the capitals."""
    paths = [path for (name, _), path in log_paths.items() if name == stream.name]
    folders = {os.path.dirname(path) or "." for path in paths}
    command = ["mtsanalyze", "analyze", folders.pop() if len(folders) == 1 else "SOURCE_LOGS"]
    situation = Situation.of(stream, summary.settings, summary.replica)
    if situation.source.has(_LOGS_COMMIT_TIMES) and situation.replica.has(_LOGS_COMMIT_TIMES):
        command += ["--replica-log", "REPLICA_LOGS"]
        how = "run this with a replica's own binary logs of the same time, and any options of this run."
    else:
        command += ["--measured", "WORKERS=RATE/s"]
        how = "run this with a replica's workers, and the transactions a second that it applies while it is behind."
    return Paragraph("In a shell", [how], [shlex.join([*command, "--html", "report.html"])])
