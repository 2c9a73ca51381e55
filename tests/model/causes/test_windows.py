"""A large piece's gains are priced on windows. They must stay close to those that are priced on all of it."""

import random

import pytest

from mtsanalyze.model.causes import windows
from tests.conftest import cli, summary_of
from tests.model.causes.test_gains import shop

TABLES = {
    **dict.fromkeys(["events", "counter", "stock", "archive", "orders"]),
    "audit": "keyless",
    "lines_": "orders",
}


def bursts(seed, count):
    """Each of four causes comes in bursts of its own length and strength, and a few transactions are huge."""
    luck = random.Random(seed)
    writes = [
        lambda number: [("counter", 1, 0)],
        lambda number: [("stock", luck.randrange(12), 0)],
        lambda number: [("audit", number, 0)],
        lambda number: [("orders", number, 0), ("lines_", number, number)],
    ]
    work = [[("events", number, 0)] for number in range(count)]
    for write in writes:
        length, share = luck.choice([100, 700, 5000]), luck.choice([0.1, 0.3, 1])
        for _ in range(max(1, round(count * luck.choice([0.01, 0.05, 0.2]) / length))):
            first = luck.randrange(count - length)
            for number in range(first, first + length):
                work[number] += write(number) if luck.random() < share else []
    for number in luck.sample(range(count), 3):
        work[number] = [("archive", 2000 * number + row, 0) for row in range(luck.randint(300, 2000))]
    return work


def gains(summary):
    figures = {(cause.cause, cause.table): cause.speedup_if_fixed for cause in summary.causes}
    return figures | {("together", place): fix.speedup for place, fix in enumerate(summary.fix_order)}


def on_windows_and_whole(logs, monkeypatch):
    sampled = summary_of(**logs)
    with monkeypatch.context() as patch:
        patch.setattr(windows, "MOST_SAMPLED", 0)
        return sampled, summary_of(**logs)


def test_gains_stay_within_three_percent_and_keep_their_order(monkeypatch):
    logs = shop(TABLES, bursts(1, 80_000), "logs")
    sampled, whole = on_windows_and_whole(logs, monkeypatch)
    assert (sampled.gains_are_sampled, whole.gains_are_sampled) == (True, False)
    assert len(whole.causes) >= 4
    assert list(gains(sampled)) == list(gains(whole))
    assert gains(sampled) == pytest.approx(gains(whole), rel=0.03)
    assert sampled.curve == whole.curve
    assert [cause.waits for cause in sampled.causes] == [cause.waits for cause in whole.causes]
    assert "estimates from a sample" in cli("analyze", "logs").out


def test_a_small_log_is_priced_whole():
    summary = summary_of(**shop(TABLES, bursts(1, 6000), "logs"))
    assert (bool(summary.causes), summary.gains_are_sampled) == (True, False)
