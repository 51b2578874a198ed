"""The scale never makes or erases a cluster."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import entclust as ec
from benchmarks import kinds
from entclust import EntropyClustering
from entclust.tables.counts import LARGEST_STEP, unbiased_log1p
from entclust.tables.scale import choose_scale

pytestmark = pytest.mark.filterwarnings("ignore::entclust.NoStructureWarning")
COUNTS, TYPES = kinds.counts(np.random.default_rng(0))


@pytest.fixture(scope="module")
def model():
    return EntropyClustering(4).fit(COUNTS)


def assert_found(X, y, k=None):
    fitted = EntropyClustering(k or y.max() + 1).fit(X)
    assert fitted.has_structure_ and adjusted_rand_score(y, fitted.labels_) > 0.9
    return fitted


def in_logs(counts, total=1e4):
    return np.log1p(total * counts / counts.sum(axis=1, keepdims=True))


def test_preprocessing_is_said_in_words(model):
    words = "rows scaled to equal depth; logarithms taken; outlying cells clipped"
    assert model.preprocessing_ == words
    assert EntropyClustering(4).fit(in_logs(COUNTS)).preprocessing_ == "outlying cells clipped"
    assert EntropyClustering(4, preprocess="none").fit(COUNTS).preprocessing_ == "none"


@settings(derandomize=True, deadline=None)
@given(step=st.floats(0.01, LARGEST_STEP), rate=st.floats(1e-3, 20))
def test_the_mean_logarithm_of_a_poisson_count_is_that_of_its_rate(step, rate):
    count = np.arange(3000)
    mean = stats.poisson.pmf(count, rate / step) @ unbiased_log1p(step * count, step)
    assert mean == pytest.approx(np.log1p(rate), rel=0.025)


def test_prepared_counts_have_the_same_means_at_any_depth():
    X, _ = kinds.libraries(np.random.default_rng(0), k=1, n=2000, d=300, ratio=10)
    shallow = X.sum(axis=1) < 2000
    prepared = EntropyClustering().fit(X).prepare(X)
    faint = X[shallow].mean(axis=0) < 1
    ratio = prepared[shallow][:, faint].mean() / prepared[~shallow][:, faint].mean()
    assert ratio == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("n", "d", "ratio"), [(200, 4000, 10), (900, 600, 3), (300, 45, 8)])
def test_depth_is_no_cluster(n, d, ratio):
    X, _ = kinds.libraries(np.random.default_rng(0), 1, n, d, ratio)
    assert not EntropyClustering().fit(X).has_structure_


@pytest.mark.parametrize(("n", "d", "ratio"), [(240, 4000, 10), (900, 600, 3)])
def test_nor_does_it_split_one(n, d, ratio):
    assert_found(*kinds.libraries(np.random.default_rng(0), 3, n, d, ratio), "auto")


def test_one_rare_gene_makes_no_dip_between_shallow_and_deep_rows():
    def alarm(rng):
        depth = np.where(np.arange(1500) % 2, 2000, 200) * rng.lognormal(0, 0.25, 1500)
        X = rng.poisson(np.outer(depth, rng.dirichlet(np.full(1000, 0.7))))
        return EntropyClustering().fit(X).has_structure_

    assert not ec.monte_carlo(alarm, 4).any()


def test_a_row_is_prepared_alone_and_deep_rows_alike_whatever_their_depth(model):
    np.testing.assert_allclose(model.prepare(COUNTS[7:8]), model.prepare(COUNTS)[7:8])
    deep, deeper = model.prepare(1000 * COUNTS), model.prepare(COUNTS * np.c_[1000:161000:1000])
    np.testing.assert_allclose(deep, deeper, atol=1e-3)


def test_gaps_do_not_make_a_row_look_shallow(model):
    holed = np.where(np.arange(1000) % 2, np.nan, COUNTS)
    shift = np.nanmean(model.prepare(holed) - model.prepare(COUNTS), axis=1)
    assert np.abs(shift).max() < 0.05


@pytest.mark.parametrize("seen", [True, False])
def test_one_wild_column_does_not_set_the_depth_of_new_rows(seen):
    fitted, new = COUNTS * np.r_[np.ones(999), seen], COUNTS.copy()
    new[:, -1] = 10**8
    model = EntropyClustering(4).fit(fitted)
    np.testing.assert_allclose(model.predict_proba(new), model.predict_proba(fitted), atol=0.05)


@pytest.mark.parametrize("value", [-1, -1e-9, -9999])
def test_one_negative_cell_changes_no_label(model, value):
    X = COUNTS.astype(float)
    X[5, 500] = value
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert "equal depth" in assert_found(X, TYPES).preprocessing_


@pytest.mark.parametrize("sd", [0.01, 1, 1000])
@pytest.mark.parametrize("whole", [True, False])
def test_one_signed_column_switches_nothing_and_is_given_no_second_peak(sd, whole):
    score = np.random.default_rng(0).normal(0, sd, len(COUNTS))
    X = np.c_[score, COUNTS if whole else COUNTS / COUNTS.mean(axis=1, keepdims=True)]
    fitted = assert_found(X, TYPES)
    assert "logarithms" in fitted.preprocessing_
    assert stats.kurtosis(fitted.prepare(X)[:, 0]) > stats.kurtosis(score) - 0.5


@pytest.mark.parametrize(("k", "own"), [(2, 4), (6, 2), (3, 25)])
def test_intensities_with_a_background_taken_off(k, own):
    X, y = kinds.cytometry(np.random.default_rng(0), k, 600, own)
    assert np.mean(X < 0) > 0.1
    assert "arcsinh" in assert_found(X, y).preprocessing_


@pytest.mark.parametrize("d", [12, 50, 51, 700])
def test_concentrations_that_are_higher_throughout(d):
    assert_found(*kinds.concentrations(np.random.default_rng(0), d))


@pytest.mark.parametrize("d", [50, 51, 700])
@pytest.mark.parametrize("top", [1, 3])
def test_a_checklist_or_ratings_that_are_higher_throughout(d, top):
    assert_found(*kinds.ratings(np.random.default_rng(0), d, top))


@pytest.mark.parametrize("total", [1e3, 1e4, 1e6])
@pytest.mark.parametrize("d", [40, 2000])
def test_logarithms_are_not_taken_twice(total, d):
    rng = np.random.default_rng(0)
    logs = in_logs(kinds.libraries(rng)[0], total)[:, :d]
    assert not choose_scale(logs, "auto").unit.any()
    with_totals = np.c_[logs, rng.lognormal(8, 0.3, len(logs))]
    assert not choose_scale(with_totals, "auto").unit[:-1].any()


def test_gaussian_columns_in_mixed_units_are_no_intensities():
    rng = np.random.default_rng(0)
    X = rng.normal(6, 1, (100, 500)) * 10 ** rng.uniform(-2, 2, 500)
    assert not choose_scale(X, "auto").unit.any()


def test_real_cells_in_logarithms_are_left_alone():
    assert not choose_scale(ec.load_pbmc()[0].to_numpy(), "auto").unit.any()


def test_a_narrow_table_gets_its_scale_column_by_column():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    enzymes = rng.lognormal(2 + 3 * y[:, None], 0.9, (400, 3))
    plain = np.c_[
        rng.normal([70, 170, 0, 37], [9, 10, 1, 0.5], (400, 4)), rng.integers(2, size=400)
    ]
    X = np.c_[enzymes, plain]
    fitted = assert_found(X, y)
    assert "of 3 of the 8 columns" in fitted.preprocessing_
    np.testing.assert_array_equal(fitted.prepare(X)[:, 3:], plain)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
@pytest.mark.parametrize("d", [20, 200])
def test_the_unit_of_intensities_changes_no_score(factor, d):
    X, _ = kinds.concentrations(np.random.default_rng(0), d)
    scores = EntropyClustering().fit_transform(X)
    np.testing.assert_allclose(EntropyClustering().fit_transform(factor * X), scores, rtol=1e-3)


def test_asking_for_logarithms_evens_the_depth_of_estimated_counts():
    estimated = COUNTS * np.random.default_rng(0).uniform(0.9, 1.1, COUNTS.shape)
    fitted = EntropyClustering(4, preprocess="log").fit(estimated)
    assert ec.clustering_error(TYPES, fitted.labels_) == 0
    np.testing.assert_allclose(fitted.prepare(5 * estimated), fitted.prepare(estimated))
