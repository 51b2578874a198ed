"""Refuse what is not a table of numbers, with an error that names the place and a remedy."""

import re
from typing import Any

import numpy as np
from scipy import sparse

from entclust._checks import Array
from entclust.tables.cells import Table, by_cell


def _is_number(value: object) -> bool:
    try:
        float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return False
    return True


def refuse_text(X: Array) -> None:
    """Raise at the first column of an array that holds text."""
    for index, column in enumerate(X.T if X.ndim == 2 else ()):
        if any(isinstance(value, str | bytes) for value in column):
            refuse_column(index, column.tolist())


def refuse_column(name: object, values: list[object]) -> None:
    """Raise, unless the values are all numbers that merely sit in a column of objects."""
    words = [value for value in values if not _is_number(value)]
    texts = [value for value in values if isinstance(value, str | bytes)]
    if not words and not texts:
        return
    if not words:
        cause = f"holds numbers as text, such as {texts[0]!r}. Convert it, as with astype(float)"
    elif all(_is_number(re.sub(r"[,'\s−()%]|-$", "", str(word))) for word in words):
        cause = (
            f"holds numbers as text, such as {words[0]!r}. Say how they are written when reading "
            "the file, as with read_csv(..., decimal=',') or thousands=',', or save them plainly"
        )
    elif len(words) < len(values) / 2:
        cause = (
            f"holds the text {words[0]!r} among its numbers. Correct that cell; if it marks a "
            "missing value, list it in read_csv's na_values; if its row is a title, a second "
            "header or a footer, leave it out with skiprows or skipfooter"
        )
    else:
        cause = (
            f"is not numeric: it holds {words[0]!r}. Drop it; if it names the samples, make it "
            "the index, as with read_csv(..., index_col=0); or, if it holds categories to "
            "cluster on, use astype('category')"
        )
    raise ValueError(f"Column {name!r} of X {cause}.")


def refuse_not_finite(X: Table, names: Array | None, rows: Any) -> None:
    """Raise at the first infinite cell, or else at the first row that is all NaN."""

    def row(index: int) -> str:
        return f"{index} (from 0)" if rows is None else repr(list(rows)[index])

    with np.errstate(over="ignore", invalid="ignore"):
        if X.dtype.kind != "f" or np.isfinite((X.data if sparse.issparse(X) else X).sum()):
            return
    if (infinite := by_cell(np.isinf, X)).sum():
        in_row, in_column = infinite.nonzero()
        column = int(in_column[0]) if names is None else names[in_column[0]]
        raise ValueError(
            f"X has infinity in column {column!r}, row {row(in_row[0])}; {len(in_row)} cell(s) in "
            "all are infinite. Replace it; if it is the logarithm of 0, use log1p instead."
        )
    if (empty := by_cell(np.isnan, X).sum(axis=1) == X.shape[1]).any():
        raise ValueError(
            f"Row {row(int(empty.argmax()))} of X is empty (all NaN). "
            "Drop empty rows, as with X.dropna(how='all')."
        )
