"""Switch each mechanism of `EntropyClustering` off in turn, and measure what is lost.

Each has a *witness*, a kind of table that needs it. The tests check that the clusterer gets every
witness right, and gets it wrong without the mechanism.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from numpy.random import Generator
from sklearn.datasets import load_digits, load_iris, make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import PolynomialFeatures

import entclust as ec
from benchmarks import kinds, measure
from benchmarks.kinds import ONE_CLUSTER, Labelled, marked
from benchmarks.methods import fit_quietly
from benchmarks.scenarios import SCENARIOS, real_sets
from entclust.cluster import consensus, features, rule, search, sparse_directions
from entclust.cluster.partitions import Lloyd
from entclust.model.losses import X1
from entclust.solvers.criteria import softmax_entropy
from entclust.solvers.penalty import SparseBall, norm
from entclust.solvers.proximal import descend
from entclust.tables.scale import Scale

Witness = Callable[[Generator], bool]


class Mechanism(NamedTuple):
    """A name in `entclust`, what stands in for it, and a check that needs the real one."""

    target: str
    stand_in: Any
    witness: Witness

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


def _rounded_digits(rng: Generator) -> Labelled:
    X, y = load_digits(return_X_y=True)
    rows = np.isin(y, [2, 3, 5, 8]) & (rng.random(len(y)) < 0.95)
    return X[rows], y[rows]


def _quiet_factor(rng: Generator) -> Labelled:
    """Clusters that overlap, beside many columns of little variance that move together."""
    X, y = marked(rng, [150, 150], 24, 3, 1.5)
    X[:, 6:] = (X[:, 6:] + np.outer(rng.standard_normal(300), rng.choice([-1, 1], 18))) / 10
    return X, y


def _wild_cells(rng: Generator) -> Labelled:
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


def _shortens_the_list(rng: Generator) -> bool:
    genes = ec.load_khan()[0].sample(frac=0.95, random_state=rng)
    return len(fit_quietly(genes, 4, 0).selected_features_) < 150


def _ignores_copies(rng: Generator) -> bool:
    return not fit_quietly(rng.random((12, 500)).repeat(5, axis=0), 8, 0).has_structure_


def _ward_only(scores: np.ndarray, k: int) -> list[np.ndarray]:
    return mixture.ward_cuts(
        scores, [count for count in (k, k + 1, 2 * k + 1) if count <= len(scores)]
    )


def _unpenalised(
    white: Any, members: Any, _: bool, steps: int, descend: Any = rule.descend_on_entropy
) -> Any:
    return descend(white, members, False, steps)


def _unwhitened(columns: Any, features: np.ndarray, _: Any) -> rule.Whitened:
    count = len(features)
    return rule.Whitened(
        features, columns.take(features), np.ones(count), np.zeros((0, count)), np.zeros(0)
    )


def _first_list(*arguments: Any, lists: Any = rule._feature_lists) -> list[rule.Whitened]:
    return [next(lists(*arguments))]


def _ungrouped(pool: np.ndarray, _: int, scores: Any = views._group_scores) -> np.ndarray:
    return scores(pool, 0)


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
        finds(lambda rng: kinds.counts(rng, fold=1.6), 0.8),
    ),
    "unbiased logarithm": Mechanism(
        "tables.scale.unbiased_log1p", lambda y, _: np.log1p(y), _ignores_depth
    ),
    "covariates within groups": Mechanism(
        "cluster.splits.groups_within_covariates", lambda *_: None, _sees_past_batches
    ),
    "clipping": Mechanism("tables.clean.OUTLIERS", 1e-9, finds(_wild_cells)),
    "variance weights": Mechanism("tables.working.LEAST_WEIGHT", 1, finds(_quiet_factor, 0.6)),
    "repeated rows once": Mechanism(
        "tables.working.WorkingCopy.distinct_rows", lambda _, rows: rows, _ignores_copies
    ),
    "high-variance views": Mechanism(
        "cluster.views._screened",
        lambda *_: [],
        finds(lambda rng: marked(rng, [15] * 4, 4000, 5, 2.8)),
    ),
    "factor removal": Mechanism(
        "cluster.views._factor_counts", lambda _: [0], finds(scenario("factors"))
    ),
    "correlated groups": Mechanism(
        "cluster.views._group_scores", _ungrouped, finds(scenario("mixed units"))
    ),
    "rotations": Mechanism("cluster.views.rotations", lambda view: view[:1], finds(_rings)),
    "neighbour graphs": Mechanism(
        "cluster.candidates.plain_partitions", _ward_only, finds(_rounded_digits, 0.885)
    ),
    "consensus": Mechanism(
        "cluster.candidates.consensus", lambda plain, _: plain[0], finds(_rounded_digits, 0.885)
    ),
    "EM polish": Mechanism(
        "cluster.candidates._polish",
        lambda _, labels: labels,
        finds(lambda _: load_iris(return_X_y=True), 0.8),
    ),
    "rivals": Mechanism(
        "cluster.splits.choose", lambda contenders: contenders[0], finds(scenario("modules"))
    ),
    "no rival of odd rows": Mechanism(
        "cluster.candidates.Candidate.balanced", True, finds(_odd_samples, 0.6)
    ),
    "bend": Mechanism("cluster.bimodality.bend", lambda *_: 0, doubts("horseshoe", (400, 60))),
    "blur of ties": Mechanism(
        "tables.clean.tie_variance",
        lambda _, mean, *__: 0 * mean,
        doubts("with a category", (300, 20)),
    ),
    "rows beside a link": Mechanism(
        "cluster.links.cylinder", lambda _, __, own, ___: own, doubts("log-normal", (2000, 10), 8)
    ),
    "whitening": Mechanism("cluster.rule.whiten", _unwhitened, finds(_strong_factors, 0.9)),
    "entropy's penalty": Mechanism(
        "cluster.rule.descend_on_entropy", _unpenalised, _shortens_the_list
    ),
    "longer lists": Mechanism("cluster.rule._feature_lists", _first_list, finds(_rings)),
}


def on_the_boards(folder: Path | None, replicates: int) -> measure.Row:
    """Return the mean index and list length on real tables, the simulated error, and the alarms."""
    real, rng = [], np.random.default_rng(0)
    for case in real_sets(folder).values():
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


def study(folder: Path | None, replicates: int) -> Iterator[measure.Row]:
    """Yield a row for the whole clusterer, and then one for each mechanism switched off."""
    for name, mechanism in {"nothing": None, **MECHANISMS}.items():
        with mechanism.switched_off() if mechanism else nullcontext():
            row = on_the_boards(folder, replicates)
        yield {"off": name} | row


if __name__ == "__main__":
    parser = measure.command_line(__doc__, replicates=2)
    parser.add_argument("--data", type=Path, help="a folder of .npz files, for the bundled sets")
    options = parser.parse_args()  # patches do not reach other processes, so there are no workers
    measure.save(study(options.data, options.replicates), "ablation", options.results)
