"""Search the columns for directions, as they are and again without their leading factors."""

from dataclasses import dataclass, replace

import numpy as np

from entclust._checks import Array
from entclust.stages.columns import Columns
from entclust.stages.components import principal_components
from entclust.stages.directions import (
    Directions,
    loud_starts,
    measure,
    paired_starts,
    sharpen,
    single_columns,
)

_COMPONENTS = 12
_DROP = 1.3  # the ratio of successive variances that marks the end of a set of factors
_CLEAR_GAP = 10.0  # nats; with less, the costly search over pairs is worth running


@dataclass(frozen=True)
class View:
    """One version of the columns, its principal scores (not normalised), and its directions."""

    columns: Columns
    components: Array
    directions: Directions


def survey(columns: Columns, n_clusters: int, rng: np.random.Generator) -> list[View]:
    """Return the plain view, and one for each likely number of factors.

    Factors have variance but no gap, and can drown the direction that has one.
    """
    count = max(_COMPONENTS, n_clusters + 4)
    scores, variances = principal_components(columns.Z, count, rng, columns.weights)
    views = []
    for removed in [0, *factor_counts(variances[: min(columns.Z.shape) // 2 + 1])]:
        cleaned = without_factors(columns, scores[:removed]) if removed else columns
        components = scores[removed:] * np.sqrt(variances[removed:, None])
        views.append(View(cleaned, components, _search(cleaned, components[:2], n_clusters, views)))
    return views


def factor_counts(variances: Array) -> list[int]:
    """Return the numbers of components before the widest and the last clear drop in variance."""
    drops = variances[:-1] / variances[1:]
    clear = np.flatnonzero(drops > _DROP)
    return sorted({int(drops.argmax()) + 1, int(clear[-1]) + 1}) if len(clear) else []


def without_factors(columns: Columns, factors: Array) -> Columns:
    """Regress orthogonal scores of mean square 1 out of every column, and standardise again."""
    loadings = columns.Z @ factors.T / np.float32(factors.shape[1])
    left = np.sqrt(np.maximum(1 - np.vecdot(loadings, loadings), 1e-2))
    Z = np.dot(loadings, -factors)
    Z += columns.Z
    Z *= 1 / left[:, None]
    return replace(columns, Z=Z, sd=columns.sd * left, grain=columns.grain / left**2)


def _search(columns: Columns, leading: Array, n_clusters: int, earlier: list[View]) -> Directions:
    """Start from the loudest columns where variances mean something, and else from pairs."""
    dense = leading @ columns.Z.T * columns.weights**2
    # Equal noise leaves the sds an interquartile range of 0.95/√n; standardising leaves none.
    spread = columns.spread * columns.Z.shape[1] ** 0.5
    informative = spread > 0.2 and columns.spread < 1
    starts = loud_starts(columns) if informative else paired_starts(columns, n_clusters)
    sparse = sharpen(columns, np.vstack([dense, starts]))
    found = measure(columns, dense, sparse, single_columns(columns))
    if informative and spread > 1.3 and not earlier and found.gap.evidence.max() < _CLEAR_GAP:
        sparse = np.vstack([sparse, sharpen(columns, paired_starts(columns, n_clusters))])
        found = measure(columns, dense, sparse, single_columns(columns))
    return found
