"""Choose a scale on which clusters are round: counts at equal depth, intensities in logarithms."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from entclust._checks import Array
from entclust._linalg import spaced
from entclust.tables import kinds
from entclust.tables.cells import Table, by_cell, column_blocks, column_means, dense
from entclust.tables.clean import most_outliers
from entclust.tables.counts import LARGEST_STEP, depths, unbiased_log1p

DEPTH_ROWS = 5000  # among which to find the shallowest
MOST_OWN_UNITS = 50  # columns; more than this are taken to share a unit


@dataclass(frozen=True, eq=False)
class Scale:
    """The map x ↦ arcsinh(x/unit), or for counts x ↦ about log(1 + x/(depth·unit)).

    Both keep zeros, and are linear near 0 and logarithmic far from it.

    Attributes
    ----------
    unit : ndarray of shape (d,)
        A column whose unit is 0 is left as it is.
    level : ndarray of shape (d,), or None
        For counts, the mean row, against which a depth is measured.
    quantum : float
        The size of one count: 1 for whole numbers, and 0 where it is not known.
    keeps_units : bool
        Whether arcsinh is multiplied by the unit again, to stand beside columns left as they are.
    """

    unit: Array
    level: Array | None = None
    quantum: float = 0.0
    keeps_units: bool = False

    def depths(self, X: Table) -> Array:
        """Return the depth of each row; 1 unless they hold counts."""
        return np.ones(X.shape[0]) if self.level is None else depths(X, self.level, self.unit)

    def apply(self, cells: Table, columns: Array, depth: Array) -> Table:
        """Return the cells of some `columns` on this scale."""
        unit = self.unit[columns]
        if not unit.any():
            return cells
        per_unit = np.divide(1, unit, np.zeros(len(unit)), where=unit > 0)
        if self.level is None:
            scaled = by_cell(self._arcsinh, cells, per_unit, unit)
        else:
            scaled = by_cell(self._log_counts, cells, per_unit, by_row=[depth])
        return scaled if unit.all() else scaled + by_cell(np.multiply, cells, unit == 0)

    def _arcsinh(self, x: Array, per_unit: Array, unit: Array) -> Array:
        return np.arcsinh(x * per_unit) * (unit if self.keeps_units else 1)

    def _log_counts(self, counts: Array, per_unit: Array, depth: Array) -> Array:
        step = per_unit / depth
        return unbiased_log1p(np.maximum(counts, 0) * step, self.quantum * step)

    def describe(self) -> list[str]:
        """Return what it does, in words."""
        count, d = np.count_nonzero(self.unit), len(self.unit)
        where = "" if count == d else f" of {count} of the {d} columns"
        if self.level is not None:
            return ["rows scaled to equal depth", f"logarithms taken{where}"]
        return [f"logarithms (arcsinh) taken{where}"] if count else []


def choose_scale(X: Table, preprocess: str) -> Scale:
    """Return the scale that ``preprocess="auto"``, ``"log"`` or ``"none"`` gives a table."""
    as_it_is, forced = Scale(np.zeros(X.shape[1])), preprocess == "log"
    if preprocess == "none" or not (measured := kinds.some_measurements(X)).size:
        return as_it_is
    cells = kinds.judged_cells(X, measured)
    counts = kinds.whole_and_unbounded(cells)
    if len(measured) <= MOST_OWN_UNITS:
        if counts and kinds.share_a_depth(cells):
            return _count_scale(X, quantum=1)
        intensities = kinds.skewed(cells) and kinds.long_tailed(cells)
        return _column_scales(X, measured, every=forced or intensities)
    if not (forced or kinds.skewed(cells) or kinds.spread_rises_with_level(cells)):
        return as_it_is
    if counts or (forced and kinds.non_negative(cells)):
        return _count_scale(X, quantum=float(counts))
    intensities = kinds.long_tailed(cells) and kinds.leans_right(cells)
    return _intensity_scale(X) if forced or intensities else as_it_is


def _count_scale(X: Table, quantum: float) -> Scale:
    """Take a typical positive count as the unit, or more if one count is large in shallow rows."""
    columns = _survey(X)
    counted = ~columns.indicator & ~columns.signed
    n = X.shape[0]
    depth = depths(X[spaced(np.arange(n), DEPTH_ROWS)], columns.level, columns.typical * counted)
    shallow = np.quantile(depth, most_outliers(n) / n)
    unit = max(columns.typical, quantum / (LARGEST_STEP * shallow))
    return Scale(unit * counted, columns.level, quantum)


def _intensity_scale(X: Table) -> Scale:
    """Give the columns one unit, but for those whose noise about 0 is larger."""
    columns = _survey(X)
    unit, signed = np.full(X.shape[1], columns.typical), np.flatnonzero(columns.signed)
    for block, cells in column_blocks(X, signed, fill=True):
        unit[signed[block]] = np.maximum(columns.typical, _noise_about_zero(cells))
    return Scale(unit * ~columns.indicator)


def _column_scales(X: Table, measured: Array, every: bool) -> Scale:
    """Give `every` measured column, or each with a long tail, its median positive value as unit."""
    cells, unit = dense(X[:, measured]).astype(float), np.zeros(X.shape[1])
    for place, column, noise in zip(measured, cells.T, _noise_about_zero(cells), strict=True):
        if (positive := column[column > 0]).size and (every or kinds.long_tailed(positive)):
            unit[place] = max(np.median(positive), noise)
    return Scale(unit, keeps_units=not every)


def _noise_about_zero(cells: Array) -> Array:
    """Return the least unit for each column: twice the depth of its negative tail.

    A smaller one would make a cluster: arcsinh(x/unit) has two peaks if x is a centred Gaussian
    whose deviation exceeds the unit.
    """
    tail = np.quantile(np.fmin(cells, 0), kinds.SIGNED, axis=0, method="higher")
    return -2 * tail


class _Survey(NamedTuple):
    """Each column's mean positive part and its sort, and the table's typical positive value."""

    level: Array
    signed: Array
    indicator: Array
    typical: float


def _survey(X: Table) -> _Survey:
    n, d = X.shape
    level, positive, negative, binary = np.zeros((4, d))
    for block, cells in column_blocks(X, np.arange(d)):
        level[block] = column_means(lambda x: np.maximum(x, 0), cells)
        positive[block] = column_means(lambda x: np.sign(np.maximum(x, 0)), cells)
        negative[block] = column_means(lambda x: x < 0, cells)
        binary[block] = kinds.only_zero_and_one(cells)
    # A count may show only 0 and 1 too, but not where Poisson's law expects ten cells of 2.
    indicator = (binary > 0) & (n * level**2 / 2 > 10)
    in_use = (positive > 0) & ~indicator
    typical = np.median(level[in_use] / positive[in_use]) if in_use.any() else 1.0
    return _Survey(level, negative > max(kinds.SIGNED, 1.5 / n), indicator, float(typical))
