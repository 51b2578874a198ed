"""Step 3. The bimodality test: does the density dip between two neighbouring clusters?

Variance is no evidence of clusters, for correlated noise has plenty. A dip is.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import isotonic_regression

from entclust._checks import Array
from entclust._linalg import unit_rows
from entclust.cluster import constants as c

_GRID = np.arange(256)  # the bins of a histogram
_DEPTHS = 1 - np.geomspace(1e-2, 1, 16)[:, None]


def two_peaks(counts: Array) -> tuple[Array, Array]:
    """Fit a Gaussian to each of two histograms; return their sum, and the bins flank to flank."""
    sizes = counts.sum(axis=1, keepdims=True)
    means = counts @ _GRID[:, None] / sizes
    squares = (_GRID - means) ** 2
    sums = np.vecdot(counts, squares)[:, None]
    # A few rows can be tight by chance, so each variance goes half way to the pooled one.
    sd = np.sqrt((sums / sizes + sums.sum() / sizes.sum()) / 2 + 1)
    density = (sizes / sd * np.exp(-squares / sd**2 / 2)).sum(axis=0)
    return density, ((means - sd).min() <= _GRID) & ((means + sd).max() >= _GRID)


def without_dip(density: Array) -> Array:
    """Return the least function above a density whose reciprocal is convex.

    Gaussian, uniform, skewed and Cauchy densities all have a convex reciprocal.
    """
    spacing = 1 / density
    return 1 / (spacing[0] + np.r_[0, isotonic_regression(np.diff(spacing)).x.cumsum()])


def dip_statistic(scores: Array, upper: Array, context: Array, blur: float = 0.0) -> float:
    """Return the largest Σᵢ log(1 − ε + ε·f(tᵢ)/g(tᵢ)) over the depth ε of the dip.

    f has two Gaussian peaks, fitted from the labels `upper`, and g is f `without_dip` from one
    peak's outer flank to the other's. The scores t are first smoothed by `blur`. The first rows
    have other scores, the `context`: if those show a `bend`, the dip's rows count for more.
    """
    width = float(np.ptp(scores) + 6 * blur) / (len(_GRID) - 1) or 1.0
    bins = np.rint((scores - scores.min() + 3 * blur) / width).astype(int)
    counts = np.array([np.bincount(bins, side, len(_GRID)) for side in (~upper, upper)])
    if blur > width / 2:
        counts = gaussian_filter1d(counts, blur / width)
    density, inside = two_peaks(counts)
    density, depths = np.maximum(density, 1e-6 * density.max())[inside], np.zeros(len(_GRID))
    filled, m = without_dip(density), len(context)
    depths[inside] = np.maximum(1 - density / filled, 0) ** 2
    weights = np.minimum(1 + c.BEND * bend(context, upper[:m], depths[bins[:m]]), filled / density)
    density, counts = density * weights, counts.sum(axis=0)[inside] * weights
    # A flat top must not count as a dip, so f has to beat that as well.
    ratios = [density / g * g.sum() / density.sum() for g in (filled, np.ones(len(filled)))]
    nats = min((np.log1p(_DEPTHS * (each - 1)) @ counts).max() for each in ratios)
    # Each peak fitted a mean and half a variance, which tells most on the smaller.
    return float(nats) * max(1 - 1.5 / min(upper.sum(), (~upper).sum()), 0)


def bend(scores: Array, upper: Array, depths: Array) -> float:
    """Return δ/σ, less its noise, where the dip's rows lie δ off the chord of the two means.

    σ is the deviation of all rows in that direction, and `depths` weighs the rows. A curve that is
    evenly filled looks thin in the middle of its chord, the more so as it bends.
    """
    low = scores[~upper].mean(axis=0)
    chord = unit_rows(scores[upper].mean(axis=0, keepdims=True) - low)
    aside = (scores - low - (scores - low) @ chord.T * chord).astype(float)
    weights = depths / (depths.sum() + 1e-30)
    offset = weights @ aside
    beyond_noise = offset @ offset - 1.5 * (weights @ weights) * np.vecdot(aside, aside).mean()
    variance = np.mean((aside @ offset) ** 2) / (offset @ offset) if beyond_noise > 0 else np.inf
    return float(np.sqrt(max(beyond_noise, 0) / (variance + 1e-6 * scores.var())))
