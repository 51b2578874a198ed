"""The search of one sample: its projections, its candidate partitions, and the choice of one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from entclust._checks import Array
from entclust._linalg import principal_axes, residuals
from entclust.cluster.bimodality import CRITICAL
from entclust.cluster.consensus import PlainPartitions, consensus
from entclust.cluster.features import association, explained_separation
from entclust.cluster.links import find_links, link_evidence
from entclust.cluster.mixture import mixture_steps
from entclust.cluster.partitions import Lloyd, agreement, k_means, one_hot
from entclust.cluster.projections import Projection, principal_components, screened_components
from entclust.cluster.rotation import p_value
from entclust.cluster.sparse_directions import factor_counts, rotations, sparse_directions
from entclust.tables.sample import Sample

NARROW = 50  # columns; up to here every direction is kept, and can be rotated
AS_IN_NOISE = 0.15  # a consensus's `agreement` below which it means nothing
AGREED = 0.3  # above which it stands unless it has no dip, and another candidate clear ones
REPLICATES = 199  # of the rotation test, whose least p-value is then 0.005
SURELY_NOT_GAUSSIAN = 0.005  # a p-value; it must be small, or factors would often pass


@dataclass(frozen=True, eq=False)
class Candidate:
    """A partition of the sample's rows, and the `scores` in which it was found."""

    labels: Array
    scores: Array
    search: "Search"

    @cached_property
    def members(self) -> Array:
        return one_hot(self.labels)

    @property
    def k(self) -> int:
        return self.members.shape[1]

    @cached_property
    def links(self) -> Array:
        """The K − 1 pairs of neighbouring clusters."""
        return find_links(self.members, self.search.families(self.k), self.search.sample.ties)

    @cached_property
    def evidence(self) -> Array:
        """The evidence of a gap on each link, in nats: of a dip that no curve explains."""
        return self.dips(context=self.search.principal[0].scores)

    def dips(self, context: Array | None = None) -> Array:
        """Return the evidence of a dip on each link; see `link_evidence`."""
        if self.k == 1:
            return np.array([-CRITICAL])
        families = self.search.families(self.k)
        return link_evidence(self.members, self.links, families, self.search.sample, context)

    @property
    def apart(self) -> bool:
        """Whether every link has twice the critical value, which no search finds in noise."""
        return bool(self.evidence.min() > CRITICAL)

    @property
    def balanced(self) -> bool:
        """Whether no cluster is a handful of rows, as in the sharpest split of a real table."""
        sizes = self.members.sum(axis=0)
        return bool(sizes.min() > np.sqrt(2 * sizes.mean()))

    @cached_property
    def agreement(self) -> float:
        """Its mean adjusted Rand index with the plain partitions."""
        return float(agreement([self.labels], self.search.plain.around(max(self.k, 2))).mean())

    @cached_property
    def separation(self) -> float:
        """How far the columns, taken one by one, would set new rows of these clusters apart."""
        sample = self.search.sample
        strengths = association(sample.covariances, self.members, sample.design)
        return explained_separation(strengths, *self.members.shape)


class Search:
    """What is known of a sample, each part computed when it is first needed."""

    def __init__(self, sample: Sample, components: int, max_iter: int) -> None:
        self.sample, self.components, self.max_iter = sample, components, max_iter
        self.narrow = sample.values.shape[1] <= NARROW
        self.runs: dict[int, Lloyd] = {}
        self._consensus: dict[int, Candidate] = {}
        self._chosen: dict[int, Candidate] = {}
        self._others: dict[int, list[Candidate]] = {}

    @cached_property
    def whole(self) -> Projection:
        """The principal components of all columns."""
        return principal_components(self.sample.scores, self.sample.loadings)

    @cached_property
    def principal(self) -> list[Projection]:
        """The first of those; and, unless the table is narrow, those of high-variance columns."""
        sample, count = self.sample, self.components
        if self.narrow:
            return [self.whole[:count]]
        screened = screened_components(sample.values, sample.spread, sample.weights, count)
        return [self.whole[:count], *screened]

    @cached_property
    def bimodal(self) -> list[Projection]:
        """Sparse directions and rotations, each set with its most bimodal first."""
        sample, whole = self.sample, self.whole
        counts = factor_counts(whole.scores)
        found = [
            sparse_directions(sample.values, sample.spread, sample.ties, whole.scores[:, :count])
            for count in counts
        ]
        rotatable = whole if self.narrow else whole[: counts[-1]]
        return [*found, rotations(rotatable)] if len(rotatable) > 1 else found

    @cached_property
    def plain(self) -> PlainPartitions:
        return PlainPartitions([projection.scores for projection in self.principal])

    @cached_property
    def p_value(self) -> float:
        """Of the rotation test of the principal projections, against one Gaussian cloud."""
        return p_value([each.scores for each in self.principal], REPLICATES)

    def most_bimodal(self, k: int) -> list[Projection]:
        """Return the first K − 1 of each set of `bimodal` directions; for K = 2, three in turn."""
        parts = [slice(k - 1)] if k > 2 else [slice(first, first + 1) for first in range(3)]
        return [each[part] for each in self.bimodal for part in parts if len(each[part])]

    def few_scores(self, k: int) -> list[Projection]:
        """Return the projections of at most K − 1 scores that might hold K clusters."""
        in_a_row = [each[:1] for each in self.bimodal if k > 2]
        return self.most_bimodal(k) + in_a_row + [each[: k - 1] for each in self.principal[:2]]

    def families(self, k: int) -> list[list[Projection]]:
        """Return two families of projections in which to seek a dip.

        Where most columns have ties, the few of highest variance are left out: a detection limit
        bends them into two peaks.
        """
        whole, *screened = self.principal
        trusted = screened[-1:] if np.median(self.sample.ties) else screened
        return [[whole, *trusted], self.most_bimodal(k)]

    def consensus(self, k: int) -> Candidate:
        """Return the consensus of the plain partitions, refined by EM if n exceeds d."""
        if k not in self._consensus:
            self.runs[k] = consensus(self.plain.around(k), k, self.max_iter)
            labels, scores = self.runs[k].labels, self.principal[0].scores
            if len(labels) > self.sample.values.shape[1]:  # enough rows for a covariance
                labels = _refined(scores[:, : 3 * k + 5], labels)
            self._consensus[k] = Candidate(labels, scores, self)
        return self._consensus[k]

    def others(self, k: int) -> list[Candidate]:
        """Return a Gaussian mixture for each of `few_scores`, if it has as many clusters."""
        if k not in self._others:
            few = [projection.scores for projection in self.few_scores(k)]
            found = [Candidate(_refined(each, k_means(each, k)), each, self) for each in few]
            self._others[k] = [each for each in found if each.k >= self.consensus(k).k]
        return self._others[k]

    def choose(self, k: int) -> Candidate:
        """Return the consensus, unless another candidate is better and explains the whole table.

        A real table holds many splits, and its sharpest is seldom the one wanted. The consensus
        loses that benefit if it is like that of noise, or in a narrow table, whose few dimensions
        the plain partitions distort.
        """
        if k not in self._chosen:
            first, best = self.consensus(k), self._best(k)
            doubtful = self.narrow or first.agreement < AS_IN_NOISE
            wins = best is first or doubtful or self._leaves_one_cloud(best)
            self._chosen[k] = best if wins else first
        return self._chosen[k]

    def _leaves_one_cloud(self, candidate: Candidate) -> bool:
        """Say whether what is left within a candidate's clusters could be Gaussian factors."""
        left = [residuals(each.scores, candidate.members[:, 1:]) for each in self.principal]
        components = [each @ principal_axes(each, self.components).T for each in left]
        return p_value(components, REPLICATES) > SURELY_NOT_GAUSSIAN

    def _best(self, k: int) -> Candidate:
        """Return the candidate with the deepest dips, or the consensus if none has any.

        A consensus on which the plain partitions agree yields only to clusters that are `apart`
        where its own show no dip, even along a curve. One like that of noise yields to whatever the
        columns bear out.
        """
        first = self.consensus(k)
        agreed = first.agreement > AGREED
        if agreed and first.dips().min() > 0:
            return first
        others = [each for each in self.others(k) if each.balanced]
        if agreed:
            # A cluster that straddles a dip of the consensus would show it again, on each side.
            known = first.evidence.max()
            others = [each for each in others if each.apart and each.evidence.sum() > known]
        deepest = max([first, *others], key=lambda each: each.evidence.min())
        if deepest.evidence.min() > 0:
            return deepest
        if first.agreement >= AS_IN_NOISE:
            return first
        return max([first, *others], key=lambda each: each.separation)


def _refined(scores: Array, labels: Array) -> Array:
    return mixture_steps(scores, one_hot(labels)).argmax(axis=1)
