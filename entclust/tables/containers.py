"""Accept a table as users hold it: an array, a sparse matrix, a frame, or an AnnData object."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe, is_polars_lazyframe
from scipy import sparse
from sklearn.utils import check_array

from entclust._checks import Array
from entclust.tables.cells import Table
from entclust.tables.refusals import refuse_column, refuse_not_finite, refuse_text

MOST_LEVELS = 100


@dataclass(frozen=True, eq=False)
class Layout:
    """How the columns of a user's table become numbers.

    A categorical column becomes an indicator for each of its `levels`, or for the second of two.
    `levels` goes by a column's position.
    """

    names: Array | None = None
    levels: dict[int, list[Any]] = field(default_factory=dict)

    def indicated(self, position: int) -> list[Any]:
        """Return the level that each of a column's numbers indicates; None for a measurement."""
        levels = self.levels.get(position, [None])
        return levels[1:] if len(levels) == 2 else levels

    def sources(self, width: int) -> Array:
        """Return, for each column of numbers, the position of the user's column that gave it."""
        counts = np.ones(width if self.names is None else len(self.names), int)
        counts[list(self.levels)] = [len(self.indicated(position)) for position in self.levels]
        return np.repeat(np.arange(len(counts)), counts)


def read_layout(X: Any) -> Layout:
    """Find the names of the columns, and the levels of those that are categorical."""
    names = column_names(X)
    if isinstance(X, pd.DataFrame):
        categorical = [isinstance(dtype, pd.CategoricalDtype) for dtype in X.dtypes]
    elif is_into_dataframe(X):
        dtypes = nw.from_native(X).schema.values()
        categorical = [dtype in (nw.Categorical, nw.Enum) for dtype in dtypes]
    else:
        categorical = []
    return Layout(names, {j: _levels(_column(X, j)) for j, yes in enumerate(categorical) if yes})


def as_table(X: Any, layout: Layout | None = None) -> Table:
    """Return numbers and gaps, without copying or upcasting an array; errors name the place."""
    layout, rows = layout or read_layout(X), row_names(X)
    if is_into_dataframe(X):
        X = _frame_values(X, layout)
    elif layout.levels:
        raise ValueError("X must be a frame, since fit saw categorical columns.")
    elif _is_anndata(X):
        if X.X is None:
            raise ValueError("X is an AnnData object without .X; set that to the layer to cluster.")
        X = X.X
    if hasattr(X, "to_memory"):  # the sparse matrix of a backed AnnData
        X = X.to_memory()
    if np.ma.is_masked(X):
        X = X.astype(float).filled(np.nan)
    elif not sparse.issparse(X) and (X := np.asarray(X)).dtype.kind in "OSU":
        refuse_text(X)
        X = X.astype(float)
    if not (isinstance(X, np.ndarray) and X.ndim == 2 and X.size and X.dtype.kind in "biuf"):
        X = check_array(X, accept_sparse="csc", ensure_all_finite=False, input_name="X")
    if sparse.issparse(X):
        X = _canonical(sparse.csc_array(X))
    refuse_not_finite(X, None if layout.names is None else layout.names[layout.sources(0)], rows)
    return X


def column_names(X: Any) -> Array | None:
    """Return the names of the columns, or None for an array."""
    if is_polars_lazyframe(X):
        raise ValueError("X is a LazyFrame. Collect it first, with X.collect().")
    if _is_anndata(X):
        names, remedy = list(X.var_names), ", as with X.var_names_make_unique()"
    elif is_into_dataframe(X):
        names = list(X.columns if isinstance(X, pd.DataFrame) else nw.from_native(X).columns)
        remedy = ", or keep the first of each name with X.loc[:, ~X.columns.duplicated()]"
    else:
        return None
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise ValueError(f"X has {count} columns named {name!r}. Rename them{remedy}.")
    return np.fromiter(names, object, len(names))


def row_names(X: Any) -> pd.Index | None:
    """Return the names of the rows, if the table has any."""
    return X.index if isinstance(X, pd.DataFrame) else X.obs_names if _is_anndata(X) else None


def indicators(values: pd.Series, levels: list[Any], what: str, remedy: str = "") -> Array:
    """Return a column of 0 and 1 for each level, with NaN where the value is missing."""
    codes, known = pd.Index(levels, dtype=object).get_indexer(values.astype(object)), values.notna()
    if (unseen := known & (codes < 0)).any():
        level = values[unseen].tolist()[0]
        raise ValueError(f"{what} has the level {level!r}, which fit did not see.{remedy}")
    return np.where(known.to_numpy()[:, None], codes[:, None] == np.arange(len(levels)), np.nan)


def _is_anndata(X: Any) -> bool:
    """Recognise an AnnData object, or its ``.raw``, without importing the package."""
    return any(kind.__name__ in ("AnnData", "Raw") for kind in type(X).__mro__)


def _canonical(X: sparse.csc_array) -> sparse.csc_array:
    """Store each non-zero cell once and no other, in a copy if that changes anything."""
    if not (X.has_canonical_format and X.data.all()):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    return X


def _column(frame: Any, position: int) -> pd.Series:
    if isinstance(frame, pd.DataFrame):
        return frame.iloc[:, position]
    column = nw.from_native(frame, eager_only=True)[:, position]
    return pd.Series(column.to_list(), name=column.name)


def _levels(values: pd.Series) -> list[Any]:
    levels = pd.factorize(values, sort=True)[1].tolist()
    if len(levels) > min(MOST_LEVELS, max(len(values) // 2, 2)):
        raise ValueError(
            f"Column {values.name!r} of X has {len(levels)} categories in {len(values)} rows, too "
            "many to cluster on. Drop it, or make it the index if it names the samples."
        )
    return levels or [None]


def _stores_no_zeros(dtype: Any) -> bool:
    return isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0


def _frame_values(frame: Any, layout: Layout) -> Table:
    """Return the numbers of a frame, with indicators in the place of each categorical column."""
    n, d = frame.shape
    if not n or not d:
        raise ValueError(f"X is empty: it has shape {frame.shape}.")
    if isinstance(frame, pd.DataFrame) and all(map(_stores_no_zeros, set(frame.dtypes))):
        return frame.sparse.to_coo()
    numbers = _pandas_values if isinstance(frame, pd.DataFrame) else _other_values
    if not layout.levels:
        return numbers(frame, slice(None))
    sources, plain = layout.sources(d), [j for j in range(d) if j not in layout.levels]
    values = np.empty((n, len(sources)))
    if plain:
        values[:, np.isin(sources, plain)] = numbers(frame, plain)
    for j, levels in layout.levels.items():
        column, start, count = _column(frame, j), sources.searchsorted(j), len(layout.indicated(j))
        cells = indicators(column, levels, f"Column {column.name!r} of X")
        values[:, start : start + count] = cells[:, -count:]
    return values


def _other_values(frame: Any, columns: slice | list[int]) -> Array:
    """Return the numbers in some columns; refuse the first that holds anything else."""
    table = nw.from_native(frame, eager_only=True)[:, columns]
    odd = [name for name, t in table.schema.items() if not (t.is_numeric() or t == nw.Boolean)]
    for name in odd:
        refuse_column(name, table.get_column(name).drop_nulls().to_list())
    if not odd and (values := table.to_numpy()).dtype.kind in "biuf":
        return values
    return table.select(nw.all().cast(nw.Float64)).to_numpy()


def _pandas_values(frame: pd.DataFrame, columns: slice | list[int]) -> Array:
    """Do the same by dtype, since a pandas frame is slow to walk a column at a time."""
    frame = frame.iloc[:, columns]
    dtypes = frame.dtypes.tolist()
    for index, dtype in enumerate(dtypes):
        if dtype.kind not in "biuf":
            column = frame.iloc[:, index].to_numpy(object)
            refuse_column(frame.columns[index], column[pd.notna(column)].tolist())
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(dtypes)):
        return frame.to_numpy()
    if all(dtype.kind in "biuf" for dtype in set(dtypes)):  # nullable, or some are booleans
        return frame.to_numpy(float, na_value=np.nan)
    values = frame.to_numpy(object)
    return np.where(pd.isna(values), np.nan, values).astype(float)
