"""Counts: the depth of a row, and a logarithm whose mean does not depend on that depth."""

import numpy as np

from entclust._checks import Array
from entclust.tables.cells import Table, by_cell, column_blocks, dense, split_gaps

LARGEST_STEP = 0.6  # of one count, in units; `unbiased_log1p` errs by at most 2.5% up to here


def depths(X: Table, level: Array, unit: Array) -> Array:
    """Return each row's Σⱼ xⱼ/(levelⱼ + unitⱼ), over the same sum for a row that equals `level`.

    The sums run over the row's known cells, in the columns that have a positive unit and level.
    The weights keep a few abundant columns from setting the depth, and the largest term counts
    for at most a tenth of the rest, so that no wild cell does. An empty row has depth 1.
    """
    n, d = X.shape
    weights = np.divide(1, level + unit, np.zeros(d), where=(unit > 0) & (level > 0))
    total, largest, expected = np.zeros((3, n))
    for block, cells in column_blocks(X, np.arange(d)):
        cells, gaps = split_gaps(cells)
        terms = by_cell(lambda x, weight: np.maximum(x, 0) * weight, cells, weights[block])
        total += terms.sum(axis=1)
        largest = np.maximum(largest, dense(terms.max(axis=1)).ravel())
        typical_terms = weights[block] * level[block]
        expected += typical_terms.sum() - gaps @ typical_terms
    total = np.minimum(total, 1.1 * (total - largest))
    return np.divide(total, expected, np.ones(n), where=total * expected > 0)


def unbiased_log1p(y: Array, step: Array) -> Array:
    """Estimate log(1 + λ) from y = px, where x is a Poisson count of mean λ/p and p the `step`.

    The plain log(1 + y) is too low on average, and the more so in a shallow row, where p is large
    and y noisy. That alone parts shallow rows from deep ones. The estimate is

        log(1 + y + py / (2(1 + y − 4p/3))).

    Without the 4p/3, the added term is the delta method's correction for the variance pλ of y.
    With it, a single count scores p up to terms in p⁴, as it must where λ is small.
    """
    p = np.minimum(step, LARGEST_STEP)
    return np.log1p(y + p / 2 * (y / (y + (1 - 4 / 3 * p))))
