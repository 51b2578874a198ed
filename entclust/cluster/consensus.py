"""Step 2. Cluster every view plainly, and find the partition that sums the results up."""

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.sparse.linalg import eigsh

from entclust._checks import Array
from entclust._linalg import unit_rows
from entclust.cluster import constants as c
from entclust.cluster.mixture import lloyd, one_hot, ward_cuts


def graph_scores(scores: Array, count: int) -> Array:
    """Return the leading eigenvectors of the normalised graph of nearest neighbours."""
    n = len(scores)
    degree = min(c.NEIGHBOURS, max(n // 3, 2))
    distances = np.vecdot(scores, scores) / 2 - scores @ scores.T
    near = np.argpartition(distances, degree - 1)[:, :degree]
    graph = sparse.csr_array((np.ones(near.size), near.ravel(), degree * np.arange(n + 1)), (n, n))
    graph = graph + graph.T
    # A little more than the degree, so that a tiny island does not count as much as a cluster.
    scale = (graph.sum(axis=1) + 0.4) ** -0.5
    graph = (graph * scale * scale[:, None]).tocsr()
    if n <= max(c.TREE_ROWS // 2, 2 * count):
        return eigh(graph.toarray(), subset_by_index=(n - count, n - 1))[1][:, ::-1]
    return eigsh(graph, count, which="LA", v0=np.cos(np.arange(n)), tol=1e-3)[1][:, ::-1]


def plain_partitions(scores: Array, k: int) -> list[Array]:
    """Return k-means and spectral partitions into K, K + 1 and 2K + 1 clusters."""
    counts = [k, *(count for count in (k + 1, 2 * k + 1) if 2 * count <= len(scores))]
    vectors = graph_scores(scores, counts[-1])
    spectral = [ward_cuts(unit_rows(vectors[:, :count]), [count])[0] for count in counts]
    return ward_cuts(scores, counts) + spectral


def consensus(partitions: list[Array], k: int) -> Array:
    """Return the K clusters nearest to all partitions: k-means on their scaled memberships.

    This maximises Σ tr(P·Pᵢ), where P is the projection that averages within clusters.
    """
    stacked = np.hstack([one_hot(labels) for labels in partitions])
    stacked /= np.sqrt(stacked.sum(axis=0))

    def fit(labels: Array) -> float:
        members = one_hot(labels)
        return float(((stacked.T @ members) ** 2 / members.sum(axis=0)).sum())

    starts = [labels for labels in partitions if labels.max() < k]
    return max((lloyd(stacked, labels) for labels in starts), key=fit)
