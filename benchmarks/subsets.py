"""Score the estimator on random parts of labelled sets: some classes, rows and columns of each."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

import entclust as ec
from benchmarks import measure
from benchmarks.estimator import study
from benchmarks.measure import Row
from benchmarks.methods import fit_quietly, k_means, pca, variance_screen
from benchmarks.scenarios import RealSet, real_sets


def subset(rng: Generator, case: RealSet) -> Row:
    """Take two to six of the classes, 90% of their rows and 70% of the columns."""
    classes = rng.choice(np.unique(case.y), rng.integers(2, min(case.k, 6) + 1), replace=False)
    rows = np.isin(case.y, classes) & (rng.random(len(case.y)) < 0.9)
    X, y = case.X[rows][:, rng.random(case.X.shape[1]) < 0.7], case.y[rows]
    task = X, len(classes), int(rng.integers(2**31))
    baselines = {"KMeans": k_means, "PCA": pca, "variance screen": variance_screen}
    errors = [ec.clustering_error(y, split.labels) for split in fit_quietly(*task).splits_]
    return {name: ec.clustering_error(y, f(*task).labels) for name, f in baselines.items()} | {
        "entclust": errors[0],
        "best of its splits": min(errors),
    }


if __name__ == "__main__":
    parser = measure.command_line(__doc__, replicates=20)
    parser.add_argument("--data", type=Path, help="a folder of .npz files, for the bundled sets")
    options = parser.parse_args()
    with measure.workers(options):
        rows = study(subset, real_sets(options.data), options.replicates, seed=0)
        measure.save(rows, "subsets", options.results)
