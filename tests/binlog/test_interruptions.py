"""Compiled code stops whenever it needs room or an answer, and is fed the same event again. Nothing may count twice."""

import random
import struct
from collections import Counter

import pytest

from mtsanalyze import Input, Source
from mtsanalyze.binlog.assembly import charsets, excerpts
from mtsanalyze.binlog.buffers.room import Full
from mtsanalyze.binlog.decoder import Decoder
from mtsanalyze.logs.find.catalogue import catalogue
from mtsanalyze.scan.rows import Remarks, Scan, in_order
from mtsanalyze.support.compiled.borrowing import borrow
from tests.binlogs import Log

ROOMS = ["tables", "databases", "default_databases", "gtids", "names", "mapped", "known"]
run_as_usual = Decoder.run


def starved(space, spare):
    """The same memory, with only so many free places in each array."""

    def codes(name):
        whole = getattr(space, name)
        return whole._replace(items=whole.items[: whole.used[0] + spare[name]])

    def names(whole, name):
        return whole._replace(ends=whole.ends[: whole.used[0] + 1 + spare[name]])

    maps = {name: getattr(space.maps, name)[: space.maps.used[name] + spare[name]] for name in ("mapped", "known")}
    return space._replace(
        **{name: codes(name) for name in ("tables", "databases", "default_databases")},
        gtids=names(space.gtids, "gtids"),
        dictionary=space.dictionary._replace(names=names(space.dictionary.names, "names")),
        maps=space.maps._replace(**maps),
        keys=space.keys._replace(found=space.keys.found[: 2 * space.state["keys_wanted"]]),
    )


class Interrupter:
    """At each event, it takes away all free room, the plans and the character sets, and gives them back bit by bit."""

    def __init__(self):
        self.raised = Counter()
        self._random = random.Random(1)
        self._spare = Counter()
        self._cursor = None
        self._is_crowded = False

    def attempt(self, decoder, step):
        if self._cursor != (decoder, decoder.space.state["cursor"]):
            self._cursor = decoder, decoder.space.state["cursor"]
            self._take_away(decoder)
        space = decoder.space
        waiting = space.excerpts.waiting
        if was_crowded := self._is_crowded:
            waiting.used[0] = len(space.excerpts.owners)
        try:
            step(borrow(starved(space, self._spare)))
        except Exception as stop:
            self.raised[type(stop).__name__] += 1
            self._is_crowded &= not isinstance(stop, excerpts.Crowded)
            if isinstance(stop, Full):
                self._spare[self._random.choice(ROOMS)] += 1
            raise
        finally:
            if was_crowded:
                waiting.used[0] = 0

    def _take_away(self, decoder):
        state = decoder.space.state
        decoder.describe()
        self._is_crowded = True
        self._spare.clear()
        state["keys_wanted"] = 0
        decoder.space.charsets.tables[:: charsets._TABLE_SIZE] = 0
        if state["statement_ended"]:
            decoder.planner._forget_all()


def rows_in(path):
    """With all columns, the key values, and the log's DDL followed."""
    scan = Scan.of(Input(show_values=True), Source(as_if="writeset"))
    with catalogue(path, scan.reading) as found:
        [stream] = found.streams
        batches = in_order(stream.name, stream.series(), scan, Remarks([]))
        return [row for batch in batches for row in batch.to_pylist()]


def check(path, monkeypatch):
    wanted = rows_in(path)
    interrupter = Interrupter()

    def run(decoder, step):
        run_as_usual(decoder, lambda _: interrupter.attempt(decoder, step))

    monkeypatch.setattr(Decoder, "run", run)
    assert rows_in(path) == wanted
    assert interrupter.raised["Full"] >= len(wanted) > 0
    return interrupter.raised


@pytest.mark.parametrize(
    "log",
    [
        "formats/5.7-anonymous-statement/*.000001",
        "formats/8.0-compressed/*.000001",
        "formats/8.0-minimal-image/*.000001",
        "formats/8.4-all-types/*.000001",
        "formats/8.4-tagged-gtid/*.000001",
        "text/8.4-rows-query-plain/*.txt",
    ],
)
def test_a_real_log(corpus, tmp_path, monkeypatch, log):
    path = next(corpus.glob(log))
    (tmp_path / path.name).write_bytes(path.read_bytes()[: 60_000 if path.suffix == ".txt" else 20_000])
    raised = check(tmp_path / path.name, monkeypatch)
    assert raised["Crowded"] and (raised["Question"] or "statement" in log)  # Statements need no plan.


def test_statements_on_several_tables_in_another_character_set(tmp_path, monkeypatch):
    latin1 = b"\0" + bytes(4) + b"\6\3std" + struct.pack("<B3H", 4, 8, 8, 255)
    log = Log()
    for number in range(1, 40, 2):
        log.gtid(0, number).query(f"CREATE TABLE é{number} (n INT)".encode("latin1"), status=latin1)
        log.gtid(0, number + 1).query("BEGIN").rows([1, 2], f"a{number}.t").update([1, 1, 1], [1, 2, 1], "b.t")
        log.query(f"UPDATE é{number}, b{number}, c SET n = 1".encode("latin1"), status=latin1, exec_time=1).xid()
    raised = check(log.write(tmp_path / "binlog.000001"), monkeypatch)
    assert raised.keys() == {"Full", "Crowded", "Question", "NeedsCharset"}
