"""Measure `EntropyClustering` at its defaults: accuracy, false alarms, calibration, K and scale."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse

import entclust as ec
from benchmarks import measure
from benchmarks.measure import Row, median_seconds, peak_bytes, score, timed
from benchmarks.methods import Answer, fit_quietly, k_means, pca, variance_screen
from benchmarks.scenarios import NOISES, PAPER, SCENARIOS, Scenario

NOISE_SHAPE = (150, 1000)
FRESH_ROWS = 4000


def study(
    experiment: Callable[..., Row], cases: dict[str, Any], replicates: int, seed: int
) -> Iterator[Row]:
    """Yield the mean of each measurement for each case, all on independent samples."""
    rng = np.random.default_rng(seed)
    for name, case in cases.items():
        rows = pd.DataFrame(ec.replicate(experiment, replicates, random_state=rng, case=case))
        yield {"case": name, "samples": replicates} | rows.mean().to_dict()


def accuracy(rng: Generator, case: Scenario) -> Row:
    sample = case.draw(rng)
    assert sample.oracle is not None
    task = sample.X, case.k, int(rng.integers(2**31))
    quick = {method.__name__: method(*task) for method in (pca, variance_screen)}
    fit_quietly(sample.X[:30, :30], 2, 0)  # a new worker imports the library here, off the clock
    quick["k_means"], k_means_seconds = timed(k_means, *task)
    model, seconds = timed(fit_quietly, *task)
    return (
        {"oracle": ec.clustering_error(sample.y, sample.oracle.argmax(axis=1))}
        | {name: score(sample, answer)["error"] for name, answer in quick.items()}
        | score(sample, Answer(model.labels_, model.get_support(indices=True)))
        | {"detected": model.has_structure_, "seconds": seconds, "k_means_seconds": k_means_seconds}
    )


def alarm(rng: Generator, case: str) -> Row:
    return {"alarms": fit_quietly(NOISES[case](rng, NOISE_SHAPE), 2, 0).has_structure_}


def calibration(rng: Generator, case: Scenario) -> Row:
    """Score the probabilities of two clusters on fresh rows, in ten bins of confidence."""
    X, y, _, oracle = replace(case, n=case.n + FRESH_ROWS).draw(rng)
    assert oracle is not None
    model, fresh = fit_quietly(X[: case.n], 2, 0), np.arange(case.n, len(X))
    swapped = np.mean(model.labels_ == y[: case.n]) < 0.5
    truth = model.predict_proba(X[fresh])[np.arange(FRESH_ROWS), y[fresh] ^ swapped]
    confidence = np.maximum(truth, 1 - truth)
    bins = np.digitize(confidence, np.linspace(0.55, 0.95, 9))
    return {
        "calibration_error": np.abs(np.bincount(bins, confidence - (truth > 0.5))).sum()
        / len(bins),
        "log_loss": -np.log(np.maximum(truth, 1e-16)).mean(),
        "oracle_log_loss": -oracle[fresh, y[fresh]].mean(),
    }


def auto(rng: Generator, case: Scenario) -> Row:
    k = case.k if case.separation else 1
    return {"k": k, "right": fit_quietly(case.draw(rng).X, "auto", 0).n_clusters_ == k}


def _dense(rng: Generator, n: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    X = rng.standard_normal((n, d), dtype=np.float32)
    X[:, :10], y, _ = ec.make_sparse_mixture(n, 10, 10, PAPER.separation, random_state=rng)
    return X, y


def _sparse(rng: Generator, n: int, d: int) -> tuple[sparse.csr_array, np.ndarray]:
    """Counts in 1% of the cells, and 20 markers that each fill half the rows of one cluster."""
    y = rng.integers(2, size=n)
    on = (y[:, None] == np.arange(20) % 2) & (rng.random((n, 20)) < 0.5)
    rest = sparse.random_array((n, d - 20), density=0.01, random_state=rng)
    X = sparse.hstack([sparse.coo_array(on), rest], format="csr")
    X.data = 1.0 + rng.poisson(1, X.nnz)
    return X, y


def memory(rng: Generator, case: Callable[[Generator], tuple[Any, np.ndarray]]) -> Row:
    X, y = case(rng)
    size = sum(a.nbytes for a in ([X.data, X.indices, X.indptr] if sparse.issparse(X) else [X]))
    model, peak = peak_bytes(fit_quietly, X, 2, 0)
    error, seconds = ec.clustering_error(y, model.labels_), timed(fit_quietly, X, 2, 0)[1]
    return {"megabytes": size / 1e6, "memory": peak / size, "seconds": seconds, "error": error}


def growth(rng: Generator, case: tuple[int, int]) -> Row:
    n, d = case
    shapes = {"seconds": (n, d), "more_rows": (10 * n, d), "more_columns": (n, 10 * d)}
    fits = {key: partial(fit_quietly, _dense(rng, *size)[0], 2, 0) for key, size in shapes.items()}
    return median_seconds(fits, rounds=3)


def _scenarios(*names: str) -> dict[str, Scenario]:
    return {name: SCENARIOS[name] for name in names}


def main() -> None:
    large = {
        "2,000 × 100,000, float32": partial(_dense, n=2000, d=100_000),
        "50,000 × 20,000, sparse at 1%": partial(_sparse, n=50_000, d=20_000),
    }
    counted = _scenarios("paper", "three clusters", "five clusters")
    studies: dict[str, tuple[Callable[..., Row], dict[str, Any], float]] = {
        # The last entry is the number of samples, as a multiple of --replicates.
        "accuracy": (accuracy, SCENARIOS, 1),
        "alarms": (alarm, {name: name for name in NOISES}, 10),
        "calibration": (calibration, _scenarios("paper", "weak", "tall"), 0.5),
        "auto": (auto, counted | {"noise": replace(PAPER, separation=0)}, 1),
        "memory": (memory, large, 0),
        "growth": (growth, {f"{n:,} × {d:,}": (n, d) for n, d in [(200, 2000), (1000, 5000)]}, 0.1),
    }
    parser = measure.command_line(__doc__, replicates=20)
    parser.add_argument("--only", nargs="+", choices=studies, default=list(studies), help="studies")
    options = parser.parse_args()
    with measure.workers(options):
        for seed, (name, (experiment, cases, multiple)) in enumerate(studies.items()):
            if name in options.only:
                samples = max(1, round(multiple * options.replicates))
                measure.save(study(experiment, cases, samples, seed), name, options.results)


if __name__ == "__main__":
    main()
