"""Principal axes, and small helpers on rows and scores."""

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from sklearn.utils.extmath import randomized_svd

from entclust._checks import Array
from entclust.cluster import constants as c
from entclust.tables.cells import Table


def components_for(k: int) -> int:
    """Return how many principal components to keep for K clusters."""
    return c.COMPONENTS[0] * k + c.COMPONENTS[1]


def principal_axes(values: Table, count: int) -> Array:
    """Return the leading right singular vectors of a matrix as rows, roughly if it is large."""
    n, d = values.shape
    count = min(count, n, d)
    if sparse.issparse(values) or min(n, d) > c.TREE_ROWS:
        return randomized_svd(values, count, n_iter=c.STEPS // 2, flip_sign=False, random_state=0)[
            2
        ]
    gram = values.T @ values if d <= n else values @ values.T
    vectors = eigh(gram, subset_by_index=(len(gram) - count, len(gram) - 1))[1][:, ::-1].T
    return vectors if d <= n else unit_rows(vectors @ values)


def unit_rows(values: Array) -> Array:
    """Scale each row to length 1; a row of zeros stays so."""
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-30)


def largest(values: Array, count: int) -> Array:
    """Return the places of the largest positive values, largest first."""
    return np.argsort(-values, kind="stable")[: min(count, np.count_nonzero(values > 0))]
