"""Reads a mydumper folder. It has a file for each definition, and only the file's name tells the database."""

import os
import re
from collections.abc import Callable, Iterable

from mtsanalyze.mysql.schema.changes import Change
from mtsanalyze.mysql.schema.dialect import Dialect
from mtsanalyze.mysql.schema.schema_file import changes_in
from mtsanalyze.support.errors import MtsError

_FILE = re.compile(r"(?P<stem>.+)-schema(?:-(?P<kind>create|view|sequence|triggers))?\.sql(?:\.\w+)?", re.DOTALL)


def parse_folder(folder: str, names: Iterable[str], read: Callable[[str], str]) -> tuple[Change, ...]:
    paths: dict[str, dict[str, str]] = {"create": {}, "table": {}, "view": {}, "sequence": {}, "triggers": {}}
    for name in sorted(names):
        if (found := _FILE.fullmatch(name)) and not name.startswith("._"):  # macOS adds those to an archive
            paths[found["kind"] or "table"].setdefault(found["stem"], os.path.join(folder, name))
    if not paths["table"]:
        raise MtsError(
            f"{folder} has no file named DATABASE.TABLE-schema.sql. "
            "Give the folder that mydumper wrote, or a file from `mysqldump --no-data`."
        )

    def changes_of(path: str, database: str = "") -> list[Change]:
        return list(changes_in(read(path), path, Dialect(), database))

    # A name that does not suit a file is spelled mydumper_N there.
    databases = {}
    for stem, path in paths["create"].items():
        created = [change.table[0] for change in changes_of(path) if change.action == "create-database"]
        databases[stem] = created[0] if created else stem

    changes = []
    for stem, path in paths["table"].items():
        if stem in paths["view"] or stem in paths["sequence"]:  # the table only stands in for it
            continue
        tables = [change for change in changes_of(path, _database_of(stem, databases)) if change.action == "create"]
        if not tables:
            raise MtsError(f"{path} has no CREATE TABLE statement. Dump the schema again.")
        changes += tables
    for stem, path in [*paths["sequence"].items(), *paths["triggers"].items()]:
        changes += changes_of(path, _database_of(stem, databases))
    return tuple(changes)


def _database_of(stem: str, databases: dict[str, str]) -> str:
    """Divides `database.table`, where the database's name may hold dots too."""
    prefix = stem.rpartition(".")[0]
    while prefix and prefix not in databases:
        prefix = prefix.rpartition(".")[0]
    return databases.get(prefix or stem) or stem.partition(".")[0]
