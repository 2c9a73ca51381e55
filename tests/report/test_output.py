"""What people see: the terminal, rows for programs, and the report's text."""

import csv
import io
import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest

import mtsanalyze
from mtsanalyze.advice import steps
from mtsanalyze.cli import output
from mtsanalyze.records.columns import COLUMNS
from mtsanalyze.records.summary import Cause, ReplicaLimit, Subject
from mtsanalyze.report.terminal import analysis
from mtsanalyze.support.plain_text import plain
from tests.binlogs import Log, independent, log_of
from tests.conftest import SAMPLES, cli, rows_of

HOSTILE = '=cmd|<script>alert(1)</script>.[bold]"a",\n\x1b[2J$x$'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def check_fits_a_screen(text):
    lines = text.splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 100


def test_analyze_leads_with_the_risk_on_one_screen(saved):
    shown = cli("analyze", saved / "after").out
    assert shown.startswith("The risk depends on how fast your replica is.")
    assert "UPDATE shop.invoice_numbers" in shown
    check_fits_a_screen(shown)


def test_long_names_and_many_findings_still_fit_a_screen(saved, capsys):
    summary = mtsanalyze.load(saved / "after").summary
    names = [f"{'database' * 8}.{'table' * 12}{number}" for number in range(30)]
    hot = summary.streams[0].causes[0]
    writer = replace(hot.writers[0], statement="UPDATE t SET a = ? " * 90)
    causes = [replace(hot, table=name, tables=names, writers=[writer]) for name in names]
    stream = replace(summary.streams[0], causes=causes)
    for streams in [stream], [replace(stream, name=name) for name in names]:
        many = steps.rebuilt(replace(summary, streams=streams, notes=["A long note. " * 50] * 5))
        output.show(analysis.render(many, "out", "report.html"))
        check_fits_a_screen(capsys.readouterr().out)


def test_a_finding_keeps_its_id_and_its_name_and_can_be_accepted(saved):
    hot, keyless = cli("analyze", saved / "after", "--format", "json").json["causes"]
    half = cli("analyze", SAMPLES / "after/binlog.000003", "--format", "json").json["causes"][0]
    assert hot["id"] == half["id"] != keyless["id"]
    name = "hot row in shop.invoice_numbers"
    assert f"{hot['id']}  A {name}" in cli("analyze", saved / "after").out
    assert f"A {name} {hot['id']}" in Page(mtsanalyze.report(saved / "after")).text
    assert f"{hot['id']}  A {name}" in cli("analyze", saved / "after", "--finding", hot["id"]).out
    cli("analyze", saved / "after", "--finding", "12345").refused("no finding 12345", hot["id"])

    Path("setup.cfg").write_text(f"[mtsanalyze]\naccept = {hot['id']}, 12345\n")
    shown = cli("analyze", saved / "after", "--out", "accepted").out
    assert name not in shown
    assert "1 accepted" in shown
    assert [cause.accepted for cause in mtsanalyze.load("accepted").summary.causes] == [True, False]


@pytest.mark.parametrize("case", ["8.4-rows-query", "mariadb-10.11", "5.7-anonymous-statement"])
def test_jsonl_and_csv_hold_the_columns(corpus, case):
    folder = corpus / "formats" / case
    rows = rows_of(folder)
    assert [json.loads(line) for line in cli("transactions", folder, "--format", "jsonl").out.split("\n")[:-1]] == rows
    cells = list(csv.DictReader(io.StringIO(cli("transactions", folder, "--format", "csv").out, newline="")))
    assert tuple(cells[0]) == COLUMNS
    for name in "gtid", "commit_time", "max_parallelism", "rows":
        assert [cell[name] for cell in cells] == ["" if row[name] is None else str(row[name]) for row in rows]
    assert len(cli("transactions", folder).out.splitlines()) == 1 + len(rows)


def test_hostile_names_stay_text(tmp_path):
    log = Log()
    for number in range(1, 200):
        log.gtid(number - 1, number).query("BEGIN").rows([1], HOSTILE).xid()
    path = log.gtid(199, 200).query("CREATE USER u IDENTIFIED BY 'hunter2'").write(tmp_path / "binlog.000001")
    for command in (
        ["analyze", "--html", "r.html", "--out", "out"],
        ["transactions"],
        ["explain", "--sequence-number", 9],
        ["whatif"],
    ):
        code, out, err = cli(command[0], path, *command[1:])
        assert code == 0, err
        assert "\x1b" not in out
        assert "[bold]" in out.replace("\n", "").replace(" ", "")
    assert next(csv.DictReader(io.StringIO(cli("transactions", path, "--format", "csv").out, newline="")))[
        "tables"
    ] == "'" + plain(HOSTILE)
    page = Page((tmp_path / "r.html").read_text())
    assert [tag for tag, _ in page.tags].count("script") == 1
    assert "<script>alert(1)</script>" in page.text
    assert not any(b"hunter2" in file.read_bytes() for file in [tmp_path / "r.html", *tmp_path.glob("out/*.json")])


def test_the_report_is_self_contained_and_every_chart_has_a_table(saved):
    page = Page(mtsanalyze.report(saved / "after"))
    links = [value for _, attributes in page.tags for name, value in attributes.items() if name in ("href", "src")]
    assert all(link.startswith(("#", "data:")) for link in links)
    ids = [attributes["id"] for _, attributes in page.tags if "id" in attributes]
    assert len(ids) == len(set(ids))
    assert (
        page.text.count("The chart as a table")
        == sum(attributes.get("class") == "chart wide" for _, attributes in page.tags)
        == 4
    )


def test_the_reports_commands_show_the_stall(saved):
    command = re.search(r"mtsanalyze (explain .*)", Page(mtsanalyze.report(saved / "after")).text)[1]
    assert cli(*command.split(), "--format", "json").json["serialization_point"]


@pytest.mark.parametrize("count", [0, 1])
def test_a_log_with_next_to_nothing(tmp_path, count):
    path = log_of(independent(1)[:count]).write(tmp_path / "binlog.000001")
    assert (
        cli("analyze", path, "--html", "r.html", "--out", "out").code
        == cli("compare", "out", "out", "--html", "c.html").code
        == 0
    )
    assert ("no transactions" if count == 0 else "only 1 transaction") in Page((tmp_path / "r.html").read_text()).text
    assert len(mtsanalyze.load("out").to_pandas()) == count


def test_a_fleet_is_ranked_by_need_and_stays_small(tmp_path):
    for server in range(1, 501):
        log = Log(server_id=server)
        for number in range(1, 21):
            log.time += 20_000
            log.transaction(number - 1 if server == 77 else min(1, number - 1), number)
        log.write(tmp_path / "fleet" / f"db{server}" / "binlog.000001")
    ran = cli("analyze", "fleet", "--html", "r.html")
    assert re.search(r"main limit\n +(\S+)", ran.out)[1] == "db77/binlog"
    check_fits_a_screen(ran.out)
    assert (tmp_path / "r.html").stat().st_size < 3_000_000
    assert [tag for tag, _ in Page((tmp_path / "r.html").read_text()).tags].count("polyline") == 500


def with_findings(saved, causes=(), limits=(), **changes):
    summary = mtsanalyze.load(saved / "after").summary
    stream = replace(summary.streams[0], causes=list(causes), replica_limits=list(limits), fix_order=[], **changes)
    return steps.rebuilt(replace(summary, streams=[stream]))


def shown(summary, capsys):
    """The terminal's text, unfolded, and the page's."""
    output.show(analysis.render(summary, None, None))
    return " ".join(capsys.readouterr().out.split()), Page(mtsanalyze.report(summary)).text


def test_a_hidden_cause_shows_what_it_gains_with_the_others(saved, capsys):
    hidden = Cause("ddl", "a.t", True, 1.0, 0.4, 9, None, hidden=True, behind=[Subject("xa", None)], speedup_together=7)
    bound = Cause("xa", None, False, 1.03, 0.03, 9, None, gain_is_bound=True)
    summary = with_findings(saved, [hidden, bound], speedup_by_workers={1: 1.0, 32: 1.0})
    for text in shown(summary, capsys):
        assert "fixing it and two-phase XA commits (a guess) takes the speedup from 1.0x to 7.0x" in text
        assert re.search("(up to|at most) 1.03x", text)
        assert "XA commits (a guess)" in text
        assert not re.search(r"1\.0x (to|→) 1\.0x", text)


def test_commit_order_has_its_range_and_the_default_workers_are_kept(saved, capsys):
    limit = ReplicaLimit("commit-order", 6.0, 0.5, speedup_low=2.6, speedup_high=6.4)
    for text in shown(with_findings(saved, limits=[limit], recommended_workers=2), capsys):
        assert "6.0x (2.6x to 6.4x)" in text
        assert "Keep the default of 4 workers: 2 are enough" in text


def test_statements_stand_whole_at_the_margin_of_a_narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    arguments = ["analyze", SAMPLES / "after", "--schema", SAMPLES / "schema.sql"]
    lines = re.sub(r"\x1b\[[\d;]*m", "", cli(*arguments, "--all-steps").out).splitlines()
    (stream,) = cli(*arguments, "--format", "json").json["streams"]
    findings = [stream, *stream["causes"], *stream["replica_limits"]]
    wanted = [f"{step['sql']};" for found in findings for step in found["steps"] if step["sql"]]
    assert [line for line in lines if line in wanted] == wanted
    too_long = {line for line in lines if len(line) > 80 and not line.startswith(("    mysqlbinlog", "    mtsanalyze"))}
    assert too_long == {line for line in wanted if len(line) > 80} != set()
