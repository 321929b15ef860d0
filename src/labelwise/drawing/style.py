"""One look for every figure. Nothing here touches pyplot or changes matplotlib's global settings."""

import textwrap
from functools import partial
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from numpy.typing import NDArray

# The paper's code: blue probabilities, green uncertainties, purple densities.
BLUE, GREEN, PURPLE = "#2b6cb8", "#2a9d62", "#7d4fb3"
ORANGE, RED, TEAL = "#e08a1e", "#c8453b", "#22a7bd"
BLACK, GREY, PALE = "#111111", "#8a8f98", "#eceef1"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, RED, TEAL, "#8c613c", "#d46fb0", "#9a9b1f", "#4a4f58")

PAGE_WIDTH = 7.0  # Inches: both columns of a paper
SMALL_WIDTH = 3.2  # One column, and still legible on a phone
DPI = 200

# For label names in scripts that matplotlib's own font lacks.
_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
    "Hiragino Sans",
    "Arial Unicode MS",
    "Microsoft YaHei",
)
_INSTALLED_FONTS = set(fontManager.get_font_names())

_SETTINGS: dict[Any, Any] = {
    "font.family": ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in _INSTALLED_FONTS)],
    "font.size": 8,
    "text.usetex": False,
    "text.parse_math": True,
    "axes.titlesize": 8.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=SERIES),
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.dpi": DPI,
    "pdf.fonttype": 42,  # Publishers refuse the default Type 3 fonts.
}

# Draw or save inside this, as `with styled():` or `@styled()`. A report's sections already run in it.
styled = partial(mpl.rc_context, _SETTINGS)


def new_figure(
    rows: int = 1, columns: int = 1, *, width: float = PAGE_WIDTH, row_height: float = 2.2, **sharing: Any
) -> tuple[Figure, NDArray[Any]]:
    """A figure and its rows × columns array of axes. `sharing` is `sharex` and `sharey`."""
    figure = Figure(figsize=(width, rows * row_height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def plain(text: object, width: int | None = None) -> str:
    """A user's text, on one line or wrapped to `width`, which matplotlib will not read as mathematics."""
    line = " ".join(str(text).split())
    return (textwrap.fill(line, width) if width else line).replace("$", r"\$")


def shortened(name: str, length: int) -> str:
    """A long name without its middle, since names often differ at their ends alone."""
    return name if len(name) <= length else f"{name[: length - 6]}…{name[-5:]}"
