"""The paper's entropy as a last step of the clusterer, for the ablation to show what it buys.

Each function stands in for `entclust.cluster.rule.discriminant`.
"""

from unittest.mock import patch

import numpy as np
from scipy.spatial.distance import cdist

from entclust.cluster.partitions import cluster_means
from entclust.cluster.rule import Discriminant, discriminant, times_precision
from entclust.model.losses import X1
from entclust.solvers.criteria import softmax_entropy
from entclust.solvers.penalty import SparseBall, norm
from entclust.solvers.proximal import descend
from entclust.tables.working import WorkingCopy

Array = np.ndarray


def _whitened(table: WorkingCopy, features: Array, members: Array) -> tuple[Array, Array]:
    """Return the features times Σ^(−½), for the rule's own model of Σ, and that matrix."""
    values, m = table.take(features), len(features)
    noise = values - members @ cluster_means(values, members)
    factors = m if m <= 50 else 3 * members.shape[1] + 5
    precision = times_precision(np.eye(m), noise, table.ties[features] / 3, factors)
    sizes, axes = np.linalg.eigh(precision)
    root = axes * np.sqrt(np.maximum(sizes, 0)) @ axes.T
    return values @ root, root


def _minimise_entropy(white: Array, members: Array, penalised: bool) -> Array:
    """Descend from the cluster means, with the boundaries held midway between them.

    The radius gives neighbouring clusters a margin near x₁, where the estimator is most efficient.
    λ is the noise in one entry of the gradient, or 0.
    """
    means = cluster_means(white, members)
    k, centre = len(means), means.mean(axis=0)
    means -= centre
    nearest = np.median(np.sort(cdist(means, means, "sqeuclidean"))[:, 1])
    scale = 2 * (X1 + 2 * np.log(k - 1)) / max(nearest, 1e-2)
    criterion = softmax_entropy(-scale * np.vecdot(means, means) / 2)
    X, start = white - centre, scale * means.T
    penalty = SparseBall(penalised * norm(criterion(X @ start)[1]), norm(start) or 1.0)
    return descend(X, criterion, penalty, start, len(X) ** -0.5, 500).coef


def with_descent(table: WorkingCopy, features: Array, members: Array, means: Array) -> Discriminant:
    """Score the rows along the directions of least entropy."""
    white, root = _whitened(table, features, members)
    coef = _minimise_entropy(white, members, penalised=False)
    loadings = (coef[:, 1:] - coef[:, :1]).T @ root
    with patch("entclust.cluster.rule.times_precision", lambda *_: loadings):
        return discriminant(table, features, members, means)


def with_penalty(table: WorkingCopy, features: Array, members: Array, means: Array) -> Discriminant:
    """Keep the features that survive the penalised descent."""
    white, _ = _whitened(table, features, members)
    kept = _minimise_entropy(white, members, penalised=True).any(axis=1)
    return discriminant(table, features[kept] if kept.any() else features, members, means)


def with_threshold(
    table: WorkingCopy, features: Array, members: Array, means: Array
) -> Discriminant:
    """Keep, with no descent, the features whose whitened means survive a soft threshold.

    It is two deviations of those means, over clusters of equal size.
    """
    white, _ = _whitened(table, features, members)
    (n, k), centres = members.shape, cluster_means(white, members)
    kept = centres.std(axis=0) > 2 * np.sqrt((k - 1) / n)
    return discriminant(table, features[kept] if kept.any() else features, members, means)
