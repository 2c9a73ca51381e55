"""Which writers cost clearly more than they did."""

from mtsanalyze.records.summary import Cause, Figures, rounded
from mtsanalyze.records.writers import CUT, Writer, WriterChange

# Shares come from a sample, so a writer has grown only if it passes both.
_LEAST_GROWTH = 0.05  # of the time
_LEAST_FACTOR = 1.5
_MOST_WRITERS = 5


def grown_writers(before: Figures | None, after: Figures) -> list[WriterChange]:
    """The largest growth comes first. Without an earlier analysis, all are new."""
    changes = []
    for cause in after.causes:
        earlier = [each for each in (before.causes if before else []) if each.cause == cause.cause]
        for writer in cause.writers:
            now = writer.share * cause.time_lost_share
            was = sum(_time_lost_by(writer, each, cause) for each in earlier)
            if now - was >= _LEAST_GROWTH and now >= _LEAST_FACTOR * was:
                changes.append(WriterChange(cause.cause, writer, rounded(was, 3), rounded(now, 3)))
    return sorted(changes, key=lambda change: change.before - change.after)[:_MOST_WRITERS]


def _time_lost_by(writer: Writer, earlier: Cause, later: Cause) -> float:
    if earlier.writers:
        return earlier.time_lost_share * sum(each.share for each in earlier.writers if _may_be_one(each, writer))
    # An analysis from before there were writers: any of them may have lost all of that cause's time.
    shares_a_table = {earlier.table, *earlier.tables} & {later.table, *later.tables}
    return earlier.time_lost_share if shares_a_table else 0.0


def _may_be_one(one: Writer, other: Writer) -> bool:
    """Go by what both logs show, so that turning on the text, the tags or --schema makes no writer new."""
    if (one.table, one.operation) != (other.table, other.operation):
        return False
    if any(one.tags[name] != other.tags[name] for name in one.tags.keys() & other.tags.keys()):
        return False
    if one.statement and other.statement:
        return _begins(one.statement, other.statement) or _begins(other.statement, one.statement)
    if _is_numbered(one) != _is_numbered(other):
        return True
    if one.statement or other.statement:  # its columns are those of all its transactions, or none in statement format
        stated, plain = (one, other) if one.statement else (other, one)
        return not stated.columns or set(plain.columns) <= set(stated.columns)
    return one.columns == other.columns


def _begins(statement: str, other: str) -> bool:
    return other.startswith(statement.removesuffix(CUT)) if statement.endswith(CUT) else statement == other


def _is_numbered(writer: Writer) -> bool:
    return any(column.startswith("@") for column in writer.columns)
