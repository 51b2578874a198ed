"""Step 5. From a partition to a sparse linear rule, by descent on the entropy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from entclust._checks import Array
from entclust._linalg import largest, principal_axes, spaced
from entclust.cluster import constants as c
from entclust.cluster.features import association, list_length, real_share
from entclust.cluster.mixture import Mixture, cluster_means, mixture_steps, one_hot
from entclust.cluster.views import components_for
from entclust.model.losses import X1
from entclust.solvers.criteria import softmax_entropy
from entclust.solvers.penalty import SparseBall, norm
from entclust.solvers.proximal import Descent, descend
from entclust.tables.preparation import Preparation, Rows
from entclust.tables.sample import SAMPLE_ROWS
from entclust.tables.working import WorkingCopy

LIST_CELLS = 2**22  # a list of features may fill so many cells, or a quarter of the table's


@dataclass(frozen=True, eq=False)
class Rule:
    """Log-probabilities, up to a constant: ``slopes @ (x − centre) + offsets``.

    x holds the prepared columns `features`, strongest first, whose standard deviations are `sd`.
    A gap counts as the centre, and adds `when_missing`, which takes back that feature's part in
    the offsets.
    """

    preparation: Preparation
    features: Array
    centre: Array
    sd: Array
    slopes: Array
    offsets: Array
    when_missing: Array
    n_iter: int = 1
    converged: bool = True

    @classmethod
    def undivided(cls, preparation: Preparation) -> Self:
        """Return the rule that puts every row in one cluster."""
        none = np.zeros((1, 0))
        return cls(preparation, np.zeros(0, int), none[0], none[0], none, np.zeros(1), none)

    def logits(self, rows: Rows) -> Array:
        """Return the log-probabilities of the rows, shape (n, K)."""
        per_gap = self.slopes * self.centre + self.when_missing
        sums = self.preparation.linear_map(rows, self.features, self.slopes, per_gap)
        return sums + (self.offsets - self.slopes @ self.centre)

    def rearranged(self, order: Array, scale: float) -> Self:
        """Return the rule with its clusters in another order, and its log-odds scaled."""
        fields = ("slopes", "offsets", "when_missing")
        return replace(self, **{name: scale * getattr(self, name)[order] for name in fields})


@dataclass(frozen=True, eq=False)
class Whitened:
    """Some features, mapped symmetrically so that the noise within clusters is white."""

    features: Array
    values: Array
    deviations: Array
    axes: Array
    damping: Array

    def pull_back(self, slopes: Array) -> Array:
        """Return the slopes on the standardised features that give the same scores."""
        return (slopes - (slopes @ self.axes.T * self.damping) @ self.axes) / self.deviations


def _tie_floor(columns: WorkingCopy, features: Array) -> Array:
    """Return a variance within clusters, so that a yes-or-no column is not two of no width."""
    return columns.ties[features].astype(np.float32) / 3


def whiten(columns: WorkingCopy, features: Array, members: Array) -> Whitened:
    """Model the noise within clusters as a few factors, plus independent noise."""
    values, some = columns.take(features), spaced(np.arange(len(members)), SAMPLE_ROWS)
    residuals = values[some] - members[some] @ cluster_means(values, members)
    n, m = residuals.shape
    deviations = np.sqrt((residuals**2).mean(axis=0) + _tie_floor(columns, features) + 1 / n)
    residuals /= deviations
    axes = principal_axes(residuals, m if m <= c.WIDE else components_for(members.shape[1]))
    floor = _tie_floor(columns, features) / deviations**2
    variances = ((residuals @ axes.T) ** 2).mean(axis=0) + axes**2 @ floor + m / n  # sampling error
    rest = variances.min()
    if m > len(axes):
        rest = max((residuals**2).sum() / n + floor.sum() + m * m / n - variances.sum(), m / n) / (
            m - len(axes)
        )
    damping = 1 - np.sqrt(np.minimum(rest / variances, 1))
    deviations *= np.sqrt(rest)
    values /= deviations
    values -= (values @ axes.T * damping) @ axes
    return Whitened(features, values, deviations, axes, damping)


def descend_on_entropy(white: Array, members: Array, penalised: bool, max_iter: int) -> Descent:
    """Minimise the softmax entropy of whitened features in a ball, from the cluster means.

    With free intercepts one cluster would take every row, so they stay where they put the
    boundaries midway between the means. The radius gives neighbouring clusters a margin near
    x₁, where the estimator is most efficient. λ is the noise in a gradient entry, or 0.
    """
    means = cluster_means(white, members).astype(float)
    k, centre = len(means), means.mean(axis=0)
    means -= centre
    nearest = np.median(np.sort(cdist(means, means, "sqeuclidean"))[:, 1])
    scale = 2 * (X1 + 2 * np.log(k - 1)) / max(nearest, 1e-2)
    criterion = softmax_entropy(-scale * np.vecdot(means, means) / 2)
    X, start = white - centre, scale * means.T
    penalty = SparseBall(penalised * norm(criterion(X @ start)[1]), norm(start) or 1.0)
    return descend(X, criterion, penalty, start, len(X) ** -0.5, max_iter)


def _feature_lists(
    columns: WorkingCopy, order: Array, members: Array, count: int, prune: bool, max_iter: int
) -> Iterator[Whitened]:
    """Yield ever longer lists: what the penalty leaves of the first `count`, those, and more."""
    room = min(len(order), max(columns.stored_cells // 4, LIST_CELLS) // len(members))
    white = whiten(columns, order[: min(count, room)], members)
    if prune:
        kept = (
            np.count_nonzero(descend_on_entropy(white.values, members, True, max_iter).coef, axis=1)
            > 0
        )
        if 0 < kept.sum() < len(kept):
            yield whiten(columns, white.features[kept], members)
    yield white
    while count < room:
        count = min(2 * count, room)
        yield whiten(columns, order[:count], members)


def fit_rule(
    columns: WorkingCopy, labels: Array, n_features: int | None, max_iter: int, grow: bool = True
) -> Rule:
    """Return the rule on the shortest list of features that reproduces the labels.

    Without `grow` the list stays short, even if it does not.
    """
    members = one_hot(labels)
    n, k = members.shape
    strengths = association(columns.covariances, members, columns.design)
    order = largest((strengths + 1e-9) * (columns.sd > 0), len(strengths))
    count, is_sparse = list_length(strengths[order], n, k)
    lists = _feature_lists(
        columns, order[: None if grow else c.SHORT_LIST * k], members, count, is_sparse, max_iter
    )
    for white in [whiten(columns, order[:n_features], members)] if n_features else lists:
        run = descend_on_entropy(white.values, members, False, max_iter)
        directions = (run.coef[:, 1:] - run.coef[:, :1]).astype(np.float32)
        scores = white.values @ directions
        # Entropy finds directions, not probabilities: those come from a mixture on the scores.
        loadings = white.pull_back(directions.T)
        blur = loadings * _tie_floor(columns, white.features) @ loadings.T
        mixture = Mixture(scores, mixture_steps(scores, members, 1), blur)
        if members[np.arange(n), mixture.logits(scores).argmax(axis=1)].mean() >= c.FAITHFUL:
            break
    # The noise that was fitted in choosing the features will not recur in new rows.
    shrink = real_share(strengths[order], k)[len(white.features) - 1]
    slopes = shrink * mixture.slopes.T @ loadings
    rule = _in_prepared_units(columns, white.features, members, slopes, shrink * mixture.offsets)
    return replace(rule, n_iter=max(len(run.history) - 1, 1), converged=run.converged)


def _in_prepared_units(
    columns: WorkingCopy, features: Array, members: Array, slopes: Array, offsets: Array
) -> Rule:
    """Undo the scaling, and move the offsets from the average row to one without gaps.

    Feature j adds −βₖⱼμₖⱼ/2 to the k-th offset, where μₖⱼ is the mean of its known cells.
    """
    sd, missing = columns.sd[features], columns.gap_shares(features)
    when_missing = slopes * cluster_means(columns.take(features), members) / (1 - missing) / 2
    offsets = offsets - when_missing @ missing
    return Rule(
        columns.preparation,
        features,
        columns.means(features),
        sd,
        slopes / sd,
        offsets,
        when_missing,
    )
