"""The method: prepare, propose candidates, test them, choose, and fit a rule to the best."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from entclust._checks import Array
from entclust.cluster import constants as c
from entclust.cluster.candidates import Candidate, choose, propose
from entclust.cluster.confounding import groups_within_covariates
from entclust.cluster.count import FEW, MOST_CLUSTERS, count_clusters
from entclust.cluster.mixture import Mixture, agreement, one_hot
from entclust.cluster.rule import Rule, fit_rule
from entclust.cluster.views import Views, components_for, find_views
from entclust.tables.covariates import regression_within_groups
from entclust.tables.preparation import Rows
from entclust.tables.sample import choose_rows, draw_sample
from entclust.tables.working import WorkingCopy, working_copy

MOST_SPLITS = 5
WEAK = 0.2  # without evidence, the largest log-odds of any fitted row


@dataclass(frozen=True, eq=False)
class Split:
    """One clustering of a table.

    Attributes
    ----------
    labels : ndarray of shape (n,)
        The cluster of each row, numbered by decreasing size.
    features : ndarray
        The names of its features (positions, if the table has no names), strongest first. A
        categorical column stands once for each of its levels that is used.
    evidence : float
        How far, in nats, its deepest dip passes the critical value; it takes more than 0.
    means : ndarray of shape (K, features)
        The mean of each feature in each cluster, in the table's units.
    columns : ndarray
        The places of those features among the columns of `EntropyClustering.prepare`.
    rule : Rule
        What labels new rows.
    """

    labels: Array
    features: Array
    evidence: float
    means: Array = field(repr=False)
    rule: Rule = field(repr=False)
    _origin: Array = field(repr=False)
    _mixture: Mixture = field(repr=False)

    @property
    def columns(self) -> Array:
        return self.rule.features

    def gain(self, rows: Rows, nuisance: Array) -> Array:
        """Return how much better, in nats, its clusters fit each row than one Gaussian does.

        Whatever columns `nuisance` has are first regressed out of the scores.
        """
        scores = _log_odds(self.rule.logits(rows)) - self._origin
        if nuisance.size:
            scores = self._mixture.adjusted(scores, nuisance)
        return self._mixture.gain(scores)


class _Search:
    """The candidates at each number of clusters in some rows of a table, each found once."""

    def __init__(self, table: WorkingCopy, searched: Array, k: int | Literal["auto"]) -> None:
        self.table, self.searched, self.k = table, searched, k
        self._views: dict[int, Views] = {}
        self._candidates: dict[int, tuple[list[Candidate], list[Candidate]]] = {}

    def views(self, count: int) -> Views:
        """Return views with room for so many clusters; "auto" shares two sets among all counts."""
        most = count if self.k != "auto" else FEW if count <= FEW else MOST_CLUSTERS
        if most not in self._views:
            d = len(self.table.sd)
            components = d if d <= c.WIDE else components_for(most) + 1
            self._views[most] = find_views(draw_sample(self.table, self.searched, components), most)
        return self._views[most]

    def candidates(self, count: int) -> tuple[list[Candidate], list[Candidate]]:
        """Return the contenders, after the chosen one, and the plain partitions."""
        if count not in self._candidates:
            contenders, plain = propose(self.views(count), count)
            self._candidates[count] = [choose(contenders), *contenders], plain
        return self._candidates[count]

    @cached_property
    def by_k(self) -> pd.DataFrame | None:
        """The scores of each K, if "auto"."""
        if self.k != "auto":
            return None
        shape = len(self.searched), len(self.table.sd)
        return count_clusters(lambda count: self.candidates(count)[0], *shape)

    @property
    def count(self) -> int:
        """The number of clusters."""
        if self.by_k is None:
            return int(self.k)
        return min(max(self.by_k.index[self.by_k["chosen"]], default=1), MOST_CLUSTERS)


def _search_beside_covariates(
    rows: Rows, table: WorkingCopy, k: int | Literal["auto"], rng: np.random.Generator
) -> _Search:
    """Search the residuals; and again, with the effects fitted within groups, if any show."""
    search = _Search(table, choose_rows(table, 2 if k == "auto" else k, rng), k)
    if not rows.design.size or k == 1:
        return search
    most = max(search.count, FEW) if k == "auto" else k
    members = groups_within_covariates(search.views(most), most)
    if members is None:
        return search
    regression = regression_within_groups(rows.design, search.searched, members)
    scale, clip = table.preparation.scale, table.preparation.fences is not None
    return _Search(working_copy(rows, scale, clip, regression), search.searched, k)


def find_splits(
    rows: Rows,
    table: WorkingCopy,
    k: int | Literal["auto"],
    n_features: int | None,
    max_iter: int,
    rng: np.random.Generator,
) -> tuple[list[Split], pd.DataFrame | None]:
    """Return up to five different clusterings, best first, and the scores of each K if "auto"."""
    search = _search_beside_covariates(rows, table, k, rng)
    table, by_k = search.table, search.by_k
    if search.count == 1:
        evidence = 0 if by_k is None else min(by_k["evidence"].max(), 0)
        return [_finish(rows, Rule.undivided(table.preparation), evidence)], by_k
    (best, *contenders), plain = search.candidates(search.count)
    part, splits = table.rows(search.searched), list[Split]()
    others = sorted(contenders + plain, key=lambda each: -each.agreement)
    clear = [each for each in others if each in contenders and each.balanced and each.decisive]
    for each in _different([best, *clear, *others]):
        rule = fit_rule(
            part, each.labels, n_features, max_iter, each is best or each.links.max() > 0
        )
        if each is best and part is not table:  # better labels, on all rows, make a better rule
            labels = rule.logits(rows).argmax(axis=1)
            if len(np.unique(labels)) == len(rule.offsets):
                rule = fit_rule(table, labels, n_features, max_iter)
        splits.append(_finish(rows, rule, each.links.max()))
    return [splits[0], *sorted(splits[1:], key=lambda split: split.evidence <= 0)], by_k


def _different(candidates: list[Candidate]) -> Iterator[Candidate]:
    """Yield, in order, the first candidates that are not much like an earlier one."""
    alike, kept = agreement([each.labels for each in candidates]) > c.SAME, list[int]()
    for index, candidate in enumerate(candidates):
        if len(kept) < MOST_SPLITS and not alike[index, kept].any():
            kept.append(index)
            yield candidate


def _finish(rows: Rows, rule: Rule, evidence: float) -> Split:
    """Label every row, and number the clusters by size. Without evidence, flatten the odds."""
    logits = rule.logits(rows)
    sizes = np.bincount(logits.argmax(axis=1), minlength=logits.shape[1])
    order, widest = np.argsort(-sizes, kind="stable"), max(np.ptp(logits, axis=1).max(), WEAK)
    # A power of two changes no rounding, and so no label.
    scale = 1 if evidence > 0 else 2 ** np.floor(np.log2(WEAK / widest))
    labels, scores = logits[:, order].argmax(axis=1), scale * _log_odds(logits[:, order])
    means = rows.means(rule.features, np.eye(len(order))[labels])
    mixture = Mixture(scores - (origin := scores.mean(axis=0)), one_hot(labels))
    rule = rule.rearranged(order, scale)
    return Split(labels, rule.features, float(evidence), means, rule, origin, mixture)


def _log_odds(logits: Array) -> Array:
    return logits[:, 1:] - logits[:, :1]
