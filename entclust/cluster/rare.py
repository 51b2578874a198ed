"""Choose which rows of a long table to search, so that a rare, far group is among them."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import kmeans_plusplus

from entclust._checks import Array
from entclust.cluster.links import separations
from entclust.cluster.partitions import cluster_means, lloyd, nearest, one_hot

SEARCH_ROWS = 2000  # drawn evenly from a longer table
CELLS = 64  # into which k-means cuts it, to find its islands
CELL_ROWS = 50_000  # from which the cells are learnt
ISLAND_GAP = 4.0  # the `separations` above which cells do not touch; one cloud's have about 2
LEAST_ISLAND = 15  # rows; a smaller one is taken for outliers
ISLAND_ROWS = 100  # to which the draw from each island is topped up


def islands(scores: Array, rng: np.random.Generator) -> Array:
    """Label the rows by groups that are far apart: k-means cells, joined wherever they touch.

    k-means++ draws each centre in proportion to the squared distance from the others, so a far
    group gets one however small it is.
    """
    some = scores[rng.permutation(len(scores))[:CELL_ROWS]]
    seeds = kmeans_plusplus(some, CELLS, random_state=rng.integers(2**31))[0]
    members = one_hot(lloyd(some, nearest(some, seeds), max_iter=4).labels)
    _, island = connected_components(separations(some, members) < ISLAND_GAP, directed=False)
    return island[nearest(scores, cluster_means(some, members))]


def rows_to_search(scores: Array, rng: np.random.Generator) -> Array:
    """Draw rows evenly, and then more of each island that has few.

    Only whole islands are drawn more densely, so the density gets no dip that it did not have.
    """
    order, island = rng.permutation(len(scores)), islands(scores, rng)
    drawn = [order[:SEARCH_ROWS]]
    for each in np.flatnonzero(np.bincount(island) >= LEAST_ISLAND):
        drawn.append(order[island[order] == each][:ISLAND_ROWS])
    return np.unique(np.concatenate(drawn))
