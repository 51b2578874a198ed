"""The number of clusters, for ``n_clusters="auto"``."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from entclust._checks import Array
from entclust.cluster.bimodality import CRITICAL
from entclust.cluster.rotation import p_value
from entclust.cluster.search import SURELY_NOT_GAUSSIAN, Candidate, Search

MOST_CLUSTERS = 30
COARSE_COUNTS = (2, 3, 4, 5, 6, 8, 11, 15, 20, 26, MOST_CLUSTERS + 1)
ALWAYS_TRIED = 8  # the coarse counts up to here, and twice as far in a narrow table
RESOLUTION = 0.75  # of the modularity; at 1 it would halve any large cloud
LEVEL = 0.05  # of the rotation test, for more than one cluster
LINK_REPLICATES = 19  # a link is distinct if it beats all its rotations, at a level of 5%


def modularity(graph: sparse.csr_array, members: Array) -> float:
    """Return Σₖ [cluster k's share of the edges − `RESOLUTION`·(its share of their ends)²]."""
    shares = members.T @ (graph @ members) / graph.sum()
    return float(np.trace(shares) - RESOLUTION * (shares.sum(axis=0) ** 2).sum())


def distinct_links(candidate: Candidate) -> int:
    """Count the links that have a dip, or whose two clusters are not one Gaussian cloud."""
    count = 0
    for link, evidence in zip(candidate.links, candidate.evidence, strict=False):
        own = candidate.scores[candidate.members[:, link].any(axis=1)]
        count += evidence > 0 or p_value([own], LINK_REPLICATES, [2]) <= LEVEL
    return count


def score_candidate(candidate: Candidate, k: int, graph: sparse.csr_array) -> dict[str, float]:
    """Return a row of `clusters_by_k_`, with the criterion √agreement · modularity · distinct.

    The last factor is the share of links that are distinct, plus 0.01 so that it is never 0.
    """
    agreement, quality = max(candidate.agreement, 0), modularity(graph, candidate.members)
    distinct = distinct_links(candidate) / (k - 1)
    return {
        "dips": np.count_nonzero(candidate.evidence > 0),
        "evidence": candidate.evidence.max(),
        "weakest link": candidate.evidence.min() if candidate.k == k else -CRITICAL,
        "agreement": agreement,
        "modularity": quality,
        "distinct": distinct,
        "criterion": agreement**0.5 * quality * (distinct + 0.01),
    }


def best_count(table: pd.DataFrame) -> int:
    """Return the K of the highest criterion, among those that keep every clear gap.

    If K clusters are all apart, a candidate needs K − 1 dips. Among equals the deepest dips win.
    """
    gaps = max(table["dips"][table["weakest link"] > CRITICAL], default=0)
    allowed = table[table["dips"] >= gaps]
    return allowed.sort_values(["criterion", "weakest link"]).index[-1]


def count_clusters(search: Search, announce: Callable[[str], None]) -> pd.DataFrame:
    """Score the chosen candidate at several K, and mark the best; none for one Gaussian cloud.

    K rises in coarse steps until it is well past the best so far, and is then refined by ones.
    """
    most = min(MOST_CLUSTERS + 1, max(len(search.sample.values) // 3, 2))
    graph = search.plain.joint_graph()
    gaussian = search.p_value > SURELY_NOT_GAUSSIAN
    rows: dict[int, dict[str, float]] = {}

    def table() -> pd.DataFrame:
        return pd.DataFrame.from_dict(rows, "index").sort_index().rename_axis("K")

    def score(k: int) -> None:
        announce(f"trying K = {k}")
        rows[k] = score_candidate(search.choose(k), k, graph)
        rows[k]["criterion"] *= not gaussian  # all agree on how to cut a long Gaussian cloud

    # Many clusters in a row, which few columns allow, show nothing until K comes near their number.
    always = ALWAYS_TRIED * (2 if search.narrow else 1)
    coarse = np.unique(np.minimum(COARSE_COUNTS, most)).tolist()
    for k in reversed([k for k in coarse if k <= always]):  # the largest needs most eigenvectors
        score(k)
    for k in coarse:
        if always < k <= 1.5 * _reach(table()) + 2:
            score(k)
    while untried := _next_to_best(table(), most):
        score(untried[0])
    scores = table()
    has_dip = scores.loc[2, "evidence"] > 0 or scores["evidence"].max() > np.log(len(scores))
    several = has_dip or search.p_value <= LEVEL
    return scores.assign(chosen=several & (scores.index == best_count(scores)))


def _reach(table: pd.DataFrame) -> int:
    """Return the best K, or the number of groups that dips part, if that is more."""
    return max(best_count(table), table["dips"].max() + 1)


def _next_to_best(table: pd.DataFrame, most: int) -> list[int]:
    best = best_count(table)
    wanted = table["dips"].max() + 1, best + 1, best - 1
    return [int(k) for k in wanted if 2 <= k <= most and k not in table.index]
