"""The sample: all that the search sees of a table, as plain dense arrays."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from entclust._checks import Array
from entclust._linalg import largest
from entclust.tables.working import WorkingCopy

SAMPLE_CELLS = 2**23  # a wider table gives up its least promising columns


@dataclass(frozen=True, eq=False)
class Sample:
    """m rows and p columns of a prepared table, in single precision.

    Attributes
    ----------
    values : ndarray of shape (m, p)
        Standardised, with the gaps filled in and the covariates' effects removed.
    gaps : ndarray of shape (m, p), or None
        1 where a cell was filled in.
    spread, weights, ties : ndarray of shape (p,)
        As in `WorkingCopy`.
    design, effects : ndarray of shapes (m, c) and (c, p)
        The covariates. Adding ``design @ effects`` to the values would put their effects back.
    scores, loadings : ndarray of shapes (m, q) and (q, p)
        A basis for the leading principal components of the whole weighted table, and how these
        columns enter it.
    """

    values: Array
    gaps: Array | None
    spread: Array
    weights: Array
    ties: Array
    design: Array
    effects: Array
    scores: Array
    loadings: Array

    def covariances(self, scores: Array) -> Array:
        """Return the covariance of each column of `scores` with each of the values."""
        return scores.T @ self.values / len(scores)


class Components(NamedTuple):
    """A basis for the leading principal components: scores (n, q) and loadings (q, d)."""

    scores: Array
    loadings: Array


def leading_components(table: WorkingCopy, count: int) -> Components:
    """Return a basis that spans so many principal components of the weighted table, or all."""
    loadings = table.leading_loadings(count)
    return Components(table.scores(loadings), loadings)


def draw_sample(table: WorkingCopy, rows: Array, components: Components) -> Sample:
    """Return these rows of as many columns as there is room for."""
    columns = np.sort(_most_promising(table, *components)[: SAMPLE_CELLS // len(rows)])
    scores = components.scores[rows]
    return Sample(
        values=table.take(columns, rows),
        gaps=table.take_gaps(columns, rows),
        spread=table.spread[columns],
        weights=table.weights[columns],
        ties=table.ties[columns],
        design=table.design[rows],
        effects=table.effects[:, columns] / table.weights[columns],
        scores=scores - scores.mean(axis=0),
        loadings=components.loadings[:, columns],
    )


def _most_promising(table: WorkingCopy, scores: Array, loadings: Array) -> Array:
    """Order the usable columns by their better rank: in spread, or in shared variance."""
    shared = scores.var(axis=0) @ (loadings / table.weights**2) ** 2
    rank = np.maximum(rankdata(table.spread), rankdata(shared))
    return largest(rank * (table.sd > 0), len(rank))
