"""Rows of totals, means or deviations, which a spreadsheet's owner leaves below the data."""

import re

import numpy as np
import pandas as pd

from entclust._checks import Array

SUMMARY_NAME = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|avg|median|sd|std?\.? ?(dev)?|standard deviation)"
    r"\W*(\(.*\))?",
    re.IGNORECASE,
)
LAST_ROWS = 8  # so many rows at the end are compared with the rows above them,
COMPARED_COLUMNS = 30  # in so many columns
COINCIDENCE = 1e-5  # a match that is likelier than this in a row of data proves nothing


def summary_rows(values: Array, names: pd.Index) -> list[str]:
    """Name the rows that are called summaries, and the last rows from the first that is one."""
    sizes = np.nansum(np.abs(values), axis=0)
    largest = np.argsort(sizes, kind="stable")[-COMPARED_COLUMNS:]  # zeros would tell nothing
    compared = np.ma.masked_invalid(values[:, largest])
    last = range(max(len(names) - LAST_ROWS, 4), len(names))
    start = next((i for i in last if _summarises(compared[i], compared[:i])), len(names))
    return [name for i, name in enumerate(names) if i >= start or SUMMARY_NAME.fullmatch(name)]


def _summarises(row: np.ma.MaskedArray, above: np.ma.MaskedArray) -> bool:
    """Say whether a row is, up to rounding, the sum, mean or deviation of those above it."""
    # The rows above may have been rounded after they were summed, unless they are counts.
    unit = _last_digit(above[-LAST_ROWS:]).min(axis=0) % 1
    root = np.sqrt(len(above))
    return (
        _matches(row, above, above.sum(axis=0), slack=unit * root)
        or _matches(row, above, above.mean(axis=0), slack=unit / root)
        or _matches(row, above, above.std(axis=0, ddof=1), slack=unit / 2)
    )


def _matches(row: Array, above: Array, summary: Array, slack: Array) -> bool:
    """Say whether nearly all cells match a summary, each on its own scale, and not by chance."""
    rounding = _last_digit(row) / 2 + 1e-9 * np.abs(summary)
    miss = np.maximum(np.abs(row - summary), rounding)
    matched = miss <= rounding + slack
    if np.ma.count(matched) < 3 or matched.mean() < 0.9:
        return False
    # The chance that a row of data comes as close: as counted, or else as the spread suggests.
    distances = np.abs(above - summary)
    chance = np.maximum((distances <= miss).mean(axis=0), miss / np.ma.median(distances, axis=0))
    telling = np.ma.filled(matched & (chance < 0.1), False)  # common values come in runs
    return bool(np.ptp(row) > 0 and np.prod(chance[telling]) < COINCIDENCE)


def _last_digit(values: Array) -> Array:
    """Return 1 for a whole number, 0.1 for one with a single decimal, and so on."""
    units = np.full(values.shape, 1e-9)
    for decimals in range(8, -1, -1):
        units[np.ma.filled(values.round(decimals) == values, True)] = 10.0**-decimals
    return units
