"""The number of clusters, for ``n_clusters="auto"``."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.metrics import silhouette_score

from entclust._checks import Array
from entclust._linalg import spaced, unit_rows
from entclust.cluster import constants as c
from entclust.cluster.candidates import Candidate

MOST_CLUSTERS = 30
LADDER = (2, 3, 4, 5, 6, 8, 11, 15, 20, 26, MOST_CLUSTERS + 1)
FEW = 6  # every K up to this is tried

Ranked = Callable[[int], list[Candidate]]  # the contenders at some K, the chosen one first


def count_clusters(ranked: Ranked, n: int, d: int) -> pd.DataFrame:
    """Score the best candidate at several K, and mark one K as "chosen"; none if nothing dips.

    K is at least the largest count at which every link has a decisive dip. Of that count and the
    larger ones that have as many dips, the one with the best silhouette wins.
    """
    narrow = d <= c.WIDE
    tried = _climb(ranked, min(MOST_CLUSTERS + 1, max(n // 3, 2)), narrow)
    best = {k: ranked(k)[0] for k in tried}
    views = best[tried[-1]].views.principal(max(FEW - 1, *map(_dips, best.values())))
    space = np.hstack([unit_rows(view.scores) for view in views])
    table = pd.DataFrame([_scores(best[k], space) for k in tried], pd.Index(tried, name="K"))
    least = max((k for k in tried if best[k].decisive), default=0)
    # In few dimensions, halving a cloud can raise the silhouette, so a larger K must add a dip.
    finer = (table.index > least) & (table["dips"] >= least - 1 + narrow)
    chosen = table["silhouette"][finer | (table.index == least)].idxmax()
    anywhere = (each.links.max() > np.log(len(tried)) for k in tried for each in ranked(k))
    return table.assign(chosen=(_dips(best[2]) > 0 or any(anywhere)) & (table.index == chosen))


def _climb(ranked: Ranked, most: int, narrow: bool) -> list[int]:
    """Return the values of K to compare: up the ladder, well past the groups that dips part."""
    tried, groups = set[int](), 1
    for k in np.unique(np.minimum(LADDER, most)).tolist():
        # Many clusters in a row show no dip until K comes near their number.
        if k > max(2 * groups + 4, 3 * groups, narrow * MOST_CLUSTERS / 2):
            break
        tried.add(k)
        groups = max(groups, *(_dips(each) + 1 for each in ranked(k)))
    while 1 < groups <= most:
        tried.add(groups)
        if ranked(groups)[0].links.min() <= 0:
            break
        groups += 1
    return sorted(tried)


def _dips(candidate: Candidate) -> int:
    return int(np.count_nonzero(candidate.links > 0))


def _scores(candidate: Candidate, space: Array) -> dict[str, float]:
    some = spaced(np.argsort(candidate.labels, kind="stable"), c.TREE_ROWS)
    labels = candidate.labels[some]
    defined = 1 < len(set(labels)) < len(some)
    return {
        "dips": _dips(candidate),
        "evidence": candidate.links.max(),
        "weakest link": candidate.links.min(),
        "silhouette": silhouette_score(space[some], labels) if defined else 0.0,
    }
