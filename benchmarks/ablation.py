"""Switch each mechanism of `EntropyClustering` off in turn, and measure what is lost.

Most have a *witness*, a kind of table that needs it. The tests check that the clusterer gets every
witness right; this command also counts how often it does without the mechanism.
"""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator
from sklearn.datasets import load_iris, make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import PolynomialFeatures

import entclust as ec
from benchmarks import descent, kinds, measure
from benchmarks.kinds import ONE_CLUSTER, Labelled, marked
from benchmarks.methods import fit_quietly
from benchmarks.real import HELD_OUT
from benchmarks.scenarios import SCENARIOS, real_sets
from entclust._linalg import unit_rows
from entclust.cluster import partitions
from entclust.cluster.rare import SEARCH_ROWS
from entclust.tables.scale import Scale

TRIALS = 5  # of a witness
Witness = Callable[[Generator], bool]


class Mechanism(NamedTuple):
    """A name in `entclust`, what stands in for it, and a check that needs the real one."""

    target: str
    stand_in: Any
    witness: Witness | None = None

    def switched_off(self) -> AbstractContextManager[Any]:
        return patch(f"entclust.{self.target}", self.stand_in)


def finds(draw: Callable[[Generator], Labelled], index: float = 0.85) -> Witness:
    """The first split reaches this adjusted Rand index."""

    def witness(rng: Generator) -> bool:
        X, y = draw(rng)
        return adjusted_rand_score(y, fit_quietly(X, len(set(y)), 0).labels_) >= index

    return witness


def doubts(kind: str, shape: tuple[int, int], k: int = 2) -> Witness:
    """A table of one cluster gives no evidence."""
    return lambda rng: not fit_quietly(ONE_CLUSTER[kind](rng, shape), k, 0).has_structure_


def scenario(name: str) -> Callable[[Generator], Labelled]:
    return lambda rng: SCENARIOS[name].draw(rng)[:2]


def _copied_noise(rng: Generator) -> Labelled:
    X, y = marked(rng, [120, 120], 1200, 5, 1.8)
    return np.c_[X, np.tile(rng.lognormal(size=(240, 1)), 15)], y


def _quiet_factor(rng: Generator) -> Labelled:
    """Clusters that overlap, beside many columns of little variance that move together."""
    X, y = marked(rng, [150, 150], 24, 3, 1.5)
    X[:, 6:] = (X[:, 6:] + np.outer(rng.standard_normal(300), rng.choice([-1, 1], 18))) / 10
    return X, y


def _outlying_cells(rng: Generator) -> Labelled:
    X, y = marked(rng, [100, 100], 500, 3, 2.4)
    X[rng.integers(200, size=6), range(6)] = 1e4
    return X, y


def _strong_factors(rng: Generator) -> Labelled:
    X, y = marked(rng, [100, 100], 500, 5, 2)
    return X + rng.standard_normal((200, 3)) @ rng.normal(0, 1.2, (3, 500)), y


def _rings(rng: Generator) -> Labelled:
    X, y = make_circles(400, factor=0.5, noise=0.06, random_state=rng.integers(1000))
    return PolynomialFeatures(2).fit_transform(X + np.array([1, 0.5])), y


def _odd_samples(rng: Generator) -> Labelled:
    """A broad difference without a gap, and five samples that stand far out in a few columns."""
    X, y = marked(rng, [45, 45], 600, 100, 0.7)
    X[:, :200] += rng.normal(0, 0.2, (90, 1)) * np.repeat([1, -1], 100)
    X[:5, -12:] += 9
    return X, y


def _ignores_copies(rng: Generator) -> bool:
    return not fit_quietly(rng.random((12, 500)).repeat(5, axis=0), 8, 0).has_structure_


def _no_spectra(self: Any, k: int) -> list[np.ndarray]:
    return [tree.k_means(k) for tree in self.trees]


def _first_partition(plain: list[np.ndarray], k: int, _: int) -> partitions.Lloyd:
    return partitions.Lloyd(next(each for each in plain if each.max() < k), 1, True)


def _drawn_evenly(scores: np.ndarray, rng: Generator) -> np.ndarray:
    return np.sort(rng.permutation(len(scores))[:SEARCH_ROWS])


def _keeps_the_broad_split(rng: Generator) -> bool:
    """Beside clusters that touch, three columns make a sharp split, as sex does among tumours."""
    X, y = marked(rng, [100, 100], 600, 100, 0.7)
    X[:, :200] += rng.normal(0, 0.22, (200, 1)) * np.repeat([1, -1], 100)
    X[:, -3:] += 4 * rng.integers(2, size=(200, 1))
    return adjusted_rand_score(y, fit_quietly(X, 2, 0).labels_) > 0.5


def _sees_a_rare_group(rng: Generator) -> bool:
    X, y = marked(rng, [11_950, 50], 20, 4, 6)
    model = fit_quietly(X, 2, 0)
    return model.has_structure_ and adjusted_rand_score(y, model.labels_) > 0.9


def _lists_every_cluster(rng: Generator) -> bool:
    """One cluster is far off on many columns, and three are near one another."""
    X, y = marked(rng, [60] * 4, 400, 10, 2)
    X[:, -100:] += 5 * (y[:, None] == 0)
    return adjusted_rand_score(y, ec.EntropyClustering(4, n_features=20).fit_predict(X)) > 0.9


def _ignores_depth(rng: Generator) -> bool:
    """One cell type in two libraries has no dip, and no halves that follow the libraries."""
    X, _ = kinds.libraries(rng, k=1, n=300, d=5000, ratio=10)
    model, deep = fit_quietly(X, 2, 0), X.sum(axis=1) > 2000
    return not model.has_structure_ and adjusted_rand_score(deep, model.labels_) < 0.8


def _sees_past_batches(rng: Generator) -> bool:
    X, y, batch = kinds.in_batches(rng)
    return adjusted_rand_score(y, fit_quietly(X, 2, 0, batch).labels_) > 0.9


MECHANISMS = {
    "depth and logarithms": Mechanism(
        "tables.schema.choose_scale",
        lambda X, _: Scale(np.zeros(X.shape[1])),
        finds(lambda rng: kinds.counts(rng, fold=1.6), 0.75),
    ),
    "unbiased logarithm": Mechanism(
        "tables.scale.unbiased_log1p", lambda y, _: np.log1p(y), _ignores_depth
    ),
    "covariates within groups": Mechanism(
        "cluster.splits.groups_within_covariates", lambda *_: None, _sees_past_batches
    ),
    "clipping": Mechanism("tables.clean.OUTLIERS", 1e-9, finds(_outlying_cells)),
    "variance weights": Mechanism("tables.working.LEAST_WEIGHT", 1, finds(_quiet_factor, 0.6)),
    "copied columns once": Mechanism(
        "tables.working._copies", lambda sketch: np.ones(len(sketch)), finds(_copied_noise)
    ),
    "repeated rows once": Mechanism(
        "tables.working.WorkingCopy.distinct_rows", lambda _, rows: rows, _ignores_copies
    ),
    "islands": Mechanism(
        "cluster.splits.rows_to_search",
        _drawn_evenly,
        _sees_a_rare_group,
    ),
    "high-variance projections": Mechanism(
        "cluster.search.screened_components",
        lambda *_: [],
        finds(lambda rng: marked(rng, [15] * 4, 4000, 5, 2.8)),
    ),
    "half whitening": Mechanism(
        "cluster.consensus.forms", lambda scores: 2 * [scores, unit_rows(scores)]
    ),
    "factor removal": Mechanism(
        "cluster.search.factor_counts", lambda _: [0], finds(scenario("factors"))
    ),
    "correlated groups": Mechanism(
        "cluster.sparse_directions.correlated_groups", lambda _: [], finds(scenario("mixed units"))
    ),
    "rotations": Mechanism("cluster.search.rotations", lambda each: each[:1], finds(_rings)),
    "spectral clustering": Mechanism("cluster.consensus.PlainPartitions._into", _no_spectra),
    "consensus": Mechanism("cluster.search.consensus", _first_partition),
    "EM refinement": Mechanism(
        "cluster.search._refined",
        lambda _, labels: labels,
        finds(lambda _: load_iris(return_X_y=True), 0.8),
    ),
    "other candidates": Mechanism(
        "cluster.search.Search.choose",
        lambda search, k: search.consensus(k),
        finds(scenario("modules")),
    ),
    "rotation test in the choice": Mechanism(
        "cluster.search.Search._leaves_one_cloud", lambda *_: True, _keeps_the_broad_split
    ),
    "no candidate of odd rows": Mechanism(
        "cluster.search.Candidate.balanced", True, finds(_odd_samples, 0.6)
    ),
    "curvature": Mechanism("cluster.bimodality.CURVE_WEIGHT", 0, doubts("horseshoe", (400, 60))),
    "blur of ties": Mechanism(
        "tables.clean.tie_variance",
        lambda _, mean, *__: 0 * mean,
        doubts("with a category", (300, 20)),
    ),
    "rows beside a link": Mechanism(
        "cluster.links.near_the_line",
        lambda _, __, own, ___: own,
        doubts("Student", (3000, 4), 12),
    ),
    "noise covariance": Mechanism(
        "cluster.rule.times_precision", lambda vectors, *_: vectors, finds(_strong_factors, 0.9)
    ),
    "features in turns": Mechanism(
        "cluster.features.in_turns",
        lambda _, strengths: np.argsort(-strengths),
        _lists_every_cluster,
    ),
    "longer lists": Mechanism(
        "cluster.rule._shortest_faithful", lambda fit, count, *_: fit(count), finds(_rings)
    ),
}
#: Steps that the clusterer does not take, each in the place of its rule.
ALTERNATIVES = {
    "*added:* entropy descent": descent.with_descent,
    "*added:* the entropy's penalty": descent.with_penalty,
    "*added:* soft-thresholded means, no descent": descent.with_threshold,
}
VARIANTS = MECHANISMS | {
    name: Mechanism("cluster.rule.discriminant", each) for name, each in ALTERNATIVES.items()
}


def on_the_boards(folder: Path | None, replicates: int) -> measure.Row:
    """Return the mean index and list length on real tables, the simulated error, and the alarms."""
    real, rng = [], np.random.default_rng(0)
    for name, case in real_sets(folder).items():
        if name in HELD_OUT:
            continue
        rows = ~np.isnan(case.X).all(axis=1)
        model = fit_quietly(case.X[rows], case.k, 0)
        real.append(
            [adjusted_rand_score(case.y[rows], model.labels_), len(model.selected_features_)]
        )
    errors, alarms = [], []
    for _ in range(replicates):
        for each in SCENARIOS.values():
            X, y = each.draw(rng)[:2]
            errors.append(ec.clustering_error(y, fit_quietly(X, each.k, 0).labels_))
        alarms += [not doubts(kind, (200, 40))(rng) for kind in ONE_CLUSTER]
    return {
        "real": np.mean(real, axis=0)[0],
        "features": np.median(real, axis=0)[1],
        "simulated": np.mean(errors),
        "alarms": np.mean(alarms),
    }


def without(name: str, folder: Path | None, replicates: int) -> measure.Row:
    """Return the row of one variant, or of the whole clusterer if the name is "nothing"."""
    mechanism = VARIANTS.get(name)
    witness = mechanism.witness if mechanism else None

    def passes() -> float:
        trials = map(np.random.default_rng, range(TRIALS))
        return sum(map(witness, trials)) / TRIALS if witness else np.nan

    with warnings.catch_warnings(action="ignore"):
        with_it = passes()
        with mechanism.switched_off() if mechanism else nullcontext():
            row = on_the_boards(folder, replicates)
            return {"off": name} | row | {"witness_with": with_it, "witness_without": passes()}


if __name__ == "__main__":
    parser = measure.command_line(__doc__, replicates=2)
    parser.add_argument("--data", type=Path, help="a folder of .npz files, for the bundled sets")
    options = parser.parse_args()
    with measure.workers(options):  # each is a process, and so has its own patches
        rows = Parallel()(
            delayed(without)(name, options.data, options.replicates)
            for name in ["nothing", *VARIANTS]
        )
    measure.save(rows, "ablation", options.results)
