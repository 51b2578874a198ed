"""Make some columns fit for second moments: no wild cells, no gaps, no covariates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from entclust._checks import Array
from entclust.tables.cells import (
    Table,
    by_cell,
    clip_cells,
    column_means,
    dense,
    extremes,
    fill_gaps,
    moments,
)

OUTLIERS = 0.28  # times √n; see `most_outliers`
REDRAWS = 4  # of the fences; each sheds the cells that were hidden behind wilder ones


def most_outliers(n: int) -> float:
    """Return the size up to which a group, among n rows, is taken for outliers."""
    return OUTLIERS * n**0.5


class Cleaned(NamedTuple):
    """What `clean` learns of some columns. The last axis of each field runs over them."""

    mean: Array
    sd: Array
    fences: Array
    effects: Array
    ties: Array


def clean(cells: Table, design: Array, regression: Array) -> tuple[Table, Table, Cleaned]:
    """Clip outliers, fill gaps, and find the effects of the centred `design`: regression @ cells.

    Return the cells and a sparse mask of the gaps too. The covariates' effects are not subtracted
    from the cells, but the deviation is without them.
    """
    cells, mean, sd, fences, ends = clip_outliers(cells)
    gaps, known = sparse.csc_array(cells.shape, dtype=bool), np.ones(len(sd))
    if np.isnan(cells.sum()):
        gaps, cells = (
            sparse.csr_array(by_cell(np.isnan, cells).T, copy=True).T,
            fill_gaps(cells, mean),
        )
        gaps.eliminate_zeros()
        known = np.maximum(1 - np.diff(gaps.indptr) / len(design), 1 / len(design))
    tied, sd = tie_variance(cells, mean, sd, ends, known), sd * np.sqrt(known)
    if design.size and gaps.nnz:
        mean, sd = moments(_refill(cells, mean, gaps, design))
    effects = regression @ cells
    # The variance of x − Ze is that of x, less eᵀ(2Zᵀx − ZᵀZe)/n.
    removed = effects * (2 * design.T @ cells - design.T @ design @ effects)
    left = sd**2 - removed.sum(axis=0) / len(design)
    left[left <= 1e-10 * sd**2 + (1e-14 * mean) ** 2] = 0  # only rounding
    ties = np.minimum(np.divide(tied, left, np.zeros(len(left)), where=left > 0), 1 / known)
    return cells, gaps, Cleaned(mean, np.sqrt(left), fences, effects, ties)


def clip_outliers(cells: Table) -> tuple[Table, Array, Array, Array, Array]:
    """Return the clipped cells, their means and deviations, the fences, and their extremes.

    A group with a share p of the rows lies within 1/√p deviations of the mean. The fences begin
    at that bound for the smallest cluster, and are drawn again from the cells inside them.
    """
    reach = np.sqrt(cells.shape[0] / most_outliers(cells.shape[0])) * np.array([[-1], [1]])

    with np.errstate(over="ignore", invalid="ignore"):  # a wild cell may overflow at first
        mean, sd = moments(cells)
        fences, ends = mean + reach * sd, np.nan_to_num(extremes(cells))
    wild = np.flatnonzero((ends[0] < fences[0]) | (ends[1] > fences[1]) | ~np.isfinite(sd))
    if len(wild):
        suspects = by_cell(lambda x: np.clip(x, -1e150, 1e150), cells[:, wild])
        for _ in range(REDRAWS):
            centre, spread = _moments_inside(suspects, *fences[:, wild])
            fences[:, wild] = centre + reach * spread
        cells = clip_cells(cells, *fences)
        mean[wild], sd[wild] = moments(cells[:, wild])
    return cells, mean, sd, fences, np.clip(ends, *fences)


def _moments_inside(cells: Table, low: Array, high: Array) -> tuple[Array, Array]:
    """Return the mean and the deviation of the cells of each column that lie within its bounds."""

    def mean_inside(f: Callable[..., Array], *by_column: Array) -> Array:
        def masked(x: Array, low: Array, high: Array, *rest: Array) -> Array:
            return np.where((low <= x) & (x <= high), f(x, *rest), np.nan)

        return column_means(masked, cells, low, high, *by_column)

    mean = mean_inside(lambda x: x)
    return mean, np.sqrt(mean_inside(lambda x, mean: (x - mean) ** 2, mean))


def _refill(cells: Table, mean: Array, gaps: Table, design: Array) -> Table:
    """Fill the gaps again, in place, by least squares on each column's known rows."""
    design = np.c_[np.ones(len(design)), design]
    missed = np.stack([gaps.T @ (design * column[:, None]) for column in design.T], axis=1)
    grams = design.T @ design - missed + 1e-8 * np.eye(design.shape[1])
    products = cells.T @ design - np.outer(mean, design.sum(axis=0))
    effects = np.linalg.solve(grams, products[..., None])[..., 0]
    rows, columns = gaps.nonzero()
    cells[rows, columns] = mean[columns] + np.vecdot(design[rows], effects[columns])
    return cells


def tie_variance(cells: Table, mean: Array, sd: Array, ends: Array, known: Array) -> Array:
    """Return the part of the known cells' variance that is owed to a repeated extreme value.

    It is the variance between those cells and the others, or else the share of it that their
    number stands for: in deep rows, a rare count gives values that are all but tied with 0.
    """
    shares = np.array([column_means(np.equal, cells, end) for end in ends]) - 1 / cells.shape[0]
    shares = np.maximum(shares, 0) * (ends != mean)  # only a constant has its mean at an end
    between = shares * (ends - mean) ** 2 / np.maximum(known - shares, 1e-30)
    return np.maximum(between, shares * sd**2).max(axis=0)


def row_numbers(X: Table) -> Array:
    """Return the columns that only count the rows; if most look so, they are ranks instead."""
    n = X.shape[0]
    if n < 16:
        return np.zeros(0, int)
    # A glance at 16 rows spares sorting every column.
    glance = dense(X[np.linspace(0, n - 1, 16).astype(int)]).astype(float)
    rising, whole = (np.diff(glance, axis=0) > 0).all(axis=0), (glance % 1 == 0).all(axis=0)
    narrow = np.ptp(glance, axis=0) < n
    distinct = np.diff(np.sort(glance, axis=0), axis=0).all(axis=0)
    suspects = np.flatnonzero(rising | whole & narrow & distinct)
    values = dense(X[:, suspects]).astype(float)
    steps = np.diff(np.sort(values, axis=0), axis=0)
    even = np.ptp(steps, axis=0) < 1e-3 * steps.min(axis=0)
    # A counter may skip; a measurement by which the rows are sorted has no usual step.
    counter = (np.diff(values, axis=0) > 0).all(axis=0) & (
        np.median(steps, axis=0) == steps.min(axis=0)
    )
    found = suspects[even | whole[suspects] & counter]
    return found if len(found) <= max(X.shape[1] // 10, 1) else found[:0]
