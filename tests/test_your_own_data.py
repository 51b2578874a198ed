"""Notebook 17 on a reader's files. Each kind of misread file is in tables/test_files.py."""

import shutil
import subprocess
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import anndata
import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import entclust as ec
from tools import ROOT
from tools.notebooks import code_cells, read
from tools.report.book import build

(NOTEBOOK,) = read(["17"]).values()
VALUES, TRUTH, _ = ec.make_sparse_mixture(60, 12, 4, 5.0, random_state=0)
TABLE = pd.DataFrame(VALUES).round(2).add_prefix("g").add_prefix("s", axis=0).rename_axis("id")
ABOUT = pd.DataFrame({"batch": ["a", "b"] * 30, "truth": TRUTH}, TABLE.index)
SHIFTED = TABLE.add(30 * (ABOUT["batch"] == "a"), axis=0).mask(np.eye(60, 12, dtype=bool))
NAMED = "GROUP_COVARIATES, KNOWN = ['batch'], ['truth', 'batch']"
SHEET = "sample_sheet = ec.read_table('sheet.csv')"
OUTPUT = "data_split0_labels.csv"


def edit(cell, file, settings=""):
    """Change the one cell as a reader would, above the lines that read the table."""
    source = cell.source.replace("FILE = EXAMPLE", f"FILE = {file!r}")
    return source.replace("\nif Path(FILE)", f"\n{settings}\nif Path(FILE)")


def sources(file, settings=""):
    for cell in code_cells(NOTEBOOK):
        tags = cell.metadata.get("tags", [])
        if "solution" not in tags:
            yield edit(cell, file, settings) if "yours" in tags else cell.source


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """Return the notebook's variables, which last from one run to the next."""
    monkeypatch.chdir(tmp_path)
    with pd.option_context("display.html.use_mathjax", True), plt.rc_context():
        yield {}


@pytest.fixture
def run(kernel):
    """Return a function that runs the notebook on a file, and returns the labels that it wrote."""

    def run(file, settings=""):
        before = Path(file).read_bytes()
        try:
            for source in sources(file, settings):
                exec(source, kernel)
        finally:
            kernel["scratch"].cleanup()
            plt.close("all")
            assert Path(file).read_bytes() == before
        return pd.read_csv(kernel["output"], index_col="sample")

    return run


def write_h5ad(path, table, about):
    with pd.option_context("future.infer_string", False):  # anndata writes plain strings
        obs, var = (pd.DataFrame(index=list(names)) for names in table.axes)
        obs = obs.assign(**about.to_dict("list"))
        anndata.AnnData(sparse.csr_matrix(table.to_numpy()), obs, var).write_h5ad(path)


def assert_right(labels):
    assert list(labels.index) == list(TABLE.index)
    assert ec.clustering_error(TRUTH, labels["cluster"]) == 0


def test_every_format_gives_the_same_labels_with_gaps_and_a_batch(run):
    both = SHIFTED.join(ABOUT)
    both.to_csv("a.csv")
    both.to_csv("b.csv", sep=";")
    both.to_csv("c.tsv", sep="\t")
    both.to_excel("d.xlsx")
    write_h5ad("e.h5ad", SHIFTED, ABOUT)
    assert_right(first := run("a.csv", NAMED))
    for file in "b.csv", "c.tsv", "d.xlsx", "e.h5ad":
        pd.testing.assert_frame_equal(run(file, NAMED), first, atol=0.01)


def test_genes_in_rows_with_a_sample_sheet_in_another_order(run):
    SHIFTED.T.to_csv("data.csv")
    ABOUT[::-1].to_csv("sheet.csv")
    assert_right(run("data.csv", f"{NAMED}; {SHEET}; TRANSPOSE = True"))


def test_a_sheet_with_blank_samples_wins_over_obs_and_says_so(run, kernel, capsys):
    write_h5ad("data.h5ad", TABLE, ABOUT)
    Path("sheet.csv").write_text("id,batch\ns0,\n" + "".join(f"s{i},new\n" for i in range(1, 60)))
    assert_right(run("data.h5ad", f"KNOWN = ['batch']; {SHEET}"))
    assert kernel["annotations"]["batch"].value_counts().to_dict() == {"new": 59}
    assert "['batch'] are taken from sample_sheet" in capsys.readouterr().out


def test_the_lists_decide_whether_whole_numbers_are_groups_or_amounts(run, kernel):
    TABLE.to_csv("data.csv")
    columns = {"plate": np.arange(60) % 15, "lot": ["01", "1"] * 30, "age": [30, 40, 45] * 20}
    pd.DataFrame(columns, TABLE.index).to_csv("sheet.csv")
    run("data.csv", f"GROUP_COVARIATES, NUMBER_COVARIATES = ['plate', 'lot'], ['age']; {SHEET}")
    assert kernel["covariates"].dtypes.astype(str).tolist() == ["category", "category", "float64"]
    assert kernel["covariates"]["lot"].nunique() == 2


def test_each_source_split_and_setting_keeps_its_own_file(run):
    for organ in "liver", "kidney":
        Path(organ).mkdir()
        TABLE.to_csv(f"{organ}/expr.csv")
        run(f"{organ}/expr.csv", "N_CLUSTERS = 2")
    run("liver/expr.csv", "N_CLUSTERS, SPLIT = 2, 1")
    run("liver/expr.csv", "N_CLUSTERS = 3")
    assert {path.name for path in Path().glob("*.csv")} == {
        "liver_expr_split0_labels.csv",
        "kidney_expr_split0_labels.csv",
        "liver_expr_split1_labels.csv",
        "liver_expr_split0_labels_2.csv",
    }


@pytest.mark.parametrize(
    "fault",
    [
        "FILE = 'absent.csv'",
        "sample_sheet = ec.read_table('absent.csv')",
        "sample_sheet = ec.read_table('data.csv')[1:]",
        "GROUP_COVARIATES = ['misspelt']",
        "PREPROCESS = 'misspelt'",
    ],
)
def test_the_cells_below_a_failure_save_nothing(run, kernel, fault):
    TABLE.to_csv("data.csv")
    TABLE.to_csv("next.csv")
    run("data.csv")
    for source in sources("next.csv", fault):
        with suppress(Exception):  # the reader goes on to the next cell
            exec(source, kernel)
    kernel["scratch"].cleanup()
    assert [path.name for path in Path().glob("*labels*")] == [OUTPUT]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_ignores_the_reader_s_files_and_no_notebook(tmp_path):
    kinds = "csv CSV tsv txt txt.gz csv.bz2 xlsx xlsm xls ods h5ad"
    private = [f"notebooks/table.{kind}" for kind in kinds.split()] + ["notebooks/liver/expr.csv"]
    shutil.copy(ROOT / ".gitignore", tmp_path)
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    command = ["git", "check-ignore", *private, "notebooks/19_new.ipynb"]
    ignored = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert ignored.split() == private


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (pd.concat([TABLE, TABLE.agg(["mean", "std"])]), "", r"drop=\['mean', 'std'\]"),
        (TABLE.join(ABOUT), "", r"\['batch'\] hold text. List them in KNOWN"),
        (TABLE.join(ABOUT), "NUMBER_COVARIATES = ['batch']", "Move it to GROUP_COVARIATES"),
        (SHIFTED, "NUMBER_COVARIATES = ['g0']", r"\['g0'\] have gaps.* KNOWN"),
        (TABLE.reindex([*TABLE.index, "lost"]), "", r"FILE has no values for \['lost'\]"),
        (TABLE, "SPLIT = 9", "SPLIT must be from 0 to"),
        (TABLE, "KNOWN = ['sex']", "no column 'sex'"),
        (TABLE, "sample_sheet = ec.read_table(FILE)[1:]", r"lacks \['s0'\].*TRANSPOSE"),
        (TABLE.assign(g0=np.inf), "", r"FILE holds infinity in \['g0'\]"),
    ],
    ids=[
        "summaries",
        "text",
        "text as number",
        "gaps",
        "blank",
        "split",
        "misspelt",
        "short sheet",
        "infinity",
    ],
)
def test_a_fault_stops_with_its_cause_and_writes_nothing(run, table, settings, message, tmp_path):
    table.to_csv("data.csv")
    with pytest.raises(ValueError, match=message):
        run("data.csv", settings)
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_a_sample_that_the_refits_move_is_not_saved_as_certain(run, monkeypatch):
    TABLE.to_csv("data.csv")
    real, firmness = ec.stability, pd.Series([0.1, 0.7] + [1.0] * 58, TABLE.index)
    monkeypatch.setattr(ec, "stability", lambda *a, **k: replace(real(*a, **k), samples=firmness))
    labels = run("data.csv", "N_CLUSTERS = 2")
    assert list(labels["probability"][:2]) == [0.5, 0.7]
    assert list(labels["trusted"]) == [False] * 2 + [True] * 58


@pytest.mark.parametrize(
    ("n_clusters", "verdict"), [(1, "as asked"), (4, "NO evidence"), ("auto", "no evidence")]
)
def test_a_table_without_clusters_runs_to_the_end_and_trusts_none(run, n_clusters, verdict, capsys):
    pd.DataFrame(np.random.default_rng(0).normal(size=TABLE.shape), *TABLE.axes).to_csv("data.csv")
    labels = run("data.csv", f"N_CLUSTERS = {n_clusters!r}")
    assert len(labels) == len(TABLE) and not labels["trusted"].any()
    assert verdict in capsys.readouterr().out


def test_names_stay_text_on_the_built_page(tmp_path):
    TABLE.set_axis([rf"<b>$\bad_{j}$" for j in range(12)], axis=1).to_csv(tmp_path / "data.csv")
    notebook = deepcopy(NOTEBOOK)
    notebook.cells = [c for c in notebook.cells if "solution" not in c.metadata.get("tags", [])]
    (cell,) = (cell for cell in notebook.cells if "yours" in cell.metadata.get("tags", []))
    cell.source = edit(cell, "data.csv")
    nbformat.write(notebook, tmp_path / "17_your_own_data.ipynb")
    build(["17"], tmp_path, tmp_path / "report")
    page = (tmp_path / "report" / "17_your_own_data.html").read_text(encoding="utf-8")
    assert r"<th>&lt;b&gt;$\bad_" in page and "<b>$" not in page
    assert page.count("<table border") == 5
