"""A cause's gain is what its fix gives: on logs whose timestamps the naive tracker wrote before and after that fix."""

import json
import random
from pathlib import Path

import pytest

import mtsanalyze
from mtsanalyze import Input, Source
from tests import reference
from tests.binlogs import Log
from tests.conftest import DATA, SAMPLES, cli, column, rows_of, summary_of


def shop(tables, transactions, folder, clients=6, per_log=None):
    """Writes logs and a schema. `tables` has each table's parent, or "keyless"; a row is (table, id, parent's id)."""
    definitions = []
    for name, parent in tables.items():
        keys = {None: ", PRIMARY KEY (id)", "keyless": ""}.get(parent)
        if keys is None:
            keys = f", PRIMARY KEY (id), CONSTRAINT to_{name} FOREIGN KEY (ref) REFERENCES {parent} (id)"
        definitions.append(f"CREATE TABLE {name} (id INT NOT NULL, ref INT NOT NULL{keys});")
    Path(folder).mkdir()
    Path(folder, "schema.sql").write_text("USE shop;\n" + "\n".join(definitions))
    per_log = per_log or len(transactions)
    for first in range(0, len(transactions), per_log):
        own = transactions[first : first + per_log]
        log = Log()
        for number, (rows, parent) in enumerate(zip(own, reference.write_set_clocks(tables, own), strict=True), 1):
            log.gtid(parent, number).query("BEGIN", connection=number % clients + 1)
            for table, *values in rows:
                log.pairs([values], f"shop.{table}", is_parent=table in tables.values())
            log.xid()
        log.write(Path(folder, f"binlog.{first // per_log + 1:06}"))
    return {"paths": folder, "input": Input(schema=Path(folder, "schema.sql"))}


def experiments(count=120):
    """Six clients each run a trial of one of two studies, note four things about it, and finish it."""
    chance = random.Random(1)
    running = {}
    transactions = []
    for trial in range(1, count + 1):
        steps = [[("trials", trial, trial % 2)]]
        steps += [[(table, 10 * trial + step, trial)] for step, table in enumerate(["params", "values_"] * 2)]
        running[trial] = [*steps, [("trials", trial, trial % 2)]]
        while len(running) == 6:
            chosen = chance.choice(sorted(running))
            transactions.append(running[chosen].pop(0))
            if not running[chosen]:
                del running[chosen]
    return transactions


def altered(statements, **options):
    Path("fix.sql").write_text("USE shop;\n" + ";\n".join(statements) + ";")
    return summary_of(**options, source=Source(alter="fix.sql"))


def statements_of(cause):
    return [step.sql for step in cause.steps if step.sql]


EXPERIMENTS = {"studies": None, "trials": "studies", "params": "trials", "values_": "trials"}


@pytest.mark.parametrize("per_log", [None, 250])
def test_foreign_keys_are_blamed_on_their_parent_and_dropped_together(per_log):
    work = experiments()
    before = shop(EXPERIMENTS, work, "before", per_log=per_log)
    cause = summary_of(**before).causes[0]
    assert (cause.cause, cause.table, cause.index) == ("foreign-key", "shop.trials", None)
    assert (cause.parents, cause.foreign_keys) == (["shop.trials"], {"shop.trials": ["to_trials"]})
    after = summary_of(**shop(dict.fromkeys(EXPERIMENTS), work, "after", per_log=per_log))
    assert cause.speedup_if_fixed == pytest.approx(after.speedup_at(32), rel=1e-4)
    assert altered(statements_of(cause), **before).speedup_at(32) == pytest.approx(cause.speedup_if_fixed, rel=1e-4)


def test_alter_tries_a_migration_that_does_harm():
    work = experiments(40)
    harmless = shop(dict.fromkeys(EXPERIMENTS), work, "before")
    Path("harm.sql").write_text(
        "".join(
            f"ALTER TABLE {name} ADD FOREIGN KEY (ref) REFERENCES {to} (id);" for name, to in EXPERIMENTS.items() if to
        )
    )
    recomputed = rows_of(**harmless, source=Source(alter="harm.sql"))
    assert column(recomputed, "last_committed") == reference.write_set_clocks(EXPERIMENTS, work)


def test_tables_that_gain_only_together_are_one_cause():
    """Their rows are all alike, which a new primary key would tell apart."""
    tables = {f"log{number}": "keyless" for number in range(8)}
    before = shop(tables, [[(f"log{number % 8}", 1, 1)] for number in range(800)], "before")
    (cause,) = summary_of(**before).causes
    assert (cause.cause, sorted(cause.tables)) == ("no-primary-key", [f"shop.{name}" for name in tables])
    after = shop(dict.fromkeys(tables), [[(f"log{number % 8}", number, 1)] for number in range(800)], "after")
    assert cause.speedup_if_fixed == pytest.approx(summary_of(**after).speedup_at(32), rel=1e-3)
    keys = [f"ALTER TABLE {table} ADD serial BIGINT AUTO_INCREMENT PRIMARY KEY" for table in cause.tables]
    assert altered(keys, **before).speedup_at(32) == pytest.approx(cause.speedup_if_fixed, rel=1e-3)


def test_a_third_hot_row_is_not_overlooked():
    work = [[("a", 1, 0), ("b", 1, 0), ("c", 1, 0)] for _ in range(400)]
    (cause,) = summary_of(**shop(dict.fromkeys("abc"), work, "logs")).causes
    assert (cause.cause, sorted(cause.tables)) == ("hot-row", ["shop.a", "shop.b", "shop.c"])


def test_causes_that_hide_each_other_are_one_step():
    work = [[("counter", 1, 0), ("audit", number, 0)] for number in range(600)]
    logs = shop({"counter": None, "audit": "keyless"}, work, "logs")
    summary = summary_of(**logs)
    assert [(cause.hidden, len(cause.behind)) for cause in summary.causes] == [(True, 1), (True, 1)]
    (step,) = summary.fix_order
    assert {step.cause, step.together_with[0].cause} == {"hot-row", "no-primary-key"}
    assert step.speedup == summary.causes[0].speedup_together > 25
    assert "1.0x to 1.0x" not in cli("analyze", "logs", "--schema", "logs/schema.sql").out


def test_without_a_schema_no_innocent_table_is_named():
    shop(EXPERIMENTS, experiments(), "children")
    assert {(cause.table, cause.certain) for cause in summary_of("children").causes} <= {
        ("shop.trials", False),
        (None, False),
    }
    shop({"orders": None, "audit": "keyless"}, [[("orders", n, 0), ("audit", n, 0)] for n in range(400)], "together")
    assert [(cause.table, cause.certain) for cause in summary_of("together").causes] == [(None, False)]


@pytest.mark.parametrize("with_schema", [True, False])
def test_explain_names_the_cause_that_analyze_does(corpus, with_schema):
    shop(EXPERIMENTS, experiments(), "small-logs", per_log=25)
    logs = {corpus / "causes" / case.name: corpus / "causes" / case.name for case in (DATA / "causes").iterdir()}
    logs |= {SAMPLES / "after": SAMPLES, Path("small-logs"): Path("small-logs")}
    compared = 0
    for folder, beside in logs.items():
        given = Input(schema=beside / "schema.sql" if with_schema else None)
        for cause in summary_of(folder, input=given).causes:
            if cause.first:
                place = f"{cause.first.file}:{cause.first.start_pos}"
                reason = mtsanalyze.explain(folder, position=place, input=given).reason
                assert (reason.cause, reason.table in [*cause.tables, None]) == (cause.cause, True), (folder, place)
                compared += 1
    assert compared >= len(logs)


def test_the_gain_of_write_sets_is_that_of_the_real_twin(corpus):
    folder = corpus / "twins/sessions"
    history = json.loads((folder / "about.json").read_text())["history_size"]
    options = {"input": Input(schema=folder / "schema.sql"), "source": Source(history_size=history)}
    real = summary_of(folder / "writeset").speedup_at(32)
    for policy, wanted in ("commit-order", "source-concurrency"), ("writeset-session", "session"):
        (cause,) = [cause for cause in summary_of(folder / policy, **options).causes if cause.cause == wanted]
        assert cause.speedup_if_fixed == pytest.approx(real, rel=0.02)


def test_commit_order_has_a_range_until_the_costs_are_known():
    (limit,) = summary_of(SAMPLES / "before").replica_limits
    as_it_is = summary_of(SAMPLES / "before").speedup_at(32)
    assert as_it_is <= limit.speedup_low < 1.1 * as_it_is < limit.speedup_if_lifted <= limit.speedup_high


@pytest.mark.parametrize(("count", "cause", "kind"), [(60, "hot-row", None), (300, "no-primary-key", "keyless")])
def test_the_number_of_tables_changes_no_figure(count, cause, kind):
    """Each table is written three times in a row. One table that takes all those writes is the reference."""

    def found(tables):
        work = [[(f"t{number % tables}", number, 0)] for number in range(count) for _ in range(3)]
        if kind:
            work = [[(table, number, 0)] for number, [(table, _, _)] in enumerate(work)]
        logs = shop({f"t{number}": kind for number in range(tables)}, work, f"logs{tables}")
        return summary_of(**logs).causes[0]

    one, many = found(1), found(count)
    assert (one.cause, many.cause) == (cause, cause)
    assert many.time_lost_share == pytest.approx(one.time_lost_share, abs=0.01)
    assert many.speedup_if_fixed == pytest.approx(one.speedup_if_fixed, rel=0.06)
    assert len(many.tables) >= 0.8 * count
    assert many.waits >= 0.8 * one.waits
