"""Which writers cost clearly more than they did."""

from dataclasses import replace

from mtsanalyze.mysql import fingerprint
from mtsanalyze.mysql.families import families
from mtsanalyze.mysql.family_names import FamilyNames
from mtsanalyze.records.summary import Cause, Figures, Summary, rounded
from mtsanalyze.records.writers import WorkChange, Writer, WriterChange

# Shares come from a sample, so a writer has grown only if it passes both.
_LEAST_GROWTH = 0.05  # of the time
_LEAST_FACTOR = 1.5
_MOST_WRITERS = 5
_MUCH_WORK = 0.2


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


def grown_work(before: Summary, after: Summary, growth: float) -> list[WorkChange]:
    """Name the writers that account for it, if the work for each request has grown by this factor."""
    assert before.workload and after.workload
    changes = []
    for writer in after.workload.writers:
        was = _share_of(writer, before.workload.writers)
        now = writer.share * growth
        if now - was >= _LEAST_GROWTH / 2 and now >= _LEAST_FACTOR * was:
            changes.append(WorkChange(writer, rounded(was, 3), rounded(now, 3)))
    return sorted(changes, key=lambda change: change.before - change.after)[:_MOST_WRITERS]


def new_work(before: Summary, after: Summary) -> list[WorkChange]:
    """Name the new writers of each table where they have a fifth of the work, alone or together."""
    # An analysis from before there were workloads still shows which tables were written much.
    listed = [table.table for table in before.tables]
    writers = after.workload.writers if after.workload else []
    family = families([*listed, *(writer.table for writer in writers)])
    if before.workload:
        new = [writer for writer in writers if not _share_of(writer, before.workload.writers)]
    else:
        new = [writer for writer in writers if family[writer.table] not in map(family.get, listed)]
    by_table = {writer.table: sum(each.share for each in new if each.table == writer.table) for writer in new}
    large = [writer for writer in new if by_table[writer.table] >= _MUCH_WORK]
    return [WorkChange(writer, 0, writer.share) for writer in large[:_MOST_WRITERS]]


def _share_of(writer: Writer, earlier: list[Writer]) -> float:
    """The two runs may have written different tables of one family."""
    naming = FamilyNames(families(each.table for each in (writer, *earlier)))
    own, *others = (
        replace(each, table=naming.table(each.table), statement=naming.statement(each.table, each.statement))
        for each in (writer, *earlier)
    )
    return sum(each.share for each in others if _may_be_one(each, own))


def _time_lost_by(writer: Writer, earlier: Cause, later: Cause) -> float:
    if earlier.writers:
        return earlier.time_lost_share * _share_of(writer, earlier.writers)
    # An analysis from before there were writers: any of them may have lost all of that cause's time.
    shares_a_table = {earlier.table, *earlier.tables} & {later.table, *later.tables}
    return earlier.time_lost_share if shares_a_table else 0.0


def _may_be_one(one: Writer, other: Writer) -> bool:
    """Go by what both logs show, so that turning on the text, the tags or --schema makes no writer new."""
    if one.table != other.table:
        return False
    if any(one.tags[name] != other.tags[name] for name in one.tags.keys() & other.tags.keys()):
        return False
    if one.statement and other.statement:
        ours, theirs = fingerprint.digest(one.statement), fingerprint.digest(other.statement)
        return fingerprint.begins(ours, theirs) or fingerprint.begins(theirs, ours)
    if one.operation != other.operation:
        return False
    if _is_numbered(one) != _is_numbered(other):
        return True
    if one.statement or other.statement:  # its columns are those of all its transactions, or none in statement format
        stated, plain = (one, other) if one.statement else (other, one)
        return not stated.columns or set(plain.columns) <= set(stated.columns)
    return one.columns == other.columns


def _is_numbered(writer: Writer) -> bool:
    return any(column.startswith("@") for column in writer.columns)
