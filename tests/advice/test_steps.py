"""Which steps each server gets, and that nothing unsafe gets into them. tests/services runs them."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mtsanalyze
from mtsanalyze import Replica
from mtsanalyze.advice import catalogue, steps
from mtsanalyze.api.report import summary_of as summary_of_saved
from mtsanalyze.mysql import statements
from mtsanalyze.mysql.schema import ddl
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.records.causes import CAUSES, LIMIT_TITLES
from mtsanalyze.records.results import Reason
from mtsanalyze.records.settings import PLATFORMS
from mtsanalyze.records.summary import Cause, LiveReplica, LiveSettings, ReplicaLimit, TrackingFigures
from mtsanalyze.records.writers import Writer
from mtsanalyze.saved import documents
from mtsanalyze.support.errors import MtsError
from tests.conftest import DATA

KEYLESS = "CREATE TABLE t (a INT)"
NUMBERED = "CREATE TABLE t (a INT AUTO_INCREMENT, KEY (a))"
ARCHIVING = "DELETE FROM `app`.`t` WHERE (((`id` >= ?))) AND (((`id` <= ?))) AND (id < ?) LIMIT ?"
PARENT = "CREATE TABLE p (id INT PRIMARY KEY)"
CHILD = "CREATE TABLE {} (id INT PRIMARY KEY, p INT, CONSTRAINT {} FOREIGN KEY (p) REFERENCES p (id) {})"


@pytest.fixture(scope="module")
def base(saved):
    return mtsanalyze.load(saved / "after").summary


def cause(name, table="app.t", **more):
    return replace(Cause(name, table, True, 4, 0.5, 1, None), **more)


def advised(base, source="8.4.2", *found, tables=(), workers=9, live=None, stream=None, **replica):
    stream = replace(
        base.streams[0],
        server_version=source,
        recommended_workers=workers,
        causes=[each for each in found if isinstance(each, Cause)],
        replica_limits=[each for each in found if isinstance(each, ReplicaLimit)],
        **(stream or {}),
    )
    summary = replace(base, streams=[stream], settings=base.settings.for_replica(Replica(**replica)), replica=live)
    schema = Schema()
    for statement in tables:
        for change in ddl.logged_changes(statement, "app"):
            schema.apply(change)
    return steps.with_steps(summary, {stream.name: schema} if tables else {}).streams[0]


def sql(found):
    return [step.sql for step in found.steps if step.sql]


def said(found):
    return " ".join(step.text for step in found.steps)


def live_replica(version, workers=1, channel="", **settings):
    usual = LiveSettings(version, True, "logical-clock", True, 512, 128 << 20, "ROW", "optimistic", is_current=True)
    return LiveReplica(workers, True, 0, 0, 0, 0, {}, replace(usual, **settings), channel)


def block(stop, change):
    return [stop, change, stop.replace("STOP", "START")]


@pytest.mark.parametrize(
    ("source", "replica", "wanted"),
    [
        ("8.4.2", None, "SET PERSIST replica_parallel_workers = CAST(GREATEST("),
        ("5.7.44-log", "8.0.36", "SET PERSIST replica_parallel_workers = CAST(GREATEST("),
        ("8.0.25", None, "SET PERSIST slave_parallel_workers = CAST(GREATEST("),
        ("5.7.44", None, "SET GLOBAL slave_parallel_workers = CAST(GREATEST("),
        ("10.11.19-MariaDB", None, None),
        ("8.4.2", "10.11", None),
        ("10.11.19-MariaDB", "8.4", None),
        ("5.6.51", None, None),
        ("5.5.62", None, None),
        ("", None, None),
    ],
)
def test_statements_are_those_of_the_replicas_version(base, source, replica, wanted):
    stream = advised(base, source, version=replica)
    assert sql(stream)[0].startswith(wanted) if wanted else not sql(stream)
    assert stream.steps


@pytest.mark.parametrize(
    ("version", "channel", "wanted"),
    [
        ("8.4.2", "", block("STOP REPLICA SQL_THREAD FOR CHANNEL ''", "SET PERSIST replica_parallel_workers = 9")),
        ("5.7.44", "it's", block("STOP SLAVE SQL_THREAD FOR CHANNEL 'it''s'", "SET GLOBAL slave_parallel_workers = 9")),
        ("10.11.1-MariaDB", "eu", block("STOP SLAVE 'eu' SQL_THREAD", "SET GLOBAL slave_parallel_threads = 9")),
    ],
)
def test_a_live_block_names_its_channel(base, version, channel, wanted):
    assert sql(advised(base, version, live=live_replica(version, channel=channel))) == wanted


@pytest.mark.parametrize(
    ("typed", "understood"),
    [
        ("8.4", "8.4"),
        (" 8.0.36-28 ", "8.0.36"),
        ("5.7.44-log", "5.7.44"),
        ("8.0.mysql_aurora.3.05.2", "8.0"),
        ("MySQL 26.7.0", "26.7.0"),
        ("10.11", "10.11-MariaDB"),
        ("mariadb-11.4.2", "11.4.2-MariaDB"),
        ("5.5.5-10.6.18-MariaDB-0+deb12u1-log", "10.6.18-MariaDB"),
    ],
)
def test_versions_as_people_type_them(typed, understood):
    assert Replica(version=typed).version == Replica(version=understood).version == understood


@pytest.mark.parametrize("typed", ["", "8", "latest", "3.05.2", "8,4", "8.4; DROP", "8.4-MariaDB", "mysql-10.11"])
def test_what_is_not_a_version_is_refused(typed):
    with pytest.raises(MtsError, match="--replica-version cannot be"):
        Replica(version=typed)


def test_version_and_platform_leave_analyses_comparable(base):
    other = replace(base, settings=base.settings.for_replica(Replica(version="9.6", platform="rds")))
    assert mtsanalyze.compare(base, other).notes == []


def test_a_live_replica_keeps_the_workers_that_it_has(base):
    assert not sql(advised(base, live=live_replica("8.4.2", workers=16)))
    other_order = live_replica("8.4.2", workers=16, preserve_commit_order=False)
    assert sql(advised(base, live=other_order))[1:-1] == ["SET PERSIST replica_preserve_commit_order = ON"]


@pytest.mark.parametrize(
    ("version", "seen", "words"),
    [
        ("5.7.44", {"binlog_format": None}, "log_slave_updates"),
        ("8.4.2", {"has_until": True}, "UNTIL"),
        ("8.4.2", {"preserve_commit_order": False, "channels": {"": True, "b": True}}, "all its channels"),
        ("8.4.2", {"channel": "group_replication_applier"}, "joins again"),
        ("26.7.0", {"applier_version": 2}, "Change Stream Applier, which is not modelled"),
        ("10.11.1-MariaDB", {"receiving": False}, "relay logs"),
        ("10.11.1-MariaDB", {"channels": {"": True, "b": True}}, "all its channels"),
        ("10.11.1-MariaDB", {"parallel_mode": "conservative"}, "InnoDB"),
    ],
)
def test_a_live_replica_that_a_block_would_harm_gets_none(base, version, seen, words):
    applier = {"applier": "mariadb-optimistic"} if "Maria" in version else {}
    stream = advised(base, version, live=live_replica(version, **seen), stream=applier)
    assert not sql(stream)
    assert words in said(stream)


def test_a_member_of_a_group_keeps_commit_order(base):
    limit = ReplicaLimit("commit-order", 4, 0.5)
    member = live_replica("8.4.2", is_group_member=True, preserve_commit_order=False)
    stream = advised(base, "8.4.2", limit, live=member, preserve_commit_order=False)
    assert not sql(stream) + sql(stream.replica_limits[0])
    assert stream.replica_limits[0].remedy.startswith("Leave commit order on")


def test_every_cause_and_limit_has_one_piece_of_advice():
    assert (catalogue.FOR_CAUSES.keys(), catalogue.FOR_LIMITS.keys()) == (CAUSES.keys(), LIMIT_TITLES.keys())


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("version", ["", "5.6.51", "5.7.20", "5.7.44", "8.0.18", "8.4.2", "9.6.0", "10.11.1-MariaDB"])
def test_every_finding_has_steps_on_every_server(base, version, platform):
    causes = [cause(name, table) for name in CAUSES for table in ("app.t", None)]
    limits = [ReplicaLimit(name, 4, 0.5) for name in LIMIT_TITLES]
    stream = advised(base, version, *causes, *limits, tables=[NUMBERED], platform=platform)
    for found in stream, *stream.causes, *stream.replica_limits:
        assert found.steps
        assert all(step.on in ("source", "replica", "application") and step.text for step in found.steps)
        assert not re.search(r"None|\{", said(found))
        for step in filter(lambda step: step.sql, found.steps):
            only_raises = "GREATEST(@@" in step.sql or step.sql.endswith(f"max_binlog_size = {1 << 30}")
            assert only_raises or step.sql.startswith("SELECT @@") or (step.on == "source" and found.undo)
            assert not re.match("STOP|START|CALL|INSERT|UPDATE|DELETE|LOCK|RENAME|SET PERSIST binlog_format", step.sql)
            assert platform == "self-managed" or not re.match("SET (GLOBAL|PERSIST)", step.sql)


@pytest.mark.parametrize(
    ("platform", "words"),
    [
        ("rds", "DB parameter group"),
        ("aurora", "mysql.rds_stop_replication"),
        ("cloud-sql", "--no-enable-database-replication"),
        ("azure", "Never use Stop replication"),
    ],
)
def test_managed_services(base, platform, words):
    stream = advised(base, platform=platform, live=live_replica("8.4.2"))
    assert not sql(stream)
    assert words in said(stream)
    assert "replica_parallel_workers=9" in said(stream)


def test_write_sets_on_5_7_need_hashing_first_and_a_reconnect(base):
    (found,) = advised(base, "5.7.44", cause("source-concurrency", None)).causes
    assert sql(found)[1:] == [
        "SET GLOBAL transaction_write_set_extraction = 'XXHASH64'",
        "SET GLOBAL binlog_transaction_dependency_tracking = 'WRITESET'",
    ]
    assert found.steps[-1].text.startswith("Reconnect")
    (mixed,) = advised(base, "5.7.44", cause("source-concurrency", None), stream={"kinds": {"mixed": 1}}).causes
    assert sql(mixed)[1:] == ["SET GLOBAL binlog_format = 'ROW'"]


def test_a_source_that_has_logged_no_rows_is_changed_only_from_mixed(base):
    (found,) = advised(base, "8.4.2", cause("statement-format"), stream={"kinds": {"statement": 9}}).causes
    assert "IF(@@global.binlog_format = 'MIXED', 'ROW'," in sql(found)[-1]


@pytest.mark.parametrize(("version", "size", "words"), [("8.4.2", 10**6, "the most"), ("9.6.0", 10**7, "100,000,000")])
def test_a_large_history_is_never_lowered(base, version, size, words):
    tracking = {"tracking": TrackingFigures("writeset", True, size)}
    (found,) = advised(base, version, cause("history-overflow", None), stream=tracking).causes
    assert not sql(found)
    assert words in said(found)


@pytest.mark.parametrize(
    ("tables", "options", "words"),
    [
        ([], {}, "--schema"),
        ([PARENT], {}, "--schema"),
        (["CREATE TABLE t (a INT PRIMARY KEY)"], {}, "had a primary key"),
        ([KEYLESS], {}, "TIMESTAMP"),
        ([f"{NUMBERED} PARTITION BY HASH (a)"], {}, "partitioned"),
        ([f"{NUMBERED} ENGINE=MyISAM"], {}, "myisam"),
        ([NUMBERED], {"stream": {"member_of": "galera"}}, "Galera"),
    ],
)
def test_no_statement_adds_a_key_where_none_is_safe(base, tables, options, words):
    (found,) = advised(base, "8.4.2", cause("no-primary-key"), tables=tables, **options).causes
    assert not sql(found)
    assert words in said(found)


def test_a_table_that_is_innodb_is_never_named_for_conversion(base):
    tables = [f"{KEYLESS} ENGINE=InnoDB", "CREATE TABLE m (a INT) ENGINE=MyISAM"]
    both, one = (cause("non-transactional", tables=names, certain=False) for names in (["app.t", "app.m"], ["app.t"]))
    found = advised(base, "10.11.1-MariaDB", both, one, tables=tables).causes
    assert [(each.table, each.certain) for each in found] == [("app.m", True), (None, True)]
    assert found[0].remedy == "Convert app.m to InnoDB."
    assert not any(sql(each) or "app.t" in each.remedy + said(each) for each in found)


def test_foreign_keys_are_named_from_the_schema(base):
    tables = [PARENT, CHILD.format("c", "c_up", ""), CHILD.format("d", "d_up", "")]
    of_parent = cause("foreign-key", "app.p", parents=["app.p"], index="PRIMARY")
    of_child = cause("foreign-key", "app.c", foreign_keys={"app.c": ["c_up"]})
    partly_known = replace(of_parent, parents=["app.p", "app.other"])
    found = advised(base, "8.4.2", of_parent, of_child, partly_known, tables=tables).causes
    drops = [[each for each in sql(one) if each.startswith("ALTER")] for one in found]
    both = [f"ALTER TABLE `app`.`{name}` DROP FOREIGN KEY `{name}_up`, ALGORITHM=INPLACE, LOCK=NONE" for name in "cd"]
    assert drops == [both, both[:1], []]
    assert "PRIMARY" not in found[0].remedy + said(found[0])


def test_a_cascade_must_move_into_the_application_first(base):
    tables = [PARENT, CHILD.format("c", "c_up", "ON DELETE CASCADE"), CHILD.format("d", "d_up", "")]
    (found,) = advised(base, "8.4.2", cause("foreign-key", "app.p", parents=["app.p"]), tables=tables).causes
    assert not sql(found)
    assert [(each.name, each.on_delete) for each in found.cascades] == [("c_up", "CASCADE")]
    assert "d_up of app.d" in found.steps[-1].text


@pytest.mark.parametrize(
    ("child", "gain", "words"),
    [
        (CHILD.format("c", "up", ""), 1.09, "under 10%"),
        ("CREATE TABLE c (p INT, FOREIGN KEY (p) REFERENCES p (id))", 2, "a replica that requires one"),
        ("CREATE TABLE c (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES p (code))", 2, "refuse to put it back"),
    ],
)
def test_constraints_stay_where_dropping_them_is_not_worth_it_or_not_safe(base, child, gain, words):
    found = cause("foreign-key", "app.p", parents=["app.p"], speedup_if_fixed=gain * base.speedup_at(32))
    (found,) = advised(base, "8.4.2", found, tables=["CREATE TABLE p (id INT PRIMARY KEY, code INT)", child]).causes
    assert not sql(found)
    assert words in said(found)


def test_a_row_for_each_user_is_not_a_counter(base):
    one, many = advised(base, "8.4.2", cause("hot-row", row_share=0.9), cause("hot-row", row_share=0.1)).causes
    assert one.remedy.startswith("Spread")
    assert "spread" not in said(many).lower()
    assert "a hot row" not in catalogue.cause_title(many)


def test_a_guess_is_worded_as_one(base):
    guess, sure = advised(base, "8.4.2", cause("unique-key", certain=False), cause("unique-key")).causes
    assert "guess" in guess.remedy
    assert "guess" in guess.steps[0].text
    assert "guess" not in sure.remedy + said(sure)
    assert "guess" in steps.with_remedy(Reason("no-primary-key", "app.t", False, None, None), "8.4.2").remedy


def test_a_fleet_of_unlike_servers_has_no_statement_at_the_top(base):
    rotation = cause("rotation", None)
    first = replace(base.streams[0], causes=[rotation])
    for version, count in (first.server_version, 1), ("5.7.44", 0):
        streams = [first, replace(first, name="other", server_version=version)]
        assert len(sql(steps.rebuilt(replace(base, causes=[rotation], streams=streams)).causes[0])) == count


@given(st.text(max_size=70) | st.text("a`'\\.;:#[ \n", max_size=6))
def test_a_name_is_quoted_whole_or_refused(name):
    try:
        quoted = statements.quoted(name)
    except statements.UnsafeSql:
        assert not re.fullmatch(r"[a-z`'.; ]{1,64}", name)
        return
    assert re.fullmatch(r"`(?:[^`\\\x00-\x1f]|``)+`", quoted)
    assert quoted[1:-1].replace("``", "`") == name


def test_a_name_with_a_line_break_withholds_every_statement(base):
    tables = [NUMBERED, NUMBERED.replace(" t ", " `a\nb` ")]
    (found,) = advised(base, "8.4.2", cause("no-primary-key", tables=["app.t", "app.a\nb"]), tables=tables).causes
    assert not sql(found)
    assert "not safe to paste" in said(found)


def leaves(node, path=()):
    if isinstance(node, dict | list):
        for key, inner in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(inner, (*path, key))
    elif isinstance(node, str):
        yield path


@pytest.mark.parametrize("planted", ["x`; DROP DATABASE app; -- ", "8.4.2\nDROP DATABASE app;"])
def test_no_text_of_an_edited_summary_comes_out_as_sql(base, planted):
    """Each string that steps could draw on is replaced in turn."""
    tables = [NUMBERED, PARENT, CHILD.format("c", "up", "")]
    found = cause("no-primary-key"), cause("foreign-key", "app.p", parents=["app.p"])
    stream = advised(base, "8.4.2", *found, tables=tables, stream={"lanes": [], "timeline": []})
    written = documents.to_json(replace(base, streams=[stream]))
    parts = {"settings", "causes", "steps", "definitions", "server_version"}
    paths = [path for path in leaves(json.loads(written)) if parts & set(path) and path[-1] not in ("on", "text")]
    seen = set()
    for *parents, last in paths:
        document = node = json.loads(written)
        for key in parents:
            node = node[key]
        node[last] = planted
        Path("summary.json").write_text(json.dumps(document))
        try:
            summary = summary_of_saved("summary.json")
        except MtsError:
            continue
        stream = summary.streams[0]
        seen.update(each for found in (stream, *stream.causes, *summary.causes) for each in sql(found))
        seen.update(step.sql for found in stream.causes for step in found.undo if step.sql)
    assert all(any(clause in each for each in seen) for clause in ("ADD PRIMARY KEY", "ADD CONSTRAINT"))
    assert [each for each in seen if "\n" in each or "DROP DATABASE" in re.sub(r"`[^`]*`", "", each)] == []


def test_a_summary_of_the_first_format_gets_safe_steps():
    summary = summary_of_saved(DATA / "saved/1/baseline.json")
    assert sql(summary.streams[0])
    assert "AUTO_INCREMENT PRIMARY KEY" not in repr(summary)


@pytest.mark.parametrize(
    ("name", "table", "statement", "tool"),
    [
        ("big-transaction", "app._t_gho", None, "gh-ost"),
        ("hot-row", "app._t_ghc", None, "gh-ost"),
        ("statement-format", "percona.checksums", None, "pt-table-checksum"),
        ("big-transaction", "app.t", ARCHIVING, "pt-archiver"),
    ],
)
def test_a_dbas_tool_is_not_for_the_application_to_change(base, name, table, statement, tool):
    writers = [Writer(1, table, "delete", statement=statement)]
    [found] = advised(base, "8.4.2", cause(name, table, writers=writers)).causes
    assert tool in found.remedy
    assert catalogue.cause_title(found).endswith(f"from {tool}")
    assert [(step.on, step.sql) for step in found.steps] == [("source", None)] * 2


def test_a_tool_is_not_blamed_for_the_key_that_a_table_lacks(base):
    writers = [Writer(1, "app.t", "delete", statement=ARCHIVING)]
    [found] = advised(base, "8.4.2", cause("no-primary-key", writers=writers)).causes
    assert "a primary key" in found.remedy
    assert "pt-archiver" in found.steps[-1].text


@pytest.mark.parametrize(("version", "platform"), [("5.7.44", None), ("10.11.6-MariaDB", None), ("8.4.2", "rds")])
def test_the_workers_that_a_fix_needs_are_left_to_a_person_where_no_statement_is_safe(base, version, platform):
    fixable = cause("hot-row", speedup_if_fixed=20, workers_if_fixed=24)
    [found] = advised(base, version, fixable, platform=platform or "self-managed").causes
    assert "24 workers" in found.steps[-1].text
    assert sql(found) == []
