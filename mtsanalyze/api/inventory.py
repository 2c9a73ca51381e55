"""Gathers what a summary keeps for `gate --migration`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mtsanalyze.logs.live.account import account_of, is_server
from mtsanalyze.logs.live.sizes import table_sizes
from mtsanalyze.model.totals.figures import Total
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.preflight.production import highest, inventory_of
from mtsanalyze.records.inventory import TableUse
from mtsanalyze.records.settings import Login
from mtsanalyze.records.summary import Summary, rounded
from mtsanalyze.support.errors import MtsError


def with_inventory(
    summary: Summary,
    totals: Sequence[Total],
    schemas: Mapping[str, Schema],
    paths: Sequence[str],
    login: Login,
    earlier: Summary | None,
) -> Summary:
    """`totals` has one for each stream, and then that of all. `earlier` is what this one was modelled from."""
    uses = defaultdict(list)
    warnings = []
    for stream, total in zip(summary.streams, totals, strict=False):
        seconds = max(1, ((total.tally.last_time or 0) - (total.tally.first_time or 0)) / 1e6)
        for name, (count, _, rows, _) in total.tally.tables.items():
            figures = count / seconds, rows / seconds, count / stream.transactions
            uses[name].append(TableUse(rounded(figures[0], 3), rounded(figures[1], 3), rounded(figures[2], 3)))
    for name, use in earlier.inventory.tables.items() if earlier and earlier.inventory else ():
        uses[name].append(TableUse(rows=use.rows, bytes=use.bytes))
    for url in filter(is_server, paths):
        try:
            for name, size in table_sizes(account_of(url, login)).items():
                uses[name].append(size)
        except MtsError as problem:
            warnings.append(f"the tables' sizes are left out, since {problem}")
    inventory = inventory_of({name: highest(each) for name, each in uses.items()}, list(schemas.values()))
    return replace(summary, inventory=inventory, warnings=summary.warnings + warnings)
