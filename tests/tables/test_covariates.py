"""Batch, age and the like."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse, stats
from sklearn.feature_selection import VarianceThreshold
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline

import entclust as ec
from benchmarks.kinds import counts, in_batches, marked
from entclust import EntropyClustering

RNG = np.random.default_rng(0)
CLEAN, Y = marked(RNG, [100, 80], 400, 6, 2)
BATCH, AGE = RNG.integers(3, size=180), RNG.uniform(20, 80, 180)
X = CLEAN + RNG.normal(0, 2, (3, 400))[BATCH] + np.outer(AGE, RNG.normal(0, 0.1, 400))
KNOWN = pd.DataFrame({"batch": np.array(list("ABC"))[BATCH], "age": AGE})
X.flags.writeable = False


@pytest.fixture(scope="module")
def model():
    return EntropyClustering().fit(X, covariates=KNOWN)


def test_the_clusters_show_once_batch_and_age_are_removed(model):
    assert ec.clustering_error(Y, EntropyClustering().fit_predict(X)) > 0.3
    assert ec.clustering_error(Y, model.labels_) <= 0.01 and model.has_structure_
    assert set(model.selected_features_) == set(range(12))
    assert "('batch' as 3 levels, 'age' as a slope)" in model.preprocessing_


def test_prepare_removes_the_effects_of_least_squares_with_the_clusters():
    model = EntropyClustering(preprocess="none").fit(X, covariates=KNOWN)
    design, prepared = np.c_[np.eye(3)[BATCH], AGE], model.prepare(X, covariates=KNOWN)
    adjusted = X - design @ np.linalg.lstsq(np.c_[design, Y], X)[0][:-1]
    centred = adjusted - adjusted.mean(axis=0)
    np.testing.assert_allclose(prepared - prepared.mean(axis=0), centred, atol=0.01)
    scores = model.fit_transform(X, covariates=KNOWN)
    np.testing.assert_allclose(scores, prepared @ model.coef_.T + model.intercept_, atol=1e-9)


@pytest.mark.parametrize(
    "known",
    [
        KNOWN.astype({"batch": "category"}),
        KNOWN.assign(batch=BATCH + 1),
        KNOWN.assign(age=AGE * 1e9, twin=KNOWN["batch"], constant=1.0),
        KNOWN.to_dict("list"),
        pl.DataFrame(KNOWN.to_dict("list")),
        np.c_[np.eye(3)[BATCH], AGE],
        np.c_[BATCH, AGE],
    ],
)
def test_how_the_covariates_are_written_does_not_matter(model, known):
    other = EntropyClustering().fit(X, covariates=known)
    np.testing.assert_array_equal(other.labels_, model.labels_)


def test_new_rows_need_not_show_every_level(model):
    rows = BATCH == 2
    reordered = KNOWN.loc[rows, ["age", "batch"]].assign(unused=np.nan)
    np.testing.assert_array_equal(model.predict(X[rows], covariates=reordered), model.labels_[rows])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("missing", [0, 0.25])
def test_a_batch_effect_on_raw_counts(convert, missing):
    rng = np.random.default_rng(0)
    raw, y = counts(rng, k=2, fold=3)
    batch = rng.choice(["old", "new"], len(y))
    raw = rng.poisson(raw * np.where(batch[:, None] == "old", 1, rng.lognormal(0, 1, 1000)))
    table = convert(np.where(rng.random(raw.shape) < missing, np.nan, raw))
    assert ec.clustering_error(batch, EntropyClustering().fit_predict(table)) == 0
    assert ec.clustering_error(y, EntropyClustering().fit_predict(table, covariates=batch)) == 0


@pytest.mark.filterwarnings("ignore::entclust.NoStructureWarning")
def test_removing_many_levels_makes_no_evidence():
    def alarm(rng):
        pairs = np.arange(40) // 2
        noise = rng.normal(size=(40, 200)) + rng.normal(0, 3, (20, 200))[pairs]
        return EntropyClustering().fit(noise, covariates=pairs.astype(str)).has_structure_

    assert ec.monte_carlo(alarm, 40).sum() <= 4


@pytest.mark.parametrize(
    ("known", "message"),
    [
        (None, "'batch', which fit saw, is missing"),
        (KNOWN[["batch"]], "'age', which fit saw, is missing"),
        (KNOWN[:-1], "covariates has 179 rows, but X has 180"),
        (KNOWN.assign(batch="D"), "'batch' has the level 'D', which fit did not see"),
        (KNOWN.assign(age="old"), "'age' must hold numbers"),
        (KNOWN.assign(age=KNOWN["age"].mask(KNOWN.index == 5)), "'age' is missing .* in row 5"),
        (KNOWN[::-1], "not those of X, in its order"),
        (KNOWN.to_numpy(str), "array of text"),
        (pl.DataFrame(KNOWN.to_dict("list")).lazy(), "Collect it"),
        ("batch", "must be a frame or a column"),
    ],
)
def test_wrong_covariates_are_named(model, known, message):
    with pytest.warns(UserWarning, match="feature names"), pytest.raises(ValueError, match=message):
        model.predict(pd.DataFrame(X).add_prefix("x"), covariates=known)


def test_covariates_that_fit_cannot_use_or_did_not_see_are_refused():
    with pytest.raises(ValueError, match="179 degrees of freedom from 180 rows"):
        EntropyClustering().fit(X, covariates=np.arange(180).astype(str))
    with pytest.raises(ValueError, match="'day' holds times"):
        EntropyClustering().fit(X, covariates={"day": pd.date_range("2020-01-01", periods=180)})
    with pytest.raises(ValueError, match="fitted without covariates"):
        EntropyClustering().fit(CLEAN).predict(CLEAN, covariates=KNOWN)


def test_they_are_routed_through_a_pipeline(model):
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(VarianceThreshold(), EntropyClustering())
        np.testing.assert_array_equal(pipeline.fit_predict(X, covariates=KNOWN), model.labels_)
        for method in "predict", "predict_proba", "transform", "score":
            expected = getattr(model, method)(X, covariates=KNOWN)
            np.testing.assert_allclose(getattr(pipeline, method)(X, covariates=KNOWN), expected)


@pytest.mark.filterwarnings("ignore::entclust.NoStructureWarning")
def test_they_are_routed_through_a_search():
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(VarianceThreshold(), EntropyClustering())
        search = GridSearchCV(pipeline, {"entropyclustering__n_clusters": [1, 2, 3]}, cv=3)
        assert search.fit(X, covariates=KNOWN).best_estimator_[-1].n_clusters_ == 2


@pytest.mark.filterwarnings("error::UserWarning:sklearn", "ignore::entclust.NoStructureWarning")
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("sorted_by_batch", [False, True])
def test_a_search_scores_every_point_even_on_a_batch_that_it_held_out(routing, sorted_by_batch):
    rows = np.argsort(BATCH) if sorted_by_batch else np.arange(180)
    folds = PredefinedSplit(BATCH[rows] if sorted_by_batch else rows % 3)
    with sklearn.config_context(enable_metadata_routing=routing):
        search = GridSearchCV(EntropyClustering(), {"n_clusters": [1, 4, 2]}, cv=folds)
        search.fit(X[rows], covariates=KNOWN.iloc[rows])
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.best_params_ == {"n_clusters": 2}


def test_the_score_without_covariates_is_near_that_with_them(model):
    assert model.score(X) == pytest.approx(model.score(X, covariates=KNOWN), abs=0.05)


@pytest.mark.parametrize(
    "design",
    [
        {"batches": 2, "lean": 0.9, "n": 160, "d": 1500},
        {"batches": 18, "n": 540, "d": 100},
        {"k": 3, "batches": 2},
        {"k": 4, "batches": 4, "lean": 0.7, "n": 480},
        {"n": 5000, "d": 40},
    ],
    ids=str,
)
def test_batches_that_lean_to_one_cluster(design):
    table, y, batch = in_batches(np.random.default_rng(0), **design)
    model = EntropyClustering(y.max() + 1).fit(table, covariates=batch)
    assert model.has_structure_ and ec.clustering_error(y, model.labels_) < 0.01
    marked_columns = 8 * (y.max() + 1)
    assert model.get_support()[:marked_columns].all()
    assert model.get_support()[marked_columns:].sum() <= 1


def test_auto_does_not_count_each_cluster_once_for_each_batch():
    table, y, batch = in_batches(np.random.default_rng(0), k=3, batches=3, d=100)
    model = EntropyClustering("auto").fit(table, covariates=batch)
    assert model.n_clusters_ == 3 and ec.clustering_error(y, model.labels_) < 0.01


def test_an_age_that_goes_with_the_clusters():
    age = np.random.default_rng(0).normal(40 + 20 * Y, 8)
    table = CLEAN + np.outer(age, np.random.default_rng(1).normal(0, 0.1, 400))
    assert ec.clustering_error(Y, EntropyClustering().fit_predict(table, covariates=age)) < 0.02


@pytest.mark.filterwarnings("ignore::entclust.NoStructureWarning")
@pytest.mark.parametrize("law", [stats.t(3), stats.expon(), stats.uniform(0, 4)])
def test_batches_of_one_cloud_are_not_moved_apart_to_make_clusters(law):
    def fit(rng):
        batch = rng.integers(2, size=300)
        cloud = np.outer(law.rvs(300, rng), rng.normal(size=30)) + rng.normal(size=(300, 30))
        model = EntropyClustering().fit(cloud + batch[:, None], covariates=batch)
        return model.has_structure_, adjusted_rand_score(batch, model.labels_)

    found, likeness = ec.monte_carlo(fit, 8).T
    assert found.sum() <= 1 and likeness.max() < 0.05


@pytest.mark.parametrize(("batches", "first", "step"), [(13, 1, 1), (25, 20240101, 7), (60, 0, 1)])
def test_many_integer_codes_are_levels(batches, first, step):
    table, y, batch = in_batches(np.random.default_rng(0), batches=batches, lean=0.5, n=600, d=150)
    model = EntropyClustering().fit(table, covariates={"run": first + step * batch})
    assert f"'run' as {batches} levels" in model.preprocessing_
    assert ec.clustering_error(y, model.labels_) < 0.01


@pytest.mark.parametrize("effect", [np.zeros_like, np.positive, np.sqrt])
def test_ages_in_whole_years_are_a_slope(effect):
    years = AGE.round().astype(int)
    table = CLEAN + np.outer(effect(AGE), np.random.default_rng(0).normal(0, 0.2, 400))
    model = EntropyClustering().fit(table, covariates={"age": years})
    assert "'age' as a slope" in model.preprocessing_
    assert model.predict(table[:1], covariates={"age": [19]}).shape == (1,)


def test_polars_decimals_are_numbers(model):
    ages = [Decimal(f"{age:.6f}") for age in AGE]
    known = pl.DataFrame({"batch": KNOWN["batch"].tolist(), "age": ages})
    other = EntropyClustering().fit(X, covariates=known)
    assert other.preprocessing_ == model.preprocessing_
    np.testing.assert_array_equal(other.labels_, model.labels_)


@pytest.mark.parametrize(
    "make",
    [lambda i: date(2020, 1, i), lambda i: datetime(2020, 1, i), time, timedelta],
)
def test_polars_times_are_no_categories(make):
    days = pl.Series("day", [make(1 + i % 20) for i in range(180)])
    with pytest.raises(ValueError, match="'day' holds times"):
        EntropyClustering().fit(X, covariates=days)


def test_stability_removes_them_in_every_refit(model):
    result = ec.stability(model, X, covariates=KNOWN, n_resamples=5)
    assert result.agreement.min() > 0.9 and result.ranked_first == 1


@pytest.mark.filterwarnings("ignore::entclust.NoStructureWarning")
def test_a_large_batch_effect_with_most_cells_missing_makes_no_evidence():
    def alarm(rng):
        late = rng.random((200, 1)) < 0.5
        noise = rng.normal(size=(200, 100)) + late * rng.normal(0, 10, 100)
        noise[late & (rng.random(noise.shape) < 0.8)] = np.nan
        return EntropyClustering().fit(noise, covariates=late).has_structure_

    assert ec.monte_carlo(alarm, 10).sum() <= 1


def test_a_slope_holds_beyond_the_fitted_range():
    slopes = np.random.default_rng(0).normal(0, 0.5, 400)
    young, old = AGE / 4, AGE / 4 + 40
    model = EntropyClustering().fit(CLEAN + np.outer(young, slopes), covariates=young)
    assert (
        ec.clustering_error(Y, model.predict(CLEAN + np.outer(old, slopes), covariates=old)) < 0.1
    )
