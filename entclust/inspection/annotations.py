"""What is known about the samples, such as batch or diagnosis, set beside the splits."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats.contingency import crosstab

from entclust._checks import Array
from entclust.cluster.estimator import EntropyClustering
from entclust.tables.about_rows import about_rows, is_categorical


def tabulate_splits(
    model: EntropyClustering, X: Any, annotations: Any, *, covariates: Any = None
) -> pd.DataFrame:
    """Say how closely each of `splits_` follows each thing that is known about the samples.

    The measure is a share of variance, less what chance gives: 0 if the two are unrelated, and 1
    if one determines the other. It is Cramér's V² for categories, and for numbers the R² of their
    ranks on the clusters, which K clusters can raise to about 1 − 1/K² unless there are ties.

    Parameters
    ----------
    model : EntropyClustering
        A fitted model.
    X, covariates
        As for `predict`.
    annotations : frame or column
        A row for each of X. Text, categories and integers with up to 12 values are levels.
        Samples with a gap in a column are left out of that column.

    Returns
    -------
    DataFrame
        A row for each split and a column for each annotation. NaN means that nothing can be
        said: the annotation or the split is constant, or every sample has a level of its own.

    Examples
    --------
    >>> from entclust import make_sparse_mixture
    >>> X, y, a = make_sparse_mixture(200, 500, 5, 5.0, random_state=0)
    >>> model = EntropyClustering().fit(X)
    >>> table = tabulate_splits(model, X, {"truth": y, "order": range(200)})
    >>> table.loc[0].round(1).to_dict()
    {'truth': 1.0, 'order': 0.0}
    """
    labels = [each.argmax(axis=1) for each in model.predict_splits(X, covariates=covariates)]
    known = read_annotations(annotations, X, len(labels[0]))
    shares = {name: [_share(each, values) for each in labels] for name, values in known.items()}
    return pd.DataFrame(shares, pd.RangeIndex(len(labels), name="split"))


def read_annotations(annotations: Any, X: Any, n: int) -> pd.DataFrame:
    """Return a frame, perhaps of no columns, in which each is categorical, times, or float."""
    frame = pd.DataFrame() if annotations is None else about_rows(annotations, X, n, "annotations")
    return pd.DataFrame({name: _typed(values) for name, values in frame.items()}, range(n))


def _typed(values: pd.Series) -> Any:
    if values.hasnans and values.dtype.kind == "f" and np.isfinite(values.dropna()).all():
        values = values.convert_dtypes()  # a gap turns codes such as 1, 2, 3 into floats
    if values.dtype.kind in "mM":
        return values.array
    if is_categorical(values):
        return pd.Categorical(values).remove_unused_categories()
    return values.to_numpy(float, na_value=np.nan)


def _share(labels: Array, values: pd.Series) -> float:
    """Return the mean squared canonical correlation, adjusted by its mean over permutations."""
    labels, values = labels[values.notna().to_numpy()], values.dropna()
    n, (_, labels, sizes) = len(labels), np.unique(labels, return_inverse=True, return_counts=True)
    width = values.nunique() - 1 if values.dtype == "category" else min(values.nunique() - 1, 1)
    fewer, more = sorted([width, len(sizes) - 1])
    if fewer < 1 or more >= n - 1:
        return np.nan
    if values.dtype == "category":
        counts = crosstab(labels, values.cat.codes).count
        explained = (counts**2 / np.outer(sizes, counts.sum(axis=0))).sum() - 1
    else:
        ranks = values.rank().to_numpy() - (n + 1) / 2
        explained = (np.bincount(labels, ranks) ** 2 / sizes).sum() / (ranks @ ranks)
    chance = more / (n - 1)
    return float(np.clip((explained / fewer - chance) / (1 - chance), 0, 1))
