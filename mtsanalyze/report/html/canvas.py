"""matplotlib figures as inline SVG that takes its colours and font from the page."""

import io
import itertools
import re
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

# Stand-ins, each replaced by the style sheet's variable of that name.
_COLOURS = {
    name: f"#0101{number:02x}"
    for number, name in enumerate(("ink", "muted", "grid", "main", "second", "third", "card"), 1)
}
INK, MUTED, GRID, MAIN, SECOND, THIRD, CARD = _COLOURS.values()

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mtsanalyze",
    "text.parse_math": False,
    "font.size": 9.5,
    "timezone": "UTC",
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "axes.edgecolor": GRID,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": GRID,
    "grid.linewidth": 0.7,
    "ytick.left": False,
    "legend.frameon": False,
    "lines.linewidth": 2,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titlecolor": MUTED,
}
_WIDTHS = {"wide": 9.6, "narrow": 3.7}
_MARGINS = 0.5, 0.15, 0.5, 0.3  # left, right, bottom and top, in inches

Draw = Callable[[Figure, bool], None]  # its second argument says that the figure is for a phone


class Canvas:
    """Each page has its own, so that no two of its elements share an id."""

    def __init__(self) -> None:
        self._numbers = itertools.count(1)

    def chart(self, draw: Draw, label: str, height: float = 3.0) -> Markup:
        """Drawn twice, since text scaled down to a phone cannot be read."""
        drawn = (
            Markup('<div class="chart {}" role="img" aria-label="{}">{}</div>').format(
                kind, label, self._svg(draw, kind, height)
            )
            for kind in _WIDTHS
        )
        return Markup("").join(drawn)

    def _svg(self, draw: Draw, kind: str, height: float) -> Markup:
        width = _WIDTHS[kind]
        left, right, bottom, top = _MARGINS
        text = io.StringIO()
        with (
            matplotlib.rc_context({**matplotlib.rcParamsDefault, **_STYLE, "backend": "svg"}),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")  # about glyphs that only the browser's fonts will need
            figure = Figure((width, height))
            figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height, hspace=0.35)
            draw(figure, kind == "narrow")
            FigureCanvasSVG(figure)
            figure.savefig(
                text, format="svg", transparent=True, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
            )
        svg = re.sub(
            r"<style.*?</style>|<!--.*?-->", "", text.getvalue()[text.getvalue().index("<svg") :], flags=re.DOTALL
        )
        return Markup(_themed(svg, f"c{next(self._numbers)}"))


def _themed(svg: str, prefix: str) -> str:
    def tag(found: re.Match[str]) -> str:
        text = re.sub(r' (?:width|height)="[\d.]+pt"| xmlns(?::xlink)?="[^"]*"', "", found[0]).replace(
            "xlink:href", "href"
        )
        text = re.sub(r'(?<=<g) id="[^"]*"', "", re.sub(r"font-family: [^;\"]*;? ?", "", text))
        for name, colour in _COLOURS.items():
            text = text.replace(colour, f"var(--{name})")
        text = re.sub(r"(\.\d\d)\d+", r"\1", re.sub(r"\s+", " ", text))
        return re.sub(r'( id="|href="#|url\(#)', rf"\1{prefix}", text)

    return re.sub(r">\s+<", "><", re.sub(r"<[^>]*>", tag, svg))
