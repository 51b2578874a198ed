"""What is known about the rows, such as batch, sex or age, as the columns of a linear model."""

from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe, is_into_series, is_polars_lazyframe

from entclust._checks import Array
from entclust.tables.containers import indicators, row_names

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
    ours, theirs = row_names(X), frame.index
    if ours is None or not isinstance(values, pd.DataFrame | pd.Series) or ours.equals(theirs):
        return frame
    # Names beside mere positions are no contradiction; the same labels in another order are.
    if ours.isin(theirs).all() or not any(i.equals(pd.RangeIndex(n)) for i in (ours, theirs)):
        raise ValueError(f"The rows of {name} are not those of X, in its order. Use .loc[X.index].")
    return frame


def is_categorical(values: pd.Series) -> bool:
    """Say whether a column holds categories: anything but numbers, or a few repeated integers."""
    codes = values.dtype.kind in "iu" and values.nunique() <= min(MOST_CODES, len(values) // 2)
    return codes or values.dtype.kind not in "iuf"


@dataclass(frozen=True, eq=False)
class Covariates:
    """The covariates that `fit` saw: the levels of each, or else its mean and deviation."""

    known: dict[Any, list[Any] | tuple[float, float]]

    @classmethod
    def learn(cls, covariates: Any, X: Any, n: int) -> Self:
        """Read the covariates, which may be None, of the n rows of X."""
        known: dict[Any, list[Any] | tuple[float, float]] = {}
        for name, values in _as_frame(covariates, X, n).items():
            _complete(values)
            if values.dtype.kind in "mM":
                raise ValueError(
                    f"The covariate {name!r} holds times. Make it text if it names batches, or a "
                    "number of days for a drift."
                )
            if is_categorical(values):
                known[name] = values.unique().tolist()
            else:
                known[name] = values.mean(), float(np.std(values)) or 1.0
        count = sum(len(each) - 1 for each in known.values())
        if known and count > min(n - 3, 2 * n // 3):
            raise ValueError(
                f"The covariates take {count} degrees of freedom from {n} rows: too few are left. "
                "Leave out any that names the samples, or holds numbers as text."
            )
        return cls(known)

    def design(self, covariates: Any, X: Any, n: int) -> Array:
        """Return the standardised numbers, and an indicator for each level but the first."""
        frame, columns = _as_frame(covariates, X, n), [np.zeros((n, 0))]
        if frame.size and not self.known:
            raise ValueError("The model was fitted without covariates, so it takes none.")
        for name, known in self.known.items():
            if name not in frame:
                raise ValueError(
                    f"The covariate {name!r}, which fit saw, is missing from covariates=."
                )
            values = _complete(frame[name])
            if isinstance(known, list):
                remedy = " If it is a measurement, fit with it as float." * (
                    values.dtype.kind in "iuf"
                )
                columns.append(indicators(values, known, f"The covariate {name!r}", remedy)[:, 1:])
            elif values.dtype.kind in "iuf":
                columns.append((values.to_numpy(float)[:, None] - known[0]) / known[1])
            else:
                raise ValueError(f"The covariate {name!r} must hold numbers, as it did in fit.")
        return np.hstack(columns)


def _as_frame(covariates: Any, X: Any, n: int) -> pd.DataFrame:
    return pd.DataFrame() if covariates is None else about_rows(covariates, X, n, "covariates")


def _complete(values: pd.Series) -> pd.Series:
    if (bad := values.isna() | values.isin([np.inf, -np.inf])).any():
        row = values.index[bad].tolist()[0]
        raise ValueError(
            f"The covariate {values.name!r} is missing or infinite in row {row!r}. "
            "Fill it in, give such rows a level of their own, or drop them."
        )
    return values
