"""The rotation test: could these scores come from one Gaussian cloud?

If the rows of a table are Gaussian, of any mean and covariance, then turning its n rows by an
orthogonal matrix that fixes their mean changes neither its law nor XᵀX. Loadings that come from
XᵀX stay as they are, so the scores S are as likely as Q·root(SᵀS), for a uniformly random centred
frame Q. Ranking any statistic of S among such replicates gives an exact p-value, at any n and d.

References
----------
This is Langsrud's rotation test, with the share of variance within k-means clusters as statistic.
"""

from collections.abc import Sequence

import numpy as np

from entclust._checks import Array
from entclust._linalg import spaced

COUNTS = (2, 3, 6)  # of k-means clusters
TESTED_ROWS = 500  # a subset of Gaussian rows is Gaussian, so the test stays exact
K_MEANS_STEPS = 5  # the statistic need not converge: every replicate gets the same steps


def rotated(scores: Array, replicates: int) -> Array:
    """Return the centred scores (n, q) and random rotations of them, shape (1 + replicates, q, n).

    The frames are one fixed draw, so that no seed decides a close case. The level is exact on
    average over such draws.
    """
    centred = scores - scores.mean(axis=0)
    n = len(centred)
    _, sizes, axes = np.linalg.svd(centred, full_matrices=False)
    root = (sizes[:, None] * axes)[: n - 1]
    noise = np.random.default_rng(0).standard_normal((replicates, n, len(root)), np.float32)
    frames = np.linalg.qr(noise - noise.mean(axis=1, keepdims=True))[0]
    return np.concatenate([centred.T[None], root.T @ frames.mT])


def clustering_index(samples: Array, k: int) -> Array:
    """Return −log(share of variance within K clusters), for each centred sample of shape (q, n).

    The clusters are a few steps of k-means from equal slices along the first score.
    """
    n = samples.shape[-1]
    ranks = samples[:, :1].argsort().argsort()
    members = (ranks * k // n == np.arange(k)[:, None]).astype(np.float32)
    for _ in range(K_MEANS_STEPS):
        sizes = members.sum(axis=-1, keepdims=True) + 1e-9
        means = members @ samples.mT / sizes
        closeness = means @ samples - (means**2).sum(axis=-1, keepdims=True) / 2
        members = (closeness == closeness.max(axis=1, keepdims=True)).astype(np.float32)
    between = (sizes * means**2).sum(axis=(1, 2))
    total = (samples**2).sum(axis=(1, 2)) + 1e-30
    return -np.log(np.maximum(1 - between / total, 1e-6))


def p_value(projections: list[Array], replicates: int, counts: Sequence[int] = COUNTS) -> float:
    """Return the share of the rotations, the sample among them, whose statistic is as large.

    The statistic is the largest standardised `clustering_index`, over the `projections` of the
    same rows and over the `counts` k, each on the first k + 2 scores. Every replicate makes that
    choice anew, so the p-value allows for it.
    """
    leading = [spaced(scores, TESTED_ROWS)[:, : max(counts) + 2] for scores in projections]
    ends = np.cumsum([scores.shape[1] for scores in leading])
    samples = np.split(rotated(np.hstack(leading), replicates), ends[:-1], axis=1)
    counts = [k for k in counts if k == 2 or 2 * k <= len(leading[0])]
    indices = np.array([clustering_index(each[:, : k + 2], k) for each in samples for k in counts])
    centred = indices - indices.mean(axis=1, keepdims=True)
    statistic = (centred / (centred.std(axis=1, keepdims=True) + 1e-6)).max(axis=0)
    return float(np.mean(statistic >= statistic[0]))
