"""Score scanpy's Leiden and UMAP's pipelines on labelled tables, by adjusted Rand index.

They need the `benchmarks` extra. Leiden runs in igraph, which is under the GPL, so the library
must never import this module.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.cluster import HDBSCAN
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from benchmarks import measure
from benchmarks.measure import Row
from benchmarks.methods import k_means
from benchmarks.recipes import MOST_VARIABLE, components
from benchmarks.scenarios import RealSet, real_sets

PACKAGES = ("scanpy", "igraph", "umap-learn")
#: The columns of the results, and their names in the docs. The last two are not given K.
METHODS = {
    "leiden": "Leiden, resolution searched",
    "umap": "UMAP, KMeans",
    "leiden_auto": "Leiden, resolution 1",
    "umap_auto": "UMAP, HDBSCAN",
}
GENES = 2000
COMPONENTS = 50
NEIGHBOURS = 15  # the default of both scanpy and UMAP
RESOLUTIONS = (1e-3, 1e2)  # the range that is searched for K clusters
HALVINGS = 20


def versions(packages: Iterable[str]) -> list[str]:
    """Return the name and version of each optional package, or stop and say how to get it."""
    try:
        return [f"{name} {version(name)}" for name in packages]
    except PackageNotFoundError as error:
        raise SystemExit(f'{error.name} is missing: pip install -e ".[benchmarks]"') from None


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS and OpenMP, and also numba, which scanpy and UMAP run on."""
    import numba  # an optional extra

    before = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        numba.set_num_threads(before)


def tutorial_components(X: np.ndarray) -> np.ndarray:
    """Follow scanpy's tutorial, with its steps for counts only on a table that looks like them."""
    import scanpy as sc  # an optional extra

    cells = sc.AnnData(X[:, np.ptp(X, axis=0) > 0])
    counts = X.min() >= 0 and X.max() > 50 and cells.n_vars > COMPONENTS
    if counts:
        sc.pp.normalize_total(cells)
        sc.pp.log1p(cells)
    if counts and cells.n_vars > GENES:
        sc.pp.highly_variable_genes(cells, n_top_genes=GENES, subset=True)
    variable = cells.X[:, np.argsort(-cells.X.var(axis=0))[:GENES]]
    count = min(COMPONENTS, len(X) - 1, variable.shape[1])
    return PCA(count, random_state=0).fit_transform(scale(variable).clip(-10, 10))


PREPARATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tutorial": tutorial_components,
    "recipe": lambda X: components(X, MOST_VARIABLE, 20, 0),
    "graph": lambda X: components(X, X.shape[1], 30, 0),
}


def _neighbours(n: int) -> int:
    """Return the default, or fewer where that would join each row to most of the others."""
    return int(np.clip(n // 3, 3, NEIGHBOURS))


def neighbour_graph(scores: np.ndarray) -> Any:
    """Return an AnnData that holds scanpy's graph of the exact nearest neighbours."""
    import scanpy as sc  # an optional extra

    cells = sc.AnnData(scores)
    sc.pp.neighbors(cells, _neighbours(len(scores)), use_rep="X", transformer="sklearn")
    return cells


def leiden(cells: Any, resolution: float = 1.0) -> np.ndarray:
    """Cut the graph with the settings of scanpy's tutorial."""
    import scanpy as sc  # an optional extra

    sc.tl.leiden(cells, resolution, flavor="igraph", n_iterations=2)
    return cells.obs["leiden"].cat.codes.to_numpy()


def closest_to_k(cut: Callable[[float], np.ndarray], k: int) -> np.ndarray:
    """Bisect the resolution until `cut` gives k clusters, or return the closest that it came."""
    low, high = RESOLUTIONS
    tried: dict[int, np.ndarray] = {}
    for _ in range(HALVINGS):
        middle = float(np.sqrt(low * high))
        labels = cut(middle)
        count = len(np.unique(labels))
        if count == k:
            return labels
        tried[count] = labels
        low, high = (middle, high) if count < k else (low, middle)
    return tried[min(tried, key=lambda count: (abs(count - k), -count))]


def embedding(scores: np.ndarray) -> np.ndarray:
    """Return UMAP's map in two dimensions, packed tightly as is usual before clustering."""
    from umap import UMAP  # an optional extra

    model = UMAP(_neighbours(len(scores)), min_dist=0.0, random_state=0, n_jobs=1)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of later defaults
        return model.fit_transform(scores)


def hdbscan(points: np.ndarray) -> np.ndarray:
    """Find clusters of at least 5% of the rows and five rows, and give the noise to the nearest."""
    smallest = min(max(5, len(points) // 20), len(points) // 2)
    return with_noise_assigned(points, HDBSCAN(smallest, copy=True).fit_predict(points))


def with_noise_assigned(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give each row labelled −1 the label of the nearest other; if all are, make one cluster."""
    placed = labels >= 0
    if not placed.any():
        return np.zeros_like(labels)
    nearest = pairwise_distances_argmin(points, points[placed])
    return np.where(placed, labels, labels[placed][nearest])


def partitions(scores: np.ndarray, k: int) -> dict[str, np.ndarray]:
    """Return the labels of each of `METHODS`."""
    cells, points = neighbour_graph(scores), embedding(scores)
    return {
        "leiden": closest_to_k(lambda resolution: leiden(cells, resolution), k),
        "leiden_auto": leiden(cells),
        "umap": k_means(points, k, 0).labels,
        "umap_auto": hdbscan(points),
    }


def compare(name: str, table: RealSet, preparation: str) -> Row:
    with one_thread(), warnings.catch_warnings(action="ignore", category=UserWarning):
        scores = PREPARATIONS[preparation](SimpleImputer().fit_transform(table.X))
        labels = partitions(scores, table.k)
    indices = {method: adjusted_rand_score(table.y, each) for method, each in labels.items()}
    return {"table": name, "preparation": preparation} | indices


def best_preparations(rows: pd.DataFrame) -> pd.Series:
    """Name, for each method, the one preparation that gives it the best mean over all tables."""
    return rows.groupby("preparation")[list(METHODS)].mean().idxmax()


def at_their_best(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the indices, tables by methods, with each method on its best preparation."""
    indices = rows.pivot(index="table", columns="preparation")
    best = best_preparations(rows)
    return pd.DataFrame({method: indices[method, best[method]] for method in METHODS})


def main() -> None:
    parser = measure.command_line(__doc__)
    parser.add_argument("--data", type=Path, help="a folder of .npz files, for the bundled sets")
    options = parser.parse_args()
    notes = versions(PACKAGES)
    try:
        tables = real_sets(options.data)
    except ValueError as error:
        parser.error(str(error))
    runs = (delayed(compare)(*table, each) for table in tables.items() for each in PREPARATIONS)
    with measure.workers(options):
        measure.save(Parallel()(runs), "graph_peers", options.results, notes)


if __name__ == "__main__":
    main()
