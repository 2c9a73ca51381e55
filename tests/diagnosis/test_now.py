"""What a real replica cannot readily be made to show. tests/services/test_now.py stages the reasons themselves."""

from dataclasses import replace

import pytest

from mtsanalyze.diagnosis import now
from mtsanalyze.logs.live.channels import failure
from mtsanalyze.records.lag import Holder
from mtsanalyze.records.samples import ROW, Channel, LockWait, Observation, ServerWork, StatusSample, Worker

BEHIND = Channel(received=("binlog.000002", 900), applied=("binlog.000001", 4), seconds_behind=100)
BUSY = Worker(state="Applying batch of row changes (update)", connection=7, seconds=0.01)
CLIENT = Holder(42, "app", "web1", idle=True, seconds=60)


def judged(channel=BEHIND, workers=(BUSY,), waits=(), platform="self-managed", **more):
    samples = [
        StatusSample(seconds=at, channels=[channel], workers=list(workers), lock_waits=list(waits)) for at in range(6)
    ]
    seen = Observation(version="8.4.2", variables={"replica_parallel_workers": "4"}, began=0, samples=samples, **more)
    return now.of_replica(seen, 10, platform)


def said(found):
    return " ".join(step.text for step in found.steps)


@pytest.mark.parametrize(
    "change",
    [
        {"holders": (replace(CLIENT, user="system user"),)},
        {"holders": (Holder(42),)},
        {"holders": (CLIENT, replace(CLIENT, connection=43))},
        {"is_exact": False},
        {"scope": "COMMIT"},
    ],
)
def test_kill_is_named_only_for_one_client_that_is_known_to_be_in_the_way(change):
    wait = LockWait(waiter=7, scope=ROW, holders=(CLIENT,))
    assert "KILL 42" in said(judged(waits=[wait]))
    assert "CALL mysql.rds_kill(42)" in said(judged(waits=[wait], platform="rds"))
    found = judged(waits=[replace(wait, **change)])
    assert (found.reason, "KILL" in str(found)) == ("lock", False)


def test_a_wait_whose_holder_has_gone_is_not_a_lock():
    found = judged(waits=[LockWait(waiter=7, scope=ROW)])
    assert (found.reason, found.certain) == ("slow-apply", False)


def test_names_that_are_not_safe_to_paste_stay_out_of_statements():
    scanning = replace(BUSY, tables=(("app", "a\n; DROP"),))
    found = judged(workers=[scanning], work=ServerWork(rows_read=10**7, rows_changed=5))
    assert (found.reason, [step.sql for step in found.steps if step.sql]) == ("table-scan", [])
    assert "FOR CHANNEL 'it''s'" in said(judged(Channel(name="it's", applying=False)))
    assert "FOR CHANNEL" not in said(judged(Channel(name="a\\", applying=False)))


def test_azures_receiver_always_says_no():
    idle = Channel(receiver="No", seconds_behind=0, coordinator_state="Replica has read all relay log")
    assert judged(idle, workers=[]).reason == "receiver"
    assert judged(idle, workers=[], platform="azure").reason is None


def test_a_delayed_replica_that_is_further_behind_than_its_delay():
    assert judged(replace(BEHIND, delay=95, is_delaying=True)).reason == "delayed"
    assert judged(replace(BEHIND, delay=20)).reason == "slow-apply"


def test_nothing_is_taken_from_the_statement_in_an_error():
    message = "Error 'x' on query. Query: 'Could not execute Write_rows event on table secret.value;'"
    assert vars(failure(1064, message, show_values=False)) == {
        "number": 1064,
        "table": None,
        "gtid": None,
        "message": None,
    }


@pytest.mark.parametrize("state", ["", "Reading event from the relay log"])
@pytest.mark.parametrize("is_mysql_5_7", [True, False])
def test_only_5_7_commits_without_a_state_of_its_own(state, is_mysql_5_7):
    worker = Worker(state=state, connection=7, is_mysql_5_7=is_mysql_5_7)
    found = judged(workers=[worker], work=ServerWork(rows_changed=1))
    assert found.reason == ("replica-stall" if is_mysql_5_7 else "big-transaction")
    assert 'Its state is ""' not in str(found.evidence)


def test_a_start_is_named_for_one_channel_and_never_past_an_until():
    stopped = Channel(name="b", applying=False)
    assert "CALL mysql.rds_start_replication_for_channel('b')" in said(judged(stopped, platform="rds"))
    assert "START" not in said(judged(replace(stopped, has_until=True)))


def test_a_wait_for_a_semi_synchronous_replica_is_in_a_commit():
    found = judged(workers=[Worker(state="Waiting for semi-sync ACK from replica", connection=7, seconds=9)])
    assert (found.reason, "semi-synchronous" in said(found)) == ("replica-stall", True)
