"""The estimator's interface."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from threadpoolctl import threadpool_info, threadpool_limits

import entclust as ec
from entclust import EntropyClustering

X, y, a = ec.make_sparse_mixture(200, 500, 8, 3.0, spread=2, random_state=0)
X.flags.writeable = False
NAMES = [f"gene {j}" for j in range(500)]
quiet = pytest.mark.filterwarnings(
    "ignore::entclust.NoStructureWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)


@pytest.fixture(scope="module")
def model():
    return EntropyClustering().fit(X)


@quiet
@parametrize_with_checks([EntropyClustering()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@quiet
def test_scikit_learn_check_of_column_names():
    check_dataframe_column_names_consistency("EntropyClustering", EntropyClustering())


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("preprocess", ["auto", "log", "none"])
def test_coefficients_apply_to_the_prepared_table(k, preprocess):
    data, _ = make_blobs(300, 20, centers=k, random_state=0)
    data = data * np.geomspace(0.01, 100, 20) + 1000
    data = np.abs(data)
    model = EntropyClustering(k, preprocess=preprocess).fit(data)
    assert np.array_equal(model.prepare(data), data) == (preprocess != "log")
    scores = model.prepare(data) @ model.coef_.T + model.intercept_
    np.testing.assert_allclose(model.transform(data), scores, atol=1e-6)
    probabilities = expit(np.c_[-scores, scores]) if k == 2 else softmax(scores, axis=1)
    np.testing.assert_allclose(model.predict_proba(data), probabilities, atol=1e-6)
    np.testing.assert_array_equal(model.get_support(), model.coef_.any(axis=0))


@quiet
@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    n=st.sampled_from([2, 3, 5, 12, 40, 120]),
    d=st.sampled_from([1, 2, 7, 60]),
    k=st.sampled_from([1, 2, 3, 5, "auto"]),
    kind=st.sampled_from(["normal", "cauchy", "counts", "copies", "two rows", "gaps"]),
)
def test_any_small_table_gives_a_consistent_model(seed, n, d, k, kind):
    rng = np.random.default_rng(seed)
    n = max(n, 2 if k == "auto" else k)
    data = {
        "normal": rng.normal(size=(n, d)),
        "cauchy": rng.standard_cauchy((n, d)),
        "counts": rng.poisson(3, (n, d)) + np.arange(n)[:, None] % 2 * 50,
        "copies": np.tile(rng.normal(size=(n, 1)), d),
        "gaps": np.where(
            (rng.random((n, d)) < 0.4) & (np.arange(d) > 0), np.nan, rng.normal(size=(n, d))
        ),
        "two rows": rng.normal(size=(2, d))[np.arange(n) % 2],
    }[kind]
    with np.errstate(all="raise", under="ignore"):
        model = EntropyClustering(k).fit(data)
    np.testing.assert_array_equal(model.labels_, model.predict(data))
    assert np.all(np.diff(np.bincount(model.labels_)) <= 0)
    np.testing.assert_allclose(model.predict_proba(data).sum(axis=1), 1)
    np.testing.assert_array_equal(model.labels_, model.predict_proba(data).argmax(axis=1))
    assert np.isfinite([model.evidence_, model.score(data), *model.coef_.flat]).all()
    assert list(model.summary().index) == list(model.selected_features_)
    if kind == "normal" and k != "auto":
        assert len(set(model.labels_)) == k
    if kind == "two rows" and k == 2:
        assert ec.clustering_error(np.arange(n) % 2, model.labels_) == 0


@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.asfortranarray,
        np.ndarray.tolist,
        lambda X: np.rint(X * 1000).astype(np.int16),
        sparse.csr_array,
        sparse.coo_matrix,
        lambda X: pd.DataFrame(X, columns=NAMES),
        lambda X: pl.DataFrame(X, schema=NAMES),
        anndata.AnnData,
        lambda X: anndata.AnnData(sparse.csr_matrix(X)),
    ],
)
def test_storage_does_not_matter(model, convert):
    other = EntropyClustering().fit(convert(X))
    np.testing.assert_array_equal(other.labels_, model.labels_)
    np.testing.assert_array_equal(other.predict(convert(X)), model.labels_)
    np.testing.assert_array_equal(other.get_support(), a != 0)


def test_memory_mapped_input(model, tmp_path):
    np.save(tmp_path / "X.npy", X)
    labels = EntropyClustering().fit_predict(np.load(tmp_path / "X.npy", mmap_mode="r"))
    np.testing.assert_array_equal(labels, model.labels_)


def test_fits_repeat_and_leave_parameters_alone(model):
    again = clone(model).fit(X)
    np.testing.assert_array_equal(again.coef_, model.coef_)
    assert again.get_params() == EntropyClustering().get_params()


def test_predict_splits_gives_the_probabilities_of_each_split(model):
    other = pickle.loads(pickle.dumps(model))
    for index, logarithms in enumerate(model.predict_splits(X)):
        with warnings.catch_warnings(action="ignore"):
            np.testing.assert_allclose(np.exp(logarithms), other.adopt(index).predict_proba(X))


def test_one_row_at_a_time_and_after_pickling(model):
    restored = pickle.loads(pickle.dumps(model))
    assert [restored.predict(row[None])[0] for row in X] == list(model.labels_)


def test_in_a_pipeline():
    frame = pd.DataFrame(X, columns=NAMES)
    pipeline = make_pipeline(StandardScaler(), EntropyClustering()).set_output(transform="pandas")
    assert ec.clustering_error(y, pipeline.fit_predict(frame)) < 0.02
    assert pipeline.transform(frame).shape == (200, 1)
    assert set(pipeline[-1].selected_features_) == set(frame.columns[a != 0])


@pytest.mark.parametrize("names", [NAMES, list(range(500))])
def test_reordered_columns_are_refused(names):
    frame = pd.DataFrame(X, columns=names)
    with pytest.raises(ValueError, match="order"):
        EntropyClustering().fit(frame).predict(frame[names[::-1]])


def test_summary_is_strongest_first_with_plain_means():
    frame = pd.DataFrame(X + 7, columns=NAMES)
    model = EntropyClustering().fit(frame)
    summary, means = model.summary(), frame.groupby(model.labels_).mean()
    np.testing.assert_allclose(summary[["mean 0", "mean 1"]].T, means[summary.index])
    np.testing.assert_array_equal(summary["weight"] > 0, summary["highest"] == 1)
    sizes = pd.Series(abs(a), NAMES)[summary.index].to_numpy()
    assert sizes[:3].min() > sizes[-3:].max()


@pytest.mark.parametrize("count", [1, 3, 20, 500])
def test_n_features_is_exact(count):
    support = EntropyClustering(n_features=count).fit(X).get_support()
    assert support.sum() == count
    assert (support & (a != 0)).sum() == min(count, 8)


@quiet
def test_the_iteration_limit_warns_and_keeps_the_best_point():
    noise = np.random.default_rng(0).normal(size=(300, 30))
    assert EntropyClustering(6).fit(noise).converged_
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = EntropyClustering(6, max_iter=1).fit(noise)
    assert (model.converged_, model.n_iter_, len(set(model.labels_))) == (False, 1, 6)


@pytest.mark.parametrize(
    ("parameters", "data", "message"),
    [
        ({"n_clusters": 5}, X[:4], "too few rows"),
        ({}, np.full((30, 4), 0.1), "constant"),
        ({}, sparse.csr_array((30, 4)), "constant"),
        ({}, np.c_[np.arange(30), np.ones(30)], "row number"),
        ({"n_clusters": 3000}, X, "at most 200"),
        ({"n_clusters": 0}, X, "n_clusters"),
        ({"n_clusters": "many"}, X, "n_clusters"),
        ({"n_features": 0}, X, "n_features"),
        ({"n_features": 501}, X, "n_features"),
        ({"max_iter": 0.5}, X, "max_iter"),
        ({"preprocess": "sqrt"}, X, "preprocess"),
    ],
)
def test_a_failed_fit_names_the_cause_and_keeps_the_old_one(model, parameters, data, message):
    fitted = pickle.loads(pickle.dumps(model)).set_params(**parameters)
    with pytest.raises(ValueError, match=message):
        fitted.fit(data)
    np.testing.assert_array_equal(fitted.predict(X), model.labels_)


def test_adopt_needs_a_fit_and_a_valid_index(model):
    with pytest.raises(NotFittedError):
        EntropyClustering().adopt(0)
    with pytest.raises(ValueError, match="index"):
        model.adopt(5)


def test_anndata_gives_its_gene_names_from_memory_and_from_disk(model, tmp_path):
    cells = anndata.AnnData(sparse.csr_matrix(X), var=pd.DataFrame(index=NAMES))
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad(tmp_path / "cells.h5ad")
    for data in cells, anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r"):
        fitted = EntropyClustering().fit(data)
        assert list(fitted.feature_names_in_) == NAMES
        assert set(fitted.selected_features_) == set(np.array(NAMES)[a != 0])
        np.testing.assert_array_equal(fitted.labels_, model.labels_)
    with pytest.raises(ValueError, match="order"):
        fitted.predict(cells[:, ::-1])


def test_overlapping_fits_leave_the_threads_and_the_warning_filters_alone(model):
    with threadpool_limits(2):
        before = threadpool_info(), list(warnings.filters)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda seed: clone(model).fit(X[seed:]), range(8)))
        assert (threadpool_info(), warnings.filters) == before


def test_a_random_state_seeds_the_choice_of_rows():
    data, _ = make_blobs(5000, 5, centers=2, random_state=0)
    first, again, other = (
        EntropyClustering(random_state=np.random.RandomState(seed)).fit(data).evidence_
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_score_is_the_gain_of_a_mixture_over_one_gaussian():
    data = make_blobs(2000, 2, centers=[[0, 0], [7, 0], [0, 7]], random_state=0)[0]
    fits = [GaussianMixture(k, covariance_type="tied", random_state=0).fit(data) for k in (3, 1)]
    expected = fits[0].score(data) - fits[1].score(data)
    assert EntropyClustering(3).fit(data).score(data) == pytest.approx(expected, abs=0.01)
    assert EntropyClustering(1).fit(data).score(data) == 0


@quiet
@pytest.mark.parametrize("k", [1, 2, 4])
def test_a_grid_search_finds_the_number_of_clusters(k):
    rng = np.random.default_rng(k)
    data = rng.normal(size=(240, 300))
    data[:, : 5 * k] += 2.5 * np.eye(k).repeat(5, axis=1)[rng.integers(k, size=240)]
    search = GridSearchCV(EntropyClustering(), {"n_clusters": [1, 2, 3, 4, 5]}, cv=3)
    assert search.fit(data).best_params_ == {"n_clusters": k}


def test_auto_shows_what_each_k_scored():
    data, _ = make_blobs(300, 10, centers=4, random_state=0)
    model = EntropyClustering("auto").fit(data)
    table = model.clusters_by_k_
    assert list(table.index[table["chosen"]]) == [model.n_clusters_] == [4]
    assert table.loc[4, "evidence"] == model.evidence_
    assert table.loc[4, "weakest link"] > 0 > table.loc[5, "weakest link"]
    assert list(table.loc[[2, 3, 4, 5], "dips"]) == [1, 2, 3, 3]
    stated = table["agreement"] ** 0.5 * table["modularity"] * (table["distinct"] + 0.01)
    np.testing.assert_allclose(table["criterion"], stated)
    assert table["criterion"].idxmax() == 4
    assert model.set_params(n_clusters=3).fit(data).clusters_by_k_ is None


@pytest.mark.parametrize(("watched", "patience", "shown"), [(1, 0, 1), (0, 0, 0), (1, 1e9, 0)])
def test_progress_shows_only_to_a_user_who_waits(monkeypatch, capsys, watched, patience, shown):
    monkeypatch.setattr("entclust._live.is_watched", lambda: watched)
    monkeypatch.setattr("entclust._live.PATIENCE", patience)
    EntropyClustering("auto").fit(X)
    assert ("trying K" in capsys.readouterr().err) == shown
