"""What is known about the rows, such as batch, sex or age, read from any container."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe, is_into_series, is_polars_lazyframe

from entclust.tables.containers import row_names

MOST_CODES = 12  # whole numbers with so few values are codes, such as batches 1, 2 and 3


def about_rows(values: Any, X: Any, n: int, name: str) -> pd.DataFrame:
    """Return a frame, a column, a dict or an array as a pandas frame that matches the rows of X."""
    if is_polars_lazyframe(values):
        raise ValueError(f"{name} is a LazyFrame. Collect it first, with .collect().")
    if isinstance(values, np.ndarray) and values.ndim == 2 and values.shape[1] > 1:
        if values.dtype.kind in "SU":
            raise ValueError(
                f"{name} is an array of text. Pass a frame, which keeps numbers apart."
            )
        values = dict(pd.DataFrame(values).convert_dtypes().items())  # the array made codes floats
    elif is_into_series(values) and not isinstance(values, pd.Series):
        values = nw.from_native(values, series_only=True).to_frame().to_dict(as_series=False)
    elif is_into_dataframe(values) and not isinstance(values, pd.DataFrame):
        values = nw.from_native(values, eager_only=True).to_dict(as_series=False)
    try:
        frame = pd.DataFrame(values).infer_objects()
    except ValueError as error:
        raise ValueError(
            f"{name} must be a frame or a column, with a row for each of X."
        ) from error
    if len(frame) != n:
        raise ValueError(
            f"{name} has {len(frame)} rows, but X has {n}. Pass a frame of its values."
        )
    if repeated := frame.columns[frame.columns.duplicated()].tolist():
        raise ValueError(f"{name} has several columns named {repeated[0]!r}.")
    frame = pd.DataFrame({key: _native(column) for key, column in frame.items()}, frame.index)
    ours, theirs = row_names(X), frame.index
    if ours is None or not isinstance(values, pd.DataFrame | pd.Series) or ours.equals(theirs):
        return frame
    # Names beside mere positions are no contradiction; the same labels in another order are.
    if ours.isin(theirs).all() or not any(i.equals(pd.RangeIndex(n)) for i in (ours, theirs)):
        raise ValueError(f"The rows of {name} are not those of X, in its order. Use .loc[X.index].")
    return frame


def _native(values: pd.Series) -> Any:
    """Turn Python's decimals, dates and times, as polars holds them, into numbers and times."""
    kind = pd.api.types.infer_dtype(values) if values.dtype == object else None
    if kind == "decimal":
        values = values.astype(float)
    elif kind in ("date", "datetime"):
        values = pd.to_datetime(values)
    elif kind == "time":
        values = pd.to_timedelta(values.map(str, na_action="ignore"))
    return values.array


def is_categorical(values: pd.Series) -> bool:
    """Say whether a column holds categories: anything but numbers and times, or a few codes."""
    codes = values.dtype.kind in "iu" and values.nunique() <= min(MOST_CODES, len(values) // 2)
    return codes or values.dtype.kind not in "iufmM"
