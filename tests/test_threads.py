"""Each case runs in a new interpreter whose libraries start with two threads."""

import os
import subprocess
import sys

import pytest

from tools import ONE_THREAD

PRELUDE = """
import numpy
from threadpoolctl import threadpool_info
from entclust._threads import one_thread
def sizes(): return {pool["num_threads"] for pool in threadpool_info()}
"""
CASES = {}
CASES["nested, and left by an error"] = """
import contextlib, sklearn
with contextlib.suppress(ZeroDivisionError), one_thread():
    with one_thread():
        assert sizes() == {1}
    assert sizes() == {1}
    1 / 0
assert sizes() == {2}
"""
CASES["a library loaded after the first call"] = """
with one_thread():
    import sklearn
    with one_thread():
        assert sizes() == {1}
assert sizes() == {2}
"""
CASES["the first thread in is the first out"] = """
import sklearn
from concurrent.futures import ThreadPoolExecutor
first, second = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
for first, second in [(first, second), (second, first)]:
    a, b = one_thread(), one_thread()
    first.submit(a.__enter__).result()
    second.submit(b.__enter__).result()
    first.submit(a.__exit__, None, None, None).result()
    assert second.submit(sizes).result() == {1}
    second.submit(b.__exit__, None, None, None).result()
    assert sizes() == first.submit(sizes).result() == second.submit(sizes).result() == {2}
"""


def run_with_two_threads(case):
    env = os.environ | dict.fromkeys(ONE_THREAD, "2")
    subprocess.run([sys.executable, "-c", PRELUDE + case], env=env, check=True)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_limit_holds_inside_and_is_lifted_after(case):
    run_with_two_threads(case)


# The profiler looks from inside, whatever the library's modules and functions are called.
FIT = """
import sys
from entclust import EntropyClustering, make_sparse_mixture
X, _, _ = make_sparse_mixture(60, 80, 5, 4.0, random_state=0)
seen = []
def watch(frame, event, argument):
    if event == "call" and frame.f_code.co_name in ("eigh", "svd", "qr"):
        seen.append(sizes())
model = EntropyClustering()
sys.setprofile(watch)
model.fit(X)
sys.setprofile(None)
assert seen, "the fit made no decomposition to watch"
assert all(each == {1} for each in seen), seen
assert sizes() == {2}
"""


def test_a_fit_decomposes_its_matrices_on_one_thread():
    run_with_two_threads(FIT)


STUDY = """
import joblib
from entclust import replicate
with joblib.parallel_config({config}):
    assert replicate(lambda rng: sizes(), 4, {options}) == [{{1}}] * 4
assert sizes() == {{2}}
"""
WORKERS = {
    "no workers": "",
    "threads": "'threading', n_jobs=2",
    "processes": "'loky', n_jobs=2, inner_max_num_threads=2",
}


@pytest.mark.parametrize("config", WORKERS.values(), ids=WORKERS)
@pytest.mark.parametrize("cached", [False, True])
def test_a_replicate_runs_on_one_thread(config, cached, tmp_path):
    options = f"cache={str(tmp_path)!r}, recheck=1" if cached else ""
    run_with_two_threads(STUDY.format(config=config, options=options))


# Otherwise the pools are resized for every replicate, while other threads may be computing.
BETWEEN = """
import joblib
from joblib.parallel import ThreadingBackend
from entclust import replicate
seen = []
class Watching(ThreadingBackend):
    def compute_batch_size(self):
        seen.append(sizes())
        return 1
with joblib.parallel_config(Watching(), n_jobs=2):
    replicate(lambda rng: 0, 4)
assert seen[0] == {1}, seen
"""


def test_a_study_holds_the_limit_outside_its_replicates():
    run_with_two_threads(BETWEEN)
