"""Find groups of rows together with the effects of covariates that go with them.

Suppose that one batch is mostly of one cluster. Regression on the batch alone then takes a part
of the clusters' difference for a batch effect, and its residuals hold each cluster twice. The
remedy is a mixture of regressions, in which the clusters' shares depend on the covariates too.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import entr, logsumexp

from entclust._checks import Array
from entclust._linalg import pseudo_inverse
from entclust.cluster.bimodality import CRITICAL, bimodality
from entclust.cluster.links import spanning_links, tie_blur
from entclust.cluster.partitions import k_means, one_hot
from entclust.cluster.projections import Projection
from entclust.cluster.search import Search
from entclust.tables.sample import Sample

MOST_STEPS = 30
SETTLED = 0.01  # nats; EM stops at a smaller gain in likelihood


@dataclass(frozen=True, eq=False)
class RegressionMixture:
    """A fit of tᵢ = μₖ + Bᵀzᵢ + N(0, Σ), where row i is in cluster k with probability πₖ(zᵢ).

    Attributes
    ----------
    members, shares : ndarray of shape (n, K)
        The probabilities of the clusters given t and z, and given z alone.
    scores, means : ndarray of shapes (n, q) and (K, q)
        (tᵢ − Bᵀzᵢ)W and μₖW, where W, the `whitening`, turns Σ into the identity.
    """

    members: Array
    shares: Array
    scores: Array
    means: Array
    whitening: Array
    log_likelihood: float


def fit_regression_mixture(scores: Array, design: Array, members: Array) -> RegressionMixture:
    """Run EM from some memberships. The shares π are linear in z, and kept positive."""
    scores, design = scores.astype(float), design - design.mean(axis=0, dtype=float)
    regression = pseudo_inverse(design)
    fit = _em_step(scores, design, regression, members.astype(float))
    for _ in range(MOST_STEPS):
        previous, fit = fit, _em_step(scores, design, regression, fit.members)
        if fit.log_likelihood < previous.log_likelihood + SETTLED:
            break
    return fit


def _em_step(scores: Array, design: Array, regression: Array, members: Array) -> RegressionMixture:
    n, sizes = len(scores), members.sum(axis=0)
    leaning = design @ (regression @ members)
    left = scores - design @ (regression @ scores)
    # The normal equations of μ, once B is eliminated. If a cluster fills a batch, the ridge
    # leaves their common difference to the batch.
    normal = np.diag(sizes + 1e-3) - leaning.T @ leaning
    means = np.linalg.solve(normal, members.T @ left)
    within = (left.T @ left - means.T @ normal @ means) / n
    variances, axes = np.linalg.eigh(within)
    variances = np.maximum(variances, 1e-6 * scores.var() + 1e-30)
    whitening = axes / np.sqrt(variances)
    white, means = (left + leaning @ means) @ whitening, means @ whitening
    shares = np.maximum(sizes / n + leaning, 1 / n)
    shares /= shares.sum(axis=1, keepdims=True)
    joint = np.log(shares) - cdist(white, means, "sqeuclidean") / 2 - np.log(variances).sum() / 2
    each_row = logsumexp(joint, axis=1, keepdims=True)
    members = np.exp(joint - each_row)
    return RegressionMixture(members, shares, white, means, whitening, float(each_row.sum()))


def groups_within_covariates(search: Search, most: int) -> Array | None:
    """Return the memberships of up to `most` groups that are apart even at equal covariates.

    More groups replace fewer only if they draw new distinctions at equal covariates. Otherwise
    they are the same groups, matched wrongly between the batches.
    """
    sample, found, distinctions = search.sample, None, 0.0
    n = len(sample.design)
    for k in range(2, min(most, n // 3) + 1):
        fits = [
            (_best_start(projection, sample, k), projection) for projection in search.few_scores(k)
        ]
        evidence = [_weakest_link(fit, projection, sample) for fit, projection in fits]
        best = fits[np.argmax(evidence)][0]
        entropy = entr(best.shares).sum()
        if max(evidence) > 0 and entropy > distinctions + n**0.5:
            found, distinctions = best.members, entropy
    return found


def _best_start(projection: Projection, sample: Sample, k: int) -> RegressionMixture:
    """Start from the scores with the covariates' effects, and without.

    A batch of one cluster fits equally well on any. A tie therefore goes to the first start, which
    moves each batch least.
    """
    unadjusted = projection.scores + sample.design @ (sample.effects @ projection.loadings.T)
    near, regressed = (
        fit_regression_mixture(projection.scores, sample.design, one_hot(k_means(start, k)))
        for start in (unadjusted, projection.scores)
    )
    return regressed if regressed.log_likelihood > near.log_likelihood + CRITICAL else near


def _weakest_link(fit: RegressionMixture, projection: Projection, sample: Sample) -> float:
    """Return the least evidence of a dip, in nats, on the links between neighbouring groups."""
    if len(fit.means) == 1:
        return -np.inf
    links = spanning_links(cdist(fit.means, fit.means))
    dips = [_dip_within(fit, projection, sample, *link) for link in links]
    # Each covariate has fitted a shift and a share, each of which gains half a nat on noise.
    return min(dips) - CRITICAL - projection.corrections[-1] - sample.design.shape[1]


def _dip_within(
    fit: RegressionMixture, projection: Projection, sample: Sample, low: int, high: int
) -> float:
    """Add up the `bimodality` of the rows whose covariates lean to each of two groups.

    Taken together they would show a dip wherever the fit has moved two batches apart.
    """
    labels, axis = fit.members.argmax(axis=1), fit.means[high] - fit.means[low]
    along, own = fit.scores @ axis, np.isin(labels, [low, high])
    blur = tie_blur((fit.whitening @ axis @ projection.loadings) ** 2, sample.ties)
    lean = fit.shares[:, high] - fit.shares[:, low]
    leans_high = lean > lean.mean()
    total = 0.0
    for rows in own & leans_high, own & ~leans_high:
        upper = labels[rows] == high
        if upper.any() and not upper.all():
            total += bimodality(along[rows], upper, blur)
    return total
