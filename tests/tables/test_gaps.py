"""Missing cells."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import entclust as ec
from benchmarks.kinds import ONE_CLUSTER, counts, marked
from entclust import EntropyClustering

pytestmark = pytest.mark.filterwarnings("ignore::entclust.NoStructureWarning")


def holed(rng, X, share=0.25):
    return np.where(rng.random(X.shape) < share, np.nan, X)


def oracle(X, sizes, own, shift):
    """The Bayes rule, from the true means and the known cells."""
    means = shift * np.eye(len(sizes)).repeat(own, axis=1)
    squares = np.nansum((X[:, None, : means.shape[1]] - means) ** 2, axis=2)
    return (np.log(sizes) - squares / 2).argmax(axis=1)


@pytest.mark.parametrize(
    ("sizes", "d", "own", "shift"),
    [
        ([100, 100], 2000, 5, 1.65),
        ([270, 30], 1000, 5, 1.8),
        ([90] * 4, 800, 5, 1.8),
        ([900, 900], 30, 2, 2),
    ],
)
def test_a_quarter_missing_costs_no_more_than_it_costs_the_oracle(sizes, d, own, shift):
    def excess(rng):
        X, y = marked(rng, sizes, d, own, shift)
        X = holed(rng, X + 0.0)
        ours = EntropyClustering(len(sizes)).fit_predict(X + rng.uniform(-9, 9, d))
        return ec.clustering_error(y, ours) - np.mean(oracle(X, sizes, own, shift) != y)

    assert ec.monte_carlo(excess, 5).mean() <= 0.02


@pytest.mark.parametrize("kind", ["Gaussian", "factors", "log-normal", "counts"])
@pytest.mark.parametrize("shape", [(120, 600), (500, 20)])
def test_a_site_that_measured_fewer_columns_is_no_cluster(kind, shape):
    def fit(rng, k):
        X, site = ONE_CLUSTER[kind](rng, shape) + 0.0, rng.random(shape[0]) < 0.4
        X[site, : shape[1] * 6 // 10] = np.nan
        model = EntropyClustering(k).fit(X)
        return model.has_structure_, adjusted_rand_score(site, model.labels_)

    found, likeness = np.vstack([ec.monte_carlo(fit, 3, random_state=k, k=k) for k in (2, 3)]).T
    assert found.sum() <= 1 and likeness.mean() < 0.15


@pytest.mark.parametrize("lost", [slice(0, 20, 2), slice(0, 100)])
def test_nor_is_it_one_beside_real_clusters(lost):
    rng = np.random.default_rng(0)
    X, y = marked(rng, [150, 150], 300, 10, 2)
    X[:90, lost] = np.nan
    model = EntropyClustering("auto").fit(X)
    assert model.n_clusters_ == 2 and model.has_structure_
    assert ec.clustering_error(y[90:], model.labels_[90:]) <= 0.01


@pytest.mark.parametrize("sizes", [[500, 500], [600, 300, 100]])
def test_probabilities_weaken_to_the_shares_as_features_go(sizes):
    X, y = marked(np.random.default_rng(0), sizes, 40, 6, 1.8)
    model = EntropyClustering(len(sizes)).fit(X)
    certainty = []
    for kept in 6, 3, 1, 0:
        probabilities = model.predict_proba(
            np.where((np.arange(40) % 6 < kept) | (np.arange(40) > 30), X, np.nan)
        )
        certainty.append(probabilities[np.arange(len(y)), model.labels_].mean())
    assert np.all(np.diff(certainty) < 0)
    np.testing.assert_allclose(probabilities[0], np.divide(sizes, 1000), atol=0.03)


def test_an_empty_column_is_unused_and_the_input_keeps_its_gaps():
    rng = np.random.default_rng(0)
    X, y = counts(rng)
    X = holed(rng, X)
    X[:, 0] = np.nan
    X.flags.writeable = False
    for table in X, sparse.csr_array(X):
        model = EntropyClustering(4).fit(table)
        assert ec.clustering_error(y, model.labels_) == 0 and 0 not in model.selected_features_
    np.testing.assert_array_equal(np.isnan(table.toarray()), np.isnan(model.prepare(X)))
    known = np.nanmean(X[model.labels_ == 0][:, model.selected_features_], axis=0)
    np.testing.assert_allclose(model.summary()["mean 0"], known)
