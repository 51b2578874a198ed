"""The same numbers give the same model, however they are stored."""

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import entclust as ec
from benchmarks import kinds
from entclust import EntropyClustering
from entclust.tables import cells, sample
from entclust.tables.schema import Schema
from entclust.tables.working import working_copy

pytestmark = pytest.mark.filterwarnings("ignore::entclust.NoStructureWarning")


def shallow_counts(rng):
    return rng.binomial(kinds.libraries(rng, n=240, d=900)[0], 0.1)


def with_odd_columns(rng):
    """Sparse counts beside a row number, a time stamp, and a level that one row lacks."""
    level = rng.normal(50, 1, 240) * (np.arange(240) > 0)
    return np.c_[np.arange(240), rng.normal(1e9, 1, 240), level, shallow_counts(rng)]


TABLES = {
    "sparse counts": shallow_counts,
    "with odd columns": with_odd_columns,
    "with gaps": lambda rng: np.where(rng.random((240, 900)) < 0.02, np.nan, shallow_counts(rng)),
    "real logarithms": lambda _: ec.load_pbmc()[0].to_numpy()[:300],
    "booleans": lambda rng: kinds.ratings(rng)[0] > 0,
    "noise": lambda rng: rng.normal(size=(60, 300)),
}


def with_stored_zeros(X):
    rows, columns = np.indices(X.shape).reshape(2, -1)
    return sparse.coo_array((X.ravel(), (rows, columns)))


CONTAINERS = {
    "floats, by column": lambda X: np.asfortranarray(X, float),
    "CSR": sparse.csr_matrix,
    "stored zeros": with_stored_zeros,
    "pandas": pd.DataFrame,
    "pandas, sparse": lambda X: pd.DataFrame(X + 0.0).astype(pd.SparseDtype(float, 0)),
    "polars": pl.DataFrame,
    "AnnData": lambda X: anndata.AnnData(sparse.csr_matrix(X)),
}


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("name", TABLES)
def test_every_container_gives_the_same_fit_and_the_same_predictions(name):
    X = TABLES[name](np.random.default_rng(0))
    model = EntropyClustering(3).fit(X)
    scores = model.transform(X)
    for store in CONTAINERS.values():
        other = EntropyClustering(3).fit(store(X))
        np.testing.assert_array_equal(other.labels_, model.labels_)
        assert (other.evidence_, other.preprocessing_) == (model.evidence_, model.preprocessing_)
        np.testing.assert_allclose(other.transform(store(X)), scores, atol=1e-6)
        np.testing.assert_allclose(model.transform(store(X)), scores, atol=1e-6)


def test_the_zeros_of_sparse_rows_are_clipped_like_any_other_cell():
    rng = np.random.default_rng(0)
    X = 100 + kinds.marked(rng, [80, 80], 60, 5, 3)[0]
    model, new = EntropyClustering().fit(X), X * (rng.random(X.shape) < 0.1)
    assert model.prepare(new).min() > 80
    np.testing.assert_allclose(model.prepare(sparse.csr_array(new)).toarray(), model.prepare(new))
    np.testing.assert_allclose(model.transform(sparse.csr_array(new)), model.transform(new))


def test_prepared_counts_stay_sparse_and_can_be_had_by_column():
    X = sparse.csr_array(shallow_counts(np.random.default_rng(0)))
    model = EntropyClustering(3).fit(X)
    prepared, chosen = model.prepare(X), model.splits_[0].columns
    assert prepared.nnz == X.nnz
    assert (model.prepare(X, columns=chosen) != prepared[:, chosen]).nnz == 0


@settings(max_examples=40, derandomize=True, deadline=None)
@given(seed=st.integers(0, 10**6), missing=st.sampled_from([0, 0.1]), batches=st.integers(1, 3))
def test_sparse_and_dense_arithmetic_agree(seed, missing, batches):
    """So the share of zeros, which chooses between the two, is no cliff."""
    rng = np.random.default_rng(seed)
    X = rng.poisson(rng.lognormal(-1, 2, 80), (70, 80)) + 0.0
    X[:, 0], X[0, 0], X[1, 1] = rng.normal(1e3, 1, 70), 0, 1e6
    X[rng.random(X.shape) < missing] = np.nan
    batch = rng.integers(batches, size=70)

    def standardised(sparse_share):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(cells, "SPARSE_SHARE", sparse_share)
            schema, rows = Schema.learn(X, batch, "auto")
            table = working_copy(rows, schema.scale, clip=True)
        assert sparse.issparse(table.values) == (sparse_share > 0)
        return np.r_[table.take(np.arange(80)), [table.ties, table.weights]]

    np.testing.assert_allclose(standardised(2), standardised(0), atol=1e-3)


@pytest.mark.parametrize("standardise", [False, True])
def test_a_table_too_wide_for_the_sample_keeps_its_signal(monkeypatch, standardise):
    monkeypatch.setattr(sample, "SAMPLE_CELLS", 300 * 200)
    X, y = kinds.marked(np.random.default_rng(0), [150, 150], 2000, 15, 1.5)
    model = EntropyClustering().fit((X / X.std(axis=0) if standardise else X)[:, ::-1])
    assert model.has_structure_ and ec.clustering_error(y, model.labels_) < 0.01
    assert set(model.selected_features_) >= set(range(1970, 2000))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_the_raw_table_and_the_backed_matrix_of_anndata(store, tmp_path):
    X = shallow_counts(np.random.default_rng(0)).astype(np.float32)
    genes = pd.DataFrame(index=[f"gene {j}" for j in range(X.shape[1])])
    data = anndata.AnnData(store(X), var=genes)
    data.raw = data
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    expected = EntropyClustering(3).fit(data)
    for table in data[:, :50].raw, backed.raw, backed, backed.X:
        model = EntropyClustering(3).fit(table)
        np.testing.assert_array_equal(model.labels_, expected.labels_)
        assert hasattr(model, "feature_names_in_") == hasattr(table, "var_names")
