"""Arithmetic on the cells of a table, written once for dense and sparse ones."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from entclust._checks import Array

Table = Any  # a two-dimensional array of real numbers, or a CSC array; NaN marks a gap
BLOCK = 2**18  # cells handled at a time, so that they stay in cache
SPARSE_SHARE = 0.2  # of non-zero cells, below which sparse storage saves memory


def dense(X: Table) -> Array:
    """Return a table as an array."""
    return X.toarray() if sparse.issparse(X) else X


def dense_part(X: Table, rows: Array, columns: Array) -> Array:
    """Return a copy of some rows, in increasing order, of some columns."""
    if len(rows) == X.shape[0]:
        return dense(X[:, columns])
    if sparse.issparse(X):
        return X[:, columns][rows].toarray()
    return X.T[np.ix_(columns, rows)].T  # a column at a time, as the working copy is stored


def mostly_zero(X: Table) -> bool:
    """Say whether a table is worth keeping sparse, however it is stored now."""
    stored = X.nnz if sparse.issparse(X) else np.count_nonzero(X)
    return bool(stored < SPARSE_SHARE * np.prod(X.shape))


def sparse_if_mostly_zero(X: Table) -> Table:
    """Store a table by its values, so that equal numbers go through equal arithmetic.

    `column_blocks` does the converse, a block at a time.
    """
    return sparse.csc_array(X) if not sparse.issparse(X) and mostly_zero(X) else X


def column_blocks(X: Table, columns: Array, fill: bool = False) -> Iterator[tuple[slice, Table]]:
    """Yield double-precision copies of a few `columns` at a time, with their place among those.

    They are sparse only if X is sparse and `mostly_zero`, and the caller does not `fill` them.
    """
    stays_sparse = sparse.issparse(X) and mostly_zero(X) and not fill
    cells_per_column = X.nnz // X.shape[1] + 1 if stays_sparse else X.shape[0]
    width = max(BLOCK // cells_per_column, 32)
    for block in gen_batches(len(columns), width) if len(columns) else ():
        chosen = columns[block]
        in_a_run = (np.diff(chosen) == 1).all()  # a slice is read much faster
        cells = X[:, chosen[0] : chosen[-1] + 1] if in_a_run else X[:, chosen]
        yield block, cells.astype(float) if stays_sparse else dense(cells).astype(float, "F")


def by_cell(
    f: Callable[..., Array], X: Table, *by_column: Array, by_row: Sequence[Array] = ()
) -> Table:
    """Return f(cell, its column's parameters, its row's). If X is sparse, f(0) must be 0."""
    if not sparse.issparse(X):
        return f(X, *by_column, *(each[:, None] for each in by_row))
    X = X.tocsc()
    of_columns = (np.repeat(each, np.diff(X.indptr)) for each in by_column)
    of_rows = (each[X.indices] for each in by_row)
    return sparse.csc_array((f(X.data, *of_columns, *of_rows), X.indices, X.indptr), X.shape)


def clip_cells(X: Table, low: Array, high: Array) -> Table:
    """Clip each column. One that is sparse fills up if its zeros lie outside its bounds."""
    zero_becomes = np.clip(0, low, high)
    if not (sparse.issparse(X) and zero_becomes.any()):
        return by_cell(np.clip, X, low, high)
    beyond = by_cell(lambda x, low, high, z: np.clip(x, low, high) - z, X, low, high, zero_becomes)
    every_row = sparse.csc_array(np.ones((X.shape[0], 1)))
    return beyond + every_row @ sparse.csc_array(zero_becomes[None])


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
    """Return the mean of any f over each column, leaving NaN out; 0 if nothing is left."""
    values, count = by_cell(f, X, *by_column), X.shape[0]
    if np.isnan(sums := values.sum(axis=0)).any():
        known, gaps = split_gaps(values)
        sums, count = known.sum(axis=0), count - gaps.sum(axis=0)
    if sparse.issparse(X):
        zeros, at_zero = X.shape[0] - np.diff(values.indptr), f(np.zeros(X.shape[1]), *by_column)
        sums = sums + zeros * np.where(np.isnan(at_zero), 0, at_zero)
        count = count - zeros * np.isnan(at_zero)
    return sums / np.maximum(count, 1)


def moments(X: Table) -> tuple[Array, Array]:
    """Return the mean and the standard deviation of each column's known cells."""
    mean = column_means(lambda x: x, X)
    return mean, np.sqrt(column_means(lambda x, mean: (x - mean) ** 2, X, mean))
