"""The working copy of a prepared table, from which the search draws dense arrays."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from entclust._checks import Array
from entclust._linalg import largest, principal_axes, pseudo_inverse, rough_axes
from entclust.tables.cells import Table, by_cell, dense_part, mostly_zero
from entclust.tables.clean import clean, row_numbers
from entclust.tables.preparation import Preparation, Rows
from entclust.tables.scale import Scale

LEAST_WEIGHT = 0.2  # of a column, however small its variance
COMPARED = 50  # columns, beside the sum of all, on which two rows must agree to count as one


@dataclass(frozen=True, eq=False)
class WorkingCopy:
    """Prepared columns with their gaps filled in, each scaled to the deviation `weights`.

    Its methods take and return dense arrays, and speak of the *standardised* columns.

    Attributes
    ----------
    values, design, effects : float32
        The columns are ``values − design @ effects``, centred. That is never formed, since it
        would fill a sparse table: whatever is computed from `values` is corrected afterwards.
    gaps : sparse matrix
        1 where a cell was filled in.
    mean, sd : ndarray
        Of the prepared columns. The deviation is 0 for a column not to be used.
    spread : ndarray
        The deviation of each column's known cells; less, if under half are known.
    weights : ndarray
        spread/(spread + its median): a large variance hints at signal, yet no column may dominate.
        Copies of a column share one column's variance.
    ties : ndarray
        The share of each column's variance that is owed to a repeated extreme value.
    """

    values: Table
    design: Array
    effects: Array
    gaps: Table
    preparation: Preparation
    mean: Array
    sd: Array
    spread: Array
    weights: Array
    ties: Array

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def rows(self, rows: Array) -> Self:
        """Return some rows, given in increasing order."""
        if len(rows) == len(self.design):
            return self
        part = replace(self, values=self.values[rows], design=self.design[rows])
        shift = part._means() - self._means()
        return replace(part, gaps=self.gaps[rows], mean=self.mean + self.sd * shift)

    def _means(self) -> Array:
        sums = np.ones(len(self.design), np.float32) @ self.values
        return (sums - self.design.sum(axis=0) @ self.effects) / (len(self.design) * self.weights)

    def distinct_rows(self, rows: Array) -> Array:
        """Return a repeated one of these rows once, unless so coarse a table repeats by chance."""
        some = dense_part(self.values, rows, largest(self.spread, COMPARED))
        keys = np.c_[self.values.sum(axis=1, dtype=float)[rows], some]
        distinct = rows[np.sort(np.unique(keys, axis=0, return_index=True)[1])]
        most_values = np.count_nonzero(np.diff(np.sort(some, axis=0), axis=0), axis=0).max() + 1
        coarse = len(self.sd) <= COMPARED and most_values <= len(distinct) / 2
        return rows if coarse else distinct

    def take(self, columns: Array, rows: Array | None = None) -> Array:
        """Return some columns, centred; or only some of their rows, given in increasing order."""
        rows = np.arange(len(self.design)) if rows is None else rows
        block = dense_part(self.values, rows, columns)
        if self.design.size:
            block -= self.design[rows] @ self.effects[:, columns]
        block -= block.mean(axis=0)
        block /= self.weights[columns]
        return block

    def take_gaps(self, columns: Array, rows: Array) -> Array | None:
        """Return 1 where those cells were filled in, or None if none was."""
        gaps = self.gaps[:, columns][rows]
        return gaps.toarray() if gaps.nnz else None

    def gap_shares(self, columns: Array) -> Array:
        """Return the share of each column's cells that were filled in."""
        return self.gaps[:, columns].mean(axis=0)

    def covariances(self, scores: Array) -> Array:
        """Return the covariance of each column of `scores` with each column."""
        centred = ((scores - scores.mean(axis=0)) / len(scores)).astype(np.float32).T
        return (centred @ self.values - centred @ self.design @ self.effects) / self.weights

    def scores(self, loadings: Array, columns: Array | None = None) -> Array:
        """Return the centred scores for each row of `loadings`, on all columns or on some."""
        chosen = slice(None) if columns is None else columns
        values = self.values if columns is None else self.values[:, columns]
        loadings = (loadings / self.weights[chosen]).astype(np.float32).T
        scores = values @ loadings - self.design @ (self.effects[:, chosen] @ loadings)
        return scores - scores.mean(axis=0)

    def leading_loadings(self, count: int) -> Array:
        """Return loadings whose span holds the weighted columns' first principal components."""
        spare = 1 + len(self.effects)  # for the mean and the covariates
        axes = rough_axes if sparse.issparse(self.values) else principal_axes
        return axes(self.values, count + spare) * self.weights


def working_copy(
    rows: Rows, scale: Scale, clip: bool, regression: Array | None = None
) -> WorkingCopy:
    """Scale, `clean` and weigh every column. With `clip`, new rows will be clipped too.

    The covariates' effects on a column x are ``regression @ x``; by default, least squares.
    """
    (n, d), is_sparse = rows.X.shape, sparse.issparse(rows.X) and mostly_zero(rows.X)
    regression = pseudo_inverse(rows.design) if regression is None else regression
    values = np.empty((n, 0 if is_sparse else d), np.float32, "F")
    parts, gaps, facts = [], [], []
    probes, sketch = _probes(n), np.empty((d, 2), np.float32)
    for block, cells in Preparation(scale).blocks(rows, np.arange(d)):
        cells, mask, learnt = clean(cells, rows.design, regression)
        gaps.append(mask)
        facts.append(learnt)
        # Single precision needs a column centred, if that fills no zeros.
        origin = learnt.mean * (np.diff(cells.indptr) == n if is_sparse else 1)
        cells = by_cell(_standardised, cells, origin, _reciprocal(learnt.sd))
        sketch[block] = cells.T @ probes
        if is_sparse:
            parts.append(cells.astype(np.float32))
        else:
            values[:, block] = cells
    mean, sd, fences, effects, ties = map(np.hstack, zip(*facts, strict=True))
    sd[row_numbers(rows.X)] = 0
    missing = sparse.hstack(gaps, "csc", np.float32)
    spread = sd / np.sqrt(np.maximum(1 - missing.mean(axis=0), 0.5))
    weights = _weigh(spread) / np.sqrt(_copies(sketch), dtype=np.float32)
    if is_sparse:
        values = by_cell(np.multiply, sparse.hstack(parts, "csc"), weights * (sd > 0))
    else:
        values *= weights * (sd > 0)
    return WorkingCopy(
        values=values,
        design=rows.design.astype(np.float32),
        effects=(effects * _reciprocal(sd) * weights).astype(np.float32),
        gaps=missing,
        preparation=Preparation(scale, effects if len(effects) else None, fences if clip else None),
        mean=mean,
        sd=sd,
        spread=spread,
        weights=weights,
        ties=ties,
    )


def _probes(n: int) -> Array:
    """Return two fixed contrasts of the rows, on which only copies of a column agree."""
    probes = np.random.default_rng(0).standard_normal((n, 2))
    return probes - probes.mean(axis=0)


def _copies(sketch: Array) -> Array:
    """Count, for each column, those with the same row of the `sketch`, itself included."""
    keys = sketch[:, 0] + 1j * sketch[:, 1]
    _, group, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[group]


def _standardised(cells: Array, origin: Array, per_sd: Array) -> Array:
    cells -= origin
    cells *= per_sd
    return cells


def _reciprocal(sd: Array) -> Array:
    return 1 / np.where(sd > 0, sd, np.inf)


def _weigh(sd: Array) -> Array:
    if not sd.any():
        raise ValueError(
            "X has nothing to cluster: every column is constant, constant but for a few cells, "
            "a row number, or explained by the covariates."
        )
    return np.maximum(sd / (sd + np.median(sd[sd > 0])), LEAST_WEIGHT).astype(np.float32)
