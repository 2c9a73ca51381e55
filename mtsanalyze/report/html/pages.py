"""The report and the comparison."""

import base64
import hashlib
from collections.abc import Mapping
from pathlib import Path

import jinja2
from markupsafe import Markup

from mtsanalyze.advice import risk, steps
from mtsanalyze.records.results import Comparison
from mtsanalyze.records.summary import Summary
from mtsanalyze.report import commands, outlook, ticket, wording, writers
from mtsanalyze.report.html import charts
from mtsanalyze.report.html.canvas import Canvas
from mtsanalyze.support.plain_text import plain
from mtsanalyze.version import __version__

STREAM_SECTIONS = (
    "answer",
    "outlook",
    "setup",
    "causes",
    "costs",
    "curve",
    "lag",
    "timeline",
    "distribution",
    "lanes",
    "stalls",
    "tables",
    "files",
)
COMPARISON_SECTIONS = ("change", "changed_tables", "both_curves")
_DRAWN_STREAMS = 4  # drawing takes about a second for each
_TEMPLATES = Path(__file__).with_name("templates")


def report_page(summary: Summary, log_paths: Mapping[tuple[str, str], str]) -> str:
    summary = steps.rebuilt(summary)
    streams = risk.by_urgency(summary.streams)
    context = {"summary": summary, "settings": summary.settings, "streams": streams, "drawn": streams[:_DRAWN_STREAMS]}
    return render("report.html", **context, log_paths=log_paths, sections=STREAM_SECTIONS)


def comparison_page(compared: Comparison) -> str:
    return render("comparison.html", compared=compared, sections=COMPARISON_SECTIONS)


def render(template: str, **context: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: plain(value) if type(value) is str else value,
    )
    script = "".join((_TEMPLATES / name).read_text("utf-8") for name in ("sort.js", "copy.js"))
    environment.globals |= {
        "say": wording,
        "charts": charts,
        "commands": commands,
        "outlook": outlook,
        "risk": risk,
        "tickets": ticket,
        "writers": writers,
        "canvas": Canvas(),
        "version": __version__,
    }
    return environment.get_template(template).render(
        **context,
        style=Markup((_TEMPLATES / "style.css").read_text("utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
