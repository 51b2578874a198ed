"""Plain ways to partition rows from a few scores: Ward, Lloyd, and a Gaussian mixture."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import pdist
from scipy.special import logsumexp, softmax

from entclust._checks import Array
from entclust._linalg import residuals, spaced
from entclust.cluster import constants as c


def one_hot(labels: Array) -> Array:
    """Return the memberships, with a column for each label in use."""
    return (labels[:, None] == np.flatnonzero(np.bincount(labels))).astype(np.float32)


def cluster_means(scores: Array, membership: Array) -> Array:
    """Return the mean scores, with a row for each cluster."""
    return membership.T @ scores / (membership.sum(axis=0)[:, None] + 1e-9)


def nearest(scores: Array, means: Array) -> Array:
    """Label each row by its nearest mean."""
    return (scores @ means.T - np.vecdot(means, means) / 2).argmax(axis=1)


def lloyd(scores: Array, labels: Array) -> Array:
    """Take k-means steps from a partition, and stop short of emptying a cluster."""
    for _ in range(c.STEPS):
        means = cluster_means(scores, one_hot(labels))
        moved = nearest(scores, means)
        if (moved == labels).all() or not np.bincount(moved, minlength=len(means)).all():
            break
        labels = moved
    return labels


def ward_cuts(scores: Array, counts: list[int]) -> list[Array]:
    """Cut Ward's tree into each number of clusters, and refine by `lloyd`.

    The tree of a long table is grown on rows evenly spaced along the first score.
    """
    some = scores[spaced(np.argsort(scores[:, 0]), max(c.TREE_ROWS, 2 * max(counts)))]
    tree = ward(pdist(some))
    heights = np.r_[0, tree[:, 2]][np.maximum(len(some) - np.array(counts), 0)]
    cuts = (cluster_means(some, one_hot(fcluster(tree, height, "distance"))) for height in heights)
    return [lloyd(scores, nearest(scores, means)) for means in cuts]


class Mixture:
    """Gaussians of one covariance Σ, fitted to centred scores and memberships; `blur` adds to Σ."""

    def __init__(self, scores: Array, membership: Array, blur: Array | float = 0) -> None:
        scores = scores.astype(float)
        means, shares = cluster_means(scores, membership), membership.mean(axis=0) + 1e-12
        self.means = means
        self.total = scores.T @ scores / len(scores) + blur
        self.total += np.diag(1e-5 * np.diag(self.total) + 1e-30)
        self.within = self.total - (means.T * shares) @ means
        self.slopes = np.linalg.solve(self.within, means.T)
        self.offsets = np.log(shares) - np.vecdot(means, self.slopes.T) / 2

    def logits(self, scores: Array) -> Array:
        """Return tᵀΣ⁻¹μₖ − μₖᵀΣ⁻¹μₖ/2 + log πₖ for each row t and cluster k."""
        return scores @ self.slopes + self.offsets

    def adjusted(self, scores: Array, design: Array) -> Array:
        """Return new scores less the effects of a constant and a `design`, as fitted by EM."""
        adjusted = residuals(scores, design)
        for _ in range(c.STEPS):
            expected = softmax(self.logits(adjusted), axis=1) @ self.means
            adjusted = expected + residuals(scores - expected, design)
        return adjusted

    def gain(self, scores: Array) -> Array:
        """Return each row's log-likelihood, less that under one Gaussian of the same covariance."""

        def log_density(covariance: Array) -> Array:
            squares = np.vecdot(scores, np.linalg.solve(covariance, scores.T).T)
            return -(squares + np.linalg.slogdet(covariance)[1]) / 2

        ratios = logsumexp(self.logits(scores), axis=1)
        return ratios + log_density(self.within) - log_density(self.total)


def mixture_steps(scores: Array, membership: Array, steps: int = c.STEPS) -> Array:
    """Take EM steps for that mixture, and stop short of emptying a cluster."""
    for _ in range(steps):
        moved = softmax(Mixture(scores, membership).logits(scores), axis=1)
        if not np.bincount(moved.argmax(axis=1), minlength=moved.shape[1]).all():
            break
        membership = moved
    return membership


def agreement(partitions: list[Array]) -> Array:
    """Return the adjusted Rand index of every pair of partitions, from one product."""
    members, n = [one_hot(labels) for labels in partitions], len(partitions[0])
    stacked, starts = np.hstack(members), np.cumsum([0] + [m.shape[1] for m in members[:-1]])
    overlaps = (stacked.T @ stacked).astype(float) ** 2
    pairs = np.add.reduceat(np.add.reduceat(overlaps, starts), starts, axis=1) - n
    own = np.diag(pairs)
    chance, most = np.outer(own, own) / (n * (n - 1)), np.add.outer(own, own) / 2
    return np.divide(pairs - chance, most - chance, np.ones_like(pairs), where=most > chance)
