"""What advice is given from, and what it consists of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mtsanalyze.mysql import server_versions
from mtsanalyze.mysql.families import families
from mtsanalyze.mysql.server_versions import Version
from mtsanalyze.records import appliers
from mtsanalyze.records.appliers import GROUP_REPLICATION
from mtsanalyze.records.summary import (
    Cause,
    Constraint,
    Costs,
    Definition,
    LiveReplica,
    LiveSettings,
    Settings,
    Step,
    StreamFigures,
)

SOURCE = "source"
REPLICA = "replica"
APPLICATION = "application"
LEAST_GAIN = 1.1  # a change that gains less is within the model's error


@dataclass(frozen=True)
class Advice:
    remedy: str  # one sentence, with no statement to paste
    steps: list[Step]
    undo: list[Step] = field(default_factory=list)
    cascades: list[Constraint] = field(default_factory=list)


@dataclass(frozen=True)
class Server:
    """Only the numbers of a version are kept, so none of its text reaches a step."""

    numbers: Version
    is_mariadb: bool

    @classmethod
    def of(cls, server_version: str) -> "Server":
        return cls(server_versions.version_numbers(server_version), server_versions.is_mariadb(server_version))

    def __str__(self) -> str:
        shown = self.numbers if self.numbers[2] else self.numbers[:2]
        return f"{'MariaDB' if self.is_mariadb else 'MySQL'} {'.'.join(map(str, shown))}"

    @property
    def is_known(self) -> bool:
        return self.numbers != server_versions.UNKNOWN

    def has(self, feature: Version) -> bool:
        """Says whether it is MySQL of that version or later."""
        return not self.is_mariadb and self.numbers >= feature

    def spelled(self, text: str) -> str:
        """Puts replication statements and variables into this server's vocabulary."""
        if self.has(server_versions.SAYS_REPLICA) or not self.is_known:
            return text
        return text.replace("replica_", "slave_").replace("REPLICA", "SLAVE")


@dataclass(frozen=True)
class Situation:
    """This is one source and its replica, as far as they are known."""

    source: Server
    replica: Server
    settings: Settings
    live: LiveReplica | None = None
    definitions: Mapping[str, Definition] = field(default_factory=dict)
    history_size: int | None = None
    logs_statements: bool = False
    logs_rows: bool = False
    speedup: float | None = None  # at the workers that the causes' gains are for
    certifier: str | None = None  # the kind of cluster whose member was modelled, in place of a replica
    member_of: str | None = None  # that, or else the kind that the source is seen to be in
    applier: str = ""
    slower_from: int | None = None
    known_workers: int | None = None  # as the replica's own log shows them, or as was given
    costs: Costs | None = None  # if they are calibrated

    @classmethod
    def of(cls, stream: StreamFigures, settings: Settings, live: LiveReplica | None) -> "Situation":
        source = Server.of(stream.server_version)
        certifier = stream.applier if appliers.named(stream.applier).cluster else None
        return cls(
            source=source,
            replica=replica_of(source, settings, live),
            settings=settings,
            live=live,
            definitions=stream.definitions,
            history_size=stream.tracking.history_size,
            logs_statements=bool(stream.kinds.get("statement") or stream.kinds.get("mixed")),
            logs_rows=bool(stream.kinds.get("row") or stream.kinds.get("mixed")),
            speedup=stream.speedup_at(settings.max_workers),
            certifier=certifier,
            member_of=certifier or stream.member_of,
            applier=stream.applier,
            slower_from=stream.slower_from,
        )

    @property
    def current(self) -> LiveSettings | None:
        """Gives the replica's settings only if this run has read them."""
        seen = self.live.settings if self.live else None
        return seen if seen and seen.is_current else None

    @property
    def is_group_member(self) -> bool:
        seen = self.live.settings if self.live else None
        return self.certifier == GROUP_REPLICATION or bool(seen and seen.is_group_member)

    def gain_of(self, cause: Cause) -> float | None:
        return cause.speedup_if_fixed / self.speedup if self.speedup else None

    @property
    def present_workers(self) -> int:
        """A replica that was not asked is taken to have its default."""
        if self.live:
            return self.live.workers
        if self.known_workers:
            return self.known_workers
        return 0 if self.replica.is_mariadb else server_versions.default_workers(self.replica.numbers)


def replica_of(source: Server, settings: Settings, live: LiveReplica | None) -> Server:
    if live and live.settings:
        return Server.of(live.settings.version)
    if not settings.replica_version:
        return source
    given = Server.of(settings.replica_version)
    is_sources_series = given == Server((*source.numbers[:2], 0), source.is_mariadb)
    return source if is_sources_series else given


def by_hand(on: str, text: str) -> Step:
    return Step(on, None, text)


def only_by_hand(on: str, remedy: str, *more: str) -> Advice:
    return Advice(remedy, [by_hand(on, text) for text in (remedy, *more)])


def listed(names: Sequence[str], most: int = 3) -> str:
    """Gives `a`, `a and b`, `a, b and c`, or `a, b and 5 more`."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def table_names(cause: Cause) -> list[str]:
    if cause.tables:
        return cause.tables
    return [cause.table] if cause.table else []


def tables_of(cause: Cause, otherwise: str = "the tables concerned") -> str:
    return by_family(table_names(cause), cause.family) or otherwise


def by_family(tables: Sequence[str], known: str | None = None) -> str:
    """Lists tables, and those of one shape as `tenant_*.orders (200 tables)`. One such name may be `known`."""
    if known and len(tables) == 1:  # what only names a cause does not list its tables
        return known
    family_of = families([*tables, known] if known else tables)
    members: dict[str, list[str]] = {}
    for table in tables:
        members.setdefault(family_of[table], []).append(table)
    return listed([f"{family} ({len(own):,} tables)" if own[1:] else own[0] for family, own in members.items()])
