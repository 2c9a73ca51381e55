"""Dropping the foreign keys that make transactions wait."""

from collections.abc import Callable

from mtsanalyze.advice.definitions import altering, needs_schema
from mtsanalyze.advice.situation import (
    APPLICATION,
    LEAST_GAIN,
    SOURCE,
    Advice,
    Situation,
    by_family,
    by_hand,
    listed,
    only_by_hand,
    tables_of,
)
from mtsanalyze.mysql import server_versions
from mtsanalyze.mysql.statements import quoted, quoted_list
from mtsanalyze.records.summary import Cause, Constraint, Step

_TAKE_OVER = (
    "The server will then accept a row without a parent, and the deletion of a parent that has children. So the "
    "application must keep the references right, and must lose the constraints from its models too."
)
_DROP = (
    "Drop the constraints, which copies no rows and keeps their indexes. Each ALTER locks the parent too, and while it "
    "waits for an open transaction on either table, all other use of them waits. On a replica it waits without limit."
)
_CASCADE = (
    "When a parent row is deleted or its key changes, a constraint that cascades deletes or changes the child rows. "
    "Make the application do that itself, as the table of cascades lists it."
)
_UNSEEN = (
    "No statement is given, because this account does not see every table, and one constraint that is left keeps the "
    "waits. Analyze again with an account that has SELECT on *.*, or with --schema and a whole dump."
)
_UNCHECKED = "This does not check the rows that were written meanwhile, so look for orphans afterwards."


def drop(cause: Cause, situation: Situation) -> Advice:
    gain = situation.gain_of(cause)
    if gain is not None and gain < LEAST_GAIN:
        if cause.hidden:
            return only_by_hand(SOURCE, f"Keep {_described(cause)} until the other causes are fixed. Then look again.")
        return only_by_hand(SOURCE, f"Keep {_described(cause)}: dropping constraints is not worth a gain of under 10%.")
    remedy = f"Drop {_described(cause)}, if the application can keep the references right by itself."
    take_over = by_hand(APPLICATION, _TAKE_OVER)
    if gain is None:
        ask = "`mtsanalyze analyze` on the source's logs, with --schema, gives the gain and the statements."
        return Advice(remedy, [take_over, by_hand(SOURCE, ask)])
    constraints = _constraints(cause, situation)
    if constraints is None:
        return Advice(remedy, [take_over, needs_schema("get statements for the right constraints", situation)])
    if any(situation.definitions[parent].may_have_unseen_children for parent in cause.parents):
        return Advice(remedy, [take_over, by_hand(SOURCE, _UNSEEN)])
    if not constraints:
        gone = "By the end of the log, the schema has no such constraint. Analyze later logs to see what remains."
        return Advice(remedy, [by_hand(SOURCE, gone)])
    if cascades := [constraint for constraint in constraints if constraint.on_delete or constraint.on_update]:
        then = (
            f"Only then drop {_named(constraints)}. No statement is given, because running it sooner would leave "
            "orphaned rows without any error."
        )
        return Advice(remedy, [by_hand(APPLICATION, _CASCADE), take_over, by_hand(SOURCE, then)], cascades=cascades)
    if obstacle := _why_no_statement(constraints, situation):
        by_a_person = by_hand(SOURCE, f"Drop {_named(constraints)}. No statement is given, because {obstacle}")
        return Advice(remedy, [take_over, by_a_person])
    undo = [
        Step(SOURCE, "SET SESSION foreign_key_checks = 0", _UNCHECKED),
        *_for_each_child(constraints, _adding, "Put the constraints back, which copies no rows.", situation),
        Step(SOURCE, "SET SESSION foreign_key_checks = 1", "Check references in this session again."),
    ]
    return Advice(remedy, [take_over, *_for_each_child(constraints, _dropping, _DROP, situation)], undo)


def _why_no_statement(constraints: list[Constraint], situation: Situation) -> str | None:
    if keyless := [constraint for constraint in constraints if not constraint.child_has_primary_key]:
        return (
            f"{'.'.join(keyless[0].child)} is not known to have a primary key, and a replica that requires one stops "
            "at any ALTER of such a table."
        )
    is_strict = any(each.has(server_versions.NEEDS_UNIQUE_PARENT_KEY) for each in (situation.source, situation.replica))
    if is_strict and (odd := [constraint for constraint in constraints if not constraint.refers_to_unique_key]):
        return f"{_named(odd[:1])} does not refer to a whole unique key, so MySQL 8.4 and later refuse to put it back."
    return None


def _for_each_child(
    constraints: list[Constraint], clauses: Callable[[Constraint], list[str]], text: str, situation: Situation
) -> list[Step]:
    by_child: dict[tuple[str, str], list[str]] = {}
    for constraint in constraints:
        by_child.setdefault(constraint.child, []).extend(clauses(constraint))
    alters = [(child, ", ".join(dict.fromkeys(by_child[child])), text) for child in sorted(by_child)]
    return altering(alters, situation)


def _dropping(constraint: Constraint) -> list[str]:
    return [f"DROP FOREIGN KEY {quoted(constraint.name)}"]


def _adding(constraint: Constraint) -> list[str]:
    adding = (
        f"ADD CONSTRAINT {quoted(constraint.name)} FOREIGN KEY ({quoted_list(constraint.columns)}) "
        f"REFERENCES {quoted(*constraint.parent)} ({quoted_list(constraint.parent_columns)})"
    )
    if constraint.index in ("", constraint.name):
        return [adding]
    # The server would give an index that it had made itself the constraint's name, which breaks FORCE INDEX.
    # An index that is renamed, even to the name that it has, counts as the user's own.
    return [f"RENAME INDEX {quoted(constraint.index)} TO {quoted(constraint.index)}", adding]


def _described(cause: Cause) -> str:
    parts = []
    if cause.parents:
        parts.append(f"the foreign keys that refer to {by_family(cause.parents)}")
    named = [f"{name} of {child}" for child, names in cause.foreign_keys.items() for name in names]
    if named and cause.family:
        parts.append(f"the foreign keys of {by_family(list(cause.foreign_keys))} that make them wait")
    elif named:
        parts.append(f"the foreign key{'s' if len(named) > 1 else ''} {listed(named)}")
    return ", and ".join(parts) or f"the foreign keys behind the waits on {tables_of(cause)}"


def _constraints(cause: Cause, situation: Situation) -> list[Constraint] | None:
    """Gives None unless all are known: dropping only some would lose their checks and gain nothing."""
    definitions = situation.definitions
    tables = [*cause.parents, *cause.foreign_keys]
    if not tables or any(table not in definitions for table in tables):
        return None
    found = [constraint for parent in cause.parents for constraint in definitions[parent].referenced_by]
    for child, names in cause.foreign_keys.items():
        wanted = {name.lower() for name in names}
        found += [constraint for constraint in definitions[child].constraints if constraint.name.lower() in wanted]
    return list({(constraint.child, constraint.name): constraint for constraint in found}.values())


def _named(constraints: list[Constraint]) -> str:
    return listed([f"{constraint.name} of {'.'.join(constraint.child)}" for constraint in constraints])
