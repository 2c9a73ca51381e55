"""The first screen's answers, for figures whose right answer is plain."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import mtsanalyze
from mtsanalyze.advice import steps
from mtsanalyze.records.summary import Calibration, Costs, Forecast, LiveReplica
from mtsanalyze.report import commands, outlook, wording
from tests.conftest import ROOT, SAMPLES, cli
from tests.report.test_output import Page

CALM = Forecast("binlog", 9, 10, 0.5, "2026-01-01T00:00:00Z", 6, 8, 0, 0, 1, None, {1: 2, 4: 1, 9: 0.5}, [])


@pytest.fixture(scope="module")
def analysis(saved):
    return mtsanalyze.load(saved / "after")


def judged(analysis, forecast=None, replica=None, present=None, **changes):
    stream = analysis.summary.streams[0]
    stream = replace(stream, forecast=forecast, present_forecast=present, recommended_workers=9, **changes)
    calibration = Calibration(Costs()) if forecast else None
    return steps.rebuilt(replace(analysis.summary, streams=[stream], calibration=calibration, replica=replica))


def answers(*arguments, **changes):
    summary = judged(*arguments, **changes)
    found = outlook.of(summary.streams[0], summary)
    return summary.risk, found.growth.word, found.action.word


def live(workers, running=True, lag=0, delay=0):
    return LiveReplica(workers, running, lag, None, 0, 0, {}, delay=delay)


FIX = "Deal with a hot row in shop.invoice_numbers"


@pytest.mark.parametrize(
    ("changes", "replica", "wanted"),
    [
        ({}, None, ("no", "About 6 times", "Nothing")),
        ({"headroom": 1000, "sustained_headroom": 900}, None, ("no", "Over 10 times", "Nothing")),
        ({"headroom": 1.2}, None, ("close", "About 20%", FIX)),
        ({"sustained_headroom": 1.3}, None, ("close", "About 30%", FIX)),
        ({"sustained_headroom": 0.8}, None, ("yes", "None", FIX)),
        ({"peak_lag_seconds": 40, "headroom": 0.6}, None, ("yes", "None", FIX)),
        ({}, live(16, lag=600), ("now", "About 6 times", FIX)),
        ({}, live(16, lag=600, delay=595), ("no", "About 6 times", "Nothing")),
        ({}, live(16, running=False), ("now", "About 6 times", "Get the replica applying again")),
    ],
)
def test_with_a_forecast(analysis, changes, replica, wanted):
    assert answers(analysis, replace(CALM, **changes), replica) == wanted


def test_the_answers_are_for_the_workers_that_the_replica_has(analysis):
    too_few = replace(CALM, workers=4, peak_lag_seconds=30, headroom=0.7)
    assert answers(analysis, CALM, live(4), too_few) == ("yes", "None", "Run 9 workers")
    summary = judged(analysis, CALM, None, too_few)
    assert "the default of 4 workers" in outlook.of(summary.streams[0], summary).headline


def test_an_accepted_finding_or_a_small_gain_or_an_event_does_not_lead(analysis):
    hot, keyless = analysis.summary.streams[0].causes
    assert keyless.speedup_if_fixed < 1.1 * analysis.summary.speedup_at(32)
    for causes in [keyless], [replace(hot, accepted=True), keyless], [replace(hot, is_event=True), keyless]:
        summary = judged(analysis, causes=causes, replica=live(32))
        assert answers(analysis, causes=causes, replica=live(32))[2] == "Nothing for now"
        assert "main limit" not in wording.obstacle(summary.streams[0], summary)


def test_the_command_on_the_first_screen_answers_the_questions(corpus):
    case = corpus / "lag/table-scan"
    page = Page(mtsanalyze.report(mtsanalyze.analyze(case / "source"))).text
    command = re.search(r"mtsanalyze (analyze .*)", page)[1].replace("REPLICA_LOGS", str(case / "replica"))
    assert cli(*shlex.split(command), "--max-lag", 1).code == 0
    page = Page(Path("report.html").read_text()).text
    assert "Are we at risk?YesWith the 4 workers that it has" in page.replace("\n", "")  # it did fall 7.6 s behind
    assert "app_store.stock" in page.partition("What each table costs")[2][:500]


def test_what_is_not_known_is_not_guessed(analysis):
    risk, growth, action = answers(analysis)
    assert (risk, growth.startswith("It must apply"), action) == ("unknown", True, FIX)
    assert answers(analysis, CALM, transactions=20) == ("unknown", "No estimate", "Analyze more logs")


def test_a_fleets_page_counts_the_streams_at_risk(analysis):
    stream = analysis.summary.streams[0]
    forecasts = [CALM, replace(CALM, peak_lag_seconds=40), None, None, None]
    streams = [replace(stream, name=f"db{at}", forecast=made, need=at + 1) for at, made in enumerate(forecasts)]
    streams += [replace(stream, name=f"idle{at}", transactions=0, need=9) for at in range(4)]
    streams = [replace(each, timeline=[], lanes=[]) for each in streams]  # quick to draw
    page = mtsanalyze.report(replace(analysis.summary, streams=streams, calibration=Calibration(Costs())))
    assert "At risk: 1 of 9 streams" in page


def test_with_nothing_to_fix(analysis):
    healthy = {"causes": [], "replica_limits": [], "replica": live(32)}
    assert answers(analysis, CALM, **healthy)[2] == "Nothing"
    assert answers(analysis, replace(CALM, headroom=1.1), **healthy)[2] == "Use a faster replica, or write less"


@pytest.mark.parametrize(
    ("version", "option"), [("8.4.2", "--replica-log"), ("5.7.20", "--measured"), ("10.11.6-MariaDB", "--measured")]
)
def test_the_command_that_finds_out_suits_the_server(analysis, version, option):
    stream = replace(analysis.summary.streams[0], server_version=version)
    (command,) = commands.to_calibrate(stream, analysis.summary, analysis.log_paths).statements
    assert shlex.split(command)[:4] == ["mtsanalyze", "analyze", str(SAMPLES / "after"), option]


def test_matplotlib_is_silent_without_a_home_and_under_a_notebook(saved, tmp_path):
    (tmp_path / "file").touch()
    unusual = {"MPLCONFIGDIR": str(tmp_path / "file/folder"), "MPLBACKEND": "inline", "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "mtsanalyze", "compare", saved / "before", saved / "after", "--html", "c.html"]
    ran = subprocess.run(command, capture_output=True, text=True, env=os.environ | unusual)
    assert (ran.returncode, ran.stderr) == (0, "")
