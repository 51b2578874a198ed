"""The method: prepare, propose candidates, test them, choose, and fit a rule to the best."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd

from entclust._checks import Array
from entclust.cluster import constants as c
from entclust.cluster.axes import largest
from entclust.cluster.candidates import Candidate, choose, propose
from entclust.cluster.columns import Columns
from entclust.cluster.count import FEW, MOST_CLUSTERS, count_clusters
from entclust.cluster.mixture import Mixture, agreement, one_hot
from entclust.cluster.prepare import Rows
from entclust.cluster.rule import Rule, fit_rule
from entclust.cluster.views import find_views
from entclust.tables.cells import Table, column_blocks, dense, split_gaps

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

    def gain(self, rows: Rows) -> Array:
        """Return how much better, in nats, its clusters fit each row than one Gaussian does."""
        return self._mixture.gain(_log_odds(self.rule.logits(rows)) - self._origin)


def find_splits(
    rows: Rows,
    columns: Columns,
    k: int | Literal["auto"],
    n_features: int | None,
    max_iter: int,
    rng: np.random.Generator,
) -> tuple[list[Split], pd.DataFrame | None]:
    """Return up to five different clusterings, best first, and the scores of each K if "auto"."""
    sample = columns.rows(rows_to_search(columns, 2 if k == "auto" else k, rng))
    views = cache(lambda most: find_views(columns, sample, most))

    @cache
    def candidates(count: int) -> tuple[list[Candidate], list[Candidate]]:
        most = count if k != "auto" else FEW if count <= FEW else MOST_CLUSTERS
        contenders, plain = propose(views(most), count)
        return [choose(contenders), *contenders], plain

    if k == "auto":
        by_k = count_clusters(lambda count: candidates(count)[0], *sample.values.shape)
        count = min(max(by_k.index[by_k["chosen"]], default=1), MOST_CLUSTERS)
    else:
        by_k, count = None, k
    if count == 1:
        evidence = 0 if by_k is None else min(by_k["evidence"].max(), 0)
        return [_finish(rows, Rule.undivided(columns.preparation), evidence)], by_k
    (best, *contenders), plain = candidates(count)
    splits: list[Split] = []
    others = sorted(contenders + plain, key=lambda each: -each.agreement)
    clear = [each for each in others if each in contenders and each.balanced and each.decisive]
    for each in _different([best, *clear, *others]):
        rule = fit_rule(
            sample, each.labels, n_features, max_iter, each is best or each.links.max() > 0
        )
        if each is best and sample is not columns:  # better labels, on all rows, make a better rule
            labels = rule.logits(rows).argmax(axis=1)
            if len(np.unique(labels)) == len(rule.offsets):
                rule = fit_rule(columns, labels, n_features, max_iter)
        splits.append(_finish(rows, rule, each.links.max()))
    return [splits[0], *sorted(splits[1:], key=lambda split: split.evidence <= 0)], by_k


def rows_to_search(columns: Columns, k: int, rng: np.random.Generator) -> Array:
    """Return a random part of a long table; and a repeated row once, unless chance repeats rows."""
    rows = np.sort(rng.permutation(len(columns.design))[: max(c.SEARCH_ROWS, 2 * k)])
    some = dense(columns.values[:, largest(columns.sd, c.WIDE)][rows])
    keys = np.c_[columns.values.sum(axis=1, dtype=float)[rows], some]
    distinct = rows[np.sort(np.unique(keys, axis=0, return_index=True)[1])]
    # Rows can be equal by chance if there are few columns, and each has few values.
    values = np.count_nonzero(np.diff(np.sort(some, axis=0), axis=0), axis=0).max() + 1
    by_chance = len(columns.sd) <= c.WIDE and values <= len(distinct) / 2
    return rows if by_chance or len(distinct) <= k else distinct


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
    means = _means(rows.X, rule.features, np.eye(len(order))[labels].T)
    mixture = Mixture(scores - (origin := scores.mean(axis=0)), one_hot(labels))
    rule = rule.rearranged(order, scale)
    return Split(labels, rule.features, float(evidence), means, rule, origin, mixture)


def _log_odds(logits: Array) -> Array:
    return logits[:, 1:] - logits[:, :1]


def _means(X: Table, features: Array, members: Array) -> Array:
    """Return each cluster's mean of the known cells of each feature; NaN if it has none."""
    means = np.empty((len(members), len(features)))
    for block, cells in column_blocks(X, features, X.size):
        cells, gaps = split_gaps(cells)
        with np.errstate(invalid="ignore"):
            means[:, block] = members @ cells / (members.sum(axis=1)[:, None] - members @ gaps)
    return means
