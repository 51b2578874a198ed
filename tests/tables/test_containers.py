from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from entclust.tables.containers import as_table, column_names

VALUES = np.arange(15.0).reshape(5, 3) ** 2
ROWS = list("vwxyz")


@pytest.fixture(params=["pandas", "polars"])
def frame(request):
    """Return a function that builds a frame of VALUES, with columns replaced or added."""

    def build(values=VALUES, **changes):
        columns = dict(zip("abc", values.T, strict=True)) | changes
        return pd.DataFrame(columns, ROWS) if request.param == "pandas" else pl.DataFrame(columns)

    return build


def test_a_frame_gives_its_numbers_and_names(frame):
    X = frame(b=[1, 2, 3, 4, 5], c=[True, False, True, True, False])
    np.testing.assert_array_equal(as_table(X), np.c_[VALUES[:, 0], range(1, 6), [1, 0, 1, 1, 0]])
    assert as_table(X).dtype == float and list(column_names(X)) == ["a", "b", "c"]


def test_single_precision_is_kept_and_an_array_is_not_copied(frame):
    single = VALUES.astype(np.float32)
    assert as_table(single) is single
    assert as_table(frame(single)).dtype == np.float32


def test_decimals_are_numbers(frame):
    assert as_table(frame(b=[Decimal("1.5")] * 5))[:, 1].tolist() == [1.5] * 5


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (ROWS, r"not numeric: it holds 'v'.*index_col=0"),
        (["1", "2", "3", "4", "5"], r"numbers as text.*'1'.*astype\(float\)"),
        (["1", "2,5", "3,5", "4", "5"], r"numbers as text.*'2,5'.*decimal=','"),
        (["1\xa0200"] * 5, r"numbers as text.*thousands="),
        (["−1.5", "(2)", "3-", "4%", "5"], r"numbers as text.*'−1.5'.*save them plainly"),
        (["1", "2", "n.d.", "4", "5"], r"text 'n.d.' among its numbers.*na_values"),
        ([date(2020, 1, day) for day in range(1, 6)], r"not numeric.*2020.*Drop it"),
        (np.arange(5).astype("datetime64[ns]"), r"not numeric.*1970.*Drop it"),
        ([timedelta(days) for days in range(5)], r"not numeric.*Drop it"),
        ([[1, 2]] * 5, r"not numeric.*Drop it"),
    ],
)
def test_a_column_that_is_not_numbers_is_named_with_a_remedy(frame, column, message):
    with pytest.raises(ValueError, match=f"Column 'b' of X .*{message}"):
        as_table(frame(b=column))


def test_complex_numbers_are_not_measurements():
    with pytest.raises(ValueError, match=r"Column 'b' of X .*Drop it"):
        as_table(pd.DataFrame({"a": [1.0, 2.0], "b": [1j, 2j]}))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_categories_become_indicators_in_place(library):
    columns = {"two": ["u", "v", None, "u", "v", "v"], "x": range(6), "three": list("cabbac")}
    if library == "pandas":
        X = pd.DataFrame(columns).astype({"two": "category", "three": "category"})
    else:
        X = pl.DataFrame(columns).cast({"two": pl.Categorical, "three": pl.Enum(list("abcd"))})
    expected = np.c_[[0, 1, np.nan, 0, 1, 1], range(6), np.eye(3)[[2, 0, 1, 1, 0, 2]]]
    np.testing.assert_array_equal(as_table(X), expected)


def test_a_category_that_names_the_samples_is_refused():
    with pytest.raises(ValueError, match=r"Column 'id' of X has 5 categories in 5 rows"):
        as_table(pd.DataFrame({"a": VALUES[:, 0], "id": pd.Categorical(ROWS)}))


@pytest.mark.parametrize("dtype", ["Int64", "Float64", object])
def test_a_missing_value_of_a_nullable_column_is_a_gap(dtype):
    X = pd.DataFrame(VALUES, ROWS, list("abc")).astype({"b": dtype})
    X.loc["x", "b"] = pd.NA
    np.testing.assert_array_equal(as_table(X), np.where(VALUES == 49, np.nan, VALUES))


def test_nulls_and_masked_cells_are_gaps(frame):
    expected = np.where(VALUES == 49, np.nan, VALUES)
    np.testing.assert_array_equal(as_table(frame(b=[1, 16, None, 100, 169])), expected)
    np.testing.assert_array_equal(as_table(np.ma.masked_equal(VALUES, 49)), expected)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ((2, 1), -np.inf, r"infinity in column 'b', row ('x'|2 \(from 0\)); 1 cell.*log1p"),
        (2, np.nan, r"Row ('x'|2 \(from 0\)) of X is empty.*Drop empty rows"),
    ],
)
def test_infinity_and_an_empty_row_are_located(frame, place, value, message):
    values = VALUES.copy()
    values[0, 0], values[place] = np.nan, value
    with pytest.raises(ValueError, match=message):
        as_table(frame(values))


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_arrays_are_located_by_position(kind):
    with pytest.raises(ValueError, match=r"infinity in column 1, row 2 \(from 0\)"):
        as_table(kind(np.where(VALUES == 49, np.inf, VALUES)))


def test_a_numeric_index_is_shown_plainly():
    with pytest.raises(ValueError, match="column 1, row 30;"):
        as_table(pd.DataFrame(np.where(VALUES == 49, np.inf, VALUES), [10, 20, 30, 40, 55]))


def test_a_lazy_frame_is_to_be_collected():
    with pytest.raises(ValueError, match=r"LazyFrame.*collect\(\)"):
        as_table(pl.DataFrame(VALUES).lazy())


def test_huge_values_whose_sum_overflows_are_finite():
    assert as_table(np.full((3, 2), 1e308)).shape == (3, 2)


def test_duplicate_names_are_refused():
    with pytest.raises(ValueError, match=r"2 columns named 'a'\. Rename"):
        as_table(pd.DataFrame(VALUES, columns=list("aba")))


def test_an_empty_frame_is_refused(frame):
    with pytest.raises(ValueError, match=r"empty.*\(0, 3\)"):
        as_table(frame()[:0])


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_the_one_bad_column_of_twenty_thousand_is_found(kind):
    with pytest.raises(ValueError, match="Column 'id' of X"):
        as_table(kind({f"g{j}": VALUES[:, 0] for j in range(20_000)} | {"id": ROWS}))
