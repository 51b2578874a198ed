import os
import subprocess
import sys
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import stats
from threadpoolctl import threadpool_limits

from entclust.studies import fit_slope, mean_and_error, monte_carlo, replicate
from tools import ONE_THREAD


def draw(rng, size=3, shift=0.0):
    return rng.normal(size=size) + shift


def logged_draw(rng, folder, stop_after=None):
    """Leave one mark a call, and act as Ctrl-C once the file `stop` says so."""
    marks = folder / "marks"
    if (folder / "stop").exists() and marks.exists() and marks.stat().st_size == stop_after:
        raise KeyboardInterrupt
    with marks.open("a") as file:
        file.write("x")
    return rng.random()


def test_replicates_use_spawned_seeds_in_order():
    seeds = np.random.SeedSequence(7).spawn(5)
    expected = [np.random.default_rng(seed).normal(size=2) for seed in seeds]
    np.testing.assert_array_equal(monte_carlo(draw, 5, random_state=7, size=2), expected)
    np.testing.assert_array_equal(monte_carlo(draw, 3, random_state=7, size=2), expected[:3])


def test_numbers_do_not_depend_on_the_number_of_jobs():
    def long_sum(rng):
        values = rng.normal(size=100_000)
        return values @ values

    with threadpool_limits(2):
        serial = monte_carlo(long_sum, 8)
    np.testing.assert_array_equal(monte_carlo(long_sum, 8, n_jobs=2), serial)


def test_dask_workers_give_the_serial_numbers_and_fill_the_cache(tmp_path):
    study = partial(monte_carlo, logged_draw, 20, recheck=1, folder=tmp_path)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(host="127.0.0.1", **options) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        assert os.getpid() not in replicate(lambda rng: os.getpid(), 4)
        remote = study(cache=tmp_path)
    np.testing.assert_array_equal(remote, study(cache=tmp_path))
    assert (tmp_path / "marks").read_text() == "x" * 21
    np.testing.assert_array_equal(remote, study())


def test_an_interrupted_study_resumes_and_repeats_only_the_rechecked(tmp_path):
    study = partial(monte_carlo, logged_draw, 10, recheck=2, folder=tmp_path, stop_after=4)
    (tmp_path / "stop").touch()
    with pytest.raises(KeyboardInterrupt):
        study(cache=tmp_path / "cache")
    assert (tmp_path / "marks").read_text() == "x" * 4
    (tmp_path / "stop").unlink()
    resumed = study(cache=tmp_path / "cache")
    assert (tmp_path / "marks").read_text() == "x" * 12
    np.testing.assert_array_equal(resumed, study())


def test_the_cache_tells_studies_apart(tmp_path):
    def shifted(shift):
        return lambda rng: draw(rng) + shift

    studies = [
        partial(monte_carlo, draw),
        partial(monte_carlo, draw, random_state=1),
        partial(monte_carlo, draw, shift=1.0),
        partial(monte_carlo, draw, shift=np.arange(3)),
        partial(monte_carlo, partial(draw, shift=2.0)),
        partial(monte_carlo, shifted(3.0)),
        partial(monte_carlo, shifted(4.0)),
        partial(monte_carlo, lambda rng: rng.random()),
        partial(monte_carlo, lambda rng: rng.normal()),
        partial(monte_carlo, lambda rng, f: f(rng.random()), f=np.sin),
        partial(monte_carlo, lambda rng, f: f(rng.random()), f=np.cos),
    ]
    for study in studies:
        np.testing.assert_array_equal(study(2, cache=tmp_path, recheck=1), study(2))


@pytest.mark.parametrize("source", ["file", "environment", "patch"])
def test_a_change_outside_the_code_discards_the_stored_replicates(source, tmp_path, monkeypatch):
    def experiment(rng):
        shifts = (tmp_path / "shift").read_text(), os.environ["SHIFT"], stats.tmean([0, 0])
        return rng.random() + sum(map(float, shifts))

    (tmp_path / "shift").write_text("0")
    monkeypatch.setenv("SHIFT", "0")
    before = monte_carlo(experiment, 4, cache=tmp_path, recheck=1)
    if source == "file":
        (tmp_path / "shift").write_text("1")
    elif source == "environment":
        monkeypatch.setenv("SHIFT", "1")
    else:
        monkeypatch.setattr(stats, "tmean", lambda values: 1)
    after = monte_carlo(experiment, 4, cache=tmp_path, recheck=1)
    np.testing.assert_array_equal(after, before + 1)


def test_tables_from_other_processes_are_reused(tmp_path):
    def experiment(rng):
        with (tmp_path / "marks").open("a") as file:
            file.write("x")
        return pd.DataFrame({"name": ["a", "a"], "value": rng.random(2)}), np.ones(2), np.ones(2)

    replicate(experiment, 4, cache=tmp_path, recheck=1, n_jobs=2)
    replicate(experiment, 4, cache=tmp_path, recheck=1)
    assert len(replicate(experiment, 1, cache=tmp_path, recheck=1)) == 1
    assert (tmp_path / "marks").read_text() == "x" * 6


def test_a_random_state_is_a_seed_that_moves_on():
    seed = np.random.RandomState(3)
    first, second = (monte_carlo(draw, 4, random_state=seed) for _ in range(2))
    assert len(np.unique([first, second])) == 24
    assert np.array_equal(first, monte_carlo(draw, 4, random_state=np.random.RandomState(3)))


LATE_IMPORT = """
from threadpoolctl import threadpool_info
from entclust.studies import replicate
def threads(rng):
    import sklearn
    return {pool["num_threads"] for pool in threadpool_info()}
replicate(lambda rng: 0, 1)
assert replicate(threads, 3) == [{1}] * 3
assert threads(None) == {2}
"""


def test_a_library_that_is_loaded_late_gets_one_thread():
    env = os.environ | dict.fromkeys(ONE_THREAD, "2")
    subprocess.run([sys.executable, "-c", LATE_IMPORT], env=env, check=True)


SCRIPT = """
from entclust.studies import replicate
class Model:
    def draw(self, rng):
        return rng.random() + {shift}
def experiment(rng):
    with open("marks", "a") as file:
        file.write("x")
    return Model().draw(rng)
replicate(experiment, {replicates}, cache="cache", recheck=1, n_jobs={jobs})
"""


def test_a_new_process_extends_the_study_of_a_script(tmp_path):
    def calls(**settings):
        command = [sys.executable, "-c", SCRIPT.format(**settings)]
        (tmp_path / "marks").write_text("")
        subprocess.run(command, cwd=tmp_path, check=True)
        return len((tmp_path / "marks").read_text())

    assert calls(shift=0, replicates=3, jobs=2) == 3
    assert calls(shift=0, replicates=5, jobs=1) == 3
    assert calls(shift=1, replicates=5, jobs=1) == 5


def test_results_that_are_not_arrays_come_as_a_list():
    def ragged(rng):
        return [0] * rng.integers(100)

    assert len(replicate(ragged, 4)) == 4
    with pytest.raises(ValueError, match="one shape"):
        monte_carlo(ragged, 4)


def test_mean_and_error_agree_with_scipy():
    samples = np.random.default_rng(0).exponential(size=(30, 2, 3))
    np.testing.assert_allclose(
        mean_and_error(samples), (stats.tmean(samples, axis=0), stats.sem(samples))
    )


def test_the_slope_is_the_least_squares_line_of_the_means():
    x, samples = [1, 3, 4, 20], np.random.default_rng(0).exponential(size=(30, 4))
    line = np.polyfit(np.log(x), np.log(samples.mean(axis=0)), 1)
    fit = fit_slope(x, samples)
    np.testing.assert_allclose([fit.slope, fit.intercept], line)
    np.testing.assert_allclose(fit.line, np.exp(np.polyval(line, np.log(x))))


@pytest.mark.parametrize("shared", [0.0, 0.9])
def test_the_interval_covers_whether_or_not_columns_share_noise(shared):
    rng, x = np.random.default_rng(0), np.array([10, 20, 50, 200])
    noise = shared * rng.gamma(4, size=(2000, 60, 1)) + (1 - shared) * rng.gamma(
        4, size=(2000, 60, 4)
    )
    fits = [fit_slope(x, samples) for samples in noise / x]
    coverage = np.mean([fit.interval[0] < -1 < fit.interval[1] for fit in fits])
    assert coverage == pytest.approx(0.95, abs=0.02)  # four standard errors


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: replicate(draw, 0), "replicates"),
        (lambda: replicate(draw, 2.5), "replicates"),
        (lambda: replicate(draw, 5, recheck=0), "recheck"),
        (lambda: replicate(5, draw), "experiment"),
        (lambda: mean_and_error([1.0]), "two replicates"),
        (lambda: mean_and_error([1.0, np.nan]), "NaN"),
        (lambda: fit_slope([0, 1], np.ones((3, 2))), "x must"),
        (lambda: fit_slope([2, 2], np.ones((3, 2))), "x must"),
        (lambda: fit_slope([1, 2], np.ones((2, 3))), "samples must have shape"),
        (lambda: fit_slope([1, 2], np.zeros((3, 2))), "positive mean"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
