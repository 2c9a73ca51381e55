"""A card's Markdown, as a Markdown parser reads it."""

from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import mtsanalyze
from mtsanalyze.advice import steps
from mtsanalyze.records.causes import CAUSES
from mtsanalyze.records.writers import Writer
from mtsanalyze.report import ticket
from mtsanalyze.support.plain_text import plain

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    "`",
    "```",
    "\n",
    "\r",
    "*",
    "_",
    "[a](b)",
    "<b>",
    "&lt;",
    "# ",
    "- ",
    "|",
    "\\",
    "~~",
    "@all",
    "x",
    "表",
    "!",
]


@pytest.fixture(scope="module")
def summary(saved):
    return steps.rebuilt(mtsanalyze.load(saved / "after").summary)


def parsed(cause, summary):
    cause = steps.with_advice(cause, "8.4.2")
    return PARSER.parse("\n".join(ticket.as_markdown(ticket.of(cause, summary.streams[0], summary))))


def words(tokens):
    return "\n".join("".join(part.content for part in token.children or [] if part.type == "text") for token in tokens)


def named(cause, name):
    writer = Writer(0.8, name, "update", beside=[name], statement=name, tags={"route": name})
    return replace(cause, table=name, tables=[name], index=name, value=name, writers=[writer])


@given(name=st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map(lambda pieces: "".join(pieces) + "x"))
@example(name="```\n/close")
def test_text_from_a_log_stays_text(summary, name):
    def shape(tokens):
        parts = [part for token in tokens for part in [token, *(token.children or [])]]
        return [part.type for part in parts if part.type != "text" and part.content != "<!---->"]

    cause = summary.streams[0].causes[0]
    tokens = parsed(named(cause, name), summary)
    assert shape(tokens) == shape(parsed(named(cause, "harmless"), summary))
    assert [token.content for token in tokens if token.type == "fence"] == [plain(name) + "\n"]
    assert f"A hot row in {plain(name)}" in words(tokens)
    assert not any("@all" in token.content for token in tokens if token.type == "inline")


def test_a_card_stands_alone(summary):
    (stream,) = summary.streams
    hot, keyless = stream.causes
    said = words(parsed(named(hot, "shop.t"), summary))
    for wanted in (
        "same row one after another",
        "About 80% of the lost time, from shop.t",
        f"In 3,000 transactions it occurs {hot.occurrences or hot.waits} times",
        f"The first wait is at {hot.first.file}:{hot.first.start_pos}",
        f"from {stream.speedup_at(32):.1f}x to at most {hot.speedup_if_fixed:.1f}x",
        stream.first_time[:10],
        "MySQL 8.4.2",
    ):
        assert wanted in said
    first, second = (f"{fix.speedup:.1f}x" for fix in stream.fix_order)
    assert f"shop.invoice_numbers, it goes from {first} to at most {second}" in words(parsed(keyless, summary))


def test_the_statements_of_the_steps_are_whole(summary):
    cause = replace(summary.streams[0].causes[0], cause="history-overflow", table=None, tables=[], writers=[])
    wanted = [f"{step.sql};" for step in steps.with_advice(cause, "8.4.2").steps if step.sql]
    fenced = "".join(token.content for token in parsed(cause, summary) if token.type == "fence")
    assert fenced.splitlines() == wanted != []


def test_every_cause_says_what_it_means():
    assert [name for name, entry in CAUSES.items() if not entry.meaning] == []
