"""Directions that hold clusters but little variance: sparse ones, and rotations of components.

Principal components miss clusters that lie in a few columns behind factors, or among columns of
mixed units. These searches find them.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from entclust._checks import Array
from entclust._linalg import largest, principal_axes, unit_rows
from entclust.cluster.projections import PER_DIMENSION, Projection
from entclust.tables.clean import most_outliers

FACTOR_DROP = 1.3  # a ratio of successive variances that noise does not show
ROWS_PER_FACTOR = 20  # fewer could not estimate one
PAIRED_COLUMNS = 3000  # the most whose correlations are all computed, and ten for each row
SEED_SCREENS = (30, 100)  # numbers of high-variance columns whose first components are starts
GROUPS = 24  # of correlated columns, which are starts too
POWER_STEPS = 3  # of the sparse power method
ROTATION_STEPS = 16  # of the fixed-point iteration for independent components
SAME_DIRECTION = 0.6  # the squared correlation above which two scores are one


def factor_counts(scores: Array) -> list[int]:
    """Return how many components precede the steepest drop in variance, and the last steep one.

    The last may follow the clusters' own component, and the steepest may leave factors in.
    """
    variances = scores.var(axis=0)[: len(scores) // ROWS_PER_FACTOR + 1]
    drops = variances[:-1] / variances[1:]
    steep = np.flatnonzero(drops > FACTOR_DROP)
    return sorted({drops.argmax() + 1, steep[-1] + 1}) if len(steep) else [0]


class Factors(NamedTuple):
    """The model x = scores @ `correlations` + noise of deviation `noise`, for standardised x.

    The uncorrelated, standardised `scores` (n, r) are ``x @ loadings.T``.
    """

    scores: Array
    loadings: Array
    correlations: Array
    noise: Array


def factor_analysis(values: Array, components: Array) -> Factors:
    """Refine principal components by one step, in which each column counts by its precision."""
    n = len(values)

    def regress(scores: Array) -> tuple[Array, Array]:
        correlations = scores.T @ values / n
        return correlations, np.sqrt(np.maximum(1 - (correlations**2).sum(axis=0), 1e-2))

    correlations, noise = regress(components / components.std(axis=0))
    weights = correlations / noise**2
    basis, triangle = np.linalg.qr(values @ weights.T)
    scores, loadings = n**0.5 * basis, n**0.5 * np.linalg.solve(triangle.T, weights)
    return Factors(scores, loadings, *regress(scores))


def sparse_directions(values: Array, spread: Array, ties: Array, components: Array) -> Projection:
    """Return sparse directions, sought with some leading `components` removed, and one column.

    Parameters
    ----------
    values : ndarray of shape (n, p)
        Standardised columns, with their `spread` before that and their share of `ties`.
    components : ndarray of shape (n, r)
        The scores that are taken for nuisance factors; r may be 0.
    """
    factors = factor_analysis(values, components)
    order = largest(spread * factors.noise, min(PAIRED_COLUMNS, 10 * len(values)))
    pool = values[:, order]
    residuals = (pool - factors.scores @ factors.correlations[:, order]) / factors.noise[order]
    single = np.zeros((1, len(spread)), np.float32)
    single[0, order[np.argmin(cut_cost(pool) + ties[order])]] = 1
    found = np.r_[sparse_power_method(values, starting_scores(residuals), factors), single]
    # The more one column makes a direction, the more it was chosen for that column's shape.
    log_tried = np.log(len(order)) * (unit_rows(found) ** 2).max(axis=1)
    # A factor may hold part of the clusters, so each direction is offered with it and without.
    loadings = np.r_[found - found @ factors.correlations.T @ factors.loadings, found]
    scores = values @ loadings.T
    sd = scores.std(axis=0) + 1e-30
    directions = Projection(scores / sd, loadings / sd[:, None], np.tile(log_tried, 2))
    return most_bimodal(directions, (directions.loadings**2 * ties).max(axis=1))


def chance_correlation(n: int, d: int) -> float:
    """Return r² = 1 − d^(−2/n), which the largest of d independent columns about reaches.

    Among a few columns that would pass too many, so d counts as at least 50.
    """
    return -float(np.expm1(-2 * np.log(max(d, 50)) / n))


def starting_scores(pool: Array) -> Array:
    """Return components of the first columns, and the sums of groups of correlated columns."""
    firsts = [pool[:, :size] for size in SEED_SCREENS]
    components = [block @ principal_axes(block, 2).T for block in firsts]
    return np.column_stack(components + correlated_groups(pool))


def correlated_groups(pool: Array) -> list[Array]:
    """Take the column that is most correlated with others, sum it with them, and go on without."""
    n, d = pool.shape
    products = pool.T @ pool
    np.fill_diagonal(products, 0)
    level = n * chance_correlation(n, d) ** 0.5
    hubs, partners = np.divmod(np.flatnonzero(np.abs(products) > level), d)
    strength = np.bincount(hubs, products[hubs, partners] ** 2 - level**2, d)
    sums: list[Array] = []
    while len(sums) < GROUPS and strength[hub := strength.argmax()] > 0:
        group = partners[hubs == hub]
        sums.append(pool[:, group] @ np.sign(products[hub, group]) + pool[:, hub])
        strength[group] = strength[hub] = 0
    return sums


def sparse_power_method(values: Array, scores: Array, factors: Factors) -> Array:
    """Return loadings for each start: keep the columns that correlate with it, sum, and repeat."""
    (n, d), noise = values.shape, factors.noise
    loadings = np.zeros((scores.shape[1], d), np.float32)
    for step in range(POWER_STEPS):
        if step:
            scores = values @ (loadings / noise).T
            scores -= factors.scores @ (factors.scores.T @ scores) / n
        sd = scores.std(axis=0) + 1e-30
        correlations = (scores / sd).T @ values / (n * noise)
        # A column is judged without its own term in the score, or it would vouch for itself.
        own = loadings / sd[:, None]
        variance_without = 1 - own * (2 * correlations - own)
        real = (correlations - own) ** 2 > chance_correlation(n, d) * variance_without
        loadings = np.where(real.any(axis=1, keepdims=True), real * correlations, loadings)
    return (loadings / noise)[loadings.any(axis=1)]


def rotations(components: Projection) -> Projection:
    """Return bimodal combinations of uncorrelated scores, as independent components are found.

    At unit variance two equal clusters maximise E log cosh(2t), and each axis climbs that.
    scikit-learn's FastICA would do, but it warns wherever the scores are Gaussian.
    """
    sd = components.scores.std(axis=0) + 1e-30
    white, axes = components.scores / sd, np.eye(len(sd), dtype=np.float32)
    for _ in range(ROTATION_STEPS):
        turned = white @ axes.T
        # Gaussian scores give E t·tanh(2t) = 0.73: taking most of that away lengthens the step.
        axes = unit_rows((np.tanh(2 * turned) - 0.6 * turned).T @ white)
    log_tried = np.full(len(sd), PER_DIMENSION * len(sd))
    return most_bimodal(Projection(white @ axes.T, axes / sd @ components.loadings, log_tried))


def most_bimodal(directions: Projection, ties: Array | float = 0.0) -> Projection:
    """Order standardised scores by their `cut_cost`, and drop those like an earlier one."""
    n = len(directions.scores)
    cost = cut_cost(directions.scores) + ties + directions.log_tried / n
    ordered = directions[np.argsort(cost)]
    alike = np.triu((ordered.scores.T @ ordered.scores / n) ** 2 > SAME_DIRECTION, 1)
    return ordered[~alike.any(axis=0)]


def cut_cost(scores: Array) -> Array:
    """Return, for standardised scores, the least over cuts of ½·log(variance within) + ⅔·H(shares).

    The likelihood would weigh the entropy H by 1, and cut off single rows where peaks overlap.
    """
    n = len(scores)
    share = np.arange(1, n, dtype=np.float32) / n
    sums = np.cumsum(np.sort(scores.T), axis=1)[:, :-1] / n
    within = np.maximum(1 - sums**2 / (share * (1 - share)), 1e-3)
    cost = np.log(within) / 2 + 2 / 3 * (entr(share) + entr(1 - share))
    outliers = int(most_outliers(n))
    return cost[:, outliers : n - 1 - outliers].min(axis=1)
