"""An applier is one class and one row."""

from pathlib import Path

import numpy as np

from mtsanalyze.model import appliers
from mtsanalyze.model.appliers.interface import Applier
from mtsanalyze.model.replica.scheduler import Scheduler
from mtsanalyze.records import appliers as kinds
from tests.binlogs import independent, log_of
from tests.conftest import cli


class InPairs(Scheduler):
    def settle(self, load, limits, settled):
        settled[1:] = settled[0] + np.cumsum(load.work) / min(2, limits.workers)


class Paired(Applier):
    def __init__(self, piece, replica):
        super().__init__(piece, replica, "paired", InPairs())

    @classmethod
    def fits(cls, piece, replica):
        return True

    def notes(self):
        return {"{count} transactions ran in pairs.": len(self.piece)}


def test_a_new_applier_reaches_every_output(monkeypatch):
    monkeypatch.setattr(appliers, "APPLIERS", (Paired,))
    monkeypatch.setitem(kinds.APPLIERS, "paired", kinds.ApplierKind("paired", "a pair of workers"))
    log = log_of(independent(1200)).write(Path("binlog.000001"))
    summary = cli("analyze", log, "--format", "json").json
    assert (summary["applier"], summary["recommended_workers"], summary["recommended_speedup"]) == ("paired", 2, 2)
    assert summary["notes"] == ["1,200 transactions ran in pairs."]
    for command in ("analyze", log), ("whatif", log), ("explain", log, "--sequence-number", 5):
        assert "a pair of workers" in " ".join(cli(*command).out.split())
