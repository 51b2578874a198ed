"""Set `EntropyClustering("auto")` against scanpy on a simulated cell atlas, on one thread.

Neither is told the number of types. scanpy needs the `benchmarks` extra.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from benchmarks import graph_peers, measure
from benchmarks.measure import Row, timed
from benchmarks.methods import fit_quietly

Workflow = Callable[[sparse.csr_array], np.ndarray]

CELLS, GENES = 80_000, 14_000
SHARES = np.array([26, 18, 14, 11, 8, 7, 5, 4, 2.5, 1.5, 1.2, 0.8, 0.5, 0.5]) / 100
MARKERS = 0.01  # the share of the genes that each type raises
FOLDS = (4, 12)  # the range of the factors by which it raises them
DEPTH = 1000  # the counts of a median cell
BLOCK = 1000  # the cells that are held dense at one time
MATCH = 0.8  # the Jaccard index above which a cluster is a type
WARM_UP = (9000, 2500)  # the cells and genes on which numba compiles scanpy's loops


def cell_atlas(
    rng: Generator, n: int = CELLS, d: int = GENES, shares: np.ndarray = SHARES
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return sparse Poisson counts at unequal depths, and the type of each cell."""
    y = rng.permutation(np.searchsorted(np.cumsum(shares), (np.arange(n) + 0.5) / n))
    profiles = _profiles(rng, len(shares), d)
    depths = rng.lognormal(np.log(DEPTH), 0.45, (n, 1))
    blocks = (slice(start, start + BLOCK) for start in range(0, n, BLOCK))
    counts = (rng.poisson(depths[rows] * profiles[y[rows]]) for rows in blocks)
    return sparse.vstack([sparse.csr_array(each, dtype=np.float32) for each in counts]), y


def _profiles(rng: Generator, k: int, d: int) -> np.ndarray:
    """Return the share of each gene in the counts of each of k types."""
    markers = rng.random((k, d)) < MARKERS
    folds = np.where(markers, rng.uniform(*FOLDS, (k, d)), 1)
    levels = rng.lognormal(0, 1.7, d) * folds
    return levels / levels.sum(axis=1, keepdims=True)


def types_found(y: np.ndarray, labels: np.ndarray) -> int:
    """Count the types that share over `MATCH` of their union with some cluster."""
    shared = contingency_matrix(y, labels)
    union = np.add.outer(shared.sum(axis=1), shared.sum(axis=0)) - shared
    return int((shared > MATCH * union).any(axis=1).sum())


def entclust_workflow(X: sparse.csr_array) -> np.ndarray:
    return fit_quietly(X, "auto", 0).labels_


def _approximate_search(n: int) -> object:
    """Return the search for neighbours that scanpy 1.11 picks for a long table, as it sets it.

    Left to itself, that version fails on the sparse array that pynndescent 0.8 returns.
    """
    from pynndescent import PyNNDescentTransformer  # an optional extra

    class Search(PyNNDescentTransformer):
        def fit_transform(self, X: np.ndarray) -> sparse.csr_matrix:
            return sparse.csr_matrix(super().fit_transform(X))

    trees = min(64, 5 + round(n**0.5 / 20))
    rounds = max(5, round(np.log2(n)))
    return Search(
        n_neighbors=graph_peers.NEIGHBOURS, n_trees=trees, n_iters=rounds, n_jobs=1, random_state=0
    )


def scanpy_workflow(X: sparse.csr_array, exact: bool = False) -> np.ndarray:
    import scanpy as sc  # an optional extra

    cells = sc.AnnData(sparse.csr_matrix(X, copy=True))  # the next two steps work in place
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    sc.pp.highly_variable_genes(cells, n_top_genes=graph_peers.GENES, subset=True)
    sc.pp.pca(cells, graph_peers.COMPONENTS)
    sc.pp.neighbors(cells, transformer="sklearn" if exact else _approximate_search(X.shape[0]))
    return graph_peers.leiden(cells)


WORKFLOWS: dict[str, Workflow] = {
    "entclust": entclust_workflow,
    "scanpy": scanpy_workflow,
    "scanpy, exact neighbours": partial(scanpy_workflow, exact=True),
}


def compare(workflows: dict[str, Workflow], n: int, d: int) -> Iterator[Row]:
    """Yield a row for each workflow, which is timed after an untimed run on a small atlas."""
    X, y = cell_atlas(np.random.default_rng(0), n, d)
    small, _ = cell_atlas(np.random.default_rng(1), *np.minimum((n, d), WARM_UP))
    for name, workflow in workflows.items():
        workflow(small)
        labels, seconds = timed(workflow, X)
        yield {
            "method": name,
            "n": n,
            "d": d,
            "types": len(np.unique(y)),
            "clusters": len(np.unique(labels)),
            "found": types_found(y, labels),
            "rand_index": adjusted_rand_score(y, labels),
            "seconds": seconds,
        }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--cells", type=measure.count, default=CELLS, help="rows")
    parser.add_argument("--genes", type=measure.count, default=GENES, help="columns")
    parser.add_argument(
        "--results", type=Path, default=measure.RESULTS, help="a folder to write to"
    )
    options = parser.parse_args()
    notes = graph_peers.versions([*graph_peers.PACKAGES, "pynndescent"])
    with graph_peers.one_thread():
        rows = list(compare(WORKFLOWS, options.cells, options.genes))
    measure.save(rows, "atlas", options.results, notes)


if __name__ == "__main__":
    main()
