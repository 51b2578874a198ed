"""Pictures of a fitted `EntropyClustering`. Each draws on the axes given, or on a new figure."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from entclust._checks import Array, as_count
from entclust.cluster.estimator import EntropyClustering
from entclust.inspection.annotations import read_annotations
from entclust.inspection.drawing import (
    AS_TEXT,
    GAP,
    MOST_STRIPS,
    add_legend,
    cluster_colours,
    cluster_keys,
    draw_scores,
    inches_above,
    legend_width,
    paint,
    say_undivided,
    short,
)
from entclust.tables.cells import dense, moments

_LINE = 0.17  # inches: the height of a line of small text, and of a bar


def plot_scores(
    model: EntropyClustering, X: Any, *, covariates: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw the scores of the rows of X, coloured by cluster.

    Two clusters give a histogram of the log-odds, with the boundary dashed. Three give a strip
    each, with every row's log-odds of that cluster against the best other one. More give a map on
    which each cluster has a corner, and pulls the rows that resemble it: a row that is torn
    between two lies halfway. The scores were fitted to these rows, so a gap flatters;
    `has_structure_` allows for that.
    """
    logits, k = model.predict_splits(X, covariates=covariates)[model.adopted_], model.n_clusters_
    labels, ax = logits.argmax(axis=1), ax or _new_axes(6.4, 3.0 if k <= MOST_STRIPS else 4.6)
    draw_scores(ax, logits, labels)
    if k > MOST_STRIPS:
        ax.set_xlabel("samples, each pulled towards the clusters that it resembles")
    elif k > 1:
        contest = "the cluster against the best other" if k > 2 else "cluster 1 against cluster 0"
        ax.set_xlabel(f"log-odds of {contest}")
    if k > 1:
        add_legend(ax, cluster_keys(labels, "cluster (size)"), 16)
        if not model.has_structure_:
            ax.set_title("no evidence of clusters", loc="left", size="medium")
    return ax


def plot_splits(
    model: EntropyClustering,
    X: Any,
    *,
    covariates: Any = None,
    annotations: Any = None,
    axes: Sequence[Axes] | None = None,
) -> Sequence[Axes]:
    """Draw the scores of each of `splits_` side by side, over the names of its leading features.

    The colours are the adopted clusters in every panel, to show how the other splits cut them.
    Each column of `annotations` (see `tabulate_splits`) gets a bar above each panel, which shows
    what that split's clusters hold, from cluster 0 on the left. `axes`, if given, has one entry
    for each split.
    """
    logits = model.predict_splits(X, covariates=covariates)
    count, k = len(logits), model.n_clusters_
    known = read_annotations(annotations, X, len(logits[0]))
    codes, colours, keys = paint(known)
    labels = logits[model.adopted_].argmax(axis=1)
    keys = cluster_keys(labels, "adopted (size)") + keys
    if axes is None:
        side = 1.4 if k <= MOST_STRIPS else 1.5 + k / 20
        width = 0.8 + side * count + legend_width(keys, 16) + 0.6 * bool(len(codes))
        size = (width, 1.8 + side + _LINE * len(codes))
        axes = plt.subplots(1, count, figsize=size, layout="constrained", squeeze=False)[1][0]
    if len(axes) != count:
        raise ValueError(f"axes must have one entry for each of {count} splits, got {len(axes)}.")
    for index, (ax, split) in enumerate(zip(axes, model.splits_, strict=True)):
        draw_scores(ax, logits[index], labels)
        if len(codes) and k > 1:
            names = [] if index else short(known.columns, 16)
            _draw_contents(ax, logits[index].argmax(axis=1), codes, colours, names)
        name = f"split {index}{' (adopted)' * (index == model.adopted_)}"
        title = f"{name}\nevidence {split.evidence:z.1f}"
        ax.set_title(title, loc="left", size="medium", y=1, pad=8 + 72 * _LINE * len(codes))
        lead = ["log-odds, led by" if k <= MOST_STRIPS else "led by"]
        ax.set_xlabel("\n".join(lead + short(dict.fromkeys(split.features), 16)[:3]), **AS_TEXT)
        if k <= MOST_STRIPS:
            ax.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5]))
            ax.tick_params(labelsize="small")
        if index:
            ax.set_ylabel("")
    add_legend(axes[-1], keys, 16, 0.4 + _LINE * len(codes))
    return axes


def plot_heatmap(
    model: EntropyClustering,
    X: Any,
    *,
    covariates: Any = None,
    annotations: Any = None,
    n_features: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Draw up to `n_features` selected features, with the rows of X by cluster.

    The values are those of `prepare`, standardised, and gaps are grey. The clusters take turns to
    add the strongest of the features that are highest in them. Each column of `annotations` (see
    `tabulate_splits`) gets a bar, and the samples of a cluster are sorted by them.
    """
    labels = model.predict(X, covariates=covariates)
    known = read_annotations(annotations, X, len(labels))
    codes, colours, keys = paint(known)
    shown, names = _leading(model, as_count(n_features, "n_features"))
    height = max(len(shown) + len(codes) + 1, min(len(keys), 16))
    width = max(7.6, 3 + 0.22 * model.n_clusters_) + legend_width(keys, height + 2)
    ax = ax or _new_axes(width, 1.4 + _LINE * height)
    if not len(shown):
        return say_undivided(ax)
    order = np.lexsort([*codes[::-1], labels])
    columns = model.splits_[model.adopted_].columns[shown]
    values = dense(model.prepare(X, covariates=covariates, columns=columns))[order]
    mean, sd = moments(values)
    _draw_cells(ax, ((values - mean) / np.where(sd > 0, sd, 1)).T)
    bars = np.concatenate([colours[:, order], cluster_colours(labels[order])[None]])
    edges, bottom = _draw_bars(ax, bars, labels, len(shown) - 0.2)
    ax.set_xticks((edges[:-1] + edges[1:]) / 2, np.unique(labels).astype(str), size=8)
    places = np.r_[range(len(shown)), len(shown) + 0.3 + np.arange(len(bars))]
    ax.set_yticks(places, [*names, *short(known.columns, 32), "cluster"], size=8, **AS_TEXT)
    ax.set(ylim=(bottom, -0.5), xlabel="samples, sorted by cluster", ylabel="feature")
    if keys:
        add_legend(ax, keys, height + 2)
    return ax


def _leading(model: EntropyClustering, most: int) -> tuple[Array, list[str]]:
    """Return the places in the summary of the features to show, and their names."""
    summary = model.summary().reset_index()
    turn = summary.groupby("highest").cumcount().sort_values(kind="stable")
    shown = summary.loc[turn.index[:most]].sort_values("highest", kind="stable")
    names = short(shown["feature"], 32)
    for place, level in enumerate(shown.get("level", [])):
        if pd.notna(level):
            names[place] = " = ".join(short([names[place], level], 20))
    return shown.index.to_numpy(), names


def _draw_cells(ax: Axes, values: Array) -> None:
    """Draw standardised values, with their scale above them."""
    shades = plt.get_cmap("RdBu_r").with_extremes(bad=GAP)
    image = ax.imshow(values, shades, vmin=-2.5, vmax=2.5, aspect="auto", interpolation="nearest")
    label = "standard deviations from the mean" + "; gaps are grey" * bool(np.isnan(values).any())
    scale = ax.inset_axes((0.3, 0.06, 0.4, 0.08), transform=inches_above(ax))
    ax.figure.colorbar(image, scale, location="top", extend="both").set_label(label, size=8)
    scale.tick_params(labelsize=8)


def _draw_bars(ax: Axes, colours: Array, labels: Array, top: float) -> tuple[Array, float]:
    """Draw rows of colours below `top`, and rule off the clusters; return edges and the bottom."""
    edges = np.r_[0, np.unique(labels, return_counts=True)[1].cumsum()] - 0.5
    extent = (edges[0], edges[-1], bottom := top + len(colours), top)
    ax.imshow(colours, aspect="auto", interpolation="nearest", extent=extent)
    ax.hlines(top + np.arange(1, len(colours)), edges[0], edges[-1], color="white", linewidth=1.5)
    ax.vlines(edges[1:-1], -0.5, bottom, color="black", linewidth=0.8)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return edges, bottom


def _draw_contents(ax: Axes, labels: Array, codes: Array, colours: Array, names: list[str]) -> None:
    """Above the axes, sort each annotation within the clusters, so that its shares show."""
    above = ax.inset_axes((0, 0.06, 1, _LINE * len(codes)), transform=inches_above(ax), xticks=[])
    bars = [each[np.lexsort([code, labels])] for code, each in zip(codes, colours, strict=True)]
    _draw_bars(above, np.array(bars), labels, -0.5)
    above.collections[-1].set(color="white", linewidth=2.5 if labels.max() < 8 else 1)
    above.set_yticks(range(len(names)), names, size=8, **AS_TEXT)


def _new_axes(width: float, height: float) -> Axes:
    return plt.subplots(figsize=(width, height), layout="constrained")[1]
