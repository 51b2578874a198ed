"""How strongly each column tells the clusters of a partition apart, and which to list."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtri

from entclust._checks import Array
from entclust._linalg import residuals

FALSE_FEATURES = 0.1  # that Bonferroni's threshold lets through, in a table of 50 columns or more
SHORT_LIST = 25  # features a cluster, unless the signal is spread thinner
LONGEST_LIST = 500  # features, or twice the short list if that is more
AMPLE = 4.0  # deviations from each mean to the boundary, which need no more features
NEARLY_ALL = 0.95  # of the separation that all columns could give

Covariances = Callable[[Array], Array]  # of some scores (n, q) with every standardised column


def association(covariances: Covariances, members: Array, design: Array) -> Array:
    """Return about −n·log(1 − B), for each column's share B of variance between clusters.

    Only what the covariates' `design` leaves of the memberships counts. On noise the result is χ²
    with K − 1 degrees of freedom.
    """
    n, k = members.shape
    contrasts, sizes, _ = np.linalg.svd(residuals(members.astype(float), design), False)
    standardised = n**0.5 * contrasts[:, sizes > 1e-3]
    between = (covariances(standardised.astype(np.float32)) ** 2).sum(axis=0)
    return -max(n - (k + 2) / 2, 1) * np.log1p(-np.minimum(between, 1 - 1 / n))


def significant(strengths: Array, k: int) -> Array:
    """Mark the `association`s that pass Bonferroni's threshold."""
    return strengths > chdtri(max(k - 1, 1), FALSE_FEATURES / max(len(strengths), 50))


def real_share(strengths: Array, k: int) -> Array:
    """Return, for each m, the share of the m largest `strengths` that noise's m would not reach."""
    d = len(strengths)
    ranks = np.unique(np.geomspace(1, d).astype(int))  # the χ² quantile is slow, and smooth
    chance = np.interp(np.arange(d) + 1, ranks, chdtri(max(k - 1, 1), ranks / (d + 1)))
    return np.maximum(1 - np.cumsum(chance) / (np.cumsum(np.sort(strengths)[::-1]) + 1e-30), 1e-2)


def expected_separation(strengths: Array, n: int, k: int) -> Array:
    """Return, for each m, the squared separation of new rows on the m strongest features."""
    total = np.cumsum(np.sort(strengths)[::-1])
    return total * real_share(strengths, k) ** 2 / (n * max(k - 1, 1))


def explained_separation(strengths: Array, n: int, k: int) -> float:
    """Return the best `expected_separation`, in which `significant` columns count half again."""
    sure = strengths[significant(strengths, k)].sum() / (n * max(k - 1, 1))
    return float(expected_separation(strengths, n, k).max() + sure / 2)


def longest_list(k: int) -> int:
    """Return the most features that K clusters get, unless the user asks for more."""
    return max(LONGEST_LIST, 2 * SHORT_LIST * k)


def list_length(strengths: Array, n: int, k: int) -> int:
    """Return how many features to list.

    The `significant` ones do, up to a short list, if they give half the separation that is to be
    had. If not, the signal is spread thin, and the list grows until it has nearly all.
    """
    count = np.clip(np.count_nonzero(significant(strengths, k)), 1, SHORT_LIST * k)
    squared = expected_separation(strengths, n, k)
    wanted = min(NEARLY_ALL * squared.max(), AMPLE**2)
    if squared[count - 1] > wanted / 2:
        return int(count)
    return int(np.clip(np.argmax(squared >= wanted) + 1, count, longest_list(k)))


def in_turns(excess: Array, strengths: Array) -> Array:
    """Order the columns so that the clusters take turns to add the one that marks them best.

    `excess`, of shape (K, d), is the correlation of each membership with each column. The
    `significant` columns come first. Without turns, the most distant cluster would fill the list.
    """
    passed = significant(strengths, len(excess))
    ranks = np.argsort(np.argsort(np.where(passed, -excess, np.inf), kind="stable"))
    turn = np.where(passed & (len(excess) > 2), ranks.min(axis=0), len(strengths))
    return np.lexsort([-strengths, turn])
