from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import entclust as ec

N = 120
GROUP, BATCH = np.arange(N) % 3, np.arange(N) // 3 % 2
X = np.random.default_rng(0).normal(size=(N, 30)) + 6 * (GROUP[:, None] == np.arange(30) // 4)
MODEL = ec.EntropyClustering(3).fit(X)


def first(annotations):
    return ec.tabulate_splits(MODEL, X, annotations).loc[0]


def test_it_is_cramers_v_squared_or_kruskals_share_less_chance():
    rng = np.random.default_rng(1)
    level, number = GROUP + rng.integers(3, size=N), GROUP + rng.normal(size=N)
    v = stats.contingency.association(pd.crosstab(MODEL.labels_, level).to_numpy())
    h = stats.kruskal(*(number[MODEL.labels_ == k] for k in range(3))).statistic
    expected = [((N - 1) * v**2 - 4) / (N - 5), (h - 2) / (N - 3)]
    np.testing.assert_allclose(first({"level": level, "number": number}), expected)


def test_one_determining_the_other_gives_one_and_many_levels_give_no_credit():
    pairs = np.random.default_rng(0).permutation(N) // 2
    shares = first({"coarse": GROUP == 0, "fine": 2 * GROUP + BATCH, "pairs": pairs.astype(str)})
    np.testing.assert_allclose(shares[["coarse", "fine"]], 1)
    assert shares["pairs"] < 0.25  # unadjusted, it is about 0.5


def test_gaps_are_left_out_and_do_not_turn_codes_into_numbers():
    codes = np.where(np.arange(N) < 12, np.nan, np.where(GROUP == 0, 2, 1 + 2 * BATCH))
    assert first(codes).item() == pytest.approx(first(pd.Categorical(codes)).item())
    assert first(codes).item() > 0.4
    assert first(pl.DataFrame({"a": [None, *map(str, GROUP[1:])]})).item() == pytest.approx(1)


def test_a_column_that_can_say_nothing_gives_nan():
    assert first({"same": 1.5, "gaps": np.nan, "id": np.arange(N).astype(str)}).isna().all()


def test_it_shows_that_a_split_is_the_batch_until_that_is_a_covariate():
    shifted, known = X + 20 * BATCH[:, None], {"batch": BATCH}
    naive = ec.EntropyClustering().fit(shifted)
    table = ec.tabulate_splits(naive, shifted, known)
    assert len(table) == len(naive.splits_) and table["batch"].max() == pytest.approx(1)
    model = ec.EntropyClustering(3).fit(shifted, covariates=known)
    assert ec.tabulate_splits(model, shifted, known, covariates=known).loc[0, "batch"] == 0


def test_dates_are_ordered_and_decimals_are_numbers():
    X, y, _ = ec.make_sparse_mixture(200, 100, 5, 5.0, random_state=0)
    order = (np.argsort(np.argsort(y, kind="stable"))).tolist()
    days = [date(2020, 1, 1) + timedelta(place) for place in order]
    known = pl.DataFrame({"rank": order, "day": days, "dose": [Decimal(i) / 8 for i in order]})
    model = ec.EntropyClustering().fit(X)
    np.testing.assert_allclose(ec.tabulate_splits(model, X, known).loc[0], 0.75, atol=0.02)
    legend = ec.plot_heatmap(model, X, annotations=known).get_legend()
    assert "2020-01-01" in [text.get_text() for text in legend.get_texts()]
