"""What `fit` learns about a table before it searches, and how later tables are read by it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from entclust._checks import Array
from entclust.tables.cells import Table, sparse_if_mostly_zero
from entclust.tables.containers import Layout, as_table, column_names, read_layout
from entclust.tables.covariates import Covariates, read_covariates
from entclust.tables.preparation import Preparation, Rows
from entclust.tables.sample import leading_components
from entclust.tables.scale import Scale, choose_scale
from entclust.tables.working import working_copy

PROBES = 10  # principal components, in which to look for a covariate's effect


@dataclass(frozen=True, eq=False)
class Schema:
    """How a table and its covariates become numbers.

    Attributes
    ----------
    sources : ndarray
        For each column of numbers, the position of the table's column that gave it.
    """

    layout: Layout
    sources: Array
    scale: Scale
    covariates: Covariates

    @classmethod
    def learn(cls, X: Any, covariates: Any, preprocess: str) -> tuple[Self, Rows]:
        """Return the schema of a table, and its rows."""
        layout = read_layout(X)
        table = sparse_if_mostly_zero(as_table(X, layout))
        frame = read_covariates(covariates, X, table.shape[0])
        scale = choose_scale(table, preprocess)
        depth = scale.depths(table)

        def components(design: Array) -> Array:
            working = working_copy(Rows(table, design, depth), scale, clip=False)
            return leading_components(working, PROBES).scores

        known = Covariates.learn(frame, components)
        schema = cls(layout, layout.sources(table.shape[1]), scale, known)
        return schema, Rows(table, known.design(frame), depth)

    def numbers(self, X: Any) -> Table:
        """Return the numbers of a table with the fitted columns, with indicators for categories."""
        return as_table(X, replace(self.layout, names=column_names(X)))

    def design(self, covariates: Any, X: Any, n: int) -> Array:
        """Return the covariates of the n rows of X as the columns of a linear model."""
        return self.covariates.design(read_covariates(covariates, X, n))

    def rows(self, table: Table, design: Array) -> Rows:
        """Return `numbers` and their `design`, ready to be prepared."""
        return Rows(table, design, self.scale.depths(table))

    def rows_to_score(
        self, table: Table, frame: pd.DataFrame, preparation: Preparation, features: Array
    ) -> tuple[Rows, Array]:
        """Return the rows, and whatever stands for effects that could not be removed from them.

        A search by cross-validation may hold out a whole batch, or pass no covariates. For a new
        level the stand-in is these rows' own design. Without covariates it is their scores along
        the fitted effects, outside the `features` that tell the clusters apart.
        """
        n, effects = table.shape[0], preparation.effects
        if effects is None or self.covariates.cover(frame):
            return self.rows(table, self.covariates.design(frame)), np.zeros((n, 0))
        rows = self.rows(table, np.zeros((n, len(effects))))
        if frame.size:
            return rows, self.covariates.relearnt(frame).design(frame)
        others = np.delete(np.arange(table.shape[1]), features)
        return rows, preparation.along_effects(rows, others)

    def describe(self, preparation: Preparation) -> str:
        """Say what is done to a table, in words."""
        clipping = [] if preparation.fences is None else ["outlying cells clipped"]
        return "; ".join(self.scale.describe() + self.covariates.describe() + clipping) or "none"
