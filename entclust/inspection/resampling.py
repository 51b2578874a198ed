"""`stability`: does a clustering come back when some of the samples are left out?"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, confusion_matrix

from entclust._checks import Array, as_count
from entclust.cluster.estimator import EntropyClustering, NoStructureWarning
from entclust.studies import replicate
from entclust.tables.cells import Table
from entclust.tables.containers import column_names, row_names


@dataclass(frozen=True, eq=False)
class Stability:
    """What the refits of `stability` made of one clustering.

    Attributes
    ----------
    features : Series
        For each column of X, by name, the share of refits that chose it.
    samples : Series
        For each row of X, on its index, the share of refits that kept it in its cluster.
        With two equal clusters, guessing gives about 0.5.
    agreement : ndarray of shape (n_resamples,)
        The adjusted Rand index of each refit with the clustering: 1 if equal, near 0 if unrelated.
    ranked_first : float
        The share of refits that put the clustering first, with an agreement of at least 0.5.
    """

    features: pd.Series
    samples: pd.Series
    agreement: Array
    ranked_first: float


def stability(
    model: EntropyClustering,
    X: Any,
    *,
    covariates: Any = None,
    n_resamples: int = 50,
    fraction: float = 0.8,
    random_state: int | np.random.Generator | np.random.RandomState | None = 0,
    n_jobs: int | None = None,
) -> Stability:
    """Refit on random subsets of the rows, and measure how well the adopted split comes back.

    Each refit looks for `n_clusters_` clusters and offers several splits. The one closest to the
    adopted split on the subset is followed, and labels all rows. A stable split need not be real:
    one elongated group is cut in the same place every time. That is for `has_structure_` to say.

    Parameters
    ----------
    model : EntropyClustering
        It is not changed. If it has not been fitted, a clone is fitted to X.
    X, covariates
        The table that the model was fitted to, and its covariates if it had any.
    n_resamples : int
        The number of refits.
    fraction : float
        The share of the rows that each refit sees, drawn without replacement.
    random_state, n_jobs
        As in `replicate`: the result does not depend on the number or the kind of workers.

    Examples
    --------
    >>> from entclust import make_sparse_mixture
    >>> X, y, a = make_sparse_mixture(200, 500, 5, 3.0, random_state=0)
    >>> result = stability(EntropyClustering(), X, n_resamples=10)
    >>> print(result.features[a != 0].min(), result.agreement.min() > 0.9)
    1.0 True
    """
    if not isinstance(model, EntropyClustering):
        raise TypeError(f"model must be an EntropyClustering, got {type(model).__name__}.")
    as_count(n_resamples, "n_resamples")
    if not (isinstance(fraction, Real) and 0 < float(fraction) < 1):
        raise ValueError(f"fraction must be above 0 and below 1, got {fraction!r}.")
    if not hasattr(model, "splits_"):
        model = clone(model).fit(X, covariates=covariates)
    if model.n_clusters_ == 1:
        raise ValueError("model has one cluster, so there is no split whose stability to measure.")
    labels, schema = model.predict(X, covariates=covariates), model.schema_
    if (size := int(fraction * len(labels))) < model.n_clusters_:
        raise ValueError(f"fraction={fraction} leaves {size} rows, fewer than there are clusters.")
    with _quiet():  # here too, since refits in threads may put back one another's filters
        refits = replicate(
            _refit,
            n_resamples,
            random_state=random_state,
            n_jobs=n_jobs,
            template=clone(model).set_params(n_clusters=model.n_clusters_),
            table=schema.numbers(X),
            design=pd.DataFrame(schema.design(covariates, X, len(labels))),
            labels=labels,
            size=size,
        )
    features, kept, agreement, first = zip(*refits, strict=True)
    chosen = np.concatenate([np.unique(schema.sources[each]) for each in features])
    counts = np.bincount(chosen, minlength=model.n_features_in_)
    return Stability(
        pd.Series(counts / n_resamples, column_names(X), name="chosen"),
        pd.Series(np.mean(kept, axis=0), row_names(X), name="firmness"),
        np.array(agreement),
        float(np.mean(np.array(first) & (np.array(agreement) >= 0.5))),
    )


def _refit(
    rng: np.random.Generator,
    template: EntropyClustering,
    table: Table,
    design: pd.DataFrame,
    labels: Array,
    size: int,
) -> tuple[Array, Array, float, bool]:
    """Return the columns chosen, the rows that kept their cluster, the agreement, and if first."""
    some = np.sort(rng.choice(len(labels), size, replace=False))
    model = clone(template).set_params(random_state=rng)
    design = design.loc[:, design.iloc[some].nunique() > 1]  # a level may have lost all its rows
    with _quiet():
        splits = model.fit(table[some], covariates=design.iloc[some]).splits_
    closest = np.argmax([adjusted_rand_score(labels[some], split.labels) for split in splits])
    found = model.predict_splits(table, covariates=design)[closest].argmax(axis=1)
    overlap = confusion_matrix(found, labels, labels=range(max(found.max(), labels.max()) + 1))
    kept = linear_sum_assignment(overlap, maximize=True)[1][found] == labels
    return splits[closest].columns, kept, adjusted_rand_score(labels, found), closest == 0


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the verdicts of single refits: the result sums them up."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NoStructureWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield
