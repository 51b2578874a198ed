"""A mixture of Gaussians with one covariance, on a few scores."""

import numpy as np
from scipy.special import logsumexp, softmax

from entclust._checks import Array
from entclust._linalg import residuals
from entclust.cluster.partitions import cluster_means

EM_STEPS = 8  # enough to refine a start from k-means


class Mixture:
    """Gaussians of one covariance Σ, fitted to centred scores and memberships; `blur` adds to Σ."""

    def __init__(self, scores: Array, members: Array, blur: Array | float = 0) -> None:
        scores, shares = scores.astype(float), members.mean(axis=0) + 1e-12
        self.means = cluster_means(scores, members)
        self.total = scores.T @ scores / len(scores) + blur
        self.total += np.diag(1e-5 * np.diag(self.total) + 1e-30)
        self.within = self.total - (self.means.T * shares) @ self.means
        self.slopes = np.linalg.solve(self.within, self.means.T)
        self.offsets = np.log(shares) - np.vecdot(self.means, self.slopes.T) / 2

    def logits(self, scores: Array) -> Array:
        """Return tᵀΣ⁻¹μₖ − μₖᵀΣ⁻¹μₖ/2 + log πₖ for each row t and cluster k."""
        return scores @ self.slopes + self.offsets

    def adjusted(self, scores: Array, design: Array) -> Array:
        """Return new scores less the effects of a constant and a `design`, as fitted by EM."""
        adjusted = residuals(scores, design)
        for _ in range(EM_STEPS):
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


def mixture_steps(scores: Array, members: Array, steps: int = EM_STEPS) -> Array:
    """Take EM steps for that mixture, and stop short of emptying a cluster."""
    for _ in range(steps):
        moved = softmax(Mixture(scores, members).logits(scores), axis=1)
        if not np.bincount(moved.argmax(axis=1), minlength=moved.shape[1]).all():
            break
        members = moved
    return members
