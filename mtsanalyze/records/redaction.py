"""Takes out of the sampled writes what must be neither saved nor shown."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from msgspec import structs

from mtsanalyze.mysql import query_tags
from mtsanalyze.records.writers import CUT, Write

_MANY_VALUES = 12

StatementTag = tuple[str | None, str]  # This is a statement, and the name of one of its tags.


def changing_tags(counts: Iterable[tuple[Write, int]]) -> set[StatementTag]:
    """A tag whose value is new most of the time names a request, whatever it is called and however it looks."""
    values: defaultdict[StatementTag, Counter[str]] = defaultdict(Counter)
    for write, count in counts:
        for name, value in write.tags:
            values[write.statement, name][value] += count
    return {tag for tag, seen in values.items() if len(seen) >= max(_MANY_VALUES, seen.total() / 2)}


def without_tags(write: Write, dropped: Collection[StatementTag]) -> Write:
    return structs.replace(write, tags=tuple(tag for tag in write.tags if (write.statement, tag[0]) not in dropped))


def cleaned(write: Write) -> Write:
    """Takes out of a write that format 2 saved what the scanner does not let through."""
    statement = write.statement
    if statement and "[" in statement:
        statement = statement.partition("[")[0].rstrip() + CUT
    return structs.replace(write, statement=statement, tags=query_tags.kept_of(write.tags))
