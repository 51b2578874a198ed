"""Categorical columns, and those that only number the rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.feature_selection import SelectFromModel

import entclust as ec
from benchmarks.kinds import counts, marked
from entclust import EntropyClustering


def survey(rng, n=300):
    """Six questions and a flag that follow the group, three numbers, and a colour that does not."""
    y = rng.integers(2, size=n)
    likely = np.where(rng.random((6, n)) < 0.9, y, rng.integers(3, size=(6, n)))
    answers = {
        f"q{j}": pd.Categorical.from_codes(codes, ["no", "yes", "unsure"])
        for j, codes in enumerate(likely)
    }
    frame = pd.DataFrame(rng.lognormal(size=(n, 3)), columns=list("uvw")).assign(**answers)
    frame["colour"] = pd.Categorical(rng.choice(["red", "green", "blue"], n))
    return frame.assign(flag=(y == 1) ^ (rng.random(n) < 0.1)), y


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_categories_are_used_and_reported_by_their_own_names(library):
    frame, y = survey(np.random.default_rng(0))
    if library is pl.from_pandas:
        kinds = dict.fromkeys(frame.select_dtypes("category"), pl.Categorical)
        frame = pl.DataFrame(frame.to_dict("list")).cast(kinds)
    model = EntropyClustering().fit(frame)
    assert model.has_structure_ and ec.clustering_error(y, model.labels_) < 0.02
    assert sorted(model.selected_features_) == ["flag", *(f"q{j}" for j in range(6))]
    assert model.get_support().tolist() == [False] * 3 + [True] * 6 + [False, True]
    assert set(model.summary().loc[["q0"], "level"]) <= {"no", "yes"}
    scores = model.prepare(frame) @ model.prepared_coef_.T + model.intercept_
    np.testing.assert_allclose(model.transform(frame), scores, atol=1e-9)
    assert set(model.prepare(frame)[:, 3:].flat) == {0, 1}


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("levels", [2, 5])
def test_select_from_model_picks_the_marked_columns_beside_a_category(k, levels):
    rng = np.random.default_rng(0)
    X, y = marked(rng, [100] * k, 30, 3, 3)
    frame = pd.DataFrame(X).add_prefix("x")
    frame.insert(0, "site", pd.Categorical(rng.integers(levels, size=len(y))))
    selector = SelectFromModel(EntropyClustering(k)).set_output(transform="pandas").fit(frame)
    assert list(selector.transform(frame)) == [f"x{j}" for j in range(3 * k)]


def test_coefficients_that_outnumber_the_columns_go_by_another_name():
    frame, _ = survey(np.random.default_rng(0))
    model = EntropyClustering().fit(frame)
    with pytest.raises(AttributeError, match="prepared_coef_ with prepare"):
        _ = model.coef_
    largest = model.summary()["weight"].abs().groupby("feature").max()
    expected = largest.reindex(frame.columns, fill_value=0)
    np.testing.assert_allclose(model.feature_importances_, expected)


def test_a_category_beside_counts_is_not_divided_by_the_depth():
    rng = np.random.default_rng(0)
    X, y = counts(rng)
    frame = pd.DataFrame(X).add_prefix("gene").assign(sex=pd.Categorical(rng.integers(2, size=160)))
    model = EntropyClustering(4).fit(frame)
    assert ec.clustering_error(y, model.labels_) == 0
    np.testing.assert_array_equal(model.prepare(frame)[:, -1], frame["sex"])


def test_levels_are_matched_by_value_and_a_new_one_is_named():
    frame, _ = survey(np.random.default_rng(0))
    model = EntropyClustering().fit(frame)
    as_text = frame.astype({"q0": str}).assign(
        q1=frame["q1"].cat.reorder_categories(["yes", "unsure", "no"])
    )
    np.testing.assert_array_equal(model.predict(as_text), model.labels_)
    with pytest.raises(ValueError, match="Column 'colour' of X has the level 'pink'"):
        model.predict(frame.assign(colour="pink"))


@pytest.mark.parametrize("levels", [2, 3, 8])
@pytest.mark.parametrize("k", [2, 3, "auto"])
def test_one_category_alone_is_no_evidence(levels, k):
    rng = np.random.default_rng(levels)
    frame = pd.DataFrame(rng.normal(0, 0.1, (300, 8)), columns=list("abcdefgh"))
    frame["site"] = pd.Categorical(rng.integers(levels, size=300))
    for table in frame, frame[["site"]]:
        with pytest.warns(UserWarning) as caught:
            assert not EntropyClustering(k).fit(table).has_structure_
        assert caught[0].category is ec.NoStructureWarning


def test_a_category_with_many_levels_does_not_hide_clusters_in_the_numbers():
    rng = np.random.default_rng(0)
    X, y = marked(rng, [200, 200], 8, 3, 2.5)
    frame = pd.DataFrame(X + 20).assign(town=pd.Categorical(rng.integers(60, size=400)))
    model = EntropyClustering().fit(frame.rename(columns=str))
    assert "logarithms" not in model.preprocessing_
    assert model.has_structure_ and ec.clustering_error(y, model.labels_) < 0.02


def test_a_measurement_by_which_the_rows_are_sorted_is_no_row_number():
    rng, y = np.random.default_rng(0), np.arange(40) // 20
    X = np.c_[np.sort(rng.normal(10**5 * (1 + 4 * y), 10**4).round()), rng.normal(size=(40, 3))]
    assert ec.clustering_error(y, EntropyClustering().fit_predict(X)) == 0


def test_a_category_that_equals_the_split_does_not_inflate_the_other_weights():
    X, y = marked(np.random.default_rng(0), [100, 100], 100, 4, 2)
    frame = pd.DataFrame(X).add_prefix("x")
    plain, told = (EntropyClustering().fit(t) for t in (frame, frame.assign(c=pd.Categorical(y))))
    np.testing.assert_allclose(abs(told.coef_[0, :8]), abs(plain.coef_[0, :8]), rtol=0.5)


@pytest.mark.filterwarnings("ignore::entclust.NoStructureWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("levels", "missing"), [(4, 0), (6, 0), (2, 0.3), (4, 0.2)])
def test_nor_is_a_category_evidence_beside_a_few_numbers(levels, missing):
    def alarm(rng, k):
        codes = np.where(rng.random(200) < missing, -1, rng.integers(levels, size=200))
        site = pd.Categorical.from_codes(codes, range(levels))
        frame = pd.DataFrame(rng.normal(size=(200, 3))).add_prefix("x").assign(site=site)
        return EntropyClustering(k).fit(frame).has_structure_

    assert sum(ec.monte_carlo(alarm, 8, k=k).sum() for k in (2, 3, 5)) <= 2
