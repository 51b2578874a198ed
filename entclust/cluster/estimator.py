"""`EntropyClustering`: the scikit-learn face of the method."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from entclust._checks import Array, as_count, as_generator, choose
from entclust._live import progress
from entclust._threads import one_thread
from entclust.cluster.count import MOST_CLUSTERS
from entclust.cluster.splits import Found, Settings, Split, find_splits
from entclust.tables.cells import Table
from entclust.tables.containers import column_names
from entclust.tables.covariates import read_covariates
from entclust.tables.preparation import Rows
from entclust.tables.schema import Schema
from entclust.tables.working import working_copy

LARGEST_K = 200
FEW_ROWS = 10  # a cluster; with fewer, only a very wide gap can show
_ROUTED = {"covariates": True}


class NoStructureWarning(UserWarning):
    """The table shows no evidence of clusters."""


class EntropyClustering(
    ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, BaseEstimator
):
    """Find clusters in a wide table, and the few features that make them, with no tuning.

    `fit` prepares the table, and clusters several projections of it in several plain ways. It then
    minimises Σₘ‖P − Pₘ‖², the distance of a partition from all of those, where P is the matrix that
    averages within clusters. A sparse direction replaces that *consensus* where it shows clusters
    behind mere factors. A linear discriminant on a short list of features labels the rows.

    It does not minimise the paper's entropy, which `solve` does: from a good partition, that
    descent gains nothing. Do not standardise columns that share a unit, since their
    variances help to find the features.

    Parameters
    ----------
    n_clusters : int or "auto"
        K, at most 200. "auto" takes the K, up to 30, of the largest

            √agreement · modularity · (distinct + 0.01),

        as `clusters_by_k_` shows them, among the partitions that keep every clear gap. It gives 1
        if a rotation test cannot tell the table from one Gaussian cloud, and nothing dips.
    n_features : int, optional
        Keep exactly this many features, where each level of a category counts as one. The clusters
        take turns to choose them. By default up to 25 a cluster, or more if the rule needs them.
    preprocess : {"auto", "log", "none"}
        "auto" takes logarithms of what looks like counts or intensities, and brings rows of counts
        to equal depth. "log" takes them of any table, and brings the rows of a wide one to equal
        depth. Both clip outlying cells.
    max_iter : int
        The most steps of k-means for the consensus.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None
        Draws the rows that are searched in a table of over 3,000. Nothing else depends on it.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
        Equal to ``predict(X)``; clusters are numbered by decreasing size.
    has_structure_ : bool
        Whether ``evidence_ > 0``, a test for clusters at a level of 5%.
    evidence_ : float
        In nats, how far the deepest dip between two clusters passes its critical value. It is
        measured where the clusters were first seen, since `transform`'s fitted scores flatter.
    selected_features_ : ndarray
        The names of the features (positions, if X has no names), strongest first.
    preprocessing_ : str
        What `prepare` does, and how each covariate was taken, in words.
    coef_, intercept_ : ndarray with one row or entry if K ≤ 2, or else K
        The scores of rows without gaps are ``prepare(X) @ coef_.T + intercept_``.
    prepared_coef_ : ndarray
        The same. If a category has over two levels, `prepare` returns more columns than X has.
        There is then no `coef_`, which scikit-learn would match with the wrong ones.
    feature_importances_ : ndarray of shape (d,)
        The size of each column's weight in `summary`, or of its levels' largest; 0 if not selected.
    schema_ : Schema
        How a table and its covariates become numbers.
    splits_ : tuple of Split
        Up to five clearly different clusterings; see `adopt`. After the chosen one come those with
        evidence, and among equals those that the plain partitions agree with.
    adopted_ : int
        The place in `splits_` of the clustering that all other attributes describe: 0 after `fit`.
    clusters_by_k_ : DataFrame or None
        After "auto", a row for each K tried. Of its K − 1 links between neighbouring clusters: how
        many have "dips", the "evidence" of the strongest and of the "weakest link", and the share
        that are "distinct" from one Gaussian cloud. Then the partition's "agreement" with the plain
        ones, its "modularity" in the graph of nearest neighbours, the "criterion" (0 if the
        projections may be Gaussian; the weakest link then decides), and whether it was "chosen".
    n_clusters_, n_iter_, converged_, n_features_in_, feature_names_in_
        K; the steps of the consensus and whether they sufficed; the columns seen by `fit`.

    Examples
    --------
    >>> from entclust import clustering_error, make_sparse_mixture
    >>> X, y, a = make_sparse_mixture(200, 2000, 10, 3.0, random_state=0)
    >>> model = EntropyClustering().fit(X)
    >>> model.has_structure_, clustering_error(y, model.labels_) < 0.02
    (True, True)
    """

    # With metadata routing on, a Pipeline passes the covariates without being asked to.
    __metadata_request__fit = __metadata_request__predict = __metadata_request__score = _ROUTED
    __metadata_request__predict_proba = __metadata_request__transform = _ROUTED

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = 2,
        *,
        n_features: int | None = None,
        preprocess: Literal["auto", "log", "none"] = "auto",
        max_iter: int = 500,
        random_state: int | np.random.Generator | np.random.RandomState | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_features = n_features
        self.preprocess = preprocess
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: object = None, *, covariates: Any = None) -> Self:
        """Cluster the rows of X, and warn with `NoStructureWarning` if there is no evidence.

        Parameters
        ----------
        X : array, sparse matrix, pandas or polars frame, or AnnData
            NaN marks a gap. A frame may have categorical and boolean columns.
        y : ignored
        covariates : frame or column, optional
            What to regress out of every prepared column, such as batch or age. Text, categories
            and integers with up to 12 values are levels; so are other repeated integers, if the
            table jumps from one to the next. The other methods then need the covariates too.
        """
        self._check_parameters()
        with one_thread(), progress() as announce:
            schema, rows = Schema.learn(X, covariates, self.preprocess)
            splits, by_k, n_iter, converged = self._search(schema, rows, announce)
        # Nothing is stored until here, so a failed fit leaves the previous one whole.
        names = schema.layout.names
        validate_data(self, rows.X if names is None else _header(names), skip_check_array=True)
        if names is not None:
            splits = [
                replace(each, features=names[schema.sources[each.columns]]) for each in splits
            ]
        self.schema_, self.splits_, self.clusters_by_k_ = schema, tuple(splits), by_k
        self.n_iter_, self.converged_ = n_iter, converged
        self.preprocessing_ = schema.describe(splits[0].rule.preparation)
        return self._describe(0)

    def _check_parameters(self) -> None:
        as_count(self.max_iter, "max_iter")
        choose(dict.fromkeys(["auto", "log", "none"]), self.preprocess, "preprocess")
        if self.n_features is not None:
            as_count(self.n_features, "n_features")
        if self.n_clusters == "auto":
            return
        if as_count(self.n_clusters, 'n_clusters, if not "auto",') > LARGEST_K:
            raise ValueError(
                f"n_clusters must be at most {LARGEST_K}, got {self.n_clusters}: the search would "
                "have too few rows of each. Cluster coarsely, and then each cluster again."
            )

    def _search(self, schema: Schema, rows: Rows, announce: Callable[[str], None]) -> Found:
        """Check the parameters against the table, and run the method."""
        if (n := len(rows.depth)) < (2 if self.n_clusters == "auto" else max(self.n_clusters, 2)):
            raise ValueError(
                f"X has too few rows for n_clusters={self.n_clusters!r}: n_samples={n}. "
                "If its samples are in columns, transpose it."
            )
        announce("preparing")
        table = working_copy(rows, schema.scale, clip=self.preprocess != "none")
        if (self.n_features or 0) > (usable := np.count_nonzero(table.sd)):
            raise ValueError(f"n_features must be at most {usable}, the usable columns of X.")
        rng = as_generator(self.random_state)
        settings = Settings(self.n_clusters, self.n_features, self.max_iter, rng, announce)
        return find_splits(rows, table, settings)

    def adopt(self, index: int) -> Self:
        """Make ``splits_[index]`` the clustering that this model describes and predicts."""
        check_is_fitted(self)
        if index not in range(len(self.splits_)):
            raise ValueError(f"index must be from 0 to {len(self.splits_) - 1}, got {index!r}.")
        return self._describe(int(index))

    def _describe(self, index: int) -> Self:
        self.adopted_ = index
        split = self._split
        self.labels_, self.selected_features_ = split.labels.copy(), pd.unique(split.features)
        self.evidence_, self.has_structure_ = split.evidence, split.evidence > 0
        self.n_clusters_ = len(split.means)
        slopes = _against_first(split.rule.slopes)
        self.prepared_coef_ = np.zeros((len(slopes), len(self.schema_.sources)))
        self.prepared_coef_[:, split.columns] = slopes
        self.feature_importances_ = np.zeros(self.n_features_in_)
        sources = self.schema_.sources[split.columns]
        np.maximum.at(self.feature_importances_, sources, np.abs(self._weights()))
        self.intercept_ = _against_first(split.rule.offsets) - slopes @ split.rule.centre
        self._n_features_out = len(slopes)
        self._warn()
        return self

    def _weights(self) -> Array:
        """Return the change in log-odds for one standard deviation of each selected feature."""
        weights = self._split.rule.slopes * self._split.rule.sd
        return weights[1] - weights[0] if self.n_clusters_ == 2 else np.ptp(weights, axis=0)

    @property
    def coef_(self) -> Array:
        check_is_fitted(self)
        if self.prepared_coef_.shape[1] != self.n_features_in_:
            raise AttributeError(
                "There is no coef_, since a category of X has a coefficient for each level. Use "
                "prepared_coef_ with prepare(X), or feature_importances_ for the columns of X."
            )
        return self.prepared_coef_

    def _warn(self) -> None:
        if not self.has_structure_ and self.n_clusters != 1:
            message = f"There is no evidence of clusters (evidence_ = {self.evidence_:.1f}, and it "
            if (n := len(self.labels_)) < FEW_ROWS * max(self.n_clusters_, 2):
                message += f"takes more than 0). But {n} rows are too few to tell."
            else:
                message += "takes more than 0). The rows may well be one continuous group."
            warnings.warn(message, NoStructureWarning, stacklevel=4)
        if self.clusters_by_k_ is not None and self.clusters_by_k_["chosen"].get(MOST_CLUSTERS + 1):
            message = f'X seems to hold more than {MOST_CLUSTERS} clusters, the limit of "auto".'
            warnings.warn(f"{message} Set n_clusters.", UserWarning, stacklevel=4)
        if not self.converged_:
            message = f"The consensus stopped after {self.n_iter_} steps; raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        wanted = self.n_clusters_ if self.n_clusters == "auto" else self.n_clusters
        if (found := self.labels_.max() + 1) < wanted:
            message = f"Only {found} of the {wanted} clusters have rows; ask for fewer."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    @property
    def _split(self) -> Split:
        check_is_fitted(self)
        return self.splits_[self.adopted_]

    def _numbers(self, X: Any) -> Table:
        """Check X against what `fit` saw, and return its numbers."""
        check_is_fitted(self)
        names, fitted = column_names(X), self.schema_.layout.names
        if names is not None:  # first, since wrong names explain the rest
            validate_data(self, _header(names), reset=False, skip_check_array=True)
            # scikit-learn compares names only if they are strings.
            if fitted is not None and list(names) != list(fitted):
                raise ValueError("The columns of X must have the names and order that fit saw.")
        table = self.schema_.numbers(X)
        if names is None:
            validate_data(self, table, reset=False, skip_check_array=True)
        return table

    def _rows(self, X: Any, covariates: Any) -> Rows:
        table = self._numbers(X)
        return self.schema_.rows(table, self.schema_.design(covariates, X, table.shape[0]))

    def prepare(self, X: Any, *, covariates: Any = None, columns: ArrayLike | None = None) -> Table:
        """Return X as `preprocessing_` describes it, with indicators for categories, and its gaps.

        A sparse X stays sparse, unless there are covariates. `columns` picks some of the result's
        columns by position, such as a `Split`'s, and spares computing the others.
        """
        rows, every = self._rows(X, covariates), np.arange(len(self.schema_.sources))
        chosen = every if columns is None else every[np.atleast_1d(columns)]
        return self._split.rule.preparation.apply(rows, chosen)

    def predict(self, X: Any, *, covariates: Any = None) -> Array:
        """Return the most probable cluster of each row."""
        return self.predict_proba(X, covariates=covariates).argmax(axis=1)

    def predict_proba(self, X: Any, *, covariates: Any = None) -> Array:
        """Return probabilities, shape (n, K). Without evidence of clusters they are weak."""
        return softmax(self._split.rule.logits(self._rows(X, covariates)), axis=1)

    def predict_splits(self, X: Any, *, covariates: Any = None) -> list[Array]:
        """Return, for each of `splits_`, the logarithms of its probabilities, shape (n, K)."""
        rows = self._rows(X, covariates)
        return [log_softmax(split.rule.logits(rows), axis=1) for split in self.splits_]

    def transform(self, X: Any, *, covariates: Any = None) -> Array:
        """Return the scores: for K = 2 one column, the log-odds of cluster 1; else K columns."""
        return _against_first(self._split.rule.logits(self._rows(X, covariates)).T).T

    def fit_transform(self, X: Any, y: object = None, *, covariates: Any = None) -> Array:
        """Fit, and return the scores of the same rows."""
        return self.fit(X, covariates=covariates).transform(X, covariates=covariates)

    def score(
        self, X: Any, y: object = None, sample_weight: Any = None, *, covariates: Any = None
    ) -> float:
        """Return the mean log-likelihood of the scores under K Gaussians, less that under one.

        It is 0 for one cluster. On rows that `fit` did not see it compares values of K and lists
        of features; on the fitted rows it flatters.

        A search may hold out a whole batch, or pass no `covariates`. Their effect on the scores is
        then estimated from these rows themselves.
        """
        table, split = self._numbers(X), self._split
        frame = read_covariates(covariates, X, table.shape[0])
        preparation = split.rule.preparation
        rows, nuisance = self.schema_.rows_to_score(table, frame, preparation, split.columns)
        return float(np.average(split.gain(rows, nuisance), weights=sample_weight))

    def get_support(self, indices: bool = False) -> Array:
        """Return a mask of the selected columns, or their positions in increasing order."""
        check_is_fitted(self)
        chosen = np.unique(self.schema_.sources[self._split.columns])
        return chosen if indices else np.isin(np.arange(self.n_features_in_), chosen)

    def summary(self) -> pd.DataFrame:
        """Return a row for each selected feature, strongest first.

        Its "weight" is the change in log-odds for one standard deviation of the prepared feature:
        of cluster 1 against cluster 0 if K = 2, and else the largest between any two clusters. The
        other columns are the cluster in which it is "highest", and its mean in each cluster, in the
        table's units. A category has a row for each "level" used, whose means are shares.
        """
        split, layout, weight = self._split, self.schema_.layout, self._weights()
        means = {f"mean {cluster}": row for cluster, row in enumerate(split.means)}
        table = pd.DataFrame(
            {"weight": weight, "highest": np.nanargmax(split.means, axis=0), **means},
            index=pd.Index(split.features, name="feature"),
        )
        if layout.levels:
            levels = [each for j in range(self.n_features_in_) for each in layout.indicated(j)]
            table.insert(
                0, "level", pd.Series([levels[j] for j in split.columns], dtype=object).to_numpy()
            )
        return table

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        # scikit-learn's sparse checks read the width of predict_proba from this tag.
        tags.classifier_tags = ClassifierTags(multi_class=self.n_clusters != 2)
        return tags


def _against_first(per_cluster: Array) -> Array:
    """Two clusters need only one score: the second's log-probability less the first's."""
    return per_cluster[1:] - per_cluster[0] if len(per_cluster) == 2 else per_cluster


def _header(names: Array) -> pd.DataFrame:
    """Return a stand-in from which scikit-learn reads the names of the columns."""
    return pd.DataFrame(np.zeros((1, len(names))), columns=pd.Index(names, tupleize_cols=False))
