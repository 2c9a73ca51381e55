"""What the statements of a schema migration will do to the replicas. docs/plan.md explains each key."""

import shlex
from dataclasses import dataclass, field

from mtsanalyze.records.summary import Step
from mtsanalyze.support.amounts import counted

# These are the findings, by the names with which a comment accepts them.
LONG_DDL = "long-ddl"
UNBOUNDED_WRITE = "unbounded-write"
NO_PRIMARY_KEY = "no-primary-key"
FOREIGN_KEY = "foreign-key"
REFUSED = "refused"
UNKNOWN = "unknown"
FINDINGS = (LONG_DDL, UNBOUNDED_WRITE, NO_PRIMARY_KEY, FOREIGN_KEY, REFUSED, UNKNOWN)


@dataclass(frozen=True)
class Finding:
    finding: str
    message: str
    remedy: str
    minor: bool = False  # the table is too small or too quiet for it to matter
    accepted: bool = False
    speedup: float | None = None  # these two for a foreign key, where the logs were given
    speedup_after: float | None = None

    @property
    def label(self) -> str:
        return self.finding + (", accepted" if self.accepted else ", minor" if self.minor else "")


@dataclass(frozen=True)
class OnlineCopy:
    """This is the same change as a chunked copy. Its figures need the logs and a calibration."""

    options: list[str]  # of pt-online-schema-change, all but --alter, --execute and the server
    batch: int | None = None
    rows_per_second: float | None = None
    seconds: float | None = None
    peak_lag_seconds: float | None = None

    @property
    def command(self) -> str:
        return f"pt-online-schema-change {shlex.join(self.options)}"


@dataclass(frozen=True, kw_only=True)
class PlannedStatement:
    file: str
    line: int
    kind: str  # alter, create, drop, rename, insert, update, delete or unknown
    table: str | None
    rows: int | None = None
    algorithm: str | None = None  # None for a statement that changes rows
    rebuilds: bool | None = None
    blocks_writes: bool | None = None
    why: str = ""
    lag_seconds: float | None = None
    lag_low: float | None = None
    lag_high: float | None = None
    basis: str | None = None  # same-table, other-tables or assumed
    findings: list[Finding] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    online_copy: OnlineCopy | None = None

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def title(self) -> str:
        return f"{self.kind.upper()} {self.table}" if self.table else "a statement that is not seen"

    @property
    def method(self) -> str:
        if self.algorithm is None:
            return "changes rows"
        if self.algorithm in ("instant", "unknown"):
            return self.algorithm
        how = "copy" if self.algorithm == "copy" else "in place, rebuilds" if self.rebuilds else "in place"
        return f"{how}{', blocks writes' if self.blocks_writes else ''} ({self.why})"

    @property
    def open_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.minor and not finding.accepted]


@dataclass(frozen=True)
class MigrationPlan:
    server: str
    max_lag_seconds: float
    statements: list[PlannedStatement]
    notes: list[str]
    warnings: list[str] = field(default_factory=list)

    @property
    def outcome(self) -> str:
        troubled = sum(bool(statement.open_findings) for statement in self.statements)
        verb = "needs" if troubled == 1 else "need"
        return f"{troubled:,} of {counted(len(self.statements), 'statement')} {verb} attention, on {self.server}"
