"""Table definitions. Column names are in lower case, since MySQL ignores theirs."""

from dataclasses import dataclass, field, replace

PRIMARY = "PRIMARY"
EXPRESSION = ""  # stands for the column in a functional key part

TableName = tuple[str, str]  # the database is empty where a schema file does not name one
KeyParts = tuple[tuple[str, int], ...]  # column and prefix length, or 0 for all of it


@dataclass(frozen=True)
class Form:
    """This much more of a column decides how a server alters it. No key depends on it."""

    arguments: tuple[int, ...] = ()  # of its type; for the members of an ENUM or a SET, a short checksum of each
    unsigned: bool = False
    stored: bool = False  # if it is generated
    computed_default: bool = False


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    nullable: bool = True
    collation: str = ""  # or a character set, for its default; empty for the table's
    auto_increment: bool = False
    generated: bool = False
    invisible: bool = False
    written: str = ""  # the name as it was written, if that is not in lower case
    length: int = 0  # of a CHAR, VARCHAR, BINARY or VARBINARY
    logged_as: str | None = None  # set by --alter: its name in the log, or empty if the log lacks it
    form: Form | None = field(default=None, repr=False)  # an earlier release did not save it


@dataclass(frozen=True)
class Index:
    name: str
    parts: KeyParts
    implicit: bool = False  # made for a foreign key, and dropped once another index can serve that
    kind: str = field(default="", repr=False)  # fulltext, spatial, vector, or descending in some column


@dataclass(frozen=True)
class UniqueKey(Index):
    hashed: bool = False  # MariaDB keeps it as a hash in a hidden column


@dataclass(frozen=True)
class ForeignKey:
    name: str
    columns: tuple[str, ...]
    parent: TableName
    parent_columns: tuple[str, ...]
    on_delete: str = ""  # CASCADE, SET NULL or SET DEFAULT; empty if it only refuses
    on_update: str = ""


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...] = ()
    unique_keys: tuple[UniqueKey, ...] = ()  # in the server's order
    foreign_keys: tuple[ForeignKey, ...] = ()
    collation: str = ""
    engine: str = ""  # in lower case; empty if the definition names none
    partitioned: bool = False
    triggers: tuple[str, ...] = ()
    indexes: tuple[Index, ...] = ()  # those that are not unique
    checks: tuple[str, ...] = ()  # those that were given a name
    versioned: bool = False  # MariaDB's WITH SYSTEM VERSIONING
    declares_period: bool = False  # its row start and row end are among `columns`
    row_format: str = field(default="", repr=False)

    def spelling(self, name: str) -> str:
        """A column's name as it was written."""
        return next((column.written for column in self.columns if column.name == name), "") or name

    @property
    def primary_key(self) -> UniqueKey | None:
        """Gives the declared one, or the first unique key over whole NOT NULL columns, which MySQL promotes."""
        for key in self.unique_keys:
            if key.name == PRIMARY:
                return key
        whole = {(column.name, 0) for column in self.columns if not column.nullable}
        return next((key for key in self.unique_keys if whole.issuperset(key.parts) and not key.hashed), None)

    @property
    def has_index(self) -> bool:
        """Says whether a replica has an index to find rows by. It passes over those on expressions."""
        indexes = (*self.unique_keys, *self.indexes)
        return bool(self.foreign_keys) or any(all(name != EXPRESSION for name, _ in index.parts) for index in indexes)

    @property
    def hidden_columns(self) -> tuple[str, ...]:
        """Names the columns that MariaDB logs after the declared ones."""
        period = ("row_start", "row_end") if self.versioned and not self.declares_period else ()
        hashed = [key for key in self.unique_keys if key.hashed]
        return (*period, *(f"db_row_hash_{number + 1}" for number in range(len(hashed))))

    def with_generated_primary_key(self) -> "Table":
        """As sql_generate_invisible_primary_key makes it. A dump can leave that column out."""
        column = Column("my_row_id", "bigint", nullable=False, auto_increment=True, invisible=True)
        key = UniqueKey(PRIMARY, ((column.name, 0),))
        return replace(self, columns=(column, *self.columns), unique_keys=(key, *self.unique_keys))

    def places_in(self, logged: "Table") -> dict[str, int]:
        """Finds this table's columns in a row that was logged for `logged`. Some may have no place."""
        logged_places = {column.name: place for place, column in enumerate(logged.columns)}
        places = {}
        for column in self.columns:
            if column.logged_as in logged_places:
                places[column.name] = logged_places[column.logged_as]
            elif column.logged_as != "" and column.name in logged_places:
                places[column.name] = logged_places[column.name]
        return places


def shown(name: TableName) -> str:
    return ".".join(part for part in name if part)
