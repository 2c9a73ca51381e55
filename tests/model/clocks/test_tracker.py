"""The source's tracker, recomputed, against what real servers wrote."""

import json

import pytest

import mtsanalyze
from mtsanalyze import Input, Source
from tests.binlogs import Log, log_of
from tests.conftest import cli, column, expected, rows_of, summary_of

TWINS = [("simple", "writeset"), ("mixed", "writeset"), ("sessions", "writeset"), ("sessions", "writeset-session")]


def options_for(folder, policy):
    history = json.loads((folder / "about.json").read_text())["history_size"]
    return {"input": Input(schema=folder / "schema.sql"), "source": Source(policy, history)}


@pytest.mark.parametrize(("twin", "policy"), TWINS)
def test_twins_equal_the_real_server(corpus, twin, policy):
    folder = corpus / "twins" / twin
    wanted, options = list(map(int, column(expected(folder / policy), "last_committed"))), options_for(folder, policy)
    assert column(rows_of(folder / "commit-order", **options), "last_committed") == wanted
    assert mtsanalyze.analyze(folder / "commit-order", **options).to_pandas()["last_committed"].tolist() == wanted
    assert (
        mtsanalyze.explain(
            folder / "commit-order", gtid=expected(folder / "commit-order")[-1]["gtid"], **options
        ).transaction["last_committed"]
        == wanted[-1]
    )


def test_the_logs_own_metadata_is_enough_for_primary_keys(corpus):
    folder = corpus / "twins/simple"
    rows = rows_of(folder / "commit-order", source=Source("writeset"))
    assert column(rows, "last_committed") == list(map(int, column(expected(folder / "writeset"), "last_committed")))


@pytest.mark.parametrize(
    ("sizes", "wanted"),
    [([1] * 25, [0] + [1] * 10 + [11] * 11 + [22] * 3), ([1, 1, 10, 1, 1, 11, 1], [0, 1, 1, 3, 3, 5, 6])],
)
def test_history_overflow_as_real_servers_do_it(tmp_path, sizes, wanted):
    path = log_of([(at, at + 1) for at in range(len(sizes))], sizes, version="8.0.33").write(tmp_path / "binlog.000001")
    assert column(rows_of(path, source=Source("writeset", 10)), "last_committed") == wanted


def test_row_logs_without_a_clock(tmp_path):
    log = Log("5.6.35")
    for key in 1, 2, 3, 2:
        log.query("BEGIN").rows([key]).xid()
    rows = rows_of(log.write(tmp_path / "binlog.000001"), source=Source("writeset"))
    assert [(row["last_committed"], row["sequence_number"]) for row in rows] == [(0, 1), (1, 2), (1, 3), (2, 4)]


def test_old_commit_order_makes_groups(tmp_path):
    path = log_of([(0, 1), (1, 2), (1, 3), (2, 4), (2, 5), (3, 6), (5, 7)], version="5.7.20").write(
        tmp_path / "binlog.000001"
    )
    found = mtsanalyze.transactions(path, source=Source("old-commit-order"))
    assert found.to_arrow()["last_committed"].to_pylist() == [0, 1, 1, 3, 3, 3, 6]
    assert "upper bound" in found.warnings[0]


@pytest.mark.spark
def test_sessions_and_ddl_cross_files_on_spark(tmp_path):
    first, second = Log("8.0.33"), Log("8.0.33")
    first.transaction(0, 1, connection=5).transaction(1, 2, connection=6).gtid(2, 3).query(
        "CREATE TABLE t (id INT)", connection=9
    )
    second.transaction(0, 1, tables=["shop.u"]).transaction(1, 2, tables=["shop.u"], connection=8).transaction(
        2, 3, tables=["shop.u"], connection=4
    )
    second.transaction(3, 4, tables=["shop.u"], connection=6).transaction(4, 5, connection=3)
    for number, log in enumerate((first, second), 1):
        log.write(tmp_path / "logs" / f"binlog.00000{number}")
    wanted, source = (
        [0, 1, 2, 0, 1, 1, 2, 4],
        Source("writeset-session"),
    )  # connection 6's false parent; then a keyless table
    assert column(rows_of("logs", source=source), "last_committed") == wanted
    assert mtsanalyze.analyze("logs", source=source).to_pandas()["last_committed"].tolist() == wanted


def test_bounds_say_so(corpus):
    assert "--schema" in summary_of(corpus / "twins/sessions/commit-order", source=Source("writeset")).notes[0]
    assert "cannot be recovered" in summary_of(corpus / "causes/clean", source=Source("writeset")).notes[-1]
    cli("analyze", corpus / "causes/clean", "--as-if", "commit-order").refused(
        "cannot be recovered from a WRITESET log"
    )
    cli("transactions", corpus / "text/8.0-commit-order-grep", "--as-if", "writeset").refused("row images")


@pytest.mark.parametrize(
    ("case", "policy"),
    [
        ("formats/8.0-commit-order", "commit-order"),
        ("formats/8.0-xa", "commit-order"),
        ("formats/8.0-circular/b", "commit-order"),
        ("formats/8.0-minimal-image", "writeset"),
        ("formats/8.0-writeset-session", "writeset-session"),
        ("twins/sessions/writeset", "writeset"),
        ("twins/sessions/writeset-session", "writeset-session"),
    ],
)
def test_the_policy_is_recognized(corpus, case, policy):
    tracking = summary_of(corpus / case).streams[0].tracking
    assert (tracking.policy, tracking.policy_certain) == (policy, False)


def test_whatif_agrees_with_the_real_twins(corpus):
    folder = corpus / "twins/sessions"
    found = cli("whatif", folder / "commit-order", "--schema", folder / "schema.sql", "--format", "json").json
    curves = {scenario["name"]: scenario["speedups"] for scenario in found["scenarios"]}
    assert curves["as logged"]["16"] == 1
    for policy in "writeset", "writeset-session":
        assert curves[policy]["16"] == pytest.approx(summary_of(folder / policy).speedup_at(16), rel=0.005)
    assert "writeset-session" in cli("whatif", folder / "commit-order").out
