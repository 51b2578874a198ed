"""Test a partition: join neighbouring clusters by links, and seek a dip on each."""

from itertools import chain

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

from entclust._checks import Array
from entclust.cluster.bimodality import CRITICAL, bimodality
from entclust.cluster.partitions import cluster_means
from entclust.cluster.projections import Projection
from entclust.tables.clean import most_outliers
from entclust.tables.sample import Sample


def spanning_links(distances: Array) -> Array:
    """Return the K − 1 pairs of clusters that join them all over the least total distance."""
    return np.transpose(minimum_spanning_tree(np.triu(distances + 1, 1)).nonzero())


def separations(scores: Array, members: Array, blur: Array | float = 0) -> Array:
    """Return, for each pair of clusters, the distance of their means over their spread along it.

    That is ‖δ‖²/√(δᵀΣₐδ + δᵀΣᵦδ + 2·blur), where δ is the difference of the means.
    """
    means = cluster_means(scores, members)
    towards = (scores - members @ means) @ means.T
    along = towards - np.vecdot(towards, members)[:, None]
    variances = cluster_means(along**2, members) + blur
    spreads = np.sqrt(variances + variances.T) + 1e-3 * scores.var() + 1e-30
    return squareform(pdist(means, "sqeuclidean")) / spreads


def find_links(members: Array, families: list[list[Projection]], ties: Array) -> Array:
    """Link the clusters where they are least separated, so that a dip on a link has no way round.

    Each pair is judged in the projection that parts it best, with tied columns counting as noise.
    """
    distances = []
    for projection in chain(*families):
        means = cluster_means(projection.scores, members) @ projection.loadings
        tied = squareform(pdist(means * ties**0.5, "sqeuclidean"))
        distances.append(separations(projection.scores, members, tied))
    return spanning_links(np.max(distances, axis=0))


def link_evidence(
    members: Array,
    links: Array,
    families: list[list[Projection]],
    sample: Sample,
    context: Array | None,
) -> Array:
    """Return, for each link, by how many nats its `bimodality` passes the critical value.

    Each family of projections offers its best for the link, and the larger statistic counts. The
    multiplicity corrections are that projection's, and log(K − 1) for the links. Given scores as
    `context`, a dip does not count if their curvature explains it.
    """
    residual_share = 1 - sample.design.shape[1] / len(members)
    nats = np.empty((len(links), len(families)))
    for (link, family), _ in np.ndenumerate(nats):
        projection, q = best_projection(families[family], members[:, links[link]])
        statistic = link_bimodality(projection, q, members, links[link], sample, context)
        nats[link, family] = residual_share * statistic - projection.corrections[q - 1]
    return nats.max(axis=1) - CRITICAL - np.log(len(links))


def best_projection(family: list[Projection], pair: Array) -> tuple[Projection, int]:
    """Return the projection, and the number q of its scores, that best part two clusters.

    `pair` holds their memberships. The measure is the smaller cluster's size times the logarithm
    of the distance of the means in deviations, less the multiplicity correction.
    """
    own = pair.any(axis=1)
    sides, gains = pair[own], []
    for projection in family:
        low, high = cluster_means(projection.scores[own], sides)
        apart = np.cumsum((high - low) ** 2) + 1e-30
        within = np.cumsum((projection.scores[own] - sides @ [low, high]) * (high - low), axis=1)
        ratio = apart / (within.std(axis=0) + 1e-3 * apart)
        gains.append(sides.sum(axis=0).min() * np.log(ratio) - projection.corrections)
    best = np.argmax([each.max() for each in gains])
    return family[best], gains[best].argmax() + 1


def link_bimodality(
    projection: Projection,
    q: int,
    members: Array,
    link: Array,
    sample: Sample,
    context: Array | None,
) -> float:
    """Return the `bimodality` along the line through two clusters' means, in the first q scores."""
    means = cluster_means(projection.scores, members)
    axis = (means[link[1]] - means[link[0]])[:q]
    squares = (axis @ projection.loadings[:q]) ** 2
    along, informed = undo_gaps(projection.scores[:, :q] @ axis, sample.gaps, squares)
    if members[informed][:, link].sum(axis=0).min() <= max(most_outliers(len(members)), 1):
        return 0.0
    in_pair = members[:, link].sum(axis=1) > 0
    own = informed & in_pair
    between = (along[own].min() <= along) & (along <= along[own].max())
    beside = informed & ~in_pair & between & near_the_line(projection.scores, means, in_pair, link)
    midpoint = means[link, :q].mean(axis=0) @ axis
    upper = np.r_[members[own, link[1]] > 0, along[beside] > midpoint]
    blur = tie_blur(squares, sample.ties)
    return bimodality(
        np.r_[along[own], along[beside]], upper, blur, None if context is None else context[own]
    )


def undo_gaps(scores: Array, gaps: Array | None, squares: Array) -> tuple[Array, Array]:
    """Divide each score by the share of its squared loadings that is known; mark the usable rows.

    Filled-in gaps pull a row towards the middle. One with under half the usual share is not used.
    """
    known = np.ones(len(scores)) if gaps is None else 1 - gaps @ squares / (squares.sum() + 1e-30)
    informed = known > known.mean() / 2
    return scores / np.where(informed, known, 1), informed


def tie_blur(squares: Array, ties: Array) -> float:
    """Return how much to smooth scores with these squared loadings, before seeking a dip.

    A column of repeated values must not make a dip alone; a category may fill two columns.
    """
    tied = squares * ties
    return 2 * np.sqrt(tied.max() * tied.sum() / (squares.sum() + 1e-30))


def near_the_line(scores: Array, means: Array, own: Array, link: Array) -> Array:
    """Mark the rows as near to the line through two means as three quarters of their `own`.

    Their own rows alone would not do: two cells of one cloud narrow where they touch, like a dip.
    Distance is measured in the directions of the other clusters.
    """
    apart = np.r_[means[link[1:]], np.delete(means, link, axis=0)] - means[link[0]]
    others = np.linalg.qr(apart.T)[0][:, 1:]
    across = (((scores - means[link[0]]) @ others) ** 2).sum(axis=1)
    return across <= np.sort(across[own])[3 * own.sum() // 4]
