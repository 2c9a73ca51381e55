"""These options say how logs are to be read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mtsanalyze.binlog.keys.planner import Planner
from mtsanalyze.logs.read.compression import whole
from mtsanalyze.logs.read.encryption import Keyring, load_keyring
from mtsanalyze.mysql.schema import alter_file, mydumper, schema_file
from mtsanalyze.mysql.schema.changes import Change, Schema
from mtsanalyze.mysql.schema.dialect import Dialect
from mtsanalyze.mysql.server_versions import UNKNOWN, Version, default_history_size
from mtsanalyze.records.settings import Input, Login
from mtsanalyze.support import files
from mtsanalyze.support.errors import MtsError, reason
from mtsanalyze.support.files import PathLike


@dataclass(frozen=True)
class Reading:
    """This is `Input` with its files read, so that their contents reach Spark's tasks without the files."""

    keys: Keyring | None = None
    schema: tuple[Change, ...] | None = field(default=None, repr=False)
    skip_damaged: bool = False
    verify_checksums: bool = True
    show_values: bool = False
    max_read_rate: float | None = None
    page_cache: bool = True
    temp_dir: str | None = None
    login: Login = field(default=Login(), repr=False)
    history_sizes: tuple[int, ...] = ()  # of the trackers to be fed; 0 for the server's default
    version: Version | None = None
    lists_locked: bool = False  # encrypted logs without a keyring are listed, not refused
    dialect: Dialect = Dialect()  # of the server that the schema was dumped from

    @classmethod
    def of(cls, given: Input, history_sizes: Sequence[int] = (), version: Version | None = None) -> "Reading":
        reading = cls(
            keys=None if given.keyring is None else load_keyring(os.fspath(given.keyring)),
            skip_damaged=given.skip_damaged,
            verify_checksums=given.verify_checksums,
            show_values=given.show_values,
            max_read_rate=given.max_read_rate,
            page_cache=given.page_cache,
            temp_dir=None if given.temp_dir is None else files.writable_folder(given.temp_dir),
            login=given.login,
            history_sizes=tuple(history_sizes),
            version=version,
        )
        if given.schema is None:
            return reading
        path = os.fspath(given.schema)
        if os.path.isdir(path):
            return replace(reading, schema=mydumper.parse_folder(path, _names_in(path), read_sql))
        text = read_sql(path)
        return replace(reading, schema=schema_file.parse_schema(text, path), dialect=schema_file.dialect_of(text))

    @property
    def follows_ddl(self) -> bool:
        return self.schema is not None or bool(self.history_sizes)

    def with_schema(self, servers: tuple[Change, ...] | None) -> "Reading":
        """Takes a live server's schema, unless the user gave one."""
        return replace(self, schema=self.schema or servers)

    def altered(self, path: PathLike) -> "Reading":
        """Reads as if the file's DDL had been run on the schema before the log began."""
        path = os.fspath(path)
        if self.schema is None:
            raise MtsError(f"--alter {path} needs the tables that it alters. Give --schema too.")
        text = read_sql(path, "the DDL file")
        change = alter_file.parse_alter(text, path, self.first_schema(), self.dialect)
        return replace(self, schema=(*self.schema, change))

    def for_tasks(self, readers: int) -> "Reading":
        """Leaves out the password, and gives each task a share of the read rate."""
        return replace(self, login=Login(), max_read_rate=self.max_read_rate and self.max_read_rate / readers)

    def first_schema(self) -> Schema:
        """Gives the schema as the first log begins."""
        return Schema(self.schema or ())

    def planner(self, version: Version, earlier: Schema | Sequence[Change] = ()) -> Planner:
        """`earlier` is the DDL of the logs before this one, or the schema that they left."""
        # A longer write set overflows the history, so the rest of it cannot matter.
        default = default_history_size(self.version or version)
        most = max([default_history_size(UNKNOWN), *(size or default for size in self.history_sizes)])
        schema = earlier if isinstance(earlier, Schema) else Schema([*(self.schema or ()), *earlier])
        return Planner(
            schema if self.follows_ddl else None,
            most_keys=most + 1,
            show_values=self.show_values,
            version=self.version,
            expects_tables=self.schema is not None,
        )


def read_sql(path: str, what: str = "the schema") -> str:
    return files.to_text(whole(files.read_small(path, what), path))


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError as problem:
        raise MtsError(f"cannot read the schema {folder}: {reason(problem)}. Check its permissions.") from None
