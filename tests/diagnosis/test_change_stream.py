"""A mock of a replica with the Change Stream Applier, after MySQL 26.7's manual and source. None could be run."""

import re

import pytest

from mtsanalyze.diagnosis import now
from mtsanalyze.logs.live import channels, sampling
from mtsanalyze.records.settings import Filters, Input

GTID = "3e11fa47-71ca-11e1-9e33-c80aa9429562:23"
STATUS = {
    "Channel_Name": "new",
    "Source_Server_Id": 1,
    "Source_Host": "127.0.0.1",
    "Source_Port": 3306,
    "Replica_IO_Running": "Yes",
    "Replica_SQL_Running": "Yes",
    "Source_Log_File": "binlog.000009",
    "Read_Source_Log_Pos": 900,
    "Relay_Source_Log_File": "INVALID",  # nothing moves its position
    "Exec_Source_Log_Pos": 0,
    "Seconds_Behind_Source": 4000,
    "Replica_SQL_Running_State": "Replica has read all relay log; waiting for more updates",
    "Until_Condition": "None",
    "Last_SQL_Errno": 0,
    "Last_SQL_Error": "",
    "Last_IO_Errno": 0,
    "Last_IO_Error": "",
    **{f"Replicate_{rule}": "" for rule in vars(Filters())},
}
CLASSIC = {"Channel_Name": "old", "Relay_Source_Log_File": "binlog.000009", "Exec_Source_Log_Pos": 900}
POOL_THREAD = {"channel": "new", "id": None, "state": "Thread pool worker: wait for task.", "statement": None}


class Replica:
    server_version = "26.7.0"

    def __init__(self, statuses):
        self.asked = []
        self._answers = {
            "SHOW REPLICA STATUS": statuses,
            "AS now": [{"now": 0}],
            "replication_applier_configuration": [{"channel": "new", "workers": 12}],
            "status_by_worker JOIN": [POOL_THREAD] * 12,
        }

    def query(self, statement):
        self.asked.append(statement)
        return next((rows for words, rows in self._answers.items() if words in statement), [])

    def variables(self, *_):
        return {"performance_schema": "ON", "replica_parallel_workers": "4"}

    def close(self):
        pass


@pytest.fixture
def observed(monkeypatch):
    def observe(*changes):
        replica = Replica([STATUS | change for change in changes])
        monkeypatch.setattr(sampling, "Connection", lambda _: replica)
        monkeypatch.setattr(sampling, "SAMPLE_SECONDS", 0.1)
        return sampling.observe("mysql://mock@127.0.0.1", Input()), replica.asked

    return observe


def test_it_is_recognised_and_not_judged(observed):
    seen, asked = observed({})
    found = now.of_replica(seen, 10, "self-managed")
    assert (found.reason, found.certain, found.lag_seconds, found.workers, found.steps) == (None, False, None, 12, [])
    assert "not modelled" in found.title
    assert not re.search("status_by_worker", " ".join(asked))  # each row would take the applier's lock
    settings = channels.settings_of(seen, "new")
    assert (settings.applier_version, settings.workers) == (2, 12)


def test_its_threads_do_not_count_for_another_channel(observed):
    seen, _ = observed({}, CLASSIC | {"Seconds_Behind_Source": 0})
    found = now.of_replica(seen, 10, "self-managed")
    assert (found.channel, found.evidence[-1]) == ("new", "On channel 'old': The replica is keeping up.")
    assert (channels.settings_of(seen, "old").applier_version, channels.settings_of(seen, "old").workers) == (1, 4)


def test_its_failure_names_the_transaction(observed):
    message = f"Change Stream Applier channel stopped because of error(s): Job '{GTID}' failed. See error log."
    seen, _ = observed({"Replica_SQL_Running": "No", "Last_SQL_Errno": 1062, "Last_SQL_Error": message})
    found = now.of_replica(seen, 10, "self-managed")
    assert (found.reason, found.error_number, found.gtid) == ("applier-stopped", 1062, GTID)
