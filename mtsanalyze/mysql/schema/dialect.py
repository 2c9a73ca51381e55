"""A dialect says where servers read the same DDL differently."""

from dataclasses import dataclass

from mtsanalyze.mysql.server_versions import UNKNOWN, Version, is_mariadb, version_numbers

_NEVER = 999999  # mariadb-dump's first line, which is meant for the client


@dataclass(frozen=True)
class Dialect:
    """A server of unknown version counts as MySQL 8.4."""

    version: Version = UNKNOWN
    mariadb: bool = False

    @classmethod
    def of(cls, server_version: str) -> "Dialect":
        return cls(version_numbers(server_version), is_mariadb(server_version))

    @property
    def honours_inline_references(self) -> bool:
        """Other servers accept REFERENCES in a column's definition, and do nothing."""
        return self.version >= ((10, 5, 0) if self.mariadb else (9, 0, 0))

    @property
    def names_foreign_key_after_index(self) -> bool:
        """This matters in `FOREIGN KEY name (...)` without CONSTRAINT."""
        return self.mariadb or (8, 0, 0) <= self.version < (8, 0, 16)

    def runs_comment(self, number: int, for_mariadb: bool) -> bool:
        """Says whether the text in /*!number ... */, or in /*M!number ... */, is part of the statement."""
        if self.version == UNKNOWN:
            return number < _NEVER
        if for_mariadb and not self.mariadb:
            return False
        if self.mariadb and not for_mariadb and 50700 <= number <= 99999:
            return False
        major, minor, patch = self.version
        return number <= major * 10000 + minor * 100 + patch


ANY_SERVER = Dialect()
