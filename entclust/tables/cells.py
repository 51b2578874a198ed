"""Arithmetic on the cells of a table, written once for dense and sparse ones."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from entclust._checks import Array

Table = Any  # a two-dimensional array of real numbers, or a CSC array; NaN marks a gap
BLOCK = 2**18  # cells handled at a time, so that they stay in cache


def dense(X: Table) -> Array:
    """Return a table as an array."""
    return X.toarray() if sparse.issparse(X) else X


def column_blocks(X: Table, columns: Array, cells: int) -> Iterator[tuple[slice, Table]]:
    """Yield double-precision copies of a few `columns` at a time, if X counts as so many cells."""
    width = max(BLOCK * X.shape[1] // (cells + 1), 32)
    for block in gen_batches(len(columns), width) if len(columns) else ():
        chosen = columns[block]
        in_a_run = (np.diff(chosen) == 1).all()  # a slice is read much faster
        yield block, (X[:, chosen[0] : chosen[-1] + 1] if in_a_run else X[:, chosen]).astype(float)


def by_cell(f: Callable[..., Array], X: Table, *by_column: Array) -> Table:
    """Return f(cell, its column's parameters) for each cell. If X is sparse, f(0) must be 0."""
    if not sparse.issparse(X):
        return f(X, *by_column)
    X = X.tocsc()
    values = f(X.data, *(np.repeat(each, np.diff(X.indptr)) for each in by_column))
    return sparse.csc_array((values, X.indices, X.indptr), X.shape)


def fill_gaps(X: Table, by_column: Array) -> Table:
    """Return X with a value for each column in its gaps."""

    def fill(x: Array, value: Array) -> Array:
        # Both skip NaN; `where` is slower on scattered gaps.
        return np.fmax(x, np.fmin(x, value))

    return by_cell(fill, X, by_column)


def split_gaps(X: Table) -> tuple[Table, Table]:
    """Return X with 0 in its gaps, and a mask of those, which is sparse if it is empty."""
    if not np.isnan(X.sum()):
        return X, sparse.csc_array(X.shape, dtype=bool)
    return fill_gaps(X, np.zeros(X.shape[1])), by_cell(np.isnan, X)


def extremes(X: Table) -> Array:
    """Return the least and the greatest known cell of each column."""
    if sparse.issparse(X):
        return np.array([X.nanmin(axis=0).toarray().ravel(), X.nanmax(axis=0).toarray().ravel()])
    return np.array([np.fmin.reduce(X), np.fmax.reduce(X)])


def column_means(f: Callable[..., Array], X: Table, *by_column: Array) -> Array:
    """Return the mean of any such f over each column, leaving NaN out; 0 if nothing is left."""
    values, count, zeros = by_cell(f, X, *by_column), X.shape[0], 0
    if sparse.issparse(X):
        zeros = (count - np.diff(values.indptr)) * f(np.zeros(X.shape[1]), *by_column)
    if np.isnan(sums := values.sum(axis=0)).any():
        values, gaps = split_gaps(values)
        sums, count = values.sum(axis=0), np.maximum(count - gaps.sum(axis=0), 1)
    return (sums + zeros) / count


def moments(X: Table) -> tuple[Array, Array]:
    """Return the mean and the standard deviation of each column's known cells."""
    mean = column_means(lambda x: x, X)
    return mean, np.sqrt(column_means(lambda x, mean: (x - mean) ** 2, X, mean))


def spaced(values: Array, most: int) -> Array:
    """Return at most so many of the values, evenly spaced."""
    step = len(values) // (most + 1) + 1
    return values[step // 2 :: step]
