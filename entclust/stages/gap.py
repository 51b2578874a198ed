"""The evidence that a set of scores has a gap.

Variance is no evidence of clusters: correlated noise has plenty. So two Gaussians of equal
variance are compared with the best of several shapes that have one peak, some of them skewed,
flat-topped or long-tailed. Copying a feature changes no shape, and so adds no evidence.
"""

from math import lgamma, log
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from entclust._checks import Array

QUANTILES = 256  # a set of scores is summarised by this many, whatever its size
_MODES = np.array([0, 16, 48, 88, 112, 128, 144, 168, 208, 240, 255])
_SHARES = np.arange(1, QUANTILES, dtype=np.float32) / QUANTILES  # below each possible cut
_LABEL_ENTROPY = entr(_SHARES) + entr(1 - _SHARES)
_EM_STEPS = 4
_MISFIT = 0.004  # nats a row: by so much a smooth single peak may differ from every shape here


class Gap(NamedTuple):
    """The result of `gap_test`, with an entry for each set of scores.

    Attributes
    ----------
    evidence : ndarray
        The log-likelihood ratio of two peaks against the best single peak.
    contrast : ndarray
        The same without the flat-topped shapes, which two close peaks resemble. It tells weak
        clusters from noise sooner, but a smooth gradient has contrast too.
    cut : ndarray
        The score that parts the two peaks.
    """

    evidence: Array
    contrast: Array
    cut: Array


def quantiles(scores: Array) -> Array:
    """Return evenly spaced order statistics of the last axis."""
    places = (2 * np.arange(QUANTILES) + 1) * scores.shape[-1] // (2 * QUANTILES)
    return np.sort(scores)[..., places].astype(np.float32, copy=False)


def gap_test(ordered: Array, n: Array | int, grain: Array) -> Gap:
    """Compare two peaks with one, for many sets of scores at once.

    Parameters
    ----------
    ordered : ndarray of shape (sets, QUANTILES)
        The `quantiles` of each set of scores.
    n : int or ndarray
        The sizes of the sets.
    grain : ndarray
        The variance of the scores' rounding. No peak is taken to be narrower.
    """
    x = ordered - ordered.mean(axis=1, keepdims=True)
    variance = np.maximum(np.vecdot(x, x) / QUANTILES, 1e-30)
    x /= np.sqrt(variance)[:, None]
    floor = np.maximum(grain / variance, 1e-4).astype(x.dtype)
    below = _best_cut(x, floor)
    gains = _one_peak_entropies(x) - _two_peak_entropy(x, below, floor) - _MISFIT
    # Once the labels are certain a wider gap adds nothing: a few outliers must not count for more.
    gains = np.minimum(gains, _LABEL_ENTROPY[below - 1])
    ratios, sets = np.maximum(n - 4, 0) * gains, np.arange(len(x))  # 4 fitted parameters
    cut = (ordered[sets, below - 1] + ordered[sets, below]) / 2
    return Gap(ratios.min(axis=0), ratios[:2].min(axis=0), cut)


def _best_cut(x: Array, floor: Array) -> Array:
    """Return how many points lie below the cut that best trades tightness against balance."""
    between = (np.cumsum(x, axis=1)[:, :-1] / QUANTILES) ** 2 / (_SHARES * (1 - _SHARES))
    # The likelihood of hard labels would weigh the entropy by 1, and cut off single points
    # when the peaks overlap; k-means would weigh it by 0, and halve the larger of two peaks.
    cost = np.log(np.maximum(1 - between, floor[:, None])) / 2 + 2 / 3 * _LABEL_ENTROPY
    return cost.argmin(axis=1) + 1


def _two_peak_entropy(x: Array, below: Array, floor: Array) -> Array:
    """Return −(mean log-likelihood) of two Gaussians, fitted by EM to standardised scores."""
    upper = (np.arange(QUANTILES) >= below[:, None]).astype(x.dtype)
    for _ in range(_EM_STEPS):
        share = np.clip(upper.mean(axis=1), 1e-3, 1 - 1e-3)
        moment = np.vecdot(upper, x) / QUANTILES
        high, low = moment / share, -moment / (1 - share)
        within = np.maximum(1 - moment * (high - low), floor)
        slope = (high - low) / within
        offset = np.log(share / (1 - share)) - slope * (high + low) / 2
        log_odds = slope[:, None] * x + offset[:, None]
        upper = 0.5 + 0.5 * np.tanh(log_odds / 2)
    lower_peak = np.log(2 * np.pi * within) / 2 + (1 + low**2) / (2 * within) - np.log(1 - share)
    softplus = np.maximum(log_odds, 0) - np.log(np.maximum(upper, 1 - upper))
    return lower_peak - softplus.mean(axis=1)


def _one_peak_entropies(x: Array) -> Array:
    """Return −(mean log-likelihood) of three two-piece densities and a uniform, a row each.

    The densities are exp(−|(x − m)/s|ᵖ) for p = 1, 2, 4, with another s on each side of the
    mode m. Given m, the best scales have a closed form in the two one-sided p-th moments.
    """
    modes = x[:, _MODES]
    modes[:, len(_MODES) // 2] = 0  # so that the Gaussian itself is among them
    offsets = x[:, None] - modes[..., None]
    sides = np.maximum([offsets, -offsets], 0)
    squares = sides * sides
    entropies = []
    pairs = {1: (sides, np.ones(QUANTILES, x.dtype)), 2: (sides, sides), 4: (squares, squares)}
    for p, pair in pairs.items():
        width = ((np.vecdot(*pair) / QUANTILES) ** (1 / (p + 1))).sum(axis=0).min(axis=1)
        constant = lgamma(1 + 1 / p) + (1 + log(p)) / p
        entropies.append(constant + (1 + 1 / p) * np.log(width + 1e-30))
    return np.array([*entropies, np.log(x[:, -1] - x[:, 0] + 1e-30)])
