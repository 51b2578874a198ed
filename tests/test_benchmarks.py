import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score

from benchmarks import atlas, estimator, graph_peers, measure, real, recipes, tables
from benchmarks.kinds import counts, marked
from benchmarks.methods import QUICK, Answer, _distances_from_normal
from benchmarks.peers import attempt, with_stored
from benchmarks.programs import Program
from benchmarks.scenarios import RealSet, Sample, Scenario, batched_sets, real_sets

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
    ok = {"status": "ok", "error": 0.1, "F1": 0.5, "seconds": 20, "earlier": False}
    runs = pd.DataFrame([ok, {"status": "timed out", "earlier": False}])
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


def test_gaps_are_read_as_they_are_and_empty_rows_left_out(tmp_path):
    X = np.array([[1, np.nan], [np.nan, np.nan], [2, 3]])
    (tmp_path / "below").mkdir()
    np.savez(tmp_path / "plain.npz", X=X, y=[0, 1, 2])
    np.savez(tmp_path / "below" / "sites.npz", X=X, y=[0, 1, 2], batch=[7, 8, 9])
    (plain,), (sites,) = real_sets(tmp_path).values(), batched_sets(tmp_path).values()
    np.testing.assert_array_equal(plain.X, X[[0, 2]])
    assert (plain.y.tolist(), plain.batch, sites.batch.tolist()) == ([0, 2], None, [7, 9])


def test_the_recipes_solve_raw_counts_that_defeat_k_means():
    X, y = counts(np.random.default_rng(0))
    answers = recipes.recipe(X, 4, 0), recipes.graph(X, 4, 0), recipes.recipe_by_silhouette(X, 0)
    assert all(adjusted_rand_score(y, answer.labels) > 0.95 for answer in answers)
    assert adjusted_rand_score(y, QUICK["KMeans"](X, 4, 0).labels) < 0.7


def test_kept_rows_do_not_depend_on_how_clusters_are_numbered():
    before, after = np.array([0, 0, 0, 1, 1, 2, 2]), np.array([1, 1, 2, 2, 2, 0, 0])
    assert np.flatnonzero(~real.kept(before, after)).tolist() == [2]


def test_a_table_with_gaps_is_scored_against_its_own_classes():
    rng = np.random.default_rng(0)
    X, y = marked(rng, [30, 30], 80, 10, 4)
    X[rng.random(X.shape) < 0.05] = np.nan
    right, wrong = (real.compare("", RealSet(X, each)) for each in (y, rng.permutation(y)))
    for method in [*real.BASELINES, "recipe_auto", "entclust", "auto"]:
        assert right[method] > 0.9 and wrong[method] < 0.2, method
    assert right["refit"] == right["recipe_refit"] == 1
    assert right["kept_by_refit"] == right["sure_in_refit"] == right["sure"] - 1 == 59


def test_a_batch_hides_the_classes_until_it_is_removed():
    rng = np.random.default_rng(0)
    (X, y), batch = marked(rng, [40, 40], 200, 5, 3), np.arange(80) % 2
    row = real.compare_with_batch("", RealSet(X + np.outer(batch, rng.normal(0, 3, 200)), y, batch))
    assert row["KMeans"] < 0.1 and row["entclust"] < 0.1
    assert min(row["centred"], row["centred_recipe"], row["covariates"]) > 0.9


def test_losses_are_named():
    rows = pd.DataFrame({"table": ["won", "tied", "lost"], "entclust": [0.9, 0.45, 0.2]})
    rows = rows.assign(KMeans=0.5, recipe=0.0, graph=0.0, auto=0.0, recipe_auto=0.0)
    assert "| KMeans | yes | 1 | 1 | lost 0.30 |" in tables.real_losses(rows)


def test_the_resolution_is_searched_until_it_gives_k_clusters():
    def cut(resolution):
        return np.arange(100) % (1 + 3 * int(resolution))  # 1, 4, 7, … clusters

    reached = [len(set(graph_peers.closest_to_k(cut, k))) for k in (1, 2, 3, 7, 40)]
    assert reached == [1, 1, 4, 7, 40]


def test_noise_joins_the_nearest_cluster():
    points = np.c_[[0, 1, 3, 8, 10, 11]]
    labels = graph_peers.with_noise_assigned(points, np.array([1, 1, -1, -1, 0, 0]))
    assert labels.tolist() == [1, 1, 1, 0, 0, 0]
    assert graph_peers.with_noise_assigned(points, np.full(6, -1)).tolist() == [0] * 6


def test_hdbscan_places_every_row():
    points, y = marked(np.random.default_rng(0), [60, 40], 2, 1, 12)
    points[0] *= 10
    assert adjusted_rand_score(y, graph_peers.hdbscan(points)) == 1


def test_a_peer_gets_one_preparation_for_all_tables():
    rows = pd.DataFrame({"table": list("aabb"), "preparation": list("pqpq")})
    rows = rows.assign(**dict.fromkeys(graph_peers.METHODS, (0.9, 0.5, 0.1, 0.2)))
    best = graph_peers.at_their_best(rows.assign(umap=[0.3, 0.2, 0.0, 0.8]))
    assert (best.leiden.to_dict(), best.umap.tolist()) == ({"a": 0.9, "b": 0.1}, [0.2, 0.8])


def test_a_missing_peer_is_named_with_the_remedy():
    with pytest.raises(SystemExit, match=r"no-peer is missing.*\[benchmarks\]"):
        graph_peers.versions(["numpy", "no-peer"])


def test_the_peers_were_run_on_every_table():
    peers = graph_peers.at_their_best(measure.load("graph_peers")[0]).dropna()
    assert {*real.HELD_OUT, *measure.load("real")[0].table} <= set(peers.index)


def test_the_held_out_mean_is_of_those_tables_only():
    rows = measure.load("real")[0][:3].assign(table=["iris", "digits", "new"], KMeans=[0, 0.9, 0])
    text = tables.real_means(rows)
    assert "| mean index, all 3 tables | the 1 held out |" in text
    assert "| KMeans | yes | 0.30 | 0.90 |" in text
    assert "| UMAP, KMeans | yes | – | 0." in text  # it was not run on the new table


def test_the_atlas_has_its_shares_and_types_that_can_be_told_apart():
    X, y = atlas.cell_atlas(np.random.default_rng(0), 2400, 2000)
    assert X.shape == (2400, 2000) and X.nnz < 0.3 * 2400 * 2000
    np.testing.assert_allclose(np.bincount(y), 2400 * atlas.SHARES, atol=1)
    totals = 1 + np.eye(14)[y[::2]].T @ X[::2]
    likeliest = (X[1::2] @ np.log(totals / totals.sum(axis=1, keepdims=True)).T).argmax(axis=1)
    assert np.mean(likeliest == y[1::2]) > 0.95


def test_a_type_is_not_found_if_it_is_split_or_merged():
    y = np.repeat(np.arange(4), 10)
    assert atlas.types_found(y, 3 - y) == 4
    assert atlas.types_found(y, np.minimum(y, 2)) == 2
    assert atlas.types_found(y, np.where(np.arange(40) < 1, 4, y)) == 4
    assert atlas.types_found(y, np.where(np.arange(40) < 2, 4, y)) == 3


def test_the_atlas_table_sets_each_time_against_ours():
    workflows = dict.fromkeys(["entclust", "other"], lambda X: np.zeros(X.shape[0]))
    rows = pd.DataFrame(atlas.compare(workflows, 400, 50)).assign(seconds=[2, 5])
    assert "| other | 0 of 14 | 1 | 0.00 | 5 | 2.5 |" in tables.atlas(rows)


def test_results_that_are_not_stored_are_shown_as_not_run():
    page = "<!-- absent: atlas -->\n{}<!-- end -->"
    assert tables.rewritten(page.format("stale\n")) == page.format("Not run.\n")


def test_alarms_are_counted_for_each_k(monkeypatch):
    def clustered(rng, shape):
        return marked(rng, [shape[0] // 2] * 2, shape[1], 10, 8)[0]

    monkeypatch.setattr(estimator, "ONE_CLUSTER", {"two groups": clustered})
    monkeypatch.setattr(estimator, "NOISE_SHAPES", {(120, 60): 1})
    rows = pd.DataFrame(estimator.alarms(2, seed=0))
    assert rows[["samples", "k_2", "k_auto"]].to_numpy().tolist() == [[2, 1, 1]]
    assert "| two groups | 2 / 1 / 2 of 2 |" in tables.alarms(rows.assign(k_8=0.5))


def test_stored_runs_stand_in_only_for_a_peer_that_was_not_run():
    case = {"group": "paper", "case": "paper", "earlier": False}
    now = {"a": "ok", "b": "missing", "c": "failed", "d": "not run"}
    rows = [case | {"method": method, "status": status} for method, status in now.items()]
    stored = pd.DataFrame([case | {"method": method, "status": "ok"} for method in "abc"])
    merged = pd.DataFrame(with_stored(rows, stored))
    assert merged.status.tolist() == ["ok", "ok", "failed", "not run"]
    assert merged.earlier.tolist() == [False, True, False, False]


def test_the_origin_names_each_machine_and_version_once():
    lines = ["day; one; numpy 1, scipy 1", "day; another; numpy 2, scipy 1"]
    assert tables.origin(lines) == "Measured on day, on one and another; numpy 1, scipy 1, numpy 2."


def test_the_page_shows_the_stored_results():
    page = tables.PAGE.read_text(encoding="utf-8")
    assert page.count("<!-- end -->") == len(tables.TABLES) + 1  # and the origin
    assert tables.rewritten(page) == page, "run python -m benchmarks.tables"
