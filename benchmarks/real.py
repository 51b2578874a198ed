"""Score `EntropyClustering` and three baselines on labelled tables, by adjusted Rand index.

Tables that hold a `batch`, in the folder or below it, are also fitted with it as a covariate.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import linear_sum_assignment
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score, confusion_matrix
from threadpoolctl import threadpool_limits

from benchmarks import measure
from benchmarks.measure import Row, timed
from benchmarks.methods import Method, fit_quietly, k_means
from benchmarks.recipes import centred_by_batch, graph, recipe, recipe_by_silhouette
from benchmarks.scenarios import RealSet, batched_sets, real_sets

BASELINES: dict[str, Method] = {"KMeans": k_means, "recipe": recipe, "graph": graph}
SURE = 0.99
#: A third of the tables, split off by study, which played no part in choosing the method.
HELD_OUT = Path(__file__).with_name("held_out.txt").read_text(encoding="utf-8").split()


def kept(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Mark the rows that keep their cluster, under the best matching of the two numberings."""
    counts = confusion_matrix(before, after, labels=np.arange(max(*before, *after) + 1))
    return linear_sum_assignment(counts, maximize=True)[1][before] == after


def _reordered(n: int) -> np.ndarray:
    """Return the rows of a refit: all but one, in another order."""
    return np.random.default_rng(1).permutation(n)[1:]


def baselines(table: RealSet) -> Row:
    X, rows = SimpleImputer().fit_transform(table.X), _reordered(len(table.y))
    runs = {name: timed(method, X, table.k, 0) for name, method in BASELINES.items()}
    labels = {name: answer.labels for name, (answer, _) in runs.items()}
    labels["recipe_auto"] = recipe_by_silhouette(X, 0).labels
    again = recipe(X[rows], table.k, 1).labels
    return {name: adjusted_rand_score(table.y, each) for name, each in labels.items()} | {
        "recipe_refit": adjusted_rand_score(labels["recipe"][rows], again),
        "k_means_seconds": runs["KMeans"][1],
    }


def ours(table: RealSet) -> Row:
    X, y, rows = table.X, table.y, _reordered(len(table.y))
    model, seconds = timed(fit_quietly, X, table.k, 0)
    indices = [adjusted_rand_score(y, split.labels) for split in model.splits_]
    auto, refit = fit_quietly(X, "auto", 0), fit_quietly(X[rows], table.k, 1).labels_
    sure = model.predict_proba(X).max(axis=1) > SURE
    return {
        "entclust": indices[0],
        "best_of_five": max(indices),
        "evidence": model.has_structure_,
        "auto": adjusted_rand_score(y, auto.labels_),
        "auto_k": auto.n_clusters_,
        "refit": adjusted_rand_score(model.labels_[rows], refit),
        "sure": sure.sum(),
        "kept_by_seed": kept(model.labels_, fit_quietly(X, table.k, 1).labels_)[sure].sum(),
        "sure_in_refit": sure[rows].sum(),
        "kept_by_refit": kept(model.labels_[rows], refit)[sure[rows]].sum(),
        "seconds": seconds,
    }


def _header(name: str, table: RealSet) -> Row:
    return {"table": name, "n": len(table.y), "d": table.X.shape[1], "k": table.k}


def compare(name: str, table: RealSet) -> Row:
    with threadpool_limits(1):
        return _header(name, table) | baselines(table) | ours(table)


def compare_with_batch(name: str, table: RealSet) -> Row:
    assert table.batch is not None
    X, k = SimpleImputer().fit_transform(table.X), table.k
    centred = centred_by_batch(X, table.batch)
    labels = {
        "KMeans": k_means(X, k, 0).labels,
        "centred": k_means(centred, k, 0).labels,
        "centred_recipe": recipe(centred, k, 0).labels,
        "entclust": fit_quietly(table.X, k, 0).labels_,
        "covariates": fit_quietly(table.X, k, 0, pd.Series(table.batch, dtype="category")).labels_,
    }
    scores = {method: adjusted_rand_score(table.y, each) for method, each in labels.items()}
    return _header(name, table) | {"batches": len(np.unique(table.batch))} | scores


def main() -> None:
    parser = measure.command_line(__doc__)
    parser.add_argument("--data", type=Path, help="a folder of .npz files, for the bundled sets")
    options = parser.parse_args()
    try:
        studies = {"real": (compare, real_sets(options.data))}
        if options.data and (batched := batched_sets(options.data)):
            studies["batches"] = compare_with_batch, batched
    except ValueError as error:
        parser.error(str(error))
    with measure.workers(options):
        for name, (study, tables) in studies.items():
            rows = Parallel()(delayed(study)(*each) for each in tables.items())
            measure.save(rows, name, options.results)


if __name__ == "__main__":
    main()
