"""Cluster every projection in several plain ways, and find the partition that sums them up."""

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.sparse.linalg import eigsh

from entclust._checks import Array
from entclust._linalg import principal_axes, unit_rows
from entclust.cluster.partitions import Lloyd, WardTree, k_means, lloyd, one_hot

NEIGHBOURS = 10  # of a row, in the graph for spectral clustering
FORMS = 4  # of each projection
LANCZOS_ROWS = 200  # above this, Lanczos finds a few eigenvectors faster than LAPACK


def forms(scores: Array) -> list[Array]:
    """Return components as they are and half whitened, each also with rows of unit length.

    Half whitening divides each by the root of its deviation, so that later components count.
    """
    half = scores / np.sqrt(scores.std(axis=0) + 1e-30)
    return [scores, unit_rows(scores), half, unit_rows(half)]


def neighbour_graph(scores: Array) -> sparse.csr_array:
    """Return the symmetric graph that joins each row to its nearest, itself among them."""
    n = len(scores)
    degree = min(NEIGHBOURS, max(n // 3, 2))
    # Half the squared distance, less a term that is constant along each row.
    halves = np.vecdot(scores, scores) / 2
    distances = np.c_[scores, np.ones(n, scores.dtype)] @ np.r_[-scores.T, [halves]]
    near = np.argpartition(distances, degree - 1)[:, :degree]
    graph = sparse.csr_array(
        (np.ones(near.size, np.float32), near.ravel(), degree * np.arange(n + 1)), (n, n)
    )
    return graph + graph.T


def spectral_scores(graph: sparse.csr_array, count: int) -> Array:
    """Return the leading eigenvectors of D^(−½)·graph·D^(−½), where D holds the degrees."""
    n = graph.shape[0]
    # A little more than the degree, so that a tiny island does not count as much as a cluster.
    scale = (graph.sum(axis=1) + 0.4) ** -0.5
    normalised = (graph * scale * scale[:, None]).tocsr()
    if n <= max(LANCZOS_ROWS, 2 * count):
        vectors = eigh(normalised.toarray(), subset_by_index=(n - count, n - 1))[1]
    else:
        vectors = eigsh(
            normalised, count, which="LA", v0=np.cos(np.arange(n, dtype=np.float32)), tol=1e-3
        )[1]
    return vectors[:, ::-1]


class PlainPartitions:
    """k-means and spectral clustering, on each of the `forms` of each projection's scores."""

    def __init__(self, projections: list[Array]) -> None:
        every = [form for scores in projections for form in forms(scores)]
        self.trees = [WardTree(scores) for scores in every]
        self.graphs = [neighbour_graph(scores) for scores in every]
        self._vectors: list[Array] = []
        self._found: dict[int, list[Array]] = {}

    def joint_graph(self) -> sparse.csr_array:
        """Return the sum, over the projections, of the graph of the last of the `forms`."""
        return sum(self.graphs[FORMS - 1 :: FORMS])

    def around(self, k: int) -> list[Array]:
        """Return the partitions into K clusters, and into 2K + 1 if there are rows enough.

        The finer ones tell which rows belong together where K clusters would force a merger.
        """
        counts = [2 * k + 1, k] if 4 * k + 2 <= len(self.trees[0].scores) else [k]
        return [labels for count in counts for labels in self._into(count)][::-1]

    def _into(self, k: int) -> list[Array]:
        if k not in self._found:
            spectral = [k_means(unit_rows(vectors[:, :k]), k) for vectors in self._spectra(k)]
            self._found[k] = [tree.k_means(k) for tree in self.trees] + spectral
        return self._found[k]

    def _spectra(self, count: int) -> list[Array]:
        """Return at least so many eigenvectors of each graph; twice as many as before, if more."""
        have = self._vectors[0].shape[1] if self._vectors else 0
        if have < count:
            count = min(max(count, 2 * have), len(self.trees[0].scores))
            self._vectors = [spectral_scores(graph, count) for graph in self.graphs]
        return self._vectors


def consensus(partitions: list[Array], k: int, max_iter: int) -> Lloyd:
    """Seek the K clusters that minimise Σₘ‖P − Pₘ‖², the distance to all the `partitions`.

    A partition's P is the n × n matrix that averages within its clusters. The sum is k-means'
    objective on all memberships side by side, each column scaled to length 1. That has two starts:
    k-means on their first K singular vectors, which solve the problem's relaxation; and the nearest
    of the partitions, since the relaxation blends two splits that are equally strong.
    """
    stacked = np.hstack([one_hot(labels) for labels in partitions])
    stacked /= np.sqrt(stacked.sum(axis=0))

    def closeness(labels: Array) -> float:
        """Return Σₘ tr(P·Pₘ), which falls as the distance grows."""
        members = one_hot(labels)
        return float(((members.T @ stacked) ** 2).sum(axis=1) @ (1 / members.sum(axis=0)))

    relaxed = k_means(stacked @ principal_axes(stacked, k).T, k)
    nearest = max((labels for labels in partitions if labels.max() < k), key=closeness)
    runs = [lloyd(stacked, start, max_iter) for start in (relaxed, nearest)]
    return max(runs, key=lambda run: closeness(run.labels))
