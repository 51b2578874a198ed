"""Kinds of table with an obvious answer: some with plain clusters, and some with only one."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.stats import rankdata, special_ortho_group

Shape = tuple[int, int]
Labelled = tuple[np.ndarray, np.ndarray]


def marked(rng: Generator, sizes: list[int], d: int, own: int, shift: float) -> Labelled:
    """Each cluster is raised by `shift` on `own` columns of its own, in unit noise."""
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.standard_normal((len(y), d))
    X[:, : own * len(sizes)] += shift * np.eye(len(sizes)).repeat(own, axis=1)[y]
    return X, y


def with_category(rng: Generator, X: np.ndarray, levels: int = 3) -> np.ndarray:
    """Append the indicators of a category that has nothing to do with the other columns."""
    return np.hstack([X, rng.integers(levels, size=(len(X), 1)) == np.arange(levels)])


def _collinear(rng: Generator) -> Labelled:
    y = rng.integers(6, size=330)
    return rng.standard_normal((330, 3)) + np.outer(y, [0, 12, 0]), y


def _pancakes(rng: Generator) -> Labelled:
    y = rng.integers(2, size=450)
    X = rng.normal(0, [1, 20, 12], (450, 3)) + np.outer(y, [9, 0, 0])
    return X @ special_ortho_group.rvs(3, random_state=rng), y


def _beside_a_category(rng: Generator) -> Labelled:
    X, y = marked(rng, [150, 130], 14, 4, 2.5)
    return with_category(rng, X), y


def _ranked(rng: Generator) -> Labelled:
    X, y = marked(rng, [70, 80], 60, 10, 3)
    return rankdata(X, axis=0), y


def _genotypes(rng: Generator) -> Labelled:
    y, ancestral = np.arange(280) % 20, rng.uniform(0.15, 0.85, 1000)
    frequencies = rng.beta(5 * ancestral, 5 * (1 - ancestral), (20, 1000))
    return rng.binomial(2, frequencies[y]), y


def counts(rng: Generator, k: int = 4, n: int = 160, d: int = 1000, fold: float = 4) -> Labelled:
    """Negative binomial counts at unequal depths; each cluster has a twentieth of the genes up."""
    y = np.arange(n) % k
    up = np.arange(d) // (d // 20) == y[:, None]
    mean = np.outer(rng.lognormal(0, 0.6, n), rng.lognormal(1, 1.4, d)) * fold**up
    return rng.negative_binomial(6, 6 / (6 + mean)), y


def libraries(
    rng: Generator, k: int = 3, n: int = 450, d: int = 2000, ratio: float = 7
) -> Labelled:
    """Shallow counts of k cell types, of which two rows in five are `ratio` times as deep."""
    y = rng.integers(k, size=n)
    profiles = rng.lognormal(0, 1.2, d) * 5.0 ** (np.arange(d) // (d // 30) == np.c_[:k])
    depth = np.where(rng.random(n) < 0.4, ratio, 1) * rng.lognormal(np.log(700), 0.2, n)
    mean = (profiles / profiles.sum(axis=1, keepdims=True))[y] * depth[:, None]
    return rng.negative_binomial(12, 12 / (12 + mean)), y


def cytometry(rng: Generator, k: int = 4, n: int = 900, own: int = 3) -> Labelled:
    """Bright markers with log-normal noise, less a background that takes faint cells below 0."""
    X, y = marked(rng, [n // k] * k, k * own + 3, own, 7)
    return 20 * np.exp(0.65 * X) + rng.normal(0, 45, X.shape), y


def concentrations(rng: Generator, d: int = 140) -> Labelled:
    """One group has 3.5 times as much of everything."""
    y = rng.integers(2, size=90)
    return rng.lognormal(rng.normal(size=d), 0.5, (90, d)) * 3.5 ** y[:, None], y


def ratings(rng: Generator, d: int = 120, top: int = 1) -> Labelled:
    """Symptoms, scored from 0 to `top`, all of which one group has more often."""
    y = rng.integers(2, size=160)
    return rng.binomial(top, np.where(y, 0.35, 0.08)[:, None], (160, d)), y


def in_batches(
    rng: Generator, k: int = 2, batches: int = 4, lean: float = 0.85, n: int = 360, d: int = 400
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return X, y and integer batch codes. In each batch, one cluster has the share `lean`."""
    batch = rng.integers(batches, size=n)
    y = np.where(rng.random(n) < lean, batch, batch + rng.integers(1, k, n)) % k
    X = rng.standard_normal((n, d)) + rng.standard_normal((batches, d))[batch]
    X[:, : 8 * k] += 2 * np.eye(k).repeat(8, axis=1)[y]
    return X, y, batch


CLUSTERED: dict[str, Callable[[Generator], Labelled]] = {
    "collinear": _collinear,
    "pancakes": _pancakes,
    "beside a category": _beside_a_category,
    "ranks": _ranked,
    "twenty populations": _genotypes,
    "triplicates": lambda rng: marked(rng, [3] * 4, 1200, 150, 5),
    "raw counts": counts,
    "two libraries": libraries,
    "cytometry": cytometry,
    "higher throughout": concentrations,
    "checklist": ratings,
    "rare": lambda rng: marked(rng, [1440, 60], 120, 8, 3.5),
    "rare among many": lambda rng: marked(rng, [7750, 250], 30, 6, 2.5),
    "small and far": lambda rng: marked(rng, [290, 10], 30, 6, 9),
}


def _factors(rng: Generator, shape: Shape, count: int = 2) -> np.ndarray:
    shared = rng.standard_normal((shape[0], count)) @ rng.standard_normal((count, shape[1]))
    return shared + rng.standard_normal(shape)


def _floored(rng: Generator, shape: Shape) -> np.ndarray:
    X = 6 + _factors(rng, shape, 1)
    return X * (X > 5.3)


def _horseshoe(rng: Generator, shape: Shape) -> np.ndarray:
    """Each column peaks somewhere along a gradient, on which the rows are evenly spread."""
    distances = np.subtract.outer(rng.random(shape[0]), rng.random(shape[1]))
    return 2.5 * np.exp(-((distances / 0.3) ** 2)) + rng.standard_normal(shape)


ONE_CLUSTER: dict[str, Callable[[Generator, Shape], np.ndarray]] = {
    "Gaussian": lambda rng, shape: rng.standard_normal(shape),
    "Student": lambda rng, shape: rng.standard_t(3, shape),
    "uniform": lambda rng, shape: rng.random(shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "counts": lambda rng, shape: rng.poisson(rng.lognormal(size=shape[1]), shape),
    "dropouts": lambda rng, shape: (rng.random(shape) < 0.6) * rng.normal(3, 0.4, shape),
    "correlated": lambda rng, shape: lfilter([1], [1, -0.8], rng.standard_normal(shape)),
    "factors": _factors,
    "with a category": lambda rng, shape: with_category(rng, rng.standard_normal(shape)),
    "rows repeated": lambda rng, shape: rng.random((shape[0] // 2, shape[1])).repeat(2, axis=0),
    "detection limit": _floored,
    "horseshoe": _horseshoe,
}
