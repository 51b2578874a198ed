"""The test for a gap: does the density dip between two neighbouring clusters?

Variance is no evidence of clusters, for correlated noise has plenty. A dip is. The statistic is a
likelihood ratio, and not Hartigan's dip.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import isotonic_regression

from entclust._checks import Array
from entclust._linalg import unit_rows

CRITICAL = 3.5  # nats that the statistic must pass; 3 would give 5% if both densities were fixed
CURVE_WEIGHT = 2.5  # extra, of a row in a dip, per unit of `curvature`: it fills a half circle's
BINS = np.arange(256)  # of the histogram on which densities are compared
DEPTHS = 1 - np.geomspace(1e-2, 1, 16)[:, None]  # the values of ε that are tried


def two_peaks(counts: Array) -> tuple[Array, Array]:
    """Fit a Gaussian to each of two histograms; return their sum, and the bins flank to flank."""
    sizes = counts.sum(axis=1, keepdims=True)
    means = counts @ BINS[:, None] / sizes
    squares = (BINS - means) ** 2
    sums = np.vecdot(counts, squares)[:, None]
    # A few rows can be tight by chance, so each variance goes half way to the pooled one.
    sd = np.sqrt((sums / sizes + sums.sum() / sizes.sum()) / 2 + 1)
    density = (sizes / sd * np.exp(-squares / sd**2 / 2)).sum(axis=0)
    inside = ((means - sd).min() <= BINS) & ((means + sd).max() >= BINS)
    return np.maximum(density, 1e-6 * density.max()), inside


def without_dip(density: Array) -> Array:
    """Return the least function above a density whose reciprocal is convex.

    Gaussian, uniform, skewed and Cauchy densities all have a convex reciprocal.
    """
    spacing = 1 / density
    slopes = isotonic_regression(np.diff(spacing)).x
    return 1 / (spacing[0] + np.r_[0, slopes.cumsum()])


def log_likelihood_ratio(counts: Array, density: Array, null: Array) -> float:
    """Return the largest Σ counts·log(1 − ε + ε·f/g) over ε, for f and g in proportion to these."""
    ratio = (density / density.sum()) / (null / null.sum())
    return float((np.log1p(DEPTHS * (ratio - 1)) @ counts).max())


def bimodality(scores: Array, upper: Array, blur: float = 0, context: Array | None = None) -> float:
    """Return how much better, in nats, two peaks fit some scores than they do with no dip.

    Parameters
    ----------
    scores, upper : ndarray of shape (n,)
        The rows' places along a line, and which belong to the upper peak.
    blur : float
        The deviation of a Gaussian by which the scores are first smoothed.
    context : ndarray of shape (m, q), optional
        Other scores of the first m rows. If they show `curvature`, rows in the dip count for more.
    """
    width = float(np.ptp(scores) + 6 * blur) / (len(BINS) - 1) or 1.0
    bins = np.rint((scores - scores.min() + 3 * blur) / width).astype(int)
    counts = np.array([np.bincount(bins, side, len(BINS)) for side in (~upper, upper)])
    if blur > width / 2:
        counts = gaussian_filter1d(counts, blur / width)
    density, inside = two_peaks(counts)
    density, counts = density[inside], counts.sum(axis=0)[inside]
    filled = without_dip(density)
    if context is not None:
        in_dip, m = np.zeros(len(BINS)), len(context)
        in_dip[inside] = np.maximum(1 - density / filled, 0) ** 2
        curved = curvature(context, upper[:m], in_dip[bins[:m]])
        weights = np.minimum(1 + CURVE_WEIGHT * curved, filled / density)
        density, counts = density * weights, counts * weights
    # A flat top must not count as a dip, so the peaks have to beat that as well.
    nats = min(log_likelihood_ratio(counts, density, g) for g in (filled, np.ones(len(filled))))
    # Each peak fitted a mean and half a variance, which tells most on the smaller.
    return nats * max(1 - 1.5 / min(upper.sum(), (~upper).sum()), 0)


def curvature(scores: Array, upper: Array, in_dip: Array) -> float:
    """Return δ/σ, less its noise, where the dip's rows lie δ off the chord of the two means.

    σ is the deviation of all rows in that direction, and `in_dip` weighs the rows. A curve that is
    evenly filled looks thin in the middle of its chord, the more so as it bends.
    """
    low = scores[~upper].mean(axis=0)
    chord = unit_rows(scores[upper].mean(axis=0, keepdims=True) - low)
    aside = (scores - low - (scores - low) @ chord.T * chord).astype(float)
    weights = in_dip / (in_dip.sum() + 1e-30)
    offset = weights @ aside
    noise = (weights @ weights) * np.vecdot(aside, aside).mean()
    beyond_noise = offset @ offset - 1.5 * noise
    if beyond_noise <= 0:
        return 0.0
    variance = np.mean((aside @ offset) ** 2) / (offset @ offset)
    return float(np.sqrt(beyond_noise / (variance + 1e-6 * scores.var())))
