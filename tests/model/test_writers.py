"""A cause's writers, in logs whose statements and their shares are planted."""

import gzip
import itertools
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import mtsanalyze
from mtsanalyze.gate.comparison import compare
from mtsanalyze.gate.writers import grown_writers
from mtsanalyze.model.causes.attribution import KnownSource
from mtsanalyze.model.piece import pieces
from mtsanalyze.model.totals.findings import Findings
from mtsanalyze.model.totals.measure import Model, measure
from mtsanalyze.model.writers import ranking, sums
from mtsanalyze.model.writers.sample import sample_of
from mtsanalyze.records.settings import Replica
from tests.binlog.test_table_rows import saved_batches, saved_rows
from tests.binlogs import Log
from tests.conftest import SAMPLES, cli, summary_of

CHECKOUT = "UPDATE counters SET n = n + 1 WHERE name = 'secret{0}' /*route='%2Fcheckout',traceparent='00-{0}'*/"
REFUND = "/*job:Refund,request_id:{0}*/ UPDATE counters SET m = {0}"


def hot_log(statements, count=1500):
    """Half of the transactions update one row, by statements drawn from these. Others update rows of their own."""
    draw = random.Random(1)
    log = Log()
    last_hot = 1
    for number in range(1, count + 1):
        is_hot = draw.random() < 0.5
        log.gtid(min(number - 1, last_hot if is_hot else 1), number).query("BEGIN")
        if is_hot:
            statement = draw.choice(statements)
            last_hot = number
            if statement:
                log.rows_query(statement.format(number))
            log.update((1, 0, 0), (1, 0, number) if statement == REFUND else (1, number, 0), "shop.counters")
            log.rows([number], "shop.refunds" if statement == REFUND else "shop.orders")
        else:
            if any(statements):
                log.rows_query("UPDATE counters SET n = 0 /* innocent */")
            log.update((number + 1, 1, 0), (number + 1, 0, 0), "shop.counters")
        log.xid()
    return log


def tally_of(log, tmp_path):
    [piece] = pieces(saved_batches(log.write(tmp_path / "binlog.000001")))
    return measure(piece, Model(Replica()), KnownSource((8, 4, 2)))


def first_cause(tally):
    return Findings(tally, Model(Replica()), "8.4.2").causes()[0]


def test_writers_have_their_shares_and_the_innocent_have_none(tmp_path):
    cause = first_cause(tally_of(hot_log([CHECKOUT] * 3 + [REFUND]), tmp_path))
    checkout, refund = cause.writers
    assert (checkout.share, refund.share) == pytest.approx((0.75, 0.25), abs=0.12)
    assert checkout.statement == "UPDATE counters SET n = n + ? WHERE name = ?"
    assert (checkout.operation, checkout.columns, checkout.beside) == ("update", ["n"], ["shop.orders"])
    assert (checkout.tags, refund.tags) == ({"route": "/checkout"}, {"job": "Refund"})
    assert (refund.columns, refund.beside, cause.writers_note) == (["m"], ["shop.refunds"], "")


def test_without_text_the_rows_speak_and_the_setting_is_named(tmp_path):
    cause = first_cause(tally_of(hot_log([None]), tmp_path))
    [writer] = cause.writers
    assert (writer.share, writer.columns, writer.statement, writer.tags) == (1, ["n"], None, {})
    assert "binlog_rows_query_log_events=ON" in cause.writers_note


def test_one_statement_stays_one_writer(tmp_path):
    start = "UPDATE counters SET n = {0}, note = "
    ends = ["'x'", "'it\\'s'", f"'{'x' * 5000}'"]
    statements = [f"{start}{end} WHERE id = 1 /*controller:orders,job:run{{0}}*/" for end in ends]
    [writer] = first_cause(tally_of(hot_log(statements), tmp_path)).writers
    assert writer.statement == "UPDATE counters SET n = ?, note = ? WHERE id = ?"
    assert (writer.share, writer.tags) == (1, {"controller": "orders"})


def test_statements_that_all_differ_leave_a_short_tally(tmp_path):
    tally = tally_of(hot_log(["UPDATE counters c{0} SET n = 1"], count=4000), tmp_path)
    assert 1 < max(len(cause.writers) for cause in tally.evidence.causes["hot-row"].values()) <= 25
    cause = first_cause(tally)
    assert (cause.writers[0].statement, cause.writers[0].columns, cause.writers_note) == (None, ["n"], "")


def test_a_rare_big_transaction_on_a_busy_table_is_found(tmp_path):
    log = Log()
    for number in range(1, 3001):
        is_big = number == 2900
        log.gtid(min(number - 1, 1), number).query("BEGIN").rows_query(f"INSERT INTO t VALUES ({number})")
        log.rows([number])
        if is_big:
            log.rows_query("INSERT INTO t SELECT id FROM old").rows(range(10_000, 15_000))
        log.xid()
    cause = first_cause(tally_of(log, tmp_path))
    assert cause.cause == "big-transaction"
    assert [writer.statement for writer in cause.writers] == ["INSERT INTO t SELECT id FROM old"]


@pytest.mark.parametrize(
    ("sql", "name", "operation"),
    [("ALTER TABLE a COMMENT 'x'", "ddl", "ddl"), ("DELETE FROM a WHERE id = 'x'", "statement-format", "delete")],
)
def test_what_empties_the_history_is_blamed_and_not_what_waits(tmp_path, sql, name, operation):
    log = Log()
    floor = 0
    for number in range(1, 401):
        if number % 4 != 1:
            log.transaction(floor, number, tables=["shop.a"])
            continue
        log.gtid(number - 1, number)
        if name == "ddl":
            log.query(sql)
        else:
            log.query("BEGIN").query(sql).xid()
        floor = number
    cause = first_cause(tally_of(log, tmp_path))
    assert cause.cause == name
    assert [(each.operation, each.statement) for each in cause.writers] == [(operation, sql.replace("'x'", "?"))]


def test_the_sample_does_not_depend_on_how_the_log_is_read(tmp_path):
    def writes(path):
        return [(row["table_writes"], row["table_write_weights"]) for row in saved_rows(path)]

    log = hot_log([CHECKOUT, REFUND, f"UPDATE counters SET n = '{'x' * 9000}'"])
    alone = writes(log.write(tmp_path / "plain/binlog.000002"))
    hot_log([REFUND], count=77).write(tmp_path / "both/binlog.000001")
    (tmp_path / "both/binlog.000002.gz").write_bytes(gzip.compress(log.data, 1))
    assert writes(tmp_path / "both")[77:] == alone
    assert sum(weights[0] or 0 for _, weights in alone) == pytest.approx(len(alone), rel=0.05)


def test_the_gate_names_the_writer_that_is_new(tmp_path):
    for name, statements in ("before", [CHECKOUT]), ("after", [CHECKOUT, REFUND]):
        mtsanalyze.analyze(hot_log(statements).write(tmp_path / f"{name}-logs/binlog.000001"), out=tmp_path / name)
    for ran in cli("compare", "before", "after"), cli("gate", "after", "--baseline", "before", "--min-speedup", 30):
        said = " ".join(ran.out.split())
        assert "of the time: UPDATE counters SET m = ?, from Refund" in said
        assert "New writer" in said and "/checkout" not in said
    shown = cli("analyze", "after").out
    assert "UPDATE counters SET n = n + ? WHERE name = ?, from /checkout" in shown
    assert "secret" not in shown
    assert not any("secret" in str(row) for row in saved_rows(tmp_path / "after-logs"))


def test_what_counts_as_grown():
    after = summary_of(SAMPLES / "after")
    cause = after.causes[0]
    [writer] = cause.writers

    def grown_since(**changes):
        before = replace(after, causes=[replace(cause, **changes), *after.causes[1:]])
        return [(change.before, change.writer) for change in grown_writers(before, after)]

    assert compare(after, after).writers == []
    assert grown_since(time_lost_share=0.2) == [(0.2, writer)]
    assert grown_since(writers=[replace(writer, columns=["other"])]) == [(0, writer)]
    # An older baseline, one without --schema, and one with the statements' text.
    assert grown_since(writers=[]) == []
    assert grown_since(writers=[], time_lost_share=0.2) == [(0.2, writer)]
    assert grown_since(writers=[replace(writer, columns=["@2"])]) == []
    assert grown_since(writers=[replace(writer, statement="UPDATE t SET n = ?", tags={"job": "x"})]) == []


def test_rows_by_table_are_the_sums_of_the_column():
    rows = saved_rows(SAMPLES / "after")
    for table in summary_of(SAMPLES / "after").tables:
        counts = [row["table_rows"][row["tables"].index(table.table)] for row in rows if table.table in row["tables"]]
        assert (table.transactions, table.rows) == (len(counts), sum(counts))


def test_the_writers_of_a_table_scan_count_by_the_rows_that_they_search(tmp_path):
    log = Log()
    for number, sql in enumerate(["UPDATE t SET n = 1", "UPDATE t SET m = 1", "UPDATE t SET id = 1"], 1):
        log.gtid(0, number).query("BEGIN").rows_query(sql).update((1, 0, 0), (1, 1, 0), "shop.t").xid()
    [piece] = pieces(saved_batches(log.write(tmp_path / "binlog.000001")))
    tallies = sums.of_searches(piece, sample_of(piece), "shop.t", np.array([0, 2]), np.array([1.0, 3.0]))
    found = [(writer.share, writer.statement) for writer in ranking.writers_of([tallies])]
    assert found == [(0.75, "UPDATE t SET id = ?"), (0.25, "UPDATE t SET n = ?")]


def test_a_tag_that_keeps_changing_is_in_no_column(tmp_path):
    words = ["".join(word) for word in itertools.product("bdfg", "aeiou", "lmnrs", "aeiou")]
    statements = [f"UPDATE counters SET n = 1 /*controller:orders,job:secret{word}*/" for word in words]
    path = hot_log(statements, count=400).write(tmp_path / "binlog.000001")
    texts = {text for batch in saved_batches(path) for text in batch["table_writes"].values.dictionary.to_pylist()}
    assert "orders" in str(texts) and "secret" not in str(texts)


@pytest.mark.parametrize(
    ("case", "secret"), [("tag-leak", "SECRET"), ("tag-saved", "SECRET"), ("mssql-literal", "ZQX")]
)
def test_no_value_reaches_a_saved_analysis(corpus, case, secret):
    ran = cli("analyze", *(corpus / "leaks" / case).glob("binlog.*"), "--out", "out")
    saved = str(pq.read_table("out/transactions").to_pydict())
    assert ran.code == 0 and "UPDATE" in saved
    assert secret not in ran.out + saved + Path("out/summary.json").read_text()
