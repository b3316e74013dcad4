"""What all plots share: axes, colours, legends and ticks. No global setting is changed.

Labels are the user's text, so none is parsed as mathematics.
"""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from bandax.results.datasets import label_text

FIGURE: dict[str, Any] = {"figsize": (9, 5.4), "layout": "constrained"}
# Okabe and Ito's colours, which people with any common colour blindness can tell apart. Their yellow
# is too faint for a line.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")
STANDARD_ERRORS = 1.96  # either side of a mean: a 95% interval
LEGEND_ROWS = 28
LONGEST_LABEL = 60
MOST_TICKS = 40


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # slow, and it picks a backend

    return plt.figure(**FIGURE).add_subplot()


def line_styles(counts: Sequence[int]) -> list[dict[str, Any]]:
    """A style for each line, given how many lines each agent has."""

    def nth(i: int) -> dict[str, Any]:
        return {"color": PALETTE[i % len(PALETTE)], "linestyle": DASHES[i // len(PALETTE) % len(DASHES)]}

    if sum(counts) <= len(PALETTE) or len(counts) > len(PALETTE):
        return [nth(i) for i in range(sum(counts))]
    styles = []
    for hue, count in zip(PALETTE, counts, strict=False):
        for i, share in enumerate(np.linspace(0, 1, count) if count > 1 else [0.5]):
            colour = matplotlib.colormaps["viridis"](0.9 * share) if len(counts) == 1 else _shade(hue, share)
            styles.append({"color": colour, "linestyle": DASHES[i % len(DASHES)]})
    return styles


def _shade(colour: str, darkness: float) -> tuple[float, ...]:
    towards = np.ones(3) if darkness < 0.5 else np.zeros(3)
    return tuple(np.array(to_rgb(colour)) + (towards - to_rgb(colour)) * 0.9 * abs(darkness - 0.5))


def draw_band(ax: Axes, x: Any, mean: np.ndarray, error: np.ndarray, colour: Any, **options: Any) -> None:
    margin = STANDARD_ERRORS * error
    ax.fill_between(x, mean - margin, mean + margin, color=colour, alpha=0.2, linewidth=0, **options)


def title(dataset: xr.Dataset, name: str) -> str:
    return dataset[name].attrs.get("long_name") or name.replace("_", " ").capitalize()


def label_axes(ax: Axes, x: str, y: str, grid: Any = "both") -> None:
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    if grid:
        ax.grid(axis=grid, alpha=0.25)
        ax.set_axisbelow(True)


def _shortened(text: str, length: int = LONGEST_LABEL) -> str:
    """Cut in the middle, since labels that start alike differ at the end."""
    return text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-(length // 2) :]}"


def label_ticks(axis: Any, labels: Sequence[Any]) -> None:
    """Name the positions 0, 1, 2..., or as many of them as there is room for."""
    across = axis.axis_name == "x"
    shown = range(0, len(labels), math.ceil(len(labels) / MOST_TICKS))
    texts = [_shortened(label_text(labels[i]), 24 if across else LONGEST_LABEL) for i in shown]
    crowded = across and len(texts) * (max(map(len, texts)) + 1) > 70
    size = "small" if len(texts) > 12 else "medium"
    axis.set_ticks(shown, texts, parse_math=False, rotation=90 * crowded, fontsize=size)


def add_legend(ax: Axes, handles: Sequence[Artist], roomy: bool = True) -> None:
    """It keeps what was on the axes before, and stands beside them once it would hide the data."""
    handles = [*(old for old in ax.get_legend_handles_labels()[0] if old not in handles), *handles]
    stride = math.ceil(len(handles) / LEGEND_ROWS)
    shown = handles[::stride]
    beside: Any = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "fontsize": "small", "frameon": False}
    # matplotlib drops labels that start with an underscore, so the real ones go in afterwards.
    legend = ax.legend(
        shown,
        ["label"] * len(shown),
        handlelength=3,
        labelspacing=0.25,
        title=f"{len(shown)} of {len(handles)} named" if stride > 1 else None,
        **(beside if len(shown) > 5 or not roomy else {}),
    )
    for text, handle in zip(legend.get_texts(), shown, strict=True):
        text.set(text=_shortened(str(handle.get_label())), parse_math=False)
