"""A cause that a DBA's tool brings about is for that tool's options, and not for the application."""

from dataclasses import replace

from mtsanalyze.advice.situation import SOURCE, Advice, by_hand, only_by_hand, table_names
from mtsanalyze.mysql.dba_tools import ToolUse, tool_of
from mtsanalyze.records.causes import CAUSES, FixedBy
from mtsanalyze.records.summary import Cause

_WORTH_A_STEP = 0.1  # of the cause's lost time
_NEARLY_ALL = 0.8


def tool_behind(cause: Cause) -> ToolUse | None:
    """Gives the tool that is the whole cause. A key that a real table lacks, or has, is not the tool's doing."""
    if cause.cause not in CAUSES:
        return None
    for use, share in _shares(cause).items():
        is_on_real_table = CAUSES[cause.cause].fixed_by is FixedBy.MIGRATION and use.table in table_names(cause)
        if share >= _NEARLY_ALL and not is_on_real_table:
            return use
    return None


def with_tools(advice: Advice, cause: Cause) -> Advice:
    if use := tool_behind(cause):
        remedy = f"Let {use.tool.name} finish, or slow it down with its own options."
        return only_by_hand(SOURCE, remedy, f"This {_is(use)}. {use.tool.slower}")
    parts = [use for use, share in _shares(cause).items() if share >= _WORTH_A_STEP]
    more = [by_hand(SOURCE, f"Part of this {_is(use)}, which needs no change. {use.tool.slower}") for use in parts]
    return replace(advice, steps=[*advice.steps, *more])


def _is(use: ToolUse) -> str:
    return f"{'is' if use.certain else 'seems to be'} {use.title}"


def _shares(cause: Cause) -> dict[ToolUse, float]:
    """A tool that works through several tables counts as one, under the first of them."""
    tables = [*table_names(cause), *(name for writer in cause.writers for name in writer.beside)]
    writes = [(writer.table, writer.statement, writer.share) for writer in cause.writers]
    firsts: dict[str, ToolUse] = {}
    shares: dict[ToolUse, float] = {}
    for table, statement, share in writes or [(cause.table or "", None, 1.0)]:
        if use := tool_of(table, statement, tables):
            first = firsts.setdefault(use.tool.name, use)
            shares[first] = shares.get(first, 0) + share
    return shares
