"""The test for clusters: its pieces against closed forms, and its level where there is one."""

import numpy as np
import pytest
from scipy import stats

import entclust as ec
from benchmarks.kinds import ONE_CLUSTER
from entclust import EntropyClustering
from entclust.cluster.bimodality import bimodality, curvature, without_dip

pytestmark = pytest.mark.filterwarnings(
    "ignore::entclust.NoStructureWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)
GRID = np.linspace(-4, 4, 201)


@pytest.mark.parametrize(
    "law", [stats.norm(), stats.cauchy(), stats.gamma(2, -5), stats.uniform(-5, 10)]
)
def test_one_peak_has_no_dip_to_fill(law):
    np.testing.assert_allclose(without_dip(law.pdf(GRID)), law.pdf(GRID), rtol=1e-9)


def test_the_dip_between_equal_peaks_is_filled_to_their_height():
    density = stats.norm.pdf(GRID, -2) + stats.norm.pdf(GRID, 2)
    expected = np.where(np.abs(GRID) < 2, density.max(), density)
    np.testing.assert_allclose(without_dip(density), expected, rtol=1e-9)


def test_an_empty_gap_earns_the_logarithm_of_the_room_that_it_takes():
    upper = np.arange(2000) % 2 == 1
    scores = 30.0 * upper + np.random.default_rng(0).normal(size=2000)
    # From flank to flank the density is filled to 32 units of nearly its peak height.
    t = np.linspace(-1, 6, 7001)
    ratios = stats.norm.pdf(t) * (30 + 2 * 0.856) / (2 * stats.norm.cdf(1))
    ratios /= np.where(t < 0, np.exp(-(t**2) / 2), 1)
    expected = 2000 * np.trapezoid(stats.norm.pdf(t) * np.log(ratios), t)
    assert bimodality(scores, upper) == pytest.approx(expected, rel=0.05)


def test_the_top_of_a_half_circle_lies_off_its_chord_and_that_of_a_line_does_not():
    angle = np.linspace(0, np.pi, 5001)
    arc, upper, top = (
        np.c_[np.cos(angle), np.sin(angle)],
        angle > np.pi / 2,
        abs(np.cos(angle)) < 0.1,
    )
    expected = (1 - 2 / np.pi) / np.sqrt(1 / 2 - 4 / np.pi**2)
    assert curvature(arc, upper, 1.0 * top) == pytest.approx(expected, rel=0.02)
    assert curvature(np.c_[angle, 2 * angle], upper, 1.0 * top) < 1e-3


def alarms(shape, k, each, kinds=ONE_CLUSTER):
    def alarm(rng, kind):
        return EntropyClustering(k).fit(ONE_CLUSTER[kind](rng, shape)).has_structure_

    runs = [ec.monte_carlo(alarm, each, random_state=i, kind=kind) for i, kind in enumerate(kinds)]
    return np.array(runs)


def test_the_level_is_five_percent_and_not_ten():
    """At a level of 10% this would pass less than 1 time in 100; at 5%, 98 times."""
    found = np.hstack([alarms(shape, 2, 25) for shape in [(24, 150), (80, 6)]])
    assert found.size == 600 and found.sum() <= 41


@pytest.mark.parametrize(
    ("shape", "k", "each"),
    [
        ((10, 100), 2, 6),
        ((60, 200), 3, 4),
        ((200, 12), 7, 3),
        ((50, 30), "auto", 3),
        ((400, 200), 2, 3),
    ],
)
def test_false_alarms_are_rare_at_any_size_and_k(shape, k, each):
    found = alarms(shape, k, each)
    assert found.sum() <= stats.binom.isf(0.02, found.size, 0.05)
    assert not found.all(axis=1).any()


@pytest.mark.parametrize("k", [2, 9, "auto"])
def test_fifty_thousand_rows_make_no_evidence(k):
    assert not alarms((50_000, 12), k, 1, ["Gaussian", "log-normal"]).any()


def test_a_half_circle_is_one_group():
    def alarm(rng):
        angle = rng.uniform(0, np.pi, 1000)
        arc = np.c_[np.cos(angle), np.sin(angle)] + rng.normal(0, 0.1, (1000, 2))
        return EntropyClustering().fit(arc).has_structure_

    assert ec.monte_carlo(alarm, 30).sum() <= 2


def test_real_genes_shuffled_apart_have_no_structure():
    genes = ec.load_pbmc()[0].to_numpy()

    def alarm(rng):
        return EntropyClustering().fit(rng.permuted(genes, axis=0)).has_structure_

    assert ec.monte_carlo(alarm, 10).sum() <= 2


def test_noise_gets_labels_a_warning_and_weak_probabilities_that_agree_with_them():
    X = np.random.default_rng(0).normal(size=(240, 1200))
    with pytest.warns(ec.NoStructureWarning, match="no evidence.*one continuous group"):
        model = EntropyClustering().fit(X)
    probabilities = model.predict_proba(X)
    assert np.abs(probabilities - 0.5).max() <= 0.05
    np.testing.assert_array_equal(probabilities.argmax(axis=1), model.labels_)
    with pytest.warns(ec.NoStructureWarning):
        assert EntropyClustering("auto").fit(X).n_clusters_ == 1


def test_few_rows_are_said_to_be_too_few():
    with pytest.warns(ec.NoStructureWarning, match="6 rows are too few to tell"):
        EntropyClustering().fit(np.random.default_rng(0).normal(size=(6, 100)))
