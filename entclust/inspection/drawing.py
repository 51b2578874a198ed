"""The parts that the pictures of a fit share: panels of scores, annotation bars and legends."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation, Transform, blended_transform_factory
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.special import softmax

from entclust._checks import Array
from entclust.plots import COLOURS

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # a name may hold $ or \
GAP = "#999999"
MOST_STRIPS = 3
Key = tuple[Any, str]  # a line of a legend: its colour, which is "none" for a heading, and its text

_CLUSTERS = to_rgba_array([*COLOURS, "#332288", "#999933", "#882255", "#000000"])
# Paul Tol's colour-blind-safe "muted" palette, so that a level is not taken for a cluster.
_LEVELS = ["#332288", "#DDCC77", "#44AA99", "#882255", "#88CCEE", "#117733", "#CC6677", "#999933"]
_LEVELS += ["#AA4499", "#000000"]


def draw_scores(ax: Axes, logits: Array, labels: Array) -> None:
    """Draw log-probabilities of shape (n, K) in the colours of `labels`."""
    k = logits.shape[1]
    if k == 1:
        say_undivided(ax)
    elif k > MOST_STRIPS:
        _draw_map(ax, logits, labels)
    else:
        (_draw_histogram if k == 2 else _draw_strips)(ax, logits, labels)
        ax.axvline(0, color="black", linestyle="--", linewidth=1)
        ax.spines[["top", "right"]].set_visible(False)


def _draw_histogram(ax: Axes, logits: Array, labels: Array) -> None:
    scores = logits[:, 1] - logits[:, 0]
    width = np.ptp(np.r_[scores, 0]) / np.clip(2 * len(scores) ** 0.5, 10, 40) or 1.0
    # An edge at 0, so that no bar straddles the boundary.
    edges = width * np.arange(scores.min() // width - 1, scores.max() // width + 3)
    first, both = np.histogram(scores[labels == 0], edges)[0], np.histogram(scores, edges)[0]
    ax.stairs(first, edges, fill=True, color=COLOURS[0], lw=0)
    ax.stairs(both, edges, baseline=first, fill=True, color=COLOURS[1], lw=0)
    ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5], integer=True))
    ax.set_ylabel("samples")


def _draw_strips(ax: Axes, logits: Array, labels: Array) -> None:
    (n, k), ordered = logits.shape, np.sort(logits)
    margins = logits - np.where(logits == ordered[:, -1:], ordered[:, -2:-1], ordered[:, -1:])
    heights = np.arange(k) + np.random.default_rng(0).uniform(-0.3, 0.3, (n, 1))
    _draw_dots(ax, margins, heights, labels)
    ax.set(yticks=range(k), ylim=(k - 0.5, -0.5), ylabel="cluster")


def _draw_map(ax: Axes, logits: Array, labels: Array) -> None:
    """Put the clusters on a ring, like beside like, and each row at a weighted mean of them.

    A projection would pile many clusters on one another. The weights are the probabilities,
    softened until each cluster's median row gives it 3/4, if the others are equally far.
    """
    k, ordered = logits.shape[1], np.sort(logits)
    margins = pd.Series(ordered[:, -1] - ordered[:, -2]).groupby(logits.argmax(axis=1))
    typical = margins.transform("median").replace(0, 1).to_numpy()
    weights = softmax(logits * np.log(3 * (k - 1)) / typical[:, None], axis=1)
    shared = np.sqrt(weights.T @ weights)
    np.fill_diagonal(shared, 0)
    apart = shared.max() - shared[np.triu_indices(k, 1)]
    ring = leaves_list(linkage(apart, "average", optimal_ordering=True))
    corners = 1j * np.exp(-2j * np.pi * (np.argsort(ring) + 0.5) / k)
    places, outline = weights @ corners, corners[np.r_[ring, ring[0]]]
    ax.plot(outline.real, outline.imag, color=GAP, linewidth=0.6)
    _draw_dots(ax, places.real, places.imag, labels)
    for cluster, place in enumerate(1.14 * corners):
        ax.text(place.real, place.imag, str(cluster), ha="center", va="center", size="small")
    reach = 0.24 + np.abs(corners.real).max(), 0.24 + np.abs(corners.imag).max()
    ax.set(xlim=(-reach[0], reach[0]), ylim=(-reach[1], reach[1]), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)


def _draw_dots(ax: Axes, x: Array, y: Array, labels: Array) -> None:
    style: dict[str, Any] = {"ms": 3.5 if len(x) < 2000 else 1.5, "alpha": 0.7, "mew": 0}
    for cluster in np.unique(labels):  # a colour at a time is drawn far faster than a scatter
        own = labels == cluster
        ax.plot(x[own].ravel(), y[own].ravel(), "o", color=cluster_colours(cluster), **style)


def paint(known: pd.DataFrame) -> tuple[Array, Array, list[Key]]:
    """Return, for each annotation and sample, a code to sort by and a colour; and the legend.

    Numbers, and levels too many to tell apart, are shaded by their order.
    """
    codes, colours = np.zeros(known.T.shape, int), np.zeros((*known.T.shape, 4))
    keys: list[Key] = []
    used = 0
    for row, (name, values) in enumerate(known.items()):
        codes[row], levels = pd.factorize(values, sort=True)
        count, categorical = len(levels), values.dtype == "category"
        if categorical and count <= len(_LEVELS):
            shades, listed = np.roll(to_rgba_array(_LEVELS), -used, 0)[:count], np.arange(count)
            used += count
        else:
            scale: Any = plt.get_cmap("viridis")
            shades = scale(np.linspace(0, 1, count))
            listed = np.unique(np.linspace(0, count - 1, min(count, 3)).astype(int))
        colours[row] = np.vstack([shades, to_rgba_array(GAP)])[codes[row]]  # a gap's code is -1
        numbers, shown = values.dtype.kind == "f", levels[listed]
        texts = [f"{x:.4g}" for x in shown] if numbers else short(shown.astype(str), 24)
        some = f" ({len(listed)} of {count} levels)" * (categorical and len(listed) < count)
        keys += [("none", short([name], 24)[0] + some), *zip(shades[listed], texts, strict=True)]
        keys += [(GAP, "not known")] * values.hasnans
    return codes, colours, keys


def cluster_keys(labels: Array, title: str) -> list[Key]:
    """Return a legend of the clusters and their sizes."""
    sizes = zip(*np.unique(labels, return_counts=True), strict=True)
    return [("none", title), *((cluster_colours(k), f"{k} ({size})") for k, size in sizes)]


def add_legend(ax: Axes, keys: list[Key], lines: int, lift: float = 0) -> None:
    """List the keys to the right of the axes, in columns of so many lines, `lift` inches up."""
    handles = [Patch(facecolor=colour, linewidth=0) for colour, _ in keys]
    style: dict[str, Any] = {"frameon": False, "fontsize": 8, "labelspacing": 0.3}
    style |= {"handlelength": 1, "columnspacing": 1, "ncols": -(-len(keys) // lines)}
    style |= {"bbox_to_anchor": (1, lift), "bbox_transform": inches_above(ax)}
    legend = ax.legend(handles, [""] * len(keys), loc="upper left", **style)
    for text, (colour, words) in zip(legend.get_texts(), keys, strict=True):
        text.set(text=words, weight="bold" if str(colour) == "none" else "normal", **AS_TEXT)


def legend_width(keys: list[Key], lines: int) -> float:
    """Return about how many inches `add_legend` takes."""
    columns = (
        np.array_split([len(text) for _, text in keys], -(-len(keys) // lines)) if keys else []
    )
    return float(sum(0.4 + 0.062 * lengths.max() for lengths in columns))


def inches_above(ax: Axes) -> Transform:
    """Return coordinates in which x runs from 0 to 1 across the axes, and y is in inches."""
    across: Any = ax.transAxes
    up = ax.figure.dpi_scale_trans + ScaledTranslation(0, 1, across)
    return blended_transform_factory(across, up)


def say_undivided(ax: Axes) -> Axes:
    """Stand in for a picture of one cluster."""
    ax.text(0.5, 0.5, "One cluster: nothing to draw", ha="center", transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def cluster_colours(clusters: Any) -> Any:
    """Return the colour of a cluster, or of each in an array; they repeat after twelve."""
    return _CLUSTERS[clusters % len(_CLUSTERS)]


def short(names: Any, most: int) -> list[str]:
    """Cut the middle out of names that would squeeze the picture."""
    texts, half = (" ".join(str(name).split()) for name in names), most // 2
    return [text if len(text) <= most else f"{text[: half - 1]}…{text[-half:]}" for text in texts]
