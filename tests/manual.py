"""The code blocks of the README and the docs, and ways to run them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# A command that has one of these is run by the test that has that service.
SERVICES = ("spark://", "sc://", "s3://", "mysql://", "mysqlbinlog ")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    """Each with the output that the page shows for it, if any."""
    for language, text in re.findall(r"^```(sh|console|yaml)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        if language == "console":
            command, _, shown = text.removeprefix("$ ").partition("\n")
            yield command, shown
        else:
            lines = text.splitlines() if language == "sh" else re.findall(r"- (?:run: )?(mtsanalyze .*)", text)
            yield from ((line.partition("  #")[0].strip(), None) for line in lines)


def service_of(command):
    return next((service for service in SERVICES if service in command), None)


def in_shell(command, **environment):
    folders = [str(Path(sys.executable).parent), environment.get("PATH"), os.environ["PATH"]]
    variables = os.environ | environment | {"PATH": os.pathsep.join(filter(None, folders))}
    ran = subprocess.run(["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True, env=variables)
    assert ran.returncode == 0, (command, ran.stderr[-2000:])
    return ran.stdout


def copy_samples():
    shutil.copytree(ROOT / "sample_logs", "sample_logs", dirs_exist_ok=True)


def run_commands_for(service, stand_ins, **environment):
    """`stand_ins` has a loopback address for each host that the pages make up. Returns what each command prints."""
    copy_samples()
    chosen = [command for page in PAGES for command, _ in commands(page) if service_of(command) == service]
    printed = []
    for command in chosen:
        for made_up, real in stand_ins.items():
            command = command.replace(made_up, real)
        hosts = re.findall(r"(?:spark|sc|mysql)://(?:\w+@)?([\w.]+)", command) + re.findall(r" -h ([\w.]+)", command)
        assert set(hosts) <= {"127.0.0.1"}, command
        printed.append(in_shell(command, **environment))
    assert printed
    return printed
