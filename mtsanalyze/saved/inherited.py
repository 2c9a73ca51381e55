"""Where DDL is followed, a log's rows depend on the tables and the connections that earlier logs left."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mtsanalyze.model.clocks import sessions
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.saved.state import Handover, digest


@dataclass(frozen=True)
class Inherited:
    """This is what a log takes over from those before it. It is never changed, so one may be shared."""

    schema: Schema = field(default_factory=Schema)
    sessions: tuple[tuple[int, int], ...] = ()

    def after(self, handover: Handover | None) -> "Inherited":
        """Return what the next log inherits."""
        if handover is None:
            return self
        schema = self.schema.copy() if handover.changes else self.schema
        for change in handover.changes:
            schema.apply(change)
        return Inherited(schema, tuple(sessions.followed_by(self.sessions, handover.sessions)))

    def agrees_with(self, handover: Handover) -> bool:
        """Say whether reading that log with this would give the rows that it gave."""
        if handover.earlier_sessions != self.digest_of_sessions(handover.sessions):
            return False
        return all(self.schema.fingerprint(table) == assumed for table, assumed in handover.consulted)

    def digest_of_sessions(self, seen: Sequence[tuple[int, int]]) -> str:
        """Digest the sessions that a log with these connections could have looked up: those that it displaces."""
        untouched = set(sessions.followed_by(self.sessions, [(connection, 0) for connection, _ in seen]))
        touched = [session for session in self.sessions if session not in untouched]
        return digest(touched) if touched else ""
