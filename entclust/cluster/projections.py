"""Projections of a sample: a few scores for each row, in which clusters may show.

The loadings of principal components come from second moments. Under one Gaussian, of any
covariance, such scores are a linear image of plain noise, so choosing them makes no second peak.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from entclust._checks import Array
from entclust._linalg import largest, principal_axes

COMPONENTS = 20  # of each projection; K if that is more
SCREENS = (30, 100, 500, 3000)  # numbers of high-variance columns, one for each projection
PER_DIMENSION = 0.5  # nats: what one fitted parameter gains on noise


@dataclass(frozen=True, eq=False)
class Projection:
    """Centred scores, the most promising first, and how they were found.

    Attributes
    ----------
    scores : ndarray of shape (n, q)
    loadings : ndarray of shape (q, p)
        On the sample's standardised columns.
    log_tried : ndarray of shape (q,)
        For each score, the logarithm of the number of others that were passed over for its shape.
    """

    scores: Array
    loadings: Array
    log_tried: Array

    def __len__(self) -> int:
        return len(self.log_tried)

    def __getitem__(self, chosen: slice | Array) -> "Projection":
        return Projection(self.scores[:, chosen], self.loadings[chosen], self.log_tried[chosen])

    @cached_property
    def corrections(self) -> Array:
        """The multiplicity correction, in nats, of a direction fitted in the first 1, 2, … scores.

        It grows without bound as their number nears n, for in n − 1 dimensions any partition of
        n rows can be projected on two points.
        """
        further, n = np.arange(len(self)), len(self.scores)
        room = np.maximum(1 - (further + 1) / n, 1 / n)
        return np.maximum.accumulate(self.log_tried) + PER_DIMENSION * further / room


def principal_components(scores: Array, loadings: Array) -> Projection:
    """Turn centred scores to their principal axes, and drop those that are only rounding."""
    variances, turn = np.linalg.eigh(scores.T.astype(float) @ scores)
    kept = variances >= 1e-6 * variances[-1]
    turn = turn[:, kept][:, ::-1].astype(np.float32)
    return Projection(scores @ turn, turn.T @ loadings, np.zeros(turn.shape[1]))


def screened_components(
    values: Array, spread: Array, weights: Array, count: int
) -> list[Projection]:
    """Return `count` components of the columns of highest `spread`, for each of `SCREENS`.

    The columns are weighted, and each row's mean over them is subtracted: that is often an
    exposure or a loading, and the components of the whole table keep it.
    """
    order = largest(spread, SCREENS[-1])
    pool, projections = values[:, order] * weights[order], []
    for size in np.unique(np.minimum(SCREENS, len(order))):
        block = pool[:, :size] - pool[:, :size].mean(axis=1, keepdims=True)
        axes = principal_axes(block, count)
        loadings = np.zeros((len(axes), len(spread)), np.float32)
        loadings[:, order[:size]] = axes * weights[order[:size]]
        projections.append(principal_components(block @ axes.T, loadings))
    return projections
