"""Step 1. The working copy of a prepared table, in which every column is standardised."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from entclust._checks import Array
from entclust.cluster import constants as c
from entclust.cluster.clean import clean, row_numbers
from entclust.cluster.prepare import Preparation, Rows
from entclust.tables.cells import Table, by_cell, dense


@dataclass(frozen=True, eq=False)
class Columns:
    """Prepared columns with their gaps filled in, each scaled to the deviation `weights`.

    Attributes
    ----------
    values, design, effects : float32
        The columns are ``values − design @ effects``, centred. That is never formed, since it
        would fill a sparse table: whatever is computed from `values` is corrected afterwards.
    gaps : sparse matrix
        1 where a cell was filled in.
    origin, sd : ndarray
        What was subtracted and divided by. The deviation is 0 for a column not to be used.
    weights : ndarray
        sd/(sd + median sd): a large variance hints at signal, yet no column may dominate.
    ties : ndarray
        The share of each column's variance that is owed to a repeated extreme value.
    """

    values: Table
    design: Array
    effects: Array
    gaps: Table
    preparation: Preparation
    origin: Array
    sd: Array
    weights: Array
    ties: Array

    @cached_property
    def spread(self) -> Array:
        """The deviation of each column's known cells; less, if under half are known."""
        return _spread(self.sd, self.gaps)

    def rows(self, rows: Array) -> Self:
        """Return some rows, given in increasing order."""
        if len(rows) == len(self.design):
            return self
        return replace(
            self, values=self.values[rows], design=self.design[rows], gaps=self.gaps[rows]
        )

    def take(self, columns: Array) -> Array:
        """Return some columns, dense and standardised."""
        block = self._corrected(columns)
        block -= block.mean(axis=0)
        block /= self.weights[columns]
        return block

    def means(self, columns: Array) -> Array:
        """Return the means of some columns, in prepared units."""
        means = self._corrected(columns).mean(axis=0, dtype=float) / self.weights[columns]
        return self.origin[columns] + self.sd[columns] * means

    def _corrected(self, columns: Array) -> Array:
        block = dense(self.values[:, columns])
        return block - self.design @ self.effects[:, columns] if self.design.size else block

    def covariances(self, scores: Array) -> Array:
        """Return the covariance of each column of `scores` with each standardised column."""
        centred = ((scores - scores.mean(axis=0)) / len(scores)).astype(np.float32).T
        return (centred @ self.values - centred @ self.design @ self.effects) / self.weights

    def scores(self, loadings: Array) -> Array:
        """Return the centred scores for each row of `loadings` on the standardised columns."""
        loadings = (loadings / self.weights).astype(np.float32).T
        scores = self.values @ loadings - self.design @ (self.effects @ loadings)
        return scores - scores.mean(axis=0)


def standardise(rows: Rows, preparation: Preparation, clip: bool = True) -> Columns:
    """Prepare, `clean` and scale every column. With `clip`, new rows will be clipped too."""
    (n, d), is_sparse = rows.X.shape, sparse.issparse(rows.X)
    design = rows.design - rows.design.mean(axis=0)
    inverse, values = (
        np.linalg.pinv(design, 1e-9),
        np.empty((n, 0 if is_sparse else d), np.float32, "F"),
    )
    parts, gaps, facts = [], [], []
    for block, cells in preparation.blocks(rows, np.arange(d)):
        cells, mask, learnt = clean(cells, design, inverse)
        gaps.append(mask)
        facts.append(learnt)
        if is_sparse:
            parts.append(by_cell(np.multiply, cells, _reciprocal(learnt.sd)).astype(np.float32))
        else:
            cells -= learnt.mean
            values[:, block] = np.multiply(cells, _reciprocal(learnt.sd), cells)
    mean, sd, fences, effects, ties = map(np.hstack, zip(*facts, strict=True))
    sd[row_numbers(rows.X)] = 0
    missing = sparse.hstack(gaps, "csc", np.float32)
    weights = _weigh(_spread(sd, missing))
    if is_sparse:
        values = by_cell(np.multiply, sparse.hstack(parts, "csc"), weights * (sd > 0))
    else:
        values *= weights * (sd > 0)
    return Columns(
        values,
        rows.design.astype(np.float32),
        (effects * _reciprocal(sd) * weights).astype(np.float32),
        missing,
        replace(
            preparation, fences=fences if clip else None, effects=effects if len(effects) else None
        ),
        mean * (not is_sparse),
        sd,
        weights,
        ties,
    )


def _reciprocal(sd: Array) -> Array:
    return 1 / np.where(sd > 0, sd, np.inf)


def _spread(sd: Array, gaps: Table) -> Array:
    return sd / np.sqrt(np.maximum(1 - gaps.mean(axis=0), 0.5))


def _weigh(sd: Array) -> Array:
    if not sd.any():
        raise ValueError(
            "X has nothing to cluster: every column is constant, constant but for a few cells, "
            "a row number, or explained by the covariates."
        )
    return np.maximum(sd / (sd + np.median(sd[sd > 0])), c.LEAST_WEIGHT).astype(np.float32)
