"""Principal axes, residuals, and small helpers on rows and scores."""

from typing import Any

import numpy as np
from scipy.linalg import eigh
from sklearn.utils.extmath import randomized_svd

from entclust._checks import Array

EXACT_SIZE = 400  # the largest Gram matrix that is quicker to decompose than to approximate


def principal_axes(values: Array, count: int) -> Array:
    """Return the leading right singular vectors of a matrix as rows, roughly if it is large."""
    n, d = values.shape
    if min(n, d) > EXACT_SIZE:
        return rough_axes(values, count)
    count = min(count, n, d)
    gram = values.T @ values if d <= n else values @ values.T
    vectors = eigh(gram, subset_by_index=(len(gram) - count, len(gram) - 1))[1][:, ::-1].T
    return vectors if d <= n else unit_rows(vectors @ values)


def rough_axes(values: Any, count: int) -> Array:
    """Approximate them from a few products with the matrix, which may be sparse."""
    count = min(count, *values.shape)
    return randomized_svd(values, count, n_iter=4, flip_sign=False, random_state=0)[2]


def residuals(values: Array, design: Array) -> Array:
    """Return what least squares on a constant and the `design` leaves of each column."""
    values, design = values - values.mean(axis=0), design - design.mean(axis=0)
    return values - (design @ (pseudo_inverse(design) @ values)).astype(values.dtype)


def pseudo_inverse(design: Array) -> Array:
    """Return the map from a column to its least-squares coefficients; columns may repeat."""
    return np.linalg.pinv(design.astype(float), 1e-9)


def unit_rows(values: Array) -> Array:
    """Scale each row to length 1; a row of zeros stays so."""
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-30)


def largest(values: Array, count: int) -> Array:
    """Return the places of the largest positive values, largest first."""
    return np.argsort(-values, kind="stable")[: min(count, np.count_nonzero(values > 0))]


def spaced(values: Array, most: int) -> Array:
    """Return at most so many of the values, evenly spaced."""
    step = len(values) // (most + 1) + 1
    return values[step // 2 :: step]
