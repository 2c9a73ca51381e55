"""Names what an ALTER TABLE changes in the columns, in the words of algorithm.py's table."""

from collections.abc import Collection, Iterator

from mtsanalyze.mysql.schema.tables import Column, Table

_SYNONYMS = {
    "integer": "int", "serial": "bigint", "bool": "tinyint", "boolean": "tinyint", "numeric": "decimal",
    "dec": "decimal", "real": "double", "character": "char",
}  # fmt: skip
_DEFAULT_ARGUMENTS = {"decimal": (10, 0), "char": (1,), "binary": (1,), "bit": (1,)}
_TEXT_TYPES = ("char", "text", "enum", "set")
_BYTES_A_LETTER = {"utf8mb4": 4, "utf8mb3": 3, "latin1": 1, "latin2": 1, "ascii": 1, "binary": 1, "cp1251": 1}


def differences(old: Table, new: Table, mariadb: bool, referred: Collection[str]) -> Iterator[str]:
    """Each column of `new` has its name in `old` as its `logged_as`."""
    places = new.places_in(old)
    for column in new.columns:
        if column.name in places:
            was = old.columns[places[column.name]]
            if was.name != column.name:
                yield "a renamed column that a foreign key refers to" if was.name in referred else "a renamed column"
            yield from _of_kept(was, column, old, new, mariadb)
        else:
            yield _of_added(column)
    for place, column in enumerate(old.columns):
        if place not in places.values():
            is_stored = column.generated and column.form and column.form.stored
            yield "a dropped column" if is_stored or not column.generated else "a new or dropped virtual column"
    if list(places.values()) != sorted(places.values()):
        yield "a new order of columns"


def _of_added(column: Column) -> str:
    assert column.form
    if column.generated:
        return "a new stored column" if column.form.stored else "a new or dropped virtual column"
    if column.auto_increment:
        return "a new AUTO_INCREMENT column"
    return "a default that is computed for each row" if column.form.computed_default else "a new column"


def _of_kept(was: Column, now: Column, old: Table, new: Table, mariadb: bool) -> Iterator[str]:
    if was.auto_increment and not now.auto_increment:
        yield "an end to AUTO_INCREMENT"
    if was.nullable != now.nullable:
        yield "a column that becomes NULL or NOT NULL"
    is_redefined = was.form is not now.form
    if is_redefined and (was.generated or now.generated):
        yield "a change of a generated column"
    elif is_redefined and (was.form is None or was.type == "unknown"):
        yield "a column whose definition is not known"
    elif is_redefined and (difference := _of_type(was, now, _collation(was, old), mariadb)):
        yield difference
    if was.type.endswith(_TEXT_TYPES) and now.type.endswith(_TEXT_TYPES):
        is_indexed = any(name == now.name for key in new.unique_keys + new.indexes for name, _ in key.parts)
        yield from _of_collation(was, _collation(was, old), _collation(now, new), is_indexed)


def _of_type(was: Column, now: Column, collation: str, mariadb: bool) -> str | None:
    kind, before, was_unsigned = _type(was, mariadb)
    new_kind, after, is_unsigned = _type(now, mariadb)
    if (kind, was_unsigned) != (new_kind, is_unsigned) or now.auto_increment > was.auto_increment:
        return "a new type"
    if before == after:
        return None
    if kind in ("enum", "set") and after[: len(before)] == before:
        sizes = {len(each) > 255 if kind == "enum" else min(5, (len(each) + 7) // 8) for each in (before, after)}
        return "new members at the end of an ENUM or SET" if len(sizes) == 1 else "a new type"
    if kind not in ("varchar", "varbinary") or now.length < was.length:
        return "a new type"
    letter = 1 if kind == "varbinary" else _BYTES_A_LETTER.get(collation.partition("_")[0])
    if letter is None:
        return "a column whose definition is not known"
    if (was.length * letter > 255) == (now.length * letter > 255):
        return "a longer VARCHAR"
    return "a short VARCHAR that passes 255 bytes" if was.length * letter < 128 else "a VARCHAR that passes 255 bytes"


def _type(column: Column, mariadb: bool) -> tuple[str, tuple[int, ...], bool]:
    """Gives one spelling for each type. An integer's display width is no part of it."""
    assert column.form
    kind = "longtext" if mariadb and column.type == "json" else _SYNONYMS.get(column.type, column.type)
    arguments = () if kind.endswith(("int", "year")) else column.form.arguments
    arguments += _DEFAULT_ARGUMENTS.get(kind, (0,) if "time" in kind else ())[len(arguments) :]
    return kind, arguments, column.form.unsigned


def _collation(column: Column, table: Table) -> str:
    character_set, _, rest = (column.collation or table.collation).partition("_")
    return ("utf8mb3" if character_set == "utf8" else character_set) + (f"_{rest}" if rest else "")


def _of_collation(was: Column, before: str, after: str, is_indexed: bool) -> Iterator[str]:
    if before == after:
        return
    sets = before.partition("_")[0], after.partition("_")[0]
    if not all(sets) or (sets[0] == sets[1] and sets[0] in (before, after)):  # a default that the schema does not name
        yield "a column whose definition is not known"
    elif sets[0] == sets[1] or (sets == ("utf8mb3", "utf8mb4") and not 64 <= was.length <= 85):
        yield "a new collation under an index" if is_indexed else "a new collation"
    else:
        yield "a new type"
