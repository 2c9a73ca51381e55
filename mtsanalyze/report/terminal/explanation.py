"""`explain`: the answer, the working, and the reason."""

from collections.abc import Iterator
from typing import Any

from mtsanalyze.records import appliers
from mtsanalyze.records.results import Explanation, Reason
from mtsanalyze.report import wording as say
from mtsanalyze.report.terminal.pieces import Cell, heading, indented, table, text

_MOST_ROWS = 10


def render(found: Explanation) -> Iterator[object]:
    own = found.transaction
    beside = found.replica_parallelism
    answer = f"can run beside {say.counted(beside, 'earlier transaction')}" if beside else "must wait for all before it"
    if found.next_to_apply:
        yield text(
            f"The replica stands at {_place(own)}. All before it is applied, so it waits for none of that.", "bold"
        )
    else:
        yield text(f"The transaction at {_place(own)} {answer}.", "bold green" if beside else "bold yellow")
    contents = [
        own["kind"],
        None if own["rows"] is None else say.counted(own["rows"], "row"),
        own["bytes"] and say.size(own["bytes"]),
        *(own["tables"] or ())[:5],
    ]
    yield text(f"  {own['gtid'] or 'No GTID'}, committed {own['commit_time'] or 'at an unknown time'}", "dim")
    yield text("  " + ", ".join(filter(None, contents)), "dim")
    if own["waits_for"] is not None:
        yield from _working(found)
    elif own["domain_id"] is not None:
        group = f"in commit group {own['commit_id']}" if own["commit_id"] else "alone"
        yield from ("", text(f"It committed {group} on the source, in domain {own['domain_id']}."))
    if found.replica_difference and not found.next_to_apply:
        yield from ("", heading("On a real replica"), indented(found.replica_difference))
    if lines := list(_why(found)):
        yield from ("", heading("Why"), *map(indented, lines))
    yield text(f"Modelled: {appliers.named(found.applier).title}.", "dim")
    yield from (text(f"Note: {note}", "yellow") for note in found.notes)


def _why(found: Explanation) -> Iterator[Cell]:
    setter = found.set_by
    remedy = found.reason.remedy if found.reason else None
    if found.reason:
        waits = "It had to wait" if found.next_to_apply else "It waits"
        if last_committed := found.transaction["last_committed"]:
            waits += f" for number {last_committed}"
        elif found.waited_for:
            waits += " for the transaction"
        if found.waited_for:
            waits += f" at {_place(found.waited_for)}"
        yield f"{waits} because of {_because(found.reason)}."
        yield text(found.reason.remedy, "dim")
    if setter and found.set_by_reason:
        yield (
            f"It cannot be handed out before number {setter['sequence_number']}, which waits for number "
            f"{setter['last_committed']} because of {_because(found.set_by_reason)}."
        )
        if found.set_by_reason.remedy != remedy:
            yield text(found.set_by_reason.remedy, "dim")


def _because(reason: Reason) -> str:
    said = say.cause(reason)
    if reason.index:
        said += f", on index {reason.index}"
    if reason.value is not None:
        said += f" = {reason.value}"
    return said


def _place(row: dict[str, Any]) -> str:
    return str(row["file"] if row["start_pos"] is None else f"{row['file']}:{row['start_pos']}")


def _working(found: Explanation) -> Iterator[object]:
    own = found.transaction
    setter = found.set_by
    x = own["last_committed"]
    y = own["sequence_number"]
    z = own["waits_for"]
    steps = [
        ("X = last_committed", str(x), ""),
        ("Y = sequence_number", str(y), ""),
        ("Z = waits_for", str(z), f"the largest last_committed among numbers {x + 1} to {y}"),
        ("max_parallelism", str(own["max_parallelism"]), f"Y - Z - 1 = {y} - {z} - 1"),
    ]
    yield from (
        "",
        heading("The working"),
        table(("", ">", ""), [(name, value, text(how, "dim")) for name, value, how in steps], header=False),
        "",
    )
    shown = found.between[-_MOST_ROWS:]
    rows: list[tuple[Cell, ...]] = []
    last = x
    if setter and setter not in shown:
        shown = [setter, *shown]
    for row in shown:
        if (skipped := row["sequence_number"] - last - 1) > 0:
            rows.append(("...", "", text(f"{skipped:,} more", "dim"), "", ""))
        marks = ", ".join(mark for mark, marked in (("this one", own), ("sets Z", setter)) if row == marked)
        last = row["sequence_number"]
        rows.append(
            (
                str(last),
                str(row["last_committed"]),
                _place(row),
                ", ".join((row["tables"] or ())[:2]),
                text(marks and f"<- {marks}", "bold"),
            )
        )
    yield table((">sequence_number", ">last_committed", "position", "tables", ""), rows)
