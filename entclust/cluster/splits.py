"""The method from end to end: sample a table, search the sample, and fit rules to the best."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from entclust._checks import Array
from entclust.cluster.confounding import groups_within_covariates
from entclust.cluster.count import MOST_CLUSTERS, count_clusters
from entclust.cluster.mixture import Mixture
from entclust.cluster.partitions import agreement, one_hot
from entclust.cluster.projections import COMPONENTS
from entclust.cluster.rare import rows_to_search
from entclust.cluster.rule import Rule, fit_rule
from entclust.cluster.search import NARROW, Candidate, Search
from entclust.tables.covariates import regression_within_groups
from entclust.tables.preparation import Rows
from entclust.tables.sample import draw_sample, leading_components
from entclust.tables.working import WorkingCopy, working_copy

ALL_ROWS = 3000  # a table up to this length is searched whole, so that no seed matters
MOST_SPLITS = 5
SAME_SPLIT = 0.6  # the adjusted Rand index above which two partitions are one split
WEAK = 0.2  # without evidence, the largest log-odds of any fitted row
GROUPS_TRIED = 6  # by "auto" beside covariates, unless it has counted more clusters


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


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters, and a function that tells a waiting user what is being done."""

    k: int | Literal["auto"]
    n_features: int | None
    max_iter: int
    rng: np.random.Generator
    announce: Callable[[str], None]


class Found(NamedTuple):
    """The clusterings, best first; the scores of each K if "auto"; and the consensus's run."""

    splits: list[Split]
    by_k: pd.DataFrame | None
    n_iter: int = 1
    converged: bool = True


class _Searched(NamedTuple):
    """The search of some rows of a table, and the number of clusters."""

    table: WorkingCopy
    rows: Array
    search: Search
    by_k: pd.DataFrame | None
    k: int


def find_splits(rows: Rows, table: WorkingCopy, settings: Settings) -> Found:
    """Return up to five different clusterings of a table."""
    if settings.k == 1:
        return Found([_finish(rows, Rule.undivided(table.preparation), 0)], None)
    searched = _search(table, settings)
    if rows.design.size:
        searched = _with_effects_within_groups(searched, rows, settings)
    if searched.by_k is not None and searched.k == 1:
        evidence = min(searched.by_k["evidence"].max(), 0)
        rule = Rule.undivided(searched.table.preparation)
        return Found([_finish(rows, rule, evidence)], searched.by_k)
    first, *later = _splits(searched, rows, settings)
    later.sort(key=lambda split: split.evidence <= 0)
    run = searched.search.runs[searched.k]
    return Found([first, *later], searched.by_k, run.n_iter, run.converged)


def _search(table: WorkingCopy, settings: Settings) -> _Searched:
    """Draw the sample, and count its clusters if that is asked."""
    (n, d), k = table.shape, 2 if settings.k == "auto" else settings.k
    count = max(COMPONENTS, k)
    settings.announce("projecting")
    components = leading_components(table, d if d <= NARROW else count)
    rows = np.arange(n) if n <= ALL_ROWS else rows_to_search(components.scores, settings.rng)
    if len(distinct := table.distinct_rows(rows)) > k:
        rows = distinct
    search = Search(draw_sample(table, rows, components), count, settings.max_iter)
    if settings.k != "auto":
        return _Searched(table, rows, search, None, k)
    by_k = count_clusters(search, settings.announce)
    chosen = max(by_k.index[by_k["chosen"]], default=1)
    return _Searched(table, rows, search, by_k, min(chosen, MOST_CLUSTERS))


def _with_effects_within_groups(searched: _Searched, rows: Rows, settings: Settings) -> _Searched:
    """Search again, with the covariates' effects fitted within groups, if any groups show."""
    settings.announce("fitting the covariates")
    most = max(searched.k, GROUPS_TRIED) if settings.k == "auto" else searched.k
    members = groups_within_covariates(searched.search, most)
    if members is None:
        return searched
    regression = regression_within_groups(rows.design, searched.rows, members)
    preparation = searched.table.preparation
    clip = preparation.fences is not None
    return _search(working_copy(rows, preparation.scale, clip, regression), settings)


def _splits(searched: _Searched, rows: Rows, settings: Settings) -> list[Split]:
    """Fit a rule to the chosen candidate, and to those that differ from it and one another."""
    settings.announce("clustering")
    table, part, splits = searched.table, searched.table.rows(searched.rows), list[Split]()
    ranked = _ranked(searched.search, searched.k)
    for candidate in (ranked[i] for i in _different([each.labels for each in ranked])):
        settings.announce("fitting the rules")
        rule = fit_rule(part, candidate.labels, settings.n_features)
        if not splits and part is not table:  # all rows make a better rule, with the true shares
            labels = rule.logits(rows).argmax(axis=1)
            if len(np.unique(labels)) == candidate.k:
                rule = fit_rule(table, labels, settings.n_features)
        splits.append(_finish(rows, rule, candidate.evidence.max()))
    # Rules can mend two noisy partitions into the same one.
    return [splits[i] for i in _different([each.labels for each in splits])]


def _ranked(search: Search, k: int) -> list[Candidate]:
    """List the chosen candidate, those with a dip on every link, and the rest by agreement."""
    first, plain = search.consensus(k), search.plain.around(k)
    found = [first, *search.others(k)]
    dipping = [each for each in found if each.balanced and each.evidence.min() > 0]
    found += [Candidate(p, first.scores, search) for p in plain if p.max() + 1 == first.k]
    agreements = agreement([each.labels for each in found], plain).mean(axis=1)
    return [search.choose(k), *dipping, *(found[i] for i in np.argsort(-agreements, kind="stable"))]


def _different(partitions: list[Array]) -> list[int]:
    """Return the places of the first partitions that are not much like an earlier one."""
    alike, kept = agreement(partitions, partitions) > SAME_SPLIT, list[int]()
    for index in range(len(partitions)):
        if len(kept) < MOST_SPLITS and not alike[index, kept].any():
            kept.append(index)
    return kept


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
