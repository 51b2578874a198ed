"""The clusterer gets right each kind of table for which it has a mechanism."""

import numpy as np
import pytest

from benchmarks.ablation import MECHANISMS, VARIANTS
from benchmarks.kinds import marked
from benchmarks.methods import fit_quietly


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", [name for name, each in MECHANISMS.items() if each.witness])
@pytest.mark.parametrize("seed", range(2))
def test_the_witness_is_clustered_rightly(name, seed):
    assert MECHANISMS[name].witness(np.random.default_rng(seed))


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_of_the_ablation_runs(name):
    X, _ = marked(np.random.default_rng(0), [30, 30], 20, 3, 4)
    with VARIANTS[name].switched_off():
        assert set(fit_quietly(X, 2, 0).labels_) == {0, 1}
