"""How strongly each column tells the clusters of a partition apart, and how many to keep."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtri

from entclust._checks import Array
from entclust._linalg import residuals
from entclust.cluster import constants as c


def association(covariances: Callable[[Array], Array], members: Array, design: Array) -> Array:
    """Return about −n·log(1 − B), for each column's share B of variance between clusters.

    ``covariances(scores)`` gives those of some scores with every standardised column. Only what
    the covariates' `design` leaves of the memberships counts. On noise the result is χ² with
    K − 1 degrees of freedom.
    """
    n, k = members.shape
    contrasts, sizes, _ = np.linalg.svd(residuals(members.astype(float), design), False)
    standardised = n**0.5 * contrasts[:, sizes > 1e-3]
    between = (covariances(standardised.astype(np.float32)) ** 2).sum(axis=0)
    return -max(n - (k + 2) / 2, 1) * np.log1p(-np.minimum(between, 1 - 1 / n))


def count_significant(strengths: Array, k: int) -> int:
    """Return how many `strengths` pass Bonferroni's threshold."""
    level = chdtri(max(k - 1, 1), c.FALSE_FEATURES / max(len(strengths), c.WIDE))
    return int(np.count_nonzero(strengths > level))


def real_share(strengths: Array, k: int) -> Array:
    """Return, for each m, the share of the m largest `strengths` that noise's m would not reach."""
    d = len(strengths)
    ranks = np.unique(np.geomspace(1, d).astype(int))  # the χ² quantile is slow, and smooth
    chance = np.interp(np.arange(d) + 1, ranks, chdtri(max(k - 1, 1), ranks / (d + 1)))
    return np.maximum(1 - np.cumsum(chance) / (np.cumsum(strengths) + 1e-30), 1e-2)


def expected_separation(strengths: Array, n: int, k: int) -> Array:
    """Return, for each m, the squared separation of new rows on the m strongest features."""
    return np.cumsum(strengths) * real_share(strengths, k) ** 2 / (n * max(k - 1, 1))


def list_length(strengths: Array, n: int, k: int) -> tuple[int, bool]:
    """Return how many of the decreasing `strengths` to keep, and whether the signal is sparse.

    It is, if the features that noise would not match give half of the separation to be had.
    If not, features are added until the separation is ample or has nearly stopped growing.
    """
    count = min(max(count_significant(strengths, k), 1), c.SHORT_LIST * k)
    squared = expected_separation(strengths, n, k)
    wanted = min(c.FAITHFUL * squared.max(), c.AMPLE**2)
    if squared[count - 1] > wanted / 2:
        return count, True
    return max(int(np.argmax(squared >= wanted)) + 1, count), False
