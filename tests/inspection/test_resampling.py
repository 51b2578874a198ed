import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from scipy import sparse
from sklearn.cluster import KMeans

import entclust as ec


@pytest.fixture(scope="module")
def overlapping():
    """Clusters that touch, so that the refits differ from each other."""
    X, _, a = ec.make_sparse_mixture(200, 60, 6, 2.0, random_state=0)
    return X, a, ec.EntropyClustering().fit(X)


def numbers(result):
    return np.r_[result.features, result.samples, result.agreement, result.ranked_first]


def test_true_features_return_and_only_rows_near_the_true_boundary_waver(overlapping):
    X, a, model = overlapping
    result = ec.stability(model, X, n_resamples=30)
    margin = np.abs(X @ a) / np.linalg.norm(a)
    assert result.features[a != 0].min() > 0.9 and result.features[a == 0].mean() < 0.1
    assert result.samples[margin > 1].min() > 0.9 > result.samples[margin < 0.3].min()
    assert result.agreement.shape == (30,) and result.agreement.mean() > 0.85
    assert result.ranked_first > 0.9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_noise_is_unstable_and_the_refits_keep_quiet(seed):
    X = np.random.default_rng(seed).normal(size=(100, 1000))
    with pytest.warns(ec.NoStructureWarning):
        model = ec.EntropyClustering().fit(X)
    result = ec.stability(model, X, n_resamples=20)
    assert result.agreement.mean() < 0.4 and result.ranked_first < 0.4
    # One column of a thousand may look bimodal by chance, and does so in every subset.
    assert result.samples.mean() < 0.8 and (result.features >= 0.8).sum() <= 1


def test_it_follows_the_adopted_split():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 200))
    X[:, :10] += 2.0 * rng.choice([-1, 1], (200, 1))
    X[:, 10:20] += 1.0 * rng.choice([-1, 1], (200, 1))
    model, firsts = ec.EntropyClustering().fit(X), []
    for own, other in [(range(10), range(10, 20)), (range(10, 20), range(10))]:
        model.adopt([split.features[0] in own for split in model.splits_].index(True))
        result = ec.stability(model, X, n_resamples=10)
        assert result.features[own].min() > 0.8 and result.features[other].max() < 0.5
        assert result.agreement.min() > 0.9
        firsts.append(result.ranked_first)
    assert firsts[0] > 0.8 and firsts[1] < 0.2


def test_equal_clusters_are_matched_whatever_numbers_a_refit_gives_them():
    X = np.random.default_rng(0).normal(size=(120, 30))
    X[:, :9] += 6 * np.kron(np.eye(3), np.ones((40, 3)))
    result = ec.stability(ec.EntropyClustering("auto"), X, n_resamples=10)
    assert result.samples.min() == result.agreement.min() == 1


def test_the_model_is_left_alone_whether_fitted_or_not(overlapping):
    X, _, fitted = overlapping
    models = [fitted, ec.EntropyClustering()]
    before = [joblib.hash(pickle.loads(pickle.dumps(model))) for model in models]
    first, second = (ec.stability(model, X, n_resamples=4) for model in models)
    np.testing.assert_array_equal(numbers(first), numbers(second))
    assert before == [joblib.hash(pickle.loads(pickle.dumps(model))) for model in models]


@pytest.mark.parametrize("kind", ["pandas", "polars", "sparse"])
def test_every_kind_of_table_gives_the_same_result_under_its_own_names(kind, overlapping):
    X, _, model = overlapping
    names, rows = [f"g{j}" for j in range(60)], [f"s{i // 2}" for i in range(200)]
    table = {
        "pandas": pd.DataFrame(X, rows, names),
        "polars": pl.DataFrame(X, names),
        "sparse": sparse.coo_matrix(X),
    }[kind]
    result = ec.stability(ec.EntropyClustering(), table, n_resamples=4)
    expected = ec.stability(model, X, n_resamples=4)
    np.testing.assert_array_equal(numbers(result), numbers(expected))
    assert list(result.features.index) == (list(range(60)) if kind == "sparse" else names)
    assert list(result.samples.index) == (rows if kind == "pandas" else list(range(200)))


def test_the_numbers_depend_on_the_seed_and_not_on_the_workers(overlapping):
    X, _, model = overlapping

    def run(**options):
        return numbers(ec.stability(model, X, n_resamples=6, **options))

    serial = run()
    assert not np.array_equal(run(random_state=1), serial)
    np.testing.assert_array_equal(run(n_jobs=2), serial)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(host="127.0.0.1", **options) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        np.testing.assert_array_equal(run(), serial)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_resamples": 0}, "n_resamples must"),
        ({"fraction": 1}, "fraction must"),
        ({"fraction": "half"}, "fraction must"),
        ({"fraction": 0.005}, "leaves 1 rows"),
        ({"model": ec.EntropyClustering(1)}, "one cluster"),
        ({"model": KMeans()}, "must be an EntropyClustering, got KMeans"),
        ({"X": np.ones((200, 3))}, "expecting 60 features"),
    ],
)
def test_bad_arguments_are_named(options, message, overlapping):
    X, _, model = overlapping
    with pytest.raises((ValueError, TypeError), match=message):
        ec.stability(**{"model": model, "X": X} | options)
