"""Centre, tame and scale the columns, so that offsets, units and wild cells do not matter."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from entclust._checks import Array
from entclust.stages.table import Table, read
from entclust.working_set import largest

MOST_ROWS, MOST_CELLS = 10_000, 2**24  # that the search holds in memory
BLOCK_CELLS = 2**18  # read at a time: a block stays in cache


@dataclass(frozen=True)
class Columns:
    """Standardised columns, with one entry of every array a column.

    Attributes
    ----------
    Z : ndarray of shape (columns, rows), float32
        The values, with mean 0 and variance 1.
    index : ndarray
        The place in the user's table.
    mean, sd : ndarray
        What was subtracted and divided by, in the user's units.
    grain : ndarray
        The variance that rounding a column to its few levels hides, in units of Z.
    skewness, kurtosis : ndarray
        The third and fourth moments of Z.
    """

    Z: Array
    index: Array
    mean: Array
    sd: Array
    grain: Array
    skewness: Array
    kurtosis: Array

    def take(self, chosen: Array) -> Self:
        """Return some of the columns."""
        return replace(self, **{f.name: getattr(self, f.name)[chosen] for f in fields(self)})

    @cached_property
    def spread(self) -> float:
        """The interquartile range of log sd: 0 if standardised, large if the units are mixed."""
        logs = np.sort(np.log(self.sd))
        return float(logs[3 * len(logs) // 4] - logs[len(logs) // 4])

    @cached_property
    def weights(self) -> Array:
        """sd/(sd + median sd) if the columns share a unit, and equal weights if not.

        Where units are shared a larger variance hints at signal, yet no column may dominate.
        """
        median = np.sort(self.sd)[len(self.sd) // 2] if self.spread < 1 else 0
        return (self.sd / (self.sd + median)).astype(np.float32)

    @cached_property
    def oddness(self) -> Array:
        """How skewed or flat-topped each column is, as mixtures are: χ² on Gaussian noise."""
        flatness = np.maximum(3 - self.kurtosis, 0)
        return self.Z.shape[1] * (self.skewness**2 / 6 + flatness**2 / 24)


def standardise(X: Table, index: Array, rows: Array | None = None) -> Columns:
    """Standardise the columns `index` on the given rows; drop constants and row numbers."""
    n = X.shape[0] if rows is None else len(rows)
    Z, moments = np.empty((len(index), n), np.float32), np.zeros((5, len(index)))
    width = max(BLOCK_CELLS // n, 16)
    for first in range(0, len(index), width):
        block, chosen = slice(first, first + width), index[first : first + width]
        in_a_run = chosen[-1] - chosen[0] == len(chosen) - 1  # a slice reads without copying
        raw = read(X, slice(chosen[0], chosen[-1] + 1) if in_a_run else chosen, rows)
        moments[:, block] = _standardise_block(raw, Z[block], n / X.shape[0])
    columns = Columns(Z, index, *moments)
    return columns if (columns.sd > 0).all() else columns.take(columns.sd > 0)


def _standardise_block(raw: Array, Z: Array, share_of_rows: float) -> Array:
    """Fill Z, and return the five moments. Only columns that look irregular pay for a sort."""
    n = raw.shape[1]
    probes = raw[:, np.arange(5) * (n - 1) // 4].astype(np.result_type(raw, np.float32))
    origin = np.sort(probes)[:, 2]  # subtracted first, so that float32 holds what is left
    with np.errstate(all="ignore"):
        np.subtract(raw, origin[:, None], out=Z, casting="same_kind")
        tied = (Z == 0).sum(axis=1, dtype=np.int16) > 1
        mean, sd, skewness, kurtosis = _scale(Z)
        moments = np.array([origin + mean, sd, np.zeros(len(Z)), skewness, kurtosis])
        monotone = np.abs(np.sign(np.diff(probes)).sum(axis=1)) == 4
    bell_shaped = (kurtosis > 2) & (kurtosis < 3 + 3 * np.sqrt(24 / n)) & (sd > 1e-15)
    if len(irregular := np.flatnonzero(tied | monotone | ~bell_shaped)):
        Z[irregular], moments[:, irregular] = _standardise_carefully(
            np.ascontiguousarray(raw[irregular], dtype=probes.dtype),
            ~(kurtosis[irregular] < 3 + np.sqrt(24 / n)),
            share_of_rows,
        )
    return moments


def _scale(Z: Array) -> tuple[Array, Array, Array, Array]:
    """Standardise the rows in place; return their mean, deviation, skewness and kurtosis."""
    n = Z.shape[1]
    mean = Z @ np.full(n, 1 / n, Z.dtype)
    Z -= mean[:, None]
    sd = np.sqrt(np.vecdot(Z, Z) / n)
    Z *= 1 / np.where(sd > 0, sd, 1)[:, None]
    squares = Z * Z
    return mean.astype(float), sd, np.vecdot(squares, Z) / n, np.vecdot(squares, squares) / n


def _standardise_carefully(raw: Array, heavy: Array, share_of_rows: float) -> tuple[Array, Array]:
    """Pull in the extreme √n/3.5 values at each end of the `heavy` columns, then standardise."""
    n, ordered = raw.shape[1], np.sort(raw)
    tail = round(n**0.5 / 3.5) * (heavy | (np.abs(ordered[:, [0, -1]]).max(axis=1) > 1e15))
    low, high = (ordered[np.arange(len(raw)), place][:, None] for place in (tail, n - 1 - tail))
    # A range of a few units in the last place is a constant that arithmetic has blurred.
    varies = high - low > 4 * np.spacing(np.maximum(np.abs(low), np.abs(high)))
    span = np.where(varies, high - low, np.inf)
    Z = ((np.minimum(np.maximum(raw, low), high) - low) / span).astype(np.float32, copy=False)
    mean, sd, skewness, kurtosis = _scale(Z)
    steps = np.minimum(np.diff(ordered), span) / span
    grain = _rounding_variance(steps) / np.where(sd > 0, sd, 1) ** 2
    span = np.where(varies[:, 0] & ~_counts_rows(steps, share_of_rows), span[:, 0], 0)
    return Z, np.array([low[:, 0] + span * mean, span * sd, grain, skewness, kurtosis])


def _rounding_variance(steps: Array) -> Array:
    """Return (share of ties)·(widest step up from a tie)²/12, from steps between sorted values."""
    ties = steps == 0
    return ties.mean(axis=1) * (steps[:, 1:] * ties[:, :-1]).max(axis=1, initial=0) ** 2 / 12


def _counts_rows(steps: Array, share_of_rows: float) -> Array:
    """Spot row numbers, in any order or unit: no ties, and most steps equal to the smallest."""
    smallest = steps.min(axis=1, keepdims=True)
    even = (steps < 1.01 * smallest).sum(axis=1)
    return even >= max(steps.shape[1] * share_of_rows / 2, 8)


def gather(X: Table, rng: np.random.Generator) -> Columns:
    """Standardise the table, or the part of a very large one that is most likely to matter.

    That part is at most `MOST_ROWS` random rows, and as many columns as fit in `MOST_CELLS`:
    half of them by largest variance, and the rest by `oddness`.
    """
    n, d = X.shape
    rows = np.sort(rng.choice(n, MOST_ROWS, replace=False)) if n > MOST_ROWS else None
    index = np.flatnonzero(np.diff(X.indptr)) if sparse.issparse(X) else np.arange(d)
    room = MOST_CELLS // min(n, MOST_ROWS)
    if len(index) > room:
        chunks = (standardise(X, part, rows) for part in np.array_split(index, 8 * d // room))
        index, sd, oddness = np.hstack([[part.index, part.sd, part.oddness] for part in chunks])
        oddness[largest(sd, room // 2)] = np.inf
        index = np.sort(index[largest(oddness, room)]).astype(int)
    columns = standardise(X, index, rows)
    if not len(columns.Z):
        raise ValueError(
            "X has nothing to cluster: every column is constant, constant but for a few cells, "
            "or a row number."
        )
    return columns
