"""Step 2. Views of a table: a few scores for each row, in which clusters may show.

Their loadings come from second moments. Under one Gaussian, of any covariance, such scores are a
linear image of plain Gaussian noise, so the search for them cannot make up a second peak.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import entr

from entclust._checks import Array
from entclust._linalg import largest, principal_axes, unit_rows
from entclust.cluster import constants as c
from entclust.tables.clean import OUTLIERS
from entclust.tables.sample import Sample


def components_for(k: int) -> int:
    """Return how many principal components to keep for K clusters."""
    return c.COMPONENTS[0] * k + c.COMPONENTS[1]


@dataclass(frozen=True, eq=False)
class View:
    """Scores of shape (rows, q), the most promising first, and how they were found.

    Attributes
    ----------
    loadings : ndarray of shape (q, columns)
        On the standardised columns.
    searched : ndarray of shape (q,)
        For each score, the logarithm of the number that were passed over for its shape.
    """

    scores: Array
    loadings: Array
    searched: Array

    def __getitem__(self, chosen: slice | Array) -> "View":
        return View(self.scores[:, chosen], self.loadings[chosen], self.searched[chosen])

    @cached_property
    def corrections(self) -> Array:
        """The multiplicity correction of a direction that is fitted in the first 1, 2, … scores."""
        further, n = np.arange(len(self.searched)), len(self.scores)
        # In n − 1 dimensions any partition of n rows can be projected on two points.
        room = np.maximum(1 - (further + 1) / n, 1 / n)
        return np.maximum.accumulate(self.searched) + c.PER_DIMENSION * further / room


@dataclass(frozen=True, eq=False)
class Views:
    """The principal components of all columns, those of high-variance ones, and pursuits."""

    sample: Sample
    whole: View
    screened: list[View]
    pursued: list[View]

    def principal(self, k: int) -> list[View]:
        """Return as many principal components of each view as K clusters call for."""
        return [view[: components_for(k)] for view in [self.whole, *self.screened]]

    def peaked(self, k: int) -> list[View]:
        """Return the K − 1 most two-peaked directions of each pursuit; for K = 2, three in turn."""
        parts = [slice(k - 1)] if k > 2 else [slice(first, first + 1) for first in range(3)]
        return [view[part] for view in self.pursued for part in parts if len(view.searched[part])]

    def sharp(self, k: int) -> list[View]:
        """Return the few scores that would hold K clusters, if they led a view."""
        in_a_row = [view[:1] for view in self.pursued if k > 2]
        return self.peaked(k) + in_a_row + [view[: k - 1] for view in self.principal(k)[:2]]

    def tested(self, k: int) -> list[list[View]]:
        """Return two families of views in which to seek a dip.

        Where most columns have ties, the few of highest variance are no such view: a detection
        limit bends them into two peaks.
        """
        whole, *screened = self.principal(k)
        return [
            [whole, *(screened[-1:] if np.median(self.sample.ties) else screened)],
            self.peaked(k),
        ]


def find_views(sample: Sample, k: int) -> Views:
    """Return views of a sample that can show up to K clusters."""
    whole = _components(sample.scores, sample.loadings)
    counts = _factor_counts(whole.scores)
    pursued = [sparse_directions(sample, whole[:factors], k) for factors in counts]
    turnable = whole if len(sample.spread) <= c.WIDE else whole[: counts[-1]]
    if len(turnable.searched) > 1:
        pursued.append(rotations(turnable))
    return Views(sample, whole, list(_screened(sample, components_for(k))), pursued)


def _screened(sample: Sample, count: int) -> Iterator[View]:
    """Yield components of the columns of highest variance, less each row's mean over those."""
    order = largest(sample.spread, c.SCREENS[-1])
    pool = sample.values[:, order] * sample.weights[order]
    for size in np.unique(np.minimum(c.SCREENS, len(order))) if len(order) > 2 else ():
        block = pool[:, :size] - pool[:, :size].mean(axis=1, keepdims=True)
        axes = principal_axes(block, count)
        loadings = np.zeros((len(axes), len(sample.spread)), np.float32)
        loadings[:, order[:size]] = axes * sample.weights[order[:size]]
        yield _components(block @ axes.T, loadings)


def _components(scores: Array, loadings: Array) -> View:
    """Turn centred scores to their principal axes, and drop those that are only rounding."""
    variances, turn = np.linalg.eigh(scores.T.astype(float) @ scores)
    turn = turn[:, variances >= 1e-6 * variances[-1]][:, ::-1].astype(np.float32)
    return View(scores @ turn, turn.T @ loadings, np.zeros(turn.shape[1]))


def sparse_directions(sample: Sample, nuisance: View, k: int) -> View:
    """Return sparse directions, sought with the nuisance factors removed, and one single column."""
    factors, turn, shared, left = _factor_analysis(sample.values, nuisance)
    order = largest(sample.spread * left, min(c.SCREENS[-1], 10 * len(factors)))
    pool, single = sample.values[:, order], np.zeros((1, len(left)), np.float32)
    single[0, order[np.argmin(_cut_cost(pool) + sample.ties[order])]] = 1
    residuals = (pool - factors @ shared[:, order]) / left[order]
    starts = _group_scores(residuals, 2 * components_for(k))
    found = np.r_[_sharpen(sample.values, starts, factors, left), single]
    # The more one column makes a direction, the more it was chosen for that column's shape.
    searched = np.log(len(order)) * (unit_rows(found) ** 2).max(axis=1)
    # A factor may hold part of the clusters, so each direction is offered with it and without.
    loadings = np.r_[found - found @ shared.T @ turn, found]
    scores = sample.values @ loadings.T
    sd = scores.std(axis=0) + 1e-30
    loadings /= sd[:, None]
    view = View(scores / sd, loadings, np.tile(searched, 2))
    return _most_peaked(view, (loadings**2 * sample.ties).max(axis=1))


def _factor_counts(scores: Array) -> list[int]:
    """Return how many components precede the steepest drop in variance, and the last steep one.

    The last may follow the clusters' own component, and the steepest may leave factors in.
    """
    variances = scores.var(axis=0)[: len(scores) // 20 + 1]
    drops = variances[:-1] / variances[1:]
    steep = np.flatnonzero(drops > c.FACTOR_DROP)
    return sorted({drops.argmax() + 1, steep[-1] + 1}) if len(steep) else [0]


def _factor_analysis(values: Array, nuisance: View) -> tuple[Array, Array, Array, Array]:
    """Return the factors, their loadings, the columns' correlations, and the deviations left.

    The components are refined by one step, in which each column counts by its precision.
    """

    def regress(factors: Array) -> tuple[Array, Array]:
        shared = factors.T @ values / len(values)
        return shared, np.sqrt(np.maximum(1 - (shared**2).sum(axis=0), 1e-2))

    shared, left = regress(nuisance.scores / nuisance.scores.std(axis=0))
    factors, triangle = np.linalg.qr(values @ (shared / left**2).T)
    root_n = len(factors) ** 0.5
    loadings = root_n * np.linalg.solve(triangle.T, shared / left**2)
    return root_n * factors, loadings, *regress(root_n * factors)


def _chance(n: int, d: int) -> float:
    """Return the squared correlation that about the largest of d independent columns reaches."""
    return -float(np.expm1(-2 * np.log(max(d, c.WIDE)) / n))


def _group_scores(pool: Array, count: int) -> Array:
    """Return components of the first columns, and then the scores of groups of correlated ones.

    A group is the column most tied to others, with those others. It is set aside for the next.
    """
    n, d = pool.shape
    scores = [pool[:, :size] @ principal_axes(pool[:, :size], 2).T for size in c.SCREENS[:2]]
    ties = pool.T @ pool
    np.fill_diagonal(ties, 0)
    level = n * _chance(n, d) ** 0.5
    hubs, partners = np.divmod(np.flatnonzero(np.abs(ties) > level), d)
    strength = np.bincount(hubs, ties[hubs, partners] ** 2 - level**2, d)
    while len(scores) < count and strength[hub := strength.argmax()] > 0:
        group = partners[hubs == hub]
        scores.append(pool[:, group] @ np.sign(ties[hub, group]) + pool[:, hub])
        strength[group] = strength[hub] = 0
    return np.column_stack(scores)


def _sharpen(values: Array, scores: Array, factors: Array, left: Array) -> Array:
    """Keep, of all columns, those that correlate with each score: a sparse power method."""
    n, loadings = len(scores), np.zeros((scores.shape[1], len(left)), np.float32)
    for step in range(3):
        if step:
            scores = values @ (loadings / left).T
            scores -= factors @ (factors.T @ scores) / n
        sd = scores.std(axis=0) + 1e-30
        correlations = (scores / sd).T @ values / (n * left)
        # A column is judged without its own term in the score, or it would vouch for itself.
        own = loadings / sd[:, None]
        real = (correlations - own) ** 2 > _chance(n, len(left)) * (
            1 - own * (2 * correlations - own)
        )
        loadings = np.where(real.any(axis=1, keepdims=True), real * correlations, loadings)
    return (loadings / left)[loadings.any(axis=1)]


def rotations(whole: View) -> View:
    """Return two-peaked combinations of uncorrelated scores, as independent components are found.

    At unit variance two equal clusters maximise E log cosh(2t). Each axis climbs that.
    """
    sd = whole.scores.std(axis=0) + 1e-30
    white, axes = whole.scores / sd, np.eye(len(sd), dtype=np.float32)
    for _ in range(2 * c.STEPS):
        turned = white @ axes.T
        # Gaussian scores give E t·tanh(2t) = 0.73: taking most of that away lengthens the step.
        axes = unit_rows((np.tanh(2 * turned) - 0.6 * turned).T @ white)
    searched = np.full(len(sd), c.PER_DIMENSION * len(sd))
    return _most_peaked(View(white @ axes.T, axes / sd @ whole.loadings, searched))


def _most_peaked(view: View, ties: Array | float = 0.0) -> View:
    """Order standardised scores by how two-peaked they are, and drop those like an earlier one."""
    n = len(view.scores)
    view = view[np.argsort(_cut_cost(view.scores) + ties + view.searched / n)]
    alike = np.triu((view.scores.T @ view.scores / n) ** 2 > c.SAME, 1)
    return view[~alike.any(axis=0)]


def _cut_cost(scores: Array) -> Array:
    """Return, for standardised scores, the least over cuts of ½·log(variance within) + ⅔·H(shares).

    The likelihood would weigh the entropy H by 1, and cut off single rows where peaks overlap.
    """
    n = len(scores)
    share = np.arange(1, n, dtype=np.float32) / n
    sums = np.cumsum(np.sort(scores.T), axis=1)[:, :-1] / n
    within = np.maximum(1 - sums**2 / (share * (1 - share)), 1e-3)
    cost = np.log(within) / 2 + 2 / 3 * (entr(share) + entr(1 - share))
    outliers = int(OUTLIERS * n**0.5)
    return cost[:, outliers : n - 1 - outliers].min(axis=1)
