"""What the estimator finds, on tables whose truth is known."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_digits, make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score, log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import entclust as ec
from benchmarks.atlas import cell_atlas, types_found
from benchmarks.kinds import CLUSTERED, marked
from entclust import EntropyClustering

N, D = 240, 1200


def planted(rng, shares=(0.5, 0.5), n=N, d=D, own=5, size=1.8):
    """Each cluster is raised by `size` on `own` columns of its own, from the first column on."""
    y = rng.choice(len(shares), n, p=shares)
    X = rng.standard_normal((n, d))
    X[:, : own * len(shares)] += size * np.repeat(np.eye(len(shares)), own, axis=1)[y]
    return X, y


def with_columns(X, values):
    return np.c_[X, values]


def with_cells(X, place, value):
    X[place] = value
    return X


TROUBLE = {
    "offset of 1e9": lambda X, rng: X + 1e9,
    "float32 near 1e4": lambda X, rng: np.float32(X + 1e4),
    "tiny units": lambda X, rng: X * 1e-60,
    "huge units": lambda X, rng: X * 1e60,
    "mixed units": lambda X, rng: X * 10 ** rng.uniform(-6, 6, D),
    "mildly mixed units": lambda X, rng: X * 2 ** rng.uniform(-1, 1, D),
    "signal in small units": lambda X, rng: X * np.where(np.arange(D) < 10, 1e-3, 1),
    "standardised": lambda X, rng: X / X.std(axis=0),
    "one loud column": lambda X, rng: with_columns(X, 1000 * rng.normal(size=N)),
    "constant columns": lambda X, rng: with_columns(X, np.tile([0, 0.1, 1e9], (N, 500))),
    "blurred constant": lambda X, rng: with_columns(X, np.where(X[:, 0] > 1, 0.1 + 0.2, 0.3)),
    "copied noise": lambda X, rng: with_columns(X, np.tile(3 * rng.normal(size=(N, 1)), 15)),
    "copied skewed noise": lambda X, rng: with_columns(X, np.tile(rng.lognormal(size=(N, 1)), 15)),
    "yes-or-no columns": lambda X, rng: with_columns(X, 10 * rng.integers(2, size=(N, 20))),
    "wild cell in noise": lambda X, rng: with_cells(X, (0, 100), 1e4),
    "wild cell in signal": lambda X, rng: with_cells(X, (0, 0), 1e4),
    "missing-value code": lambda X, rng: with_cells(X, ([0, 7], [0, 100]), -1e300),
    "wild row": lambda X, rng: with_cells(X, 5, 1000 * X[5]),
    "Student tails": lambda X, rng: X + rng.standard_t(2, X.shape) / 5,
    "factors": lambda X, rng: X + rng.normal(size=(N, 2)) @ rng.normal(0, 0.5, (2, D)),
    "modules": lambda X, rng: with_columns(
        X, np.repeat(rng.normal(size=(N, 6)), 30, axis=1) + rng.normal(size=(N, 180))
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("trouble", TROUBLE)
def test_trouble_in_the_table_does_not_hide_the_clusters(trouble, seed):
    rng = np.random.default_rng(seed)
    X, y = planted(rng)
    model = EntropyClustering().fit(TROUBLE[trouble](X, rng))
    assert model.has_structure_
    assert ec.clustering_error(y, model.labels_) <= 0.03
    assert set(range(10)) <= set(model.selected_features_)
    assert len(model.selected_features_) <= 12


@pytest.mark.parametrize("change", [lambda X: X + 1e9, lambda X: X * 1e-6, lambda X: X * 1e6])
def test_offsets_and_a_common_unit_change_nothing(change):
    X, _ = planted(np.random.default_rng(0), (0.5, 0.3, 0.2), size=1.5)
    plain, changed = (EntropyClustering(3).fit(data) for data in (X, change(X)))
    np.testing.assert_array_equal(changed.labels_, plain.labels_)
    np.testing.assert_array_equal(changed.selected_features_, plain.selected_features_)


@pytest.mark.parametrize("form", ["plain", "scaled", "with holes", "by batch", "shuffled rows"])
def test_a_row_number_is_never_a_feature_even_if_the_rows_are_sorted_by_class(form):
    rng = np.random.default_rng(0)
    X, y = planted(rng)
    X, y, rows = X[np.argsort(y)], np.sort(y), np.arange(N)
    forms = {"scaled": rows / 7, "with holes": rows * 5 // 4, "by batch": rows + 1000 * y}
    order = rng.permutation(N) if form == "shuffled rows" else rows
    model = EntropyClustering().fit(with_columns(X, forms.get(form, rows))[order])
    assert ec.clustering_error(y[order], model.labels_) <= 0.02
    assert not any(D in split.features for split in model.splits_)


@pytest.mark.parametrize("shares", [(0.9, 0.1), (0.6, 0.3, 0.1), (0.2,) * 5])
@pytest.mark.parametrize("automatic", [False, True])
def test_unequal_and_many_clusters(shares, automatic):
    X, y = planted(np.random.default_rng(1), shares, n=400)
    model = EntropyClustering("auto" if automatic else len(shares)).fit(X)
    assert model.n_clusters_ == len(shares)
    assert ec.clustering_error(y, model.labels_) <= 0.02


def test_a_dense_signal_keeps_the_features_it_needs_and_an_ample_one_a_short_list():
    for size, lengths in [(0.28, range(150, D)), (2, range(20, 101))]:
        X, y = planted(np.random.default_rng(0), n=2 * N, own=300, size=size)
        model = EntropyClustering().fit(X[:N])
        assert ec.clustering_error(y[N:], model.predict(X[N:])) <= 0.03
        assert len(model.selected_features_) in lengths


@pytest.mark.parametrize("seed", range(5))
def test_two_planted_splits_both_come_back(seed):
    rng = np.random.default_rng(seed)
    X, disease = planted(rng)
    batch = rng.integers(2, size=N)
    X[:, 100:140] += 1.5 * batch[:, None]
    model = EntropyClustering().fit(X)
    for index, (truth, columns) in enumerate([(batch, range(100, 140)), (disease, range(10))]):
        split = model.splits_[index]
        assert ec.clustering_error(truth, split.labels) <= 0.02
        assert len(set(split.features) ^ set(columns)) <= 2
        assert model.adopt(index).evidence_ == split.evidence > 0
        np.testing.assert_array_equal(model.predict(X), split.labels)


def test_too_many_clusters_do_not_hide_the_evidence():
    assert EntropyClustering(10).fit(planted(np.random.default_rng(0))[0]).has_structure_


def test_auto_counts_one_dip_once():
    def count(rng):
        X, _ = planted(rng, n=400, d=150, own=16, size=0)
        X[:200, :16] += 2
        return EntropyClustering("auto").fit(X).n_clusters_

    assert set(ec.replicate(count, 12)) == {2}


def test_copies_of_the_features_add_no_evidence():
    X, _ = planted(np.random.default_rng(0), size=1.6)
    once, often = (EntropyClustering().fit(np.c_[X, np.tile(X[:, :10], k)]) for k in (0, 8))
    assert often.evidence_ == pytest.approx(once.evidence_, abs=3)


@pytest.mark.parametrize(("n", "d", "separation"), [(300, 2000, 2.0), (3000, 50, 1.5)])
def test_probabilities_are_close_to_the_true_posterior(n, d, separation):
    X, y, a = ec.make_sparse_mixture(n + 3000, d, 8, separation, random_state=0)
    model = EntropyClustering().fit(X[:n])
    fresh, truth = X[n:], y[n:] == np.sign(model.coef_[0] @ a)
    best = log_loss(y[n:], expit(2 * fresh @ a))
    assert log_loss(truth, model.predict_proba(fresh)) <= best + 0.02


@pytest.mark.parametrize("seed", range(10))
def test_a_feature_map_separates_two_rings(seed):
    X, y = make_circles(400, factor=0.3 + seed / 40, noise=0.06, random_state=seed)
    X += seed % 2 * np.array([1, 0.5])
    labels = make_pipeline(PolynomialFeatures(2), EntropyClustering()).fit_predict(X)
    assert ec.clustering_error(y, labels) <= 0.02


def peak_memory_of_fit(X):
    tracemalloc.start()
    try:
        return EntropyClustering().fit(X), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_large_sparse_table_is_never_dense():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=5000)
    markers = rng.poisson(np.where(y[:, None] == np.arange(30) % 2, 1.5, 0.05))
    X = sparse.hstack(
        [sparse.random_array((5000, 30_000), density=0.002, random_state=rng), markers]
    ).tocsr()
    model, peak = peak_memory_of_fit(X)
    assert ec.clustering_error(y, model.labels_) <= 0.01
    assert set(range(30_000, 30_030)) <= set(model.selected_features_)
    assert peak < np.prod(X.shape)  # an eighth of the dense table


def test_a_faint_signal_is_found_in_columns_whose_variance_hides_it():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((6000, 4000), np.float32), rng.integers(2, size=6000)
    X[:, -100:] += 0.45 * y[:, None]
    model = EntropyClustering().fit(X / X.std(axis=0))
    assert model.has_structure_ and ec.clustering_error(y, model.labels_) < 0.02


@pytest.mark.parametrize("kind", CLUSTERED)
@pytest.mark.parametrize("seed", range(2))
def test_obvious_clusters_are_found_and_counted(kind, seed):
    X, y = CLUSTERED[kind](np.random.default_rng(seed))
    for model in EntropyClustering(y.max() + 1).fit(X), EntropyClustering("auto").fit(X):
        assert model.has_structure_ and model.n_clusters_ == y.max() + 1
        assert adjusted_rand_score(y, model.labels_) > 0.9


@pytest.mark.parametrize("k", [2, "auto"])
@pytest.mark.parametrize(("n", "rare"), [(10_000, 50), (40_000, 30)])
def test_a_long_table_keeps_a_rare_group_that_is_far_away(k, n, rare):
    X, y = marked(np.random.default_rng(0), [n - rare, rare], 25, 4, 7)
    model = EntropyClustering(k).fit(X)
    assert model.has_structure_ and adjusted_rand_score(y, model.labels_) > 0.98


def test_auto_finds_the_rare_types_of_a_small_atlas():
    X, y = cell_atlas(np.random.default_rng(0), 12_000, 2500)
    assert types_found(y, EntropyClustering("auto").fit_predict(X)) >= y.max() - 1


def test_auto_splits_groups_that_touch_and_says_that_they_do():
    X, y = marked(np.random.default_rng(0), [150] * 3, 200, 20, 0.55)
    with pytest.warns(ec.NoStructureWarning):
        model = EntropyClustering("auto").fit(X)
    assert (
        model.n_clusters_ == 3 and ec.clustering_error(y, model.labels_) < 0.15
    )  # the Bayes error is 0.07


def test_a_thin_signal_gets_nearly_the_accuracy_of_the_true_means():
    X, y = marked(np.random.default_rng(0), [1500, 1500], 2000, 120, 0.35)
    oracle = adjusted_rand_score(y, X[:, :120].sum(axis=1) > X[:, 120:240].sum(axis=1))
    assert adjusted_rand_score(y, EntropyClustering().fit_predict(X)) > oracle - 0.05


def test_real_cells_get_a_short_list_with_features_of_every_cluster():
    cells, _ = ec.load_pbmc()
    full, short = (EntropyClustering(5, n_features=m).fit(cells) for m in (None, 20))
    assert len(full.selected_features_) <= 250
    assert set(short.summary()["highest"]) == set(range(5))
    assert ec.clustering_error(full.labels_, short.labels_) < 0.1


def test_auto_counts_to_thirty_and_warns_of_more():
    X, y = make_blobs(600, 20, centers=30, random_state=0)
    assert adjusted_rand_score(y, EntropyClustering("auto").fit_predict(X)) == 1
    with pytest.warns(UserWarning, match="more than 30 clusters"):
        model = EntropyClustering("auto").fit(make_blobs(800, 20, centers=40, random_state=0)[0])
    assert model.n_clusters_ == 30


def test_the_seed_matters_only_in_a_long_table_and_hardly_to_confident_rows():
    digits = load_digits().data
    first, second = (EntropyClustering(10, random_state=seed).fit(digits) for seed in (0, 1))
    np.testing.assert_array_equal(first.labels_, second.labels_)
    X, _ = planted(np.random.default_rng(0), (0.2,) * 5, n=6000, d=100, size=1.2)
    first, second = (EntropyClustering(5, random_state=seed).fit(X) for seed in (0, 1))
    sure = first.predict_proba(X).max(axis=1) > 0.99
    assert sure.mean() > 0.1
    assert ec.clustering_error(first.labels_[sure], second.labels_[sure]) <= 0.001
