"""Tell from its values what a table holds: counts, intensities, ratings or logarithms.

Each verdict rests on medians and quantiles of some cells, so that no single cell or column
switches it. None looks at a container or a dtype.
"""

import numpy as np
from scipy.stats import rankdata, spearmanr

from entclust._checks import Array
from entclust._linalg import spaced, unit_rows
from entclust.tables.cells import Table, column_blocks, column_means, dense_part, moments

JUDGED = 400  # rows, and columns, whose cells are looked at
SIGNED = 0.05  # the share of negative cells that makes them noise about 0, and not slips
SKEWED = 0.8  # the skewness of a column whose noise multiplies
RISING = 0.8  # the rank correlation of their means and deviations that shows it too
LEANING = 0.6  # a share of columns with positive skewness that symmetric ones seldom reach
LONG_TAIL = 2.25  # the 99th percentile of positive cells over the 90th; logarithms have less
FAINT = 0.2  # the share of columns that reach 0, in a narrow table of counts
TOGETHER = 0.3  # the median rank correlation of a count with the rest of its row, given a depth


def only_zero_and_one(cells: Table) -> Array:
    """Mark the columns whose known cells are all 0 or 1."""
    return column_means(lambda x: (x < 0) | ((x > 0) & (x != 1)), cells) == 0


def some_measurements(X: Table) -> Array:
    """Return up to `JUDGED` columns, from all over the table, that are not yes-or-no."""
    d, found = X.shape[1], np.zeros(0, int)
    strides = d // JUDGED + 1
    for first in range(strides):
        tried = np.arange(first, d, strides)
        for block, cells in column_blocks(X, tried):
            found = np.r_[found, tried[block][~only_zero_and_one(cells)]]
        if len(found) > JUDGED // 2:
            break
    return np.sort(found[:JUDGED])


def judged_cells(X: Table, columns: Array) -> Array:
    """Return some rows of these columns, less the largest column, which may be a total or an ID."""
    cells = dense_part(X, spaced(np.arange(X.shape[0]), JUDGED), columns).astype(float)
    cells = np.clip(cells, -1e100, 1e100)  # so that no cube overflows
    size = column_means(np.abs, cells)
    return np.delete(cells, size.argmax(), axis=1) if len(size) > 1 else cells


def non_negative(cells: Array) -> bool:
    """Say whether negative cells are too few to be more than slips."""
    return bool(np.count_nonzero(cells < 0) <= SIGNED * cells.size)


def whole_and_unbounded(cells: Array) -> bool:
    """Say whether most cells are whole numbers that thin out, where ratings pile up at a top."""
    positive = cells[cells > 0]
    if not (non_negative(cells) and positive.size and np.mean(positive % 1 == 0) > 0.5):
        return False
    high, highest = np.quantile(positive, [0.98, 0.999], method="lower")
    return bool(high < highest)


def _skewness(cells: Array) -> Array:
    """Return that of each column that varies, or a single 0 if none does."""
    level, spread = moments(cells)
    if not (varies := spread > 1e-6 * np.abs(level)).any():
        return np.zeros(1)
    return column_means(lambda z: z * z * z, (cells[:, varies] - level[varies]) / spread[varies])


def skewed(cells: Array) -> bool:
    """Say whether most columns are clearly skewed to the right."""
    return bool(np.mean(_skewness(cells) > SKEWED) > 0.5)


def spread_rises_with_level(cells: Array) -> bool:
    """Say whether columns of a larger mean have a larger deviation, which shows in few rows too."""
    level, spread = moments(cells)
    differ = np.ptp(level) > 0 and np.ptp(spread) > 0
    return bool(differ and spearmanr(level, spread).statistic > RISING)


def leans_right(cells: Array) -> bool:
    """Say whether the columns lean to the right at all, as Gaussian ones in mixed units do not."""
    return bool(np.mean(_skewness(cells) > 0) > LEANING)


def long_tailed(cells: Array) -> bool:
    """Say whether the large cells span a wide range, as they no longer do after logarithms."""
    if not (positive := cells[cells > 0]).size:
        return False
    high, highest = np.quantile(positive, [0.9, 0.99], method="lower")
    return bool(highest > LONG_TAIL * high)


def share_a_depth(cells: Array) -> bool:
    """Say whether a few whole columns are counts: some reach 0, and they rise together."""
    if np.mean((cells == 0).any(axis=0)) < FAINT:
        return False
    ranks = rankdata(cells, axis=0, nan_policy="omit")
    ranks = np.nan_to_num(ranks - column_means(lambda x: x, ranks))
    rest = ranks.sum(axis=1, keepdims=True) - ranks
    return bool(np.median(np.vecdot(unit_rows(ranks.T), unit_rows(rest.T))) > TOGETHER)
