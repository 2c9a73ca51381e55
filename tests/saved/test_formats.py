"""What earlier versions saved opens whole, and can be continued."""

import json
import os
import tarfile
from pathlib import Path

import pandas
import pyarrow.parquet as pq
import pytest

import mtsanalyze
from mtsanalyze import Input, Measurement, Range, Replica, Source
from mtsanalyze.records.columns import SAVED_COLUMNS
from mtsanalyze.records.summary import Calibration, Costs
from mtsanalyze.records.versions import FORMAT_VERSION, MODEL_VERSION
from mtsanalyze.saved.documents import to_json
from tests.conftest import DATA, SAMPLES, cli, summary_of
from tests.saved.test_saving import write_log

SCHEMA = Input(schema="schema.sql")
# The analyses in each format's runs.tar.xz, with the options that they were made with.
RUNS = {
    "plain": {},
    "range": {"range": Range(start_position=1000)},
    "calibrated": {"replica": Replica(measured=[Measurement(1, 2.0)])},
    "schema": {"input": SCHEMA},
    "as-if": {"input": SCHEMA, "source": Source("writeset-session", 60)},
}
HISTORIES = {"history": {}, "as-if-history": {"input": SCHEMA, "source": Source("writeset")}}


@pytest.fixture(params=[1, 2], ids=["format 1", "format 2"])
def version(request):
    """Unpack four logs with their times of change, and the analyses that a release saved of them."""
    with tarfile.open(DATA / f"saved/{request.param}/runs.tar.xz") as archive:
        archive.extractall(filter="data")
    return request.param


def replica_as_the_rows_show(version):
    """Format 1 did not save which rows are inserts, as all of these are, so they get no discount as cached."""
    costs = Costs(cached=1.0) if version == 1 else Costs()
    Path("costs.json").write_text(to_json(Calibration(costs)))
    return Replica(calibration="costs.json")


def figures(summary):
    return summary.transactions, summary.bytes, summary.max_parallelism, summary.curve, summary.streams[0].timeline


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_version_stays_readable(version):
    folder = DATA / "saved" / str(version)
    log = SAMPLES / "after/binlog.000003"
    analysis = mtsanalyze.load(folder / "analysis")
    assert analysis.summary.format_version == version
    assert analysis.to_pandas().shape == (678, len(SAVED_COLUMNS))
    assert "shop.invoice_numbers" in mtsanalyze.report(analysis)
    again = summary_of(folder / "analysis")
    assert again.model_version == MODEL_VERSION
    assert figures(again)[:3] == figures(analysis.summary)[:3]
    assert (again.curve == analysis.summary.curve) == (version > 1)
    assert (again.causes[0].cause, again.causes[0].table) == ("hot-row", "shop.invoice_numbers")
    calibrated = summary_of(folder / "analysis", replica=Replica(calibration=folder / "calibration.json"))
    assert calibrated.curve[0].seconds > 0
    assert calibrated.calibration.costs.cached == (1.0 if version == 1 else 0.4)
    verdict = mtsanalyze.gate(log, baseline=folder / "baseline.json")
    assert (verdict.verdict, verdict.checks[0].value) == ("pass", 0)
    assert ["--update-baseline" in note for note in verdict.notes] == [True]
    assert ("another version of the model" in verdict.notes[0]) == (version == 1)


@pytest.mark.parametrize("name", RUNS)
def test_an_old_analysis_is_modelled_as_today_and_continued_as_a_fresh_one(version, name):
    options = RUNS[name]
    if name != "calibrated":  # its costs were fitted to the model of its day
        fresh = summary_of("logs", **options, replica=replica_as_the_rows_show(version))
        assert summary_of(name).speedup_by_workers == fresh.speedup_by_workers
    write_log(Path("logs"), 5)
    continued = mtsanalyze.analyze("logs", out=name, **options)
    assert continued.summary == summary_of("logs", **options)
    assert mtsanalyze.analyze("logs", out=name, **options).logs_read == 0
    assert json.loads(Path(name, "state.json").read_text())["format_version"] == FORMAT_VERSION


@pytest.mark.parametrize("name", HISTORIES)
def test_an_old_history_keeps_its_purged_logs(version, name):
    options = HISTORIES[name]
    whole = summary_of("logs", **options)
    for number in 1, 2:
        os.unlink(f"logs/binlog.00000{number}")
    cli("analyze", "logs", "--out", name, "--as-if", "old-commit-order").refused("purged", "--as-if")
    continued = mtsanalyze.analyze("logs", out=name, **options)
    assert continued.logs_read == 2
    assert figures(continued.summary)[:3] == figures(whole)[:3]
    assert continued.summary.model_version == MODEL_VERSION
    assert version == 1 or continued.summary == whole
    assert any("format 1" in warning for warning in continued.summary.warnings) == (version == 1)
    assert mtsanalyze.analyze("logs", out=name, **options).logs_read == 0
    # Readers take a folder's columns from one of its parts, so every part must have them all.
    assert {tuple(pq.read_schema(part).names) for part in Path(name, "transactions").iterdir()} == {SAVED_COLUMNS}
    assert len(pandas.read_parquet(Path(name, "transactions"))) == whole.transactions


@pytest.mark.parametrize("version", [2], indirect=True)
def test_a_format_1_history_that_format_2_continued_leaves_the_first_model(version):
    assert mtsanalyze.load("continued").summary.model_version == 1
    assert mtsanalyze.analyze("logs", out="continued").summary == summary_of("logs")


def test_an_old_analysis_can_be_modelled_in_place_before_it_is_continued(version):
    replica = Replica(max_workers=4)
    mtsanalyze.analyze("history", out="history", replica=replica)
    os.unlink("logs/binlog.000001")
    assert mtsanalyze.analyze("logs", out="history", replica=replica).summary.files == 4
