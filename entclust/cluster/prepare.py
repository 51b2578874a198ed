"""Step 1. Put a table on a scale that suits clustering: equal depths, logs, no wild cells."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.stats import spearmanr

from entclust._checks import Array
from entclust.cluster import constants as c
from entclust.tables.cells import (
    Table,
    by_cell,
    column_blocks,
    column_means,
    dense,
    moments,
    spaced,
    split_gaps,
)


@dataclass(frozen=True, eq=False)
class Rows:
    """A table, with what else preparing its rows takes: their covariates (n, p) and depths."""

    X: Table
    design: Array
    depth: Array


@dataclass(frozen=True, eq=False)
class Preparation:
    """The map x ↦ clip(log(1 + x/(depth·unit)) − covariates @ `effects`, low, high).

    A step whose field is None is left out, and so is the logarithm where the unit is 0. A row's
    depth compares its known cells with their columns' `level`. Without covariates zeros stay
    zeros, so a sparse table stays sparse.
    """

    unit: Array | None = None
    level: Array | None = None
    fences: Array | None = None
    effects: Array | None = None

    def rows(self, X: Table, design: Array) -> Rows:
        """Find each row's depth: Σ x/(level + unit), over the same sum for a typical row.

        The largest term counts for at most a tenth of the rest, so that no wild cell sets it.
        """
        n, d = X.shape
        if self.unit is None:
            return Rows(X, design, np.ones(n))
        total, largest, expected = np.zeros((3, n))
        for block, cells in column_blocks(X, np.arange(d), X.size):
            cells, gaps = split_gaps(cells)
            if (least := cells.min()) < 0:
                raise ValueError(f"X holds {least}, but its logarithms are taken: it must be >= 0.")
            if self.level is not None:
                level, unit = self.level[block], self.unit[block]
                weights = np.divide(1, level + unit, np.zeros(len(unit)), where=unit * level > 0)
                terms = by_cell(np.multiply, cells, weights)
                total += terms.sum(axis=1)
                largest = np.maximum(largest, dense(terms.max(axis=1)).ravel())
                expected += weights @ level - gaps @ (weights * level)
        total = np.minimum(total, 1.1 * (total - largest))
        return Rows(X, design, np.divide(total, expected, np.ones(n), where=total * expected > 0))

    def blocks(self, rows: Rows, columns: Array) -> Iterator[tuple[slice, Table]]:
        """Yield the prepared `columns` a few at a time, with their place among those."""
        size = rows.X.size if self.effects is None else np.prod(rows.X.shape)
        for block, cells in column_blocks(rows.X, columns, size):
            if self.unit is not None:
                cells = _logarithms(cells, rows.depth, self.unit[columns[block]])
            if self.effects is not None:
                cells = dense(cells) - rows.design @ self.effects[:, columns[block]]
            if self.fences is not None:
                cells = by_cell(np.clip, cells, *self.fences[:, columns[block]])
            yield block, cells

    def apply(self, rows: Rows, columns: Array) -> Table:
        """Return the prepared `columns` as one table."""
        blocks = [cells for _, cells in self.blocks(rows, columns)]
        return sparse.hstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.hstack(blocks)

    def __str__(self) -> str:
        steps = {
            "rows scaled to equal depth": self.level,
            "logarithms taken": self.unit,
            "covariates regressed out": self.effects,
            "outlying cells clipped": self.fences,
        }
        return "; ".join(text for text, field in steps.items() if field is not None) or "none"


def _logarithms(cells: Table, depth: Array, unit: Array) -> Table:
    scaled = cells * (1 / depth)[:, None]
    logs = by_cell(lambda x, unit: np.log1p(x / unit), scaled, np.where(unit > 0, unit, np.inf))
    return logs if unit.all() else logs + cells * (unit == 0)


def needs_logs(X: Table, measured: Array) -> bool:
    """Say whether the `measured` columns look like counts or intensities: not negative, and skewed.

    In a wide table, a spread that grows with the level of a column is a sign of that too.
    """
    if np.fmin.reduce(X.data if sparse.issparse(X) else X, axis=None, initial=0) < 0:
        return False
    some = spaced(np.flatnonzero(measured), c.TREE_ROWS)
    cells = dense(X[:, some][spaced(np.arange(X.shape[0]), c.TREE_ROWS)]).astype(float)
    cells /= np.fmax.reduce(cells, axis=None, initial=1e-300)  # so that no square overflows
    level, spread = moments(cells)
    if not (varies := spread > 1e-6 * level).any():
        return False
    cells, level, spread = cells[:, varies], level[varies], spread[varies]
    if np.median(column_means(lambda z: z * z * z, (cells - level) / spread)) > c.SKEWED:
        return True
    differ = len(level) > c.WIDE and np.ptp(level) > 0 < np.ptp(spread)
    return bool(differ and spearmanr(level, spread).statistic > c.SKEWED)


def logarithms(X: Table, measured: Array) -> Preparation:
    """Take a typical positive value as the unit, and bring rows to equal depth if X is wide."""
    level, positive = np.zeros((2, X.shape[1]))
    for block, cells in column_blocks(X, np.arange(X.shape[1]), X.size):
        level[block], positive[block] = column_means(np.abs, cells), column_means(np.sign, cells)
    typical = np.divide(level, positive, np.ones(len(level)), where=positive > 0)
    if np.count_nonzero(in_use := measured & (positive > 0)) <= c.WIDE:
        return Preparation(typical * measured)
    return Preparation(np.median(typical[in_use]) * measured, level)
