"""A live source's tables reach the advice, and the saved analysis."""

import pytest

import mtsanalyze
from benchmarks.servers import Server

pytestmark = pytest.mark.services


def test_the_steps_name_the_tables_of_a_live_source():
    with Server("8.4.2") as server:
        server.run("CREATE DATABASE app", "CREATE TABLE app.audit (note INT)")
        first = server.rotate()
        server.run(*(f"INSERT INTO app.audit VALUES ({number})" for number in range(200)))
        url = f"mysql://root@127.0.0.1:{server.port}"
        live = mtsanalyze.analyze(url, out="out", range=mtsanalyze.Range(start_position=f"{first}:4")).summary
    for summary in live, mtsanalyze.analyze("out").summary:
        assert summary.settings.schema
        assert (summary.causes[0].cause, summary.causes[0].table) == ("no-primary-key", "app.audit")
        assert not summary.streams[0].definitions["app.audit"].has_primary_key
        assert not any("--schema" in step.text for step in summary.causes[0].steps)
