import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

from benchmarks import measure, tables
from benchmarks.methods import QUICK, Answer, _distances_from_normal
from benchmarks.peers import attempt
from benchmarks.programs import Program
from benchmarks.scenarios import Sample, Scenario, real_sets

EASY = Scenario(120, 200, 12, 10)
SPLIT_ON_WIDEST = """
import sys
import numpy as np
X = np.fromfile("X.bin").reshape(int(sys.argv[1]), -1)
column = X[:, X.var(axis=0).argmax()]
print(1.5)
print(*(column > column.mean()).astype(int))
print(X.var(axis=0).argmax())
"""


def run(program, timeout=120, **options):
    return attempt(replace(EASY, s=1), partial(program.run, timeout=timeout), 1, **options)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("name", QUICK)
def test_each_quick_method_solves_an_easy_problem(name, k):
    sample = replace(EASY, k=k).draw(np.random.default_rng(0))
    answer = QUICK[name](sample.X, k, 0)
    assert measure.score(sample, answer)["error"] < 0.02
    if answer.features is not None:
        assert sample.support[answer.features].sum() == EASY.s
        assert len(answer.features) <= EASY.d / 2


def test_if_pca_scores_are_kolmogorov_smirnov_statistics():
    Z = np.random.default_rng(0).laplace(size=(40, 5))
    assert np.allclose(_distances_from_normal(Z) + 1 / 80, stats.kstest(Z, "norm").statistic)


def test_a_program_is_scored():
    (row,) = run(Program(sys.executable, SPLIT_ON_WIDEST))
    assert (row["status"], row["error"], row["F1"], row["seconds"]) == ("ok", 0, 1, 1.5)


def test_missing_failed_and_timed_out_peers_are_reported(tmp_path):
    for absent in Program(str(tmp_path / "Rscript"), ""), Program(sys.executable, "import no_peer"):
        assert run(absent, version=absent.version()) == [{"status": "missing"}]
    assert run(Program(sys.executable, "1 / 0")) == [{"status": "failed"}]
    (row,) = run(Program(sys.executable, "import time; time.sleep(600)"), timeout=0.2)
    assert row["status"] == "timed out"


def test_a_table_cell_hides_no_time_out():
    ok = {"status": "ok", "error": 0.1, "F1": 0.5, "features": 3, "seconds": 20}
    runs = pd.DataFrame([ok, {"status": "timed out"}])
    assert tables._cell(runs, 2) == "0.100 / 0.50 / 20 [1; 1 timed out]"
    assert tables._cell(runs[1:], 2) == "timed out"


def test_the_score_of_a_known_answer():
    sample = Sample(np.empty(0), np.array([0, 0, 1, 1]), np.array([True, True, True, False]))
    answer = Answer(np.array([1, 1, 0, 1]), np.array([0, 3]))
    assert measure.score(sample, answer) == {"error": 0.25, "features": 2, "F1": 0.4}


@pytest.mark.parametrize("k", [2, 4])
def test_scenario_means_are_twice_the_separation_apart(k):
    X, y, support, _ = Scenario(40_000, 12, 9, 1.5, k=k, decay=1).draw(np.random.default_rng(0))
    assert support.sum() == 9
    assert np.allclose(pdist([X[y == c].mean(axis=0) for c in range(k)]), 3, atol=0.07)


def test_a_bad_data_folder_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"no \.npz file"):
        real_sets(tmp_path)
    np.savez(tmp_path / "short.npz", X=np.ones((4, 2)), y=[0, 1])
    with pytest.raises(ValueError, match=r"short\.npz"):
        real_sets(tmp_path)


def test_the_page_shows_the_stored_results():
    page = tables.PAGE.read_text(encoding="utf-8")
    assert page.count("<!-- end -->") == len(tables.TABLES)
    assert tables.rewritten(page) == page, "run python -m benchmarks.tables"
