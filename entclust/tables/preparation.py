"""The fitted map from a table's numbers to those that a rule reads."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from entclust._checks import Array
from entclust.tables.cells import Table, clip_cells, column_blocks, moments, split_gaps
from entclust.tables.scale import Scale


@dataclass(frozen=True, eq=False)
class Rows:
    """A table of numbers, with its covariates' centred `design` (n, p) and its depths (n,)."""

    X: Table
    design: Array
    depth: Array

    def means(self, columns: Array, members: Array) -> Array:
        """Return each group's mean of the known cells of some columns; NaN if it has none.

        `members` has a column of 0 and 1 for each group.
        """
        means, sizes = np.empty((members.shape[1], len(columns))), members.sum(axis=0)[:, None]
        for block, cells in column_blocks(self.X, columns):
            cells, gaps = split_gaps(cells)
            with np.errstate(invalid="ignore"):
                means[:, block] = members.T @ cells / (sizes - members.T @ gaps)
        return means


@dataclass(frozen=True, eq=False)
class Preparation:
    """The map x ↦ clip(scale(x) − design @ `effects`, *`fences`), a row at a time.

    A step whose field is None is left out. Gaps stay gaps.
    """

    scale: Scale
    effects: Array | None = None
    fences: Array | None = None

    def blocks(self, rows: Rows, columns: Array) -> Iterator[tuple[slice, Table]]:
        """Yield the prepared `columns` a few at a time, with their place among those."""
        for block, cells in column_blocks(rows.X, columns, fill=self.effects is not None):
            cells = self.scale.apply(cells, columns[block], rows.depth)
            if self.effects is not None:
                cells = cells - rows.design @ self.effects[:, columns[block]]
            if self.fences is not None:
                cells = clip_cells(cells, *self.fences[:, columns[block]])
            yield block, cells

    def apply(self, rows: Rows, columns: Array) -> Table:
        """Return the prepared `columns`. A sparse table stays sparse, unless it has covariates."""
        blocks = (cells for _, cells in self.blocks(rows, columns))
        if sparse.issparse(rows.X) and self.effects is None:
            return sparse.hstack([sparse.csc_array(cells) for cells in blocks], "csr")
        return np.hstack(list(blocks))

    def along_effects(self, rows: Rows, columns: Array) -> Array:
        """Return the rows' scores along each covariate's effects on some standardised columns."""
        assert self.effects is not None
        slopes, means = self.effects[:, columns], np.zeros(len(columns))
        for block, cells in self.blocks(rows, columns):
            means[block], sd = moments(cells)
            slopes[:, block] /= np.where(sd > 0, sd, np.inf) ** 2
        return self.linear_map(rows, columns, slopes, slopes * means)

    def linear_map(self, rows: Rows, columns: Array, slopes: Array, per_gap: Array) -> Array:
        """Return Σⱼ slopesₖⱼ·xⱼ over the prepared `columns`, where a gap adds `per_gap` instead.

        Both have shape (K, columns), and the result (n, K).
        """
        sums, order = np.zeros((len(rows.depth), len(slopes))), np.argsort(columns)
        for block, cells in self.blocks(rows, columns[order]):
            cells, gaps = split_gaps(cells)
            sums += cells @ slopes[:, order[block]].T + gaps @ per_gap[:, order[block]].T
        return sums
