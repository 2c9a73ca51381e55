"""The CI jobs in integrations/ pass their linters, and their shell steps run as the runners would run them."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

import mtsanalyze
from benchmarks import tools
from benchmarks.servers import Server
from tests.conftest import ROOT, SAMPLES

INTEGRATIONS = ROOT / "integrations"
ACTION = INTEGRATIONS / "github/action.yml"
WORKFLOW = INTEGRATIONS / "github/replication.yml"
PIPELINE = INTEGRATIONS / "gitlab/replication.yml"
MIGRATIONS = INTEGRATIONS / "gitlab/migrations.yml"
BASELINE = "replication-baseline.json"
PREPARED, WRITTEN = 300, 600

LOAD_TEST = f"""#!{sys.executable}
import os, sys, pymysql
server = pymysql.connect(
    host=os.environ["DB_HOST"], port=int(os.environ["DB_PORT"]), user="root", password=os.environ["MYSQL_PWD"],
    autocommit=True,
)
run = server.cursor().execute
if sys.argv[1] == "prepare":
    run("CREATE DATABASE IF NOT EXISTS app")
    run("CREATE TABLE IF NOT EXISTS app.items (id SERIAL PRIMARY KEY, n INT)")
for n in range({PREPARED} if sys.argv[1] == "prepare" else {WRITTEN}):
    is_hot = sys.argv[1] == "run" and "HOT" in os.environ
    run("UPDATE app.items SET n = n + 1 WHERE id = 1" if is_hot else "INSERT INTO app.items (n) VALUES (0)")
"""


def loaded(path):
    return yaml.load(path.read_text(), yaml.BaseLoader)


def succeeds(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def bash(script, environment):
    """The installed program finds its dependencies and its compiled code where the tests have them."""
    libraries = os.pathsep.join([str(ROOT), sysconfig.get_path("purelib")])
    variables = os.environ | {"PYTHONPATH": libraries, "PYTHON": sys.executable} | environment
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    return subprocess.run(command, env=variables, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


class GitHub:
    """Runs `run` steps and local actions. The others need GitHub itself, and are passed over."""

    def __init__(self, temp, **environment):
        self.log = ""
        self.environment = {"RUNNER_TEMP": str(temp), "GITHUB_ACTIONS": "true", **environment}

    def steps(self, steps, inputs, environment):
        context = {f"inputs.{name}": value for name, value in inputs.items()}
        context |= {f"env.{name}": value for name, value in environment.items()}
        context["steps.python.outputs.python-path"] = sys.executable
        for step in steps:
            code, outputs = 0, {}
            if "run" in step:
                code, outputs = self.shell(step["run"], environment | self.filled(step.get("env", {}), context))
            elif step["uses"].startswith("./"):
                code, outputs = self.action(Path(step["uses"]), self.filled(step["with"], context), environment)
            context |= {f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()}
            if code:
                break
        return code, context

    def action(self, folder, given, environment):
        action = loaded(folder / "action.yml")
        inputs = {name: each.get("default") for name, each in action["inputs"].items()} | given
        environment = environment | {"GITHUB_ACTION_PATH": str(folder.absolute())}
        code, context = self.steps(action["runs"]["steps"], inputs, environment)
        return code, self.filled({name: each["value"] for name, each in action["outputs"].items()}, context)

    def shell(self, script, environment):
        outputs = Path("outputs")
        outputs.write_text("")
        ran = bash(script, self.environment | environment | {"GITHUB_OUTPUT": str(outputs.absolute())})
        self.log += ran.stdout
        return ran.returncode, dict(line.split("=", 1) for line in outputs.read_text().splitlines())

    def filled(self, values, context):
        def value(found):
            assert found[1] in context, self.log
            return context[found[1]]

        return {name: re.sub(r"\$\{\{ (.*?) }}", value, text) for name, text in values.items()}


@pytest.fixture(scope="module")
def analyzer(tmp_path_factory):
    """A user's own copy of this repository."""
    folder = tmp_path_factory.mktemp("analyzer")
    for name in "mtsanalyze", "integrations":
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, folder)
    git = "git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false"
    succeeds("sh", "-c", f"{git} init -q && {git} add . && {git} commit -qm copy", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def runner_temp(tmp_path_factory):
    """Shared, as a cache would have it."""
    return tmp_path_factory.mktemp("runner")


@pytest.fixture
def project(analyzer):
    Path("load-test").write_text(LOAD_TEST)
    Path("load-test").chmod(0o755)
    Path(".mtsanalyze").symlink_to(analyzer)


def test_the_linters_accept_them(project):
    linters = tools.actionlint_prefix() / "bin"
    Path(".git").mkdir()
    Path(".github/workflows").mkdir(parents=True)
    shutil.copy(WORKFLOW, ".github/workflows")
    succeeds(linters / "actionlint", "-shellcheck", linters / "shellcheck")
    for schema, path in ("github-actions", ACTION), ("github-workflows", WORKFLOW), ("gitlab-ci", PIPELINE):
        more = [MIGRATIONS] if path == PIPELINE else []
        succeeds(sys.executable, "-m", "check_jsonschema", "--builtin-schema", f"vendor.{schema}", path, *more)
    succeeds(linters / "shellcheck", INTEGRATIONS / "install.sh")
    scripts = [step["run"] for step in loaded(ACTION)["runs"]["steps"] if "run" in step]
    for script in *scripts, "\n".join(loaded(PIPELINE)["replication"]["script"]):
        succeeds(linters / "shellcheck", "--shell=bash", "-", input=script)


def test_the_action_writes_a_missing_baseline_and_then_judges(project, runner_temp, saved):
    def judged(logs, **inputs):
        github = GitHub(runner_temp, GITHUB_STEP_SUMMARY="summary.md")
        code, outputs = github.action(Path(".mtsanalyze/integrations/github"), {"logs": f"{logs}\n"} | inputs, {})
        return (code, outputs["verdict"]), github.log

    shutil.copytree(saved / "after", "-a $(touch injected)")
    outcome, log = judged(saved / "before")
    assert (outcome, "::warning" in log) == ((0, "baseline-written"), True)
    outcome, log = judged("-a $(touch injected)", options="--workers 16\n--junit gate.xml")
    assert (outcome, "already installed" in log, "at 16 workers" in log) == ((1, "regression"), True, True)
    assert "invoice" in Path("summary.md").read_text()
    assert (Path("gate.xml").exists(), Path("injected").exists()) == (True, False)
    assert judged("nowhere")[0] == (2, "no-verdict")
    assert judged(saved / "after", **{"update-baseline": "true"})[0] == (0, "baseline-written")
    assert judged(saved / "after")[0] == (0, "pass")


def test_the_action_and_the_gitlab_job_judge_migrations(project, analyzer, runner_temp):
    sizes = {"MTSANALYZE_TABLE_ROWS": "shop.orders=50000000"}
    mtsanalyze.gate(
        SAMPLES / "before",
        baseline="production.json",
        update_baseline=True,
        input=mtsanalyze.Input(schema=SAMPLES / "schema.sql"),
    )
    Path("add a note.sql").write_text("ALTER TABLE shop.orders ADD remark TEXT;\n")
    Path("rebuild.sql").write_text("-- Reclaim the space.\nALTER TABLE shop.orders FORCE;\n")

    def judged(*files):
        github = GitHub(runner_temp, GITHUB_STEP_SUMMARY="summary.md", **sizes)
        inputs = {"migrations": "\n".join(files), "baseline": "production.json"}
        code, outputs = github.action(Path(".mtsanalyze/integrations/github"), inputs, {})
        return code, outputs["verdict"], "::error file=rebuild.sql,line=2" in github.log

    assert judged("add a note.sql") == (0, "pass", False)
    assert judged("add a note.sql", "rebuild.sql") == (1, "regression", True)

    job = loaded(MIGRATIONS)["migrations"]
    Path("print-migrations").write_text("#!/bin/sh\ncat rebuild.sql\n")
    Path("print-migrations").chmod(0o755)
    Path(".mtsanalyze").unlink()
    shutil.copytree(runner_temp / "mtsanalyze", *job["cache"]["paths"], symlinks=True)
    ran = bash("\n".join(job["script"]), {"ANALYZER_URL": analyzer.as_uri(), "ANALYZER_REF": "HEAD", **sizes})
    assert ran.returncode == 1, ran.stdout
    for page, place in ("summary.md", "rebuild.sql:2"), ("migrations.md", "release.sql:2"):
        assert re.search(rf"{place}.*stand still for about \d.*pt-online-schema-change", Path(page).read_text())


def test_a_baseline_from_the_github_workflow_fails_a_hot_row_on_gitlab(project, analyzer, runner_temp):
    with Server("8.4.2") as server:
        server.run("ALTER USER root@localhost IDENTIFIED BY 'ci'")
        address = {"DB_HOST": "127.0.0.1", "DB_PORT": str(server.port)}

        job = loaded(WORKFLOW)["jobs"]["gate"]
        github = GitHub(runner_temp, PATH=f"{os.environ['PATH']}:{Path(server.program('mysql')).parent}")
        code, context = github.steps(job["steps"], {"update-baseline": ""}, job["env"] | address)
        assert (code, context["steps.gate.outputs.verdict"]) == (0, "baseline-written"), github.log
        written = mtsanalyze.load(BASELINE).summary
        assert written.transactions == WRITTEN
        assert written.workload.writers[0].statement == "INSERT INTO app.items (n) VALUES (...)"

        job = loaded(PIPELINE)["replication"]
        server.settings |= dict(option.removeprefix("--").split("=") for option in job["services"][0]["command"])
        server.restart()
        Path(".mtsanalyze").unlink()
        shutil.copytree(runner_temp / "mtsanalyze", *job["cache"]["paths"], symlinks=True)
        source = {"ANALYZER_URL": analyzer.as_uri(), "ANALYZER_REF": "HEAD"}
        variables = job["variables"] | address | source
        ran = bash("\n".join(job["script"]), variables | {"HOT": "1"})
        assert (ran.returncode, "already installed" in ran.stdout) == (1, True), ran.stdout
        failure = ElementTree.parse("gate.xml").find(".//failure").text
        assert "hot row in app.items" in failure
        assert "UPDATE app.items SET n = n + ? WHERE id = ?" in failure

        # The last step again, by hand and without a baseline. Java's part was seen above, so `echo` stands in for it.
        Path(".mtsanalyze/installed/bin/mtsanalyze").write_text('#!/bin/sh\necho "$@"')
        by_hand = bash(job["script"][-1], variables | loaded(PIPELINE)["replication-baseline"]["variables"])
        assert "--update-baseline" in by_hand.stdout
        Path(BASELINE).unlink()
        ran = bash(job["script"][-1], variables)
        assert (str(ran.returncode), "--update-baseline" in ran.stdout) == (job["allow_failure"]["exit_codes"], True)


def test_compiled_code_survives_a_cache_that_keeps_no_file_times(analyzer, runner_temp):
    folder = runner_temp / "mtsanalyze"
    assert bash(f"sh {analyzer}/integrations/install.sh {folder}", {}).returncode == 0
    small_kernel = "from mtsanalyze.binlog.columns import _find_most as k; k.compile('(i8[:], i8[:], i8[:], i8[:])')"
    libraries = os.pathsep.join([str(*folder.glob("lib/*/site-packages")), sysconfig.get_path("purelib")])
    run = {
        "args": [folder / "bin/python", "-c", small_kernel],
        "env": {"PYTHONPATH": libraries},
    }

    def compiled():
        return {(path.name, path.stat().st_ino) for path in folder.rglob("*.nbc")}

    subprocess.run(**run, check=True)
    assert any("find_most" in name for name, _ in compiled())
    shutil.move(folder, "archive")
    shutil.copytree("archive", folder, symlinks=True, copy_function=shutil.copy)
    restored = compiled()
    subprocess.run(**run, check=True)
    assert compiled() == restored


def test_the_cache_key_follows_the_source_and_other_folders_are_spared(analyzer):
    shutil.copytree(analyzer, "copy", ignore=shutil.ignore_patterns(".git", "build"))
    keys = [bash(f"sh {folder}/integrations/install.sh --key", {}).stdout for folder in (analyzer, "copy")]
    with open("copy/mtsanalyze/version.py", "a") as source:
        source.write("# changed\n")
    assert keys[0] == keys[1] != bash("sh copy/integrations/install.sh --key", {}).stdout
    assert bash("sh copy/integrations/install.sh copy", {}).returncode == 2
    assert Path("copy/LICENSE").exists()
