"""From a partition to a linear rule on a short list of features: a linear discriminant."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from entclust._checks import Array
from entclust._linalg import principal_axes, spaced
from entclust.cluster import features as lists
from entclust.cluster.mixture import Mixture, mixture_steps
from entclust.cluster.partitions import one_hot
from entclust.tables.preparation import Preparation, Rows
from entclust.tables.working import WorkingCopy

NOISE_ROWS = 2000  # from which the covariance within clusters is estimated
FULL_COVARIANCE = 50  # features; more are modelled by 3K + 5 factors and independent noise
FEW_MISSES = 0.01  # of a partition's labels, above which further significant features are tried
MANY_MISSES = 0.15  # above which any are: fewer may be the partition's errors, and not the rule's
WORTH_DOUBLING = 0.75  # a list of twice the length must leave at most this share of the misses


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


def times_precision(vectors: Array, noise: Array, floor: Array, factors: int) -> Array:
    """Return vectors·Σ⁻¹, for a model Σ of the covariance of the `noise`, of shape (n, m).

    Σ has the noise's variances, plus a `floor`. Its correlations are those of a few principal
    components, each with the sampling error m/n added to its variance, and are otherwise 0.
    """
    n, m = noise.shape
    deviations = np.sqrt((noise**2).mean(axis=0) + floor + 1 / n)
    noise, floor = noise / deviations, floor / deviations**2
    axes = principal_axes(noise, factors)
    variances = ((noise @ axes.T) ** 2).mean(axis=0) + axes**2 @ floor + m / n
    if m > len(axes):
        total = (noise**2).sum() / n + floor.sum() + m * m / n
        rest = max(total - variances.sum(), m / n) / (m - len(axes))
    else:
        rest = variances.min()
    damping = 1 - np.minimum(rest / variances, 1)
    vectors = vectors / deviations
    return (vectors - (vectors @ axes.T * damping) @ axes) / (rest * deviations)


class Discriminant(NamedTuple):
    """Log-probabilities on standardised `features`, their cluster means, and the share missed."""

    features: Array
    slopes: Array
    offsets: Array
    means: Array
    missed: float


def discriminant(table: WorkingCopy, features: Array, members: Array, means: Array) -> Discriminant:
    """Score the rows along Σ⁻¹(μₖ − μ₀), and fit a Gaussian mixture to those K − 1 scores.

    `means` holds the μₖ of every column. The mixture mends what the model of Σ gets wrong.
    """
    (n, k), m = members.shape, len(features)
    means, some = means[:, features], spaced(np.arange(n), NOISE_ROWS)
    noise = table.take(features, some) - members[some] @ means
    floor = table.ties[features].astype(np.float32) / 3  # or a yes-or-no column has no width
    factors = m if m <= FULL_COVARIANCE else 3 * k + 5
    loadings = times_precision(means[1:] - means[0], noise - noise.mean(axis=0), floor, factors)
    scores = table.scores(loadings, features)
    mixture = Mixture(scores, mixture_steps(scores, members, 1), loadings * floor @ loadings.T)
    kept = members[np.arange(n), mixture.logits(scores).argmax(axis=1)]
    slopes = mixture.slopes.T @ loadings
    return Discriminant(features, slopes, mixture.offsets, means, 1 - float(kept.mean()))


def fit_rule(table: WorkingCopy, labels: Array, n_features: int | None) -> Rule:
    """Return a rule that reproduces the labels from a short list of features, or `n_features`."""
    members = one_hot(labels)
    (n, k), shares = members.shape, members.mean(axis=0)[:, None]
    usable = np.flatnonzero(table.sd)
    strengths = lists.association(table.covariances, members, table.design)[usable]
    means = table.covariances(members) / shares
    order = lists.in_turns(means[:, usable] * np.sqrt(shares), strengths)

    def fit(count: int) -> Discriminant:
        strongest_first = order[:count][np.argsort(-strengths[order[:count]], kind="stable")]
        return discriminant(table, usable[strongest_first], members, means)

    if n_features:
        best = fit(n_features)
    else:
        sure = int(lists.significant(strengths, k).sum())
        most = min(len(usable), lists.longest_list(k))
        best = _shortest_faithful(fit, lists.list_length(strengths, n, k), sure, most)
    # The noise that was fitted in choosing the features will not recur in new rows.
    return _in_prepared_units(table, best, lists.real_share(strengths, k)[len(best.features) - 1])


def _shortest_faithful(
    fit: Callable[[int], Discriminant], count: int, significant: int, most: int
) -> Discriminant:
    """Double the list from `count` features for as long as that mends the labels that it misses."""
    best = fit(count)
    while best.missed > FEW_MISSES:
        limit = most if best.missed > MANY_MISSES else min(significant, most)
        if count >= limit:
            break
        # Some features tell only together, so a very short list does more than double.
        count = min(max(2 * count, lists.SHORT_LIST), limit)
        longer = fit(count)
        if longer.missed > WORTH_DOUBLING * best.missed:
            break
        best = longer
    return best


def _in_prepared_units(table: WorkingCopy, fit: Discriminant, shrink: float) -> Rule:
    """Undo the scaling, and move the offsets from the average row to one without gaps.

    Feature j adds −βₖⱼμₖⱼ/2 to the k-th offset, where μₖⱼ is the mean of its known cells.
    """
    sd, missing = table.sd[fit.features], table.gap_shares(fit.features)
    slopes = shrink * fit.slopes
    when_missing = slopes * fit.means / (1 - missing) / 2
    return Rule(
        preparation=table.preparation,
        features=fit.features,
        centre=table.mean[fit.features],
        sd=sd,
        slopes=slopes / sd,
        offsets=shrink * fit.offsets - when_missing @ missing,
        when_missing=when_missing,
    )
