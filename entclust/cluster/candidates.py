"""Steps 2 and 4. Propose partitions into K clusters, and choose one."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from entclust._checks import Array
from entclust._linalg import unit_rows
from entclust.cluster import constants as c
from entclust.cluster.consensus import consensus, plain_partitions
from entclust.cluster.features import association, count_significant, expected_separation
from entclust.cluster.links import link_evidence
from entclust.cluster.mixture import agreement, mixture_steps, one_hot, ward_cuts
from entclust.cluster.views import Views


@dataclass(frozen=True, eq=False)
class Candidate:
    """A partition of the rows searched, and its mean adjusted Rand index with the plain ones."""

    labels: Array
    agreement: float
    views: Views

    @cached_property
    def links(self) -> Array:
        """The evidence of a dip on each link between its clusters."""
        return link_evidence(self.labels, self.views)

    @cached_property
    def support(self) -> float:
        """The separation that the columns promise, in which significant ones count half again."""
        members, sample = one_hot(self.labels), self.views.sample
        n, k = members.shape
        strengths = association(lambda scores: scores.T @ sample.values / n, members, sample.design)
        strengths = np.sort(strengths)[::-1]
        significant = strengths[: count_significant(strengths, k)].sum() / (n * max(k - 1, 1))
        return float(expected_separation(strengths, n, k).max() + significant / 2)

    @property
    def decisive(self) -> bool:
        """Whether the statistic is twice the critical value on every link."""
        return bool(self.links.min() > c.CRITICAL)

    @property
    def balanced(self) -> bool:
        """Whether no cluster is a handful of rows, as in the sharpest split of a real table."""
        sizes = one_hot(self.labels).sum(axis=0)
        return bool(sizes.min() > np.sqrt(2 * sizes.mean()))


def propose(views: Views, k: int) -> tuple[list[Candidate], list[Candidate]]:
    """Return the contenders, of which the first is the consensus, and the plain partitions."""
    principal = [view.scores for view in views.principal(k)]
    plain = [
        p for each in [*principal, *map(unit_rows, principal)] for p in plain_partitions(each, k)
    ]
    sharp = [_polish(view.scores, ward_cuts(view.scores, [k])[0]) for view in views.sharp(k)]
    found = [agreed := consensus(plain, k), *(p for p in sharp if p.max() >= agreed.max())]
    agreements = agreement(found + plain)[:, len(found) :].mean(axis=1)
    if len(agreed) > len(views.sample.spread):  # enough rows for a covariance
        found[0] = _polish(principal[0], agreed)
    every = [Candidate(*pair, views) for pair in zip(found + plain, agreements, strict=True)]
    return every[: len(found)], [p for p in every[len(found) :] if p.labels.max() == agreed.max()]


def _polish(scores: Array, labels: Array) -> Array:
    return mixture_steps(scores, one_hot(labels)).argmax(axis=1)


def choose(contenders: list[Candidate]) -> Candidate:
    """Return the consensus, which is the first contender, or a rival with deeper dips.

    If the views agree on the consensus, a rival must be decisive where that shows no dips, and
    else a cleaner version of it. If they do not, and nothing dips, the columns' support decides.
    """
    first, *rivals = contenders
    if first.agreement <= c.AGREED:
        rivals = [each for each in rivals if each.balanced]
    elif link_evidence(first.labels, first.views, curved=False).min() <= 0:
        rivals = [each for each in rivals if each.balanced and each.decisive]
        # A cluster that straddles one of the consensus's dips would show it again, on each side.
        rivals = [each for each in rivals if each.links.sum() > first.links.max()]
    else:
        alike = compress(rivals, agreement([each.labels for each in contenders])[0, 1:] > c.SAME)
        rivals = [each for each in alike if each.support > first.support]
    best = max([first, *rivals], key=lambda each: each.links.min())
    if best.links.min() > 0:
        return best
    return (
        first
        if first.agreement > c.AGREED
        else max([first, *rivals], key=lambda each: each.support)
    )
