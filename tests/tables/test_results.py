"""Saved labels replace nothing, and their names stay text."""

from pathlib import Path

import pandas as pd
import pytest

import entclust as ec

LABELS = pd.DataFrame({"cluster": [0, 1]}, ["a", "b"])


def test_the_name_tells_the_source_and_the_split(tmp_path):
    runs = [("data/liver/expr.csv", 0), ("kidney/expr.csv", 0), ("expr.csv", 1), ("../expr.csv", 2)]
    assert [ec.save_labels(LABELS, *run, folder=tmp_path).name for run in runs] == [
        "liver_expr_split0_labels.csv",
        "kidney_expr_split0_labels.csv",
        "expr_split1_labels.csv",
        "expr_split2_labels.csv",
    ]


def test_different_labels_get_a_new_file_and_the_same_labels_do_not(tmp_path):
    results = [LABELS, LABELS + 1, LABELS + 2, LABELS + 1]
    paths = [ec.save_labels(result, "v1.2.csv", folder=tmp_path) for result in results]
    assert len(list(tmp_path.iterdir())) == 3
    for path, result in zip(paths, results, strict=True):
        assert pd.read_csv(path)["cluster"].tolist() == result["cluster"].tolist()


def test_no_name_starts_a_formula_and_each_can_be_recovered(tmp_path):
    names = ["=1+1", "-Dox", "+Dox", "@home", "'quoted", "Müller"]
    path = ec.save_labels(pd.DataFrame({"score": -1.5}, names), "a.csv", folder=tmp_path)
    saved = pd.read_csv(path)
    assert saved["sample"].str[0].tolist() == [*"'''''M"]
    assert saved["sample"].str.removeprefix("'").tolist() == names
    assert (saved["score"] == -1.5).all()


def test_a_full_disk_leaves_the_earlier_file_and_no_other(tmp_path, monkeypatch):
    earlier = ec.save_labels(LABELS, "a.csv", folder=tmp_path)
    content = earlier.read_bytes()

    def write_half(path, content):
        path.write_text("half")
        raise OSError("the disk is full")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(OSError, match="full"):
        ec.save_labels(LABELS + 1, "a.csv", folder=tmp_path)
    assert list(tmp_path.iterdir()) == [earlier]
    assert earlier.read_bytes() == content
