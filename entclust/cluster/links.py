"""Step 3. Test a partition: seek a dip on each link between neighbouring clusters."""

from itertools import chain

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

from entclust._checks import Array
from entclust.cluster import constants as c
from entclust.cluster.bimodality import dip_statistic
from entclust.cluster.mixture import cluster_means, one_hot
from entclust.cluster.views import View, Views
from entclust.tables.clean import OUTLIERS


def link_evidence(labels: Array, views: Views, curved: bool = True) -> Array:
    """Return the evidence of a dip, in nats past the critical value, on K − 1 links.

    The links join all clusters where they are least separated, so a dip on one has no way round.
    Without `curved`, a dip counts even if a bend could explain it.
    """
    members = one_hot(labels)
    if (k := members.shape[1]) == 1:
        return np.array([-c.CRITICAL])
    families, ties = views.tested(k), views.sample.ties
    lengths = np.max([separations(view, members, ties) for view in chain(*families)], axis=0)
    pairs = np.transpose(minimum_spanning_tree(np.triu(lengths + 1, 1)).nonzero())
    nats = [
        [_test_link(views, family, members, pair, curved) for family in families] for pair in pairs
    ]
    return np.max(nats, axis=1) - c.CRITICAL - np.log(k - 1)


def separations(view: View, members: Array, ties: Array) -> Array:
    """Return, for each pair of clusters, the distance of their means over their spread along it."""
    means = cluster_means(view.scores, members)
    towards = (view.scores - members @ means) @ means.T
    variances = cluster_means((towards - np.vecdot(towards, members)[:, None]) ** 2, members)
    variances += squareform(pdist(means @ view.loadings * ties**0.5, "sqeuclidean"))
    spreads = np.sqrt(variances + variances.T) + 1e-3 * view.scores.var() + 1e-30
    return squareform(pdist(means, "sqeuclidean")) / spreads


def _most_promising(family: list[View], own: Array, sides: Array) -> tuple[View, int]:
    """Return the view, and the number q of its scores, that best separate two clusters."""
    promise = []
    for view in family:
        low, high = cluster_means(view.scores[own], sides)
        apart = np.cumsum((high - low) ** 2) + 1e-30
        within = np.cumsum((view.scores[own] - sides @ [low, high]) * (high - low), axis=1)
        ratio = apart / (within.std(axis=0) + 1e-3 * apart)
        promise.append(sides.sum(axis=0).min() * np.log(ratio) - view.corrections)
    best = np.argmax([each.max() for each in promise])
    return family[best], promise[best].argmax() + 1


def _test_link(
    views: Views, family: list[View], members: Array, pair: Array, curved: bool
) -> float:
    """Return the corrected statistic along the line through the means of a `pair` of clusters."""
    n, own, upper = len(members), members[:, pair].sum(axis=1) > 0, members[:, pair[1]] > 0
    view, q = _most_promising(family, own, members[own][:, pair])
    centres = cluster_means(view.scores, members)
    axis = (centres[pair[1]] - centres[pair[0]])[:q]
    squares = (axis @ view.loadings[:q]) ** 2
    # Gaps pull a row towards the middle. That is undone, or the row left out if little is known.
    gaps = views.sample.gaps
    known = np.ones(n) if gaps is None else 1 - gaps @ squares / (squares.sum() + 1e-30)
    informed = known > known.mean() / 2
    if members[informed][:, pair].sum(axis=0).min() <= max(OUTLIERS * n**0.5, 1):
        return 0.0
    along = view.scores[:, :q] @ axis / np.where(informed, known, 1)
    near, own = informed & ~own & cylinder(view.scores, centres, own, pair), informed & own
    others = along[near & (along[own].min() <= along) & (along <= along[own].max())]
    sides = np.r_[upper[own], others > centres[pair, :q].mean(axis=0) @ axis]
    blur = tie_blur(squares, views.sample.ties)
    nats = dip_statistic(
        np.r_[along[own], others], sides, views.whole.scores[own, : None if curved else 1], blur
    )
    return nats * (1 - len(views.sample.effects) / n) - view.corrections[q - 1]


def tie_blur(squares: Array, ties: Array) -> float:
    """Return how much to smooth scores with these squared loadings, before seeking a dip.

    A column of repeated values must not make a dip alone; a category may fill two columns.
    """
    tied = squares * ties
    return 2 * np.sqrt(tied.max() * tied.sum() / (squares.sum() + 1e-30))


def cylinder(scores: Array, means: Array, own: Array, pair: Array) -> Array:
    """Mark the rows as near to the line through two means as most of those clusters' own.

    Their own rows alone would not do: two cells of one cloud narrow where they touch, like a dip.
    """
    apart = np.r_[means[pair[1:]], np.delete(means, pair, axis=0)] - means[pair[0]]
    across = (((scores - means[pair[0]]) @ np.linalg.qr(apart.T)[0][:, 1:]) ** 2).sum(axis=1)
    return across <= np.sort(across[own])[3 * own.sum() // 4]
