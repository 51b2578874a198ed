from importlib.resources import files

import numpy as np
import pytest

from entclust.datasets import load_khan, load_pbmc


@pytest.mark.parametrize(("load", "shape"), [(load_pbmc, (700, 765)), (load_khan, (83, 2308))])
def test_tables_are_labelled_and_complete(load, shape):
    X, y = load()
    assert X.shape == shape
    assert X.index.equals(y.index) and X.index.is_unique and X.columns.is_unique
    assert np.isfinite(X.to_numpy()).all()


@pytest.mark.parametrize(
    ("marker", "cell_type"), [("CD79A", "CD19+ B"), ("GNLY", "CD56+ NK"), ("FTL", "CD14+ Monocyte")]
)
def test_known_markers_peak_in_their_cell_type(marker, cell_type):
    X, y = load_pbmc()
    assert X[marker].groupby(y).mean().idxmax() == cell_type


def test_tumours_have_the_published_counts_and_match_their_rows():
    X, y = load_khan()
    assert y.value_counts().to_dict() == {"EWS": 29, "RMS": 25, "NB": 18, "BL": 11}
    explained = X.groupby(y).transform("mean").var() / X.var()
    assert explained.max() > 0.7  # shuffled labels give about 0.2


def test_data_are_small_and_carry_their_notices():
    sizes = {file.name: len(file.read_bytes()) for file in (files("entclust") / "data").iterdir()}
    assert {"NOTICE.md", "LICENSE.scanpy", "LICENSE.ISLP"} <= sizes.keys()
    assert sum(sizes.values()) < 1_500_000
