"""The sample: all that the search sees of a table, as plain dense arrays."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from entclust._checks import Array
from entclust._linalg import largest, principal_axes
from entclust.tables.working import WorkingCopy

SAMPLE_ROWS = 2000  # drawn from a longer table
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


def choose_rows(table: WorkingCopy, k: int, rng: np.random.Generator) -> Array:
    """Return a random part of a long table, with a repeated row once if that leaves over K."""
    rows = np.sort(rng.permutation(len(table.design))[: max(SAMPLE_ROWS, 2 * k)])
    distinct = table.distinct_rows(rows)
    return distinct if len(distinct) > k else rows


def draw_sample(table: WorkingCopy, rows: Array, components: int) -> Sample:
    """Return these rows of as many columns as there is room for, and so many components."""
    part, usable = table.rows(rows), np.flatnonzero(table.sd)
    room = SAMPLE_CELLS // len(rows)
    if len(usable) <= room and len(table.design) <= SAMPLE_ROWS:
        columns, weights = usable, table.weights[usable]
        values = part.take(columns)
        loadings = principal_axes(values * weights, components) * weights
        scores = values @ loadings.T
    else:
        loadings = table.leading_loadings(components)
        scores = table.scores(loadings)
        columns = np.sort(_most_promising(table, scores, loadings)[:room])
        values, loadings = part.take(columns), loadings[:, columns]
        scores = scores[rows] - scores[rows].mean(axis=0)
    return Sample(
        values=values,
        gaps=part.take_gaps(columns),
        spread=table.spread[columns],
        weights=table.weights[columns],
        ties=table.ties[columns],
        design=part.design,
        effects=table.effects[:, columns] / table.weights[columns],
        scores=scores,
        loadings=loadings,
    )


def _most_promising(table: WorkingCopy, scores: Array, loadings: Array) -> Array:
    """Order the usable columns by their better rank: in spread, or in shared variance."""
    shared = scores.var(axis=0) @ (loadings / table.weights**2) ** 2
    rank = np.maximum(rankdata(table.spread), rankdata(shared))
    return largest(rank * (table.sd > 0), len(rank))
