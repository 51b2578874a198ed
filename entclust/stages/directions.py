"""Propose directions in which clusters may lie.

All but a few single columns are chosen from second moments alone. If the rows are one Gaussian,
whatever its covariance, the scores on such a direction are distributed like a plain Gaussian
sample. The search therefore cannot manufacture a gap, and the price of testing many directions
is only the logarithm of their number.
"""

from dataclasses import dataclass

import numpy as np

from entclust._checks import Array
from entclust.stages.columns import Columns
from entclust.stages.gap import Gap, gap_test, quantiles
from entclust.working_set import largest

_LOUD_SIZES = np.array([4, 12, 36, 100, 256])
_MOST_GROUPS = 12
_MOST_FEATURES = 100  # in a sparse direction
_MOST_PAIRED = 3000
_SAME = 0.97  # directions whose scores correlate by more are followed once


@dataclass(frozen=True)
class Directions:
    """Directions on one set of columns; each array has a row or an entry a direction.

    Attributes
    ----------
    loadings : ndarray of shape (directions, columns)
    scores : ndarray of shape (directions, rows)
        ``loadings @ Z``, with variance 1.
    gap : Gap
    dense : ndarray of bool
        Whether the direction is a principal component of all columns.
    """

    loadings: Array
    scores: Array
    gap: Gap
    dense: Array


def measure(columns: Columns, dense: Array, sparse: Array, singles: Array) -> Directions:
    """Scale the three kinds of direction to scores of variance 1, and look for a gap in each."""
    d, n = columns.Z.shape
    loadings, scores = _project(columns.Z, np.vstack([dense, sparse, singles]))
    gap = gap_test(quantiles(scores), n, loadings**2 @ columns.grain.astype(np.float32))
    for ratios in (gap.evidence, gap.contrast):  # singles were picked from d for their shape
        ratios[-len(singles) :] -= np.log(d / len(singles))
    return Directions(loadings, scores, gap, np.arange(len(scores)) < len(dense))


def _project(Z: Array, loadings: Array) -> tuple[Array, Array]:
    used = np.flatnonzero(loadings.any(axis=0))
    scores = loadings[:, used] @ Z[used] if len(used) < len(Z) / 3 else loadings @ Z
    scale = 1 / np.sqrt(np.maximum(np.vecdot(scores, scores) / Z.shape[1], 1e-30))[:, None]
    return loadings * scale, scores * scale


def loud_starts(columns: Columns) -> Array:
    """Return starts among the columns of largest variance: leading eigenvectors, and groups."""
    top = largest(columns.sd, _LOUD_SIZES[-1])
    Z, weights = columns.Z[top], columns.weights[top]
    correlations = _hollow_correlations(Z)
    within = np.arange(len(top)) < np.unique(np.minimum(_LOUD_SIZES, len(top)))[:, None]
    gram = (correlations + np.eye(len(top), dtype=Z.dtype)) * np.outer(weights, weights)
    vectors = within * gram[(within @ gram**2 * within).argmax(axis=1)]
    for _ in range(12):  # power iteration, for all sizes at once
        vectors = within * (vectors @ gram)
        vectors /= np.sqrt(np.vecdot(vectors, vectors))[:, None]
    groups = _correlated_groups(correlations, Z.shape[1])
    return _scatter(np.vstack([vectors * weights, *groups]), top, len(columns.Z))


def paired_starts(columns: Columns, n_clusters: int) -> Array:
    """Return groups of correlated columns, found without regard to units.

    Only the least Gaussian √(500·(K − 1)·d) columns are paired, so the cost is linear in d.
    """
    d, n = columns.Z.shape
    top = largest(
        columns.oddness, min(int((500 * (n_clusters - 1) * d) ** 0.5), 6 * n, _MOST_PAIRED)
    )
    groups = _correlated_groups(_hollow_correlations(columns.Z[top]), n)
    return _scatter(np.reshape(groups, (-1, len(top))), top, d)


def single_columns(columns: Columns) -> Array:
    """Return the two columns nearest to having two values, for which kurtosis = skewness² + 1."""
    top = largest(columns.skewness**2 - columns.kurtosis - 12 * columns.grain, 2)
    return _scatter(np.eye(len(top)), top, len(columns.Z))


def _scatter(loadings: Array, places: Array, d: int) -> Array:
    full = np.zeros((len(loadings), d), np.float32)
    full[:, places] = loadings
    return full


def _hollow_correlations(Z: Array) -> Array:
    scaled = Z / np.float32(Z.shape[1] ** 0.5)
    correlations = scaled @ scaled.T
    np.fill_diagonal(correlations, 0)
    return correlations


def _chance_correlation(d: int, n: int) -> float:
    """Return the r² that about the largest of d independent columns reaches."""
    return -float(np.expm1(-2 * np.log(max(d, 20)) / n))


def _correlated_groups(correlations: Array, n: int) -> list[Array]:
    """Take the column most tied to others, with those others; set them aside, and repeat."""
    chance = _chance_correlation(len(correlations), n)
    excess = correlations * correlations
    np.maximum(excess, np.float32(chance), out=excess)
    strength = excess @ np.ones(len(excess), excess.dtype) - len(excess) * chance
    groups: list[Array] = []
    while len(groups) < _MOST_GROUPS and strength[hub := strength.argmax()] > chance / 2:
        group = correlations[hub] * (correlations[hub] ** 2 > chance)
        group[hub] = np.abs(group).max()
        groups.append(group)
        strength[group != 0] = 0
    return groups


def sharpen(columns: Columns, loadings: Array, steps: int = 2) -> Array:
    """Keep, of all columns, those that correlate with each direction: sparse power iteration."""
    Z = columns.Z
    d, n = Z.shape
    for _ in range(steps):
        loadings, scores = _project(Z, loadings)
        new = ~np.tril(np.abs(scores @ scores.T) > _SAME * n, -1).any(axis=1)
        loadings, correlations = loadings[new], scores[new] / np.float32(n) @ Z.T
        # A column is judged against the score without its own term, or it would vouch for itself.
        rest = 1 - loadings * (2 * correlations - loadings)
        real = (correlations - loadings) ** 2 > 0.8 * _chance_correlation(d, n) * rest + 1e-6
        proposal = real * correlations * columns.weights
        for row in np.flatnonzero(real.sum(axis=1) > _MOST_FEATURES):
            sizes = np.abs(proposal[row])
            proposal[row] *= sizes >= np.partition(sizes, -_MOST_FEATURES)[-_MOST_FEATURES]
        loadings = np.where(real.any(axis=1, keepdims=True), proposal * columns.weights, loadings)
    return loadings
