"""Partitions of rows from a few scores: k-means, its start from Ward's tree, and agreement."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import pdist

from entclust._checks import Array
from entclust._linalg import spaced

TREE_ROWS = 400  # on which Ward's tree is grown, since it takes quadratic time
LLOYD_STEPS = 8  # enough to refine a start as good as Ward's


def one_hot(labels: Array) -> Array:
    """Return the memberships, shape (n, K), with a column for each label in use."""
    return (labels[:, None] == np.flatnonzero(np.bincount(labels))).astype(np.float32)


def cluster_means(scores: Array, members: Array) -> Array:
    """Return the mean scores, with a row for each cluster."""
    return members.T @ scores / (members.sum(axis=0)[:, None] + 1e-9)


def nearest(scores: Array, means: Array) -> Array:
    """Label each row by its nearest mean."""
    return (scores @ means.T - np.vecdot(means, means) / 2).argmax(axis=1)


class Lloyd(NamedTuple):
    """The labels after some steps of k-means, and whether more steps would leave them so."""

    labels: Array
    n_iter: int
    converged: bool


def lloyd(scores: Array, labels: Array, max_iter: int = LLOYD_STEPS) -> Lloyd:
    """Lower Σᵢ‖tᵢ − its cluster's mean‖² from a partition; stop short of emptying a cluster."""
    for step in range(1, max_iter + 1):
        means = cluster_means(scores, one_hot(labels))
        moved = nearest(scores, means)
        empties = not np.bincount(moved, minlength=len(means)).all()
        if empties or np.array_equal(moved, labels):
            return Lloyd(labels, step, True)
        labels = moved
    return Lloyd(labels, max_iter, False)


class WardTree:
    """Ward's tree of some scores, which starts k-means at any number of clusters without a seed.

    For many rows, it is grown on some that are evenly spaced along the first score.
    """

    def __init__(self, scores: Array) -> None:
        self.scores = scores
        self.leaves = scores[spaced(np.argsort(scores[:, 0]), TREE_ROWS)]
        self.merges = ward(pdist(self.leaves))

    def k_means(self, k: int) -> Array:
        """Cut the tree into at most K clusters, and refine them by `lloyd`."""
        cut = fcluster(self.merges, self._height(k), "distance")
        means = cluster_means(self.leaves, one_hot(cut))
        return lloyd(self.scores, nearest(self.scores, means)).labels

    def _height(self, k: int) -> float:
        merged = len(self.leaves) - k
        return self.merges[merged - 1, 2] if merged > 0 else 0.0


def k_means(scores: Array, k: int) -> Array:
    """Return the labels of k-means, started from Ward's tree."""
    return WardTree(scores).k_means(k)


def agreement(first: list[Array], second: list[Array]) -> Array:
    """Return the adjusted Rand index of each `first` partition with each `second`, in one product.

    The index is (P − E)/((A + B)/2 − E), where A and B count the pairs of rows that each partition
    puts together, P those that both do, and E = AB/(all pairs).
    """
    n = len(first[0])
    (rows, row_starts), (columns, column_starts) = _stacked(first), _stacked(second)
    overlaps = (rows.T @ columns).astype(float) ** 2
    both = np.add.reduceat(np.add.reduceat(overlaps, row_starts), column_starts, axis=1) - n
    a, b = ([(np.bincount(p) ** 2).sum() - n for p in side] for side in (first, second))
    chance, most = np.outer(a, b) / (n * (n - 1)), np.add.outer(a, b) / 2
    return np.divide(both - chance, most - chance, np.ones_like(both), where=most > chance)


def _stacked(partitions: list[Array]) -> tuple[Array, Array]:
    """Return all memberships side by side, and the column at which each partition starts."""
    members = [one_hot(labels) for labels in partitions]
    widths = [each.shape[1] for each in members]
    return np.hstack(members), np.cumsum([0, *widths[:-1]])
