"""What all figures share: their look, and how they get into the page."""

import io
import warnings
from base64 import b64encode
from contextlib import AbstractContextManager

import matplotlib
from matplotlib.figure import Figure

from brainpro.config.profile import BRAINPRO, COMPACT, SCRATCH
from brainpro.text import printable

# In inches and points. A figure fills a phone's width, where the smallest text is then 11 px.
WIDTH, SMALLEST_TEXT = 3.6, 8
INK, FAINT = "#1c2430", "#9aa3af"
BLUE, ORANGE, PURPLE = "#0b62a4", "#d9730d", "#5e3c99"
# Okabe and Ito's colours stay apart for colour-blind readers.
_COLOURS = {BRAINPRO: BLUE, SCRATCH: "#56b4e9", "eegnet": "#009e73", "riemann": "#cc79a7"}
_COLOURS |= {"bandpower": ORANGE, "filterbank": "#8c6d31", "shallow": "#6b7280", "chance": FAINT}


def colour_of(model: str) -> str:
    family = {BRAINPRO: BLUE, COMPACT: PURPLE}.get(model.partition("-")[0], INK)
    return _COLOURS.get(model, family)


def new_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height))


def shortened(name: str, most: int) -> str:
    """Cut out the middle of a long name, since names tend to differ at their ends."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def style() -> AbstractContextManager[None]:
    return matplotlib.rc_context(
        {
            "font.size": SMALLEST_TEXT,
            "text.parse_math": False,  # or a $ in a name would start a formula
            "text.usetex": False,
            "svg.fonttype": "none",  # the browser has the glyphs of every script
            "svg.hashsalt": "brainpro",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.edgecolor": FAINT,
            "axes.titlesize": 9,
            "legend.frameon": False,
            "figure.constrained_layout.use": True,
        }
    )


def rendered(figure: Figure, simulated: bool, kind: str, dpi: int = 160) -> bytes:
    """Return a figure's file. Simulated data is marked within it, so that copies keep the mark."""
    if simulated:
        figure.supxlabel("Simulated data", x=0.99, ha="right", size=SMALLEST_TEXT, color=ORANGE)
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(content, format=kind, dpi=dpi, metadata={"Date": None})
    return content.getvalue()


def embedded(figure: Figure, simulated: bool) -> str:
    """Return a figure as a data URL. As an image, the SVG can run no script."""
    return f"data:image/svg+xml;base64,{b64encode(rendered(figure, simulated, 'svg')).decode()}"
