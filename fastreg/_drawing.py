"""The pieces that plots share. Names from the user's data are never read as mathematics."""

from typing import Any

import numpy as np

from ._typing import Array

MAIN = "#2a6f97"
ACCENT = "#bc4749"
_MOST_POINTS = 5000


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ImportError("fastreg.plot needs matplotlib: pip install matplotlib") from None
    return pyplot


def axes_for(ax: Any) -> Any:
    return _pyplot().subplots(layout="constrained")[1] if ax is None else ax


def panels(ax: Any, count: int, across: int) -> Any:
    """A flat array of at least `count` axes."""
    if ax is not None:
        if np.size(ax) < count:
            raise ValueError(f"ax must hold {count} axes, but holds {np.size(ax)}.")
        return np.ravel(ax)
    down = -(-count // across)
    across = min(count, across)
    size = 3.6 * across + 0.8, 2.8 * down + 0.4
    grid = (
        _pyplot()
        .subplots(down, across, squeeze=False, figsize=size, layout="constrained")[1]
        .ravel()
    )
    for spare in grid[count:]:
        spare.remove()
    return grid[:count]


def label(ax: Any, x: Any, y: Any) -> Any:
    ax.set_xlabel(str(x), parse_math=False)
    ax.set_ylabel(str(y), parse_math=False)
    return ax


def legend(ax: Any, handles: dict[str, Any], outside: bool = False) -> None:
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if outside else {}
    box = ax.legend(
        handles.values(), [" "] * len(handles), frameon=not outside, fontsize="small", **place
    )
    for text, name in zip(box.get_texts(), handles, strict=True):
        text.set(text=name, parse_math=False)


def cloud(ax: Any, x: Array, y: Array, trend: bool = False) -> None:
    """Points, or for many their density on a log scale, in which a lone point still shows."""
    known = np.isfinite(x) & np.isfinite(y)
    x = x[known]
    y = y[known]
    if len(x) <= _MOST_POINTS:
        ax.scatter(x, y, s=12 if len(x) < 500 else 4, color=MAIN, alpha=0.5, lw=0)
    else:
        from matplotlib.colors import LinearSegmentedColormap

        shades = LinearSegmentedColormap.from_list("density", ["#a9cce3", MAIN, "#0b2535"])
        ax.hexbin(x, y, gridsize=90, bins="log", mincnt=1, cmap=shades, linewidths=0.1)
    if trend and len(x) >= 30:
        parts = np.array_split(np.argsort(x), min(len(x) // 15, 30))
        ax.plot(*np.transpose([(x[part].mean(), y[part].mean()) for part in parts]), color=ACCENT)


def thinned(x: Array, middle: Array, half: Array) -> tuple[Array, Array, Array, Array]:
    """At most a few thousand points of a curve, and a band that covers all it leaves out."""
    starts = np.arange(0, len(x), max(1, len(x) // 1000))
    bounds = np.fmin.reduceat(middle - half, starts), np.fmax.reduceat(middle + half, starts)
    return x[starts], middle[starts], *bounds
