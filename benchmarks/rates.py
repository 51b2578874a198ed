"""Notebook 10's study at full size: the excess risk against n, s and d, up to 100,000.

Each finished replicate is kept in the cache, so an interrupted run resumes where it stopped.
A replicate needs about 2.3 GB of memory.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
from matplotlib.axes import Axes

import entclust as ec
from entclust.plots import BLUE, panels, use_style

SEPARATION = 2 * ec.R0
SPREAD = 3  # with equal entries the penalty causes no bias, and log d would not show
BLOCK = 128  # the support lies among the first columns, which every setting shares


class Setting(NamedTuple):
    n: int
    d: int
    s: int


class Sweep(NamedTuple):
    """Settings that differ in one size, and the variable x in which the slope is fitted."""

    variable: str
    fixed: str
    x: np.ndarray
    settings: list[Setting]


N = [500, 1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000]
S = [4, 8, 16, 32, 64, 128]
D = [128, 300, 1000, 3000, 10_000, 30_000, 100_000]
SWEEPS = [
    Sweep("n", "d = 5,000, s = 10", np.array(N), [Setting(n, 5000, 10) for n in N]),
    Sweep("s", "n = 10,000, d = 5,000", np.array(S), [Setting(10_000, 5000, s) for s in S]),
    Sweep("log d", "n = 2,000, s = 10", np.log(D), [Setting(2000, d, 10) for d in D]),
]


def experiment(rng: np.random.Generator, settings: list[Setting]) -> list[tuple[float, ...]]:
    """Solve each setting on a corner of one matrix: drawing it costs more than solving."""
    rows, columns, _ = np.max(settings, axis=0)
    noise, results = rng.standard_normal((rows, columns), dtype=np.float32), []
    for n, d, s in settings:
        X, a = noise[:n, :d], np.zeros(d)
        X[:, :BLOCK], _, a[:BLOCK] = ec.make_sparse_mixture(
            n, BLOCK, s, SEPARATION, spread=SPREAD, random_state=rng
        )
        results.append(measure(X, a))
    return results


def measure(X: np.ndarray, a: np.ndarray) -> tuple[float, ...]:
    """Return the excess risk, whether the fit beats β₀ as the proof needs, and if it found S."""
    lam, beta0 = float(ec.usable_lambda(*X.shape)), ec.minimiser(a[:BLOCK])
    solution = ec.solve(X, lam)
    at_beta0 = ec.empirical_risk(beta0, X[:, :BLOCK]) + lam * np.abs(beta0).sum()
    exact_support = np.array_equal(solution.support, np.flatnonzero(a))
    return float(ec.excess_risk(solution.coef, a)), solution.objective <= at_beta0, exact_support


def predicted(n: int, d: int, s: int) -> float:
    """Return the mean excess risk that notebook 10 derives for a λ above the noise."""
    sizes, lam = np.linspace(1, SPREAD, s), ec.usable_lambda(n, d)
    length = sizes.sum() / np.linalg.norm(sizes)  # of a/‖a‖₂, in the ℓ₁ norm
    curvature = ec.sphere_curvature(SEPARATION)
    variance = ec.chi_square_scale(SEPARATION) * (s - 1) / n
    bias = lam**2 * (s - length**2) / (2 * curvature)
    return float((variance + bias) / (1 - lam * length / (curvature * ec.R0)) ** 2)


def report(sweep: Sweep, results: np.ndarray, ax: Axes) -> None:
    """Print a row of the table and draw a panel of the figure."""
    excess, beats_beta0, exact_support = np.moveaxis(results, -1, 0)
    theory = [predicted(*setting) for setting in sweep.settings]
    fit, expected = ec.fit_slope(sweep.x, excess), np.polyfit(np.log(sweep.x), np.log(theory), 1)[0]
    low, high = fit.interval
    print(
        f"| {sweep.variable} | {sweep.fixed} | {fit.slope:.2f} | {low:.2f} to {high:.2f} "
        f"| {expected:.2f} | {beats_beta0.sum():.0f} of {excess.size} "
        f"| {exact_support.sum():.0f} of {excess.size} |",
        flush=True,
    )
    mean, error = ec.mean_and_error(excess)
    name = sweep.variable.removeprefix("log ")
    sizes = [getattr(setting, name) for setting in sweep.settings]
    ax.plot(sizes, theory, "k--", label="predicted")
    ax.errorbar(sizes, mean, 2 * error, fmt="o", color=BLUE, label="measured")
    ax.set(xlabel=f"${name}$", title=sweep.fixed, xscale="log")
    if name == "d":  # on these axes log d is a straight line
        ax.set_ylim(bottom=0)
    else:
        ax.set_yscale("log")


def run(replicates: int, jobs: int | None, cache: Path, figure: Path) -> None:
    use_style()
    axes = panels(len(SWEEPS), height=2.9)
    print("| against | at | slope | 95% interval | predicted | beats β₀ | exact support |")
    print("|---" * 7 + "|")
    for seed, (sweep, ax) in enumerate(zip(SWEEPS, axes, strict=True)):
        results = ec.monte_carlo(
            experiment,
            replicates,
            random_state=seed,
            n_jobs=jobs,
            cache=cache,
            recheck=1,  # a change to the solver moves every excess risk, so one replicate shows it
            settings=sweep.settings,
        )
        report(sweep, results, ax)
    axes[0].set_ylabel("mean excess risk")
    axes[0].legend()
    figure.parent.mkdir(parents=True, exist_ok=True)
    axes[0].figure.savefig(figure, dpi=150)


def main() -> None:
    root = Path(__file__).resolve().parents[1]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=24, help="at least 2; the default is 24")
    parser.add_argument("--jobs", type=int, help="workers; the default is one, or all of a cluster")
    parser.add_argument("--dask", metavar="ADDRESS", help="the scheduler of a Dask cluster")
    parser.add_argument("--cache", type=Path, default=root / ".rates_cache", help="a shared folder")
    parser.add_argument("--figure", type=Path, default=root / "docs" / "figures" / "rates.png")
    options = parser.parse_args()
    if options.replicates < 2:
        parser.error("--replicates must be at least 2, to give a standard error")
    with ExitStack() as stack:
        if options.dask:
            from distributed import Client  # an optional extra

            stack.enter_context(Client(options.dask))
            stack.enter_context(joblib.parallel_config(backend="dask"))
        run(options.replicates, options.jobs, options.cache.resolve(), options.figure)


if __name__ == "__main__":
    main()
