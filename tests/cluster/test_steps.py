"""Each step of the search on plain arrays, against an independent answer."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

import entclust as ec
from benchmarks.kinds import ONE_CLUSTER, marked
from entclust._linalg import principal_axes
from entclust.cluster import rotation
from entclust.cluster.consensus import NEIGHBOURS, consensus, neighbour_graph
from entclust.cluster.count import RESOLUTION, modularity
from entclust.cluster.features import association
from entclust.cluster.partitions import agreement, one_hot
from entclust.cluster.rare import ISLAND_ROWS, SEARCH_ROWS, rows_to_search

seeded = settings(max_examples=25, derandomize=True, deadline=None)
seeds = st.integers(0, 10**6)


@seeded
@given(seed=seeds)
def test_agreement_is_the_adjusted_rand_index(seed):
    rng = np.random.default_rng(seed)
    first, second = ([rng.integers(k, size=30) for k in counts] for counts in ([2, 5], [1, 3, 9]))
    expected = [[adjusted_rand_score(a, b) for b in second] for a in first]
    np.testing.assert_allclose(agreement(first, second), expected, atol=1e-9)


def test_the_graph_joins_nearest_neighbours():
    scores = np.random.default_rng(0).normal(size=(100, 4))
    directed = kneighbors_graph(scores, NEIGHBOURS, include_self=True)
    assert (neighbour_graph(scores) != directed + directed.T).nnz == 0


def test_the_consensus_is_the_nearest_of_all_partitions():
    def averaging(labels):
        members = one_hot(np.array(labels))
        return members / members.sum(axis=0) @ members.T

    rng, truth = np.random.default_rng(0), np.arange(10) % 2
    plain = [truth ^ (rng.random(10) < 0.2) for _ in range(9)]

    def distance(labels):
        return sum(((averaging(labels) - averaging(each)) ** 2).sum() for each in plain)

    least = min(distance(labels) for labels in product([0, 1], repeat=10) if 0 < sum(labels) < 10)
    assert distance(consensus(plain, 2, 100).labels) == pytest.approx(least)


def test_the_modularity_of_equal_islands():
    labels = np.arange(120) % 4
    scores = np.random.default_rng(0).normal(size=(120, 2)) + 100 * labels[:, None]
    found = modularity(neighbour_graph(scores), one_hot(labels))
    assert found == pytest.approx(1 - RESOLUTION / 4)


@seeded
@given(seed=seeds, n=st.integers(3, 30), q=st.integers(1, 12))
def test_a_rotation_keeps_the_means_and_the_covariance(seed, n, q):
    samples = rotation.rotated(np.random.default_rng(seed).lognormal(size=(n, q)), 3)
    np.testing.assert_allclose(samples.mean(axis=-1), 0, atol=1e-4)
    np.testing.assert_allclose(samples @ samples.mT - samples[0] @ samples[0].T, 0, atol=1e-2)


@pytest.mark.parametrize(("n", "d"), [(12, 100), (60, 8)])
def test_the_p_value_of_gaussian_factors_is_uniform(n, d):
    def p_value(rng):
        X = ONE_CLUSTER["factors"](rng, (n, d))
        X -= X.mean(axis=0)
        loudest = X[:, np.argsort(X.var(axis=0))[-5:]]
        return rotation.p_value([each @ principal_axes(each, 8).T for each in (X, loudest)], 199)

    assert stats.kstest(ec.monte_carlo(p_value, 100), "uniform").pvalue > 0.001


def test_the_rotation_test_sees_clusters_that_touch():
    X, _ = marked(np.random.default_rng(0), [200, 200], 6, 1, 2)
    assert rotation.p_value([X @ principal_axes(X - X.mean(axis=0), 6).T], 199) <= 0.01


def test_association_is_the_likelihood_ratio_of_an_analysis_of_variance():
    X, y = marked(np.random.default_rng(0), [300, 200, 100], 8, 1, 0.5)
    standardised, f = stats.zscore(X), stats.f_oneway(*(X[y == k] for k in range(3))).statistic
    found = association(lambda t: t.T @ standardised / 600, one_hot(y), np.zeros((600, 0)))
    np.testing.assert_allclose(found, 600 * np.log1p(2 * f / 597), rtol=0.01)


def test_the_rule_is_the_linear_discriminant_of_its_labels():
    rng = np.random.default_rng(0)
    X, _ = marked(rng, [1200, 800], 6, 3, 4)
    X = X + rng.normal(size=(2000, 1)) * [1, 0.5, 0, -1, 0.3, 0]
    model = ec.EntropyClustering(n_features=6).fit(X)
    expected = LinearDiscriminantAnalysis().fit(X, model.labels_)
    np.testing.assert_allclose(model.coef_, expected.coef_, rtol=0.03)


@pytest.mark.parametrize("kind", ["Gaussian", "Student", "log-normal", "factors"])
@pytest.mark.parametrize("d", [1, 3, 20])
def test_one_cloud_is_sampled_evenly(kind, d):
    rng = np.random.default_rng(0)
    scores = ONE_CLUSTER[kind](rng, (30_000, d)).astype(np.float32)
    assert len(rows_to_search(scores, rng)) == SEARCH_ROWS


def test_an_island_is_topped_up():
    rng = np.random.default_rng(0)
    X, y = marked(rng, [29_800, 160, 40], 20, 3, 6)
    drawn = np.bincount(y[rows_to_search(X.astype(np.float32), rng)])
    assert list(drawn[1:]) == [ISLAND_ROWS, 40]
