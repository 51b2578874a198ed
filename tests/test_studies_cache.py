"""A cached study is reused after a restart, and not after an edit."""

import os
import runpy
import subprocess
import sys
import threading
from functools import partial
from importlib import import_module

import pytest

from entclust.studies import monte_carlo, replicate

COIN = """
class Coin:
    def toss(self, rng):
        return rng.random() < {chance}
def experiment(rng):
    return Coin().toss(rng)
"""


@pytest.mark.parametrize("seed", range(10))
def test_a_yes_or_no_study_follows_an_edit_to_a_method_in_the_script(seed, tmp_path):
    script = tmp_path / "script.py"
    for chance in (0.3, 0.7):
        script.write_text(COIN.format(chance=chance))
        experiment = runpy.run_path(script, run_name="__main__")["experiment"]
        study = partial(replicate, experiment, 50, random_state=seed)
        assert study(cache=tmp_path, recheck=1) == study()  # one toss agrees on 6 seeds in 10


@pytest.mark.parametrize("seed", range(10))
def test_a_yes_or_no_study_follows_an_edit_to_an_imported_module(seed, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # both edits may fall in one second
    for chance in (0.3, 0.7):
        (tmp_path / "coin.py").write_text(COIN.format(chance=chance))
        sys.modules.pop("coin", None)
        study = partial(replicate, import_module("coin").experiment, 50, random_state=seed)
        assert study(cache=tmp_path) == study()


@pytest.mark.parametrize(("options", "last"), [({}, 19), ({"recheck": 3}, 2)])
def test_a_change_to_the_last_rechecked_replicate_is_noticed(options, last, tmp_path, capsys):
    def experiment(rng):
        return rng.random() == float((tmp_path / "winner").read_text())

    draws = monte_carlo(lambda rng: rng.random(), 25)
    for winner in (2.0, draws[last]):
        (tmp_path / "winner").write_text(str(winner))
        replicate(experiment, 25, cache=tmp_path, **options)
        assert "Reused 0 of 25" in capsys.readouterr().err


def test_a_study_says_how_many_replicates_it_reused(tmp_path, capsys):
    def said(replicates, **options):
        replicate(lambda rng: rng.random(), replicates, **options)
        return capsys.readouterr().err

    assert said(25) == ""
    assert said(25, cache=tmp_path).startswith("Reused 0 of 25 replicates")
    assert said(30, cache=tmp_path).startswith("Reused 5 of 30 replicates")
    assert said(22, cache=tmp_path).startswith("Reused 2 of 22 replicates")
    assert said(10, cache=tmp_path).startswith("Reused 0 of 10 replicates")


# Each defines f, whose result depends on the number put in place of VALUE.
PROGRAMS = {
    "constant": "f = lambda: VALUE",
    "default": "def f(a=VALUE): return a",
    "keyword": "def f(*, a=VALUE): return a",
    "order of arguments": "def g(xVALUE, **others): return xVALUE\nf = lambda: g(x1=1, x2=2)",
    "globals": "A, B, C, D = 5, 6, 7, VALUE\nf = lambda: [A + B + C + D for _ in range(2)]",
    "sets": "A = {'a', 'b', 'c', 'VALUE'}\nf = lambda: [a in {'1', 'p', 'q', 'r'} for a in A]",
    "hexadecimal": "A = 'VALUE' * 32\nf = lambda: A",
    "array": "import numpy as np\nA = np.zeros(9999)\nA[5000] = VALUE\nf = lambda: A.sum()",
    "frame": "import pandas as pd\nA = pd.DataFrame({'a': ['x', 'VALUE']})\nf = lambda: A",
    "helper": "def g(n): return g(n - 1) if n else VALUE\nf = lambda: g(3)",
    "table": "A = {'g': [lambda: VALUE]}\nf = lambda: A['g'][0]()",
    "memoised": "import functools\n@functools.cache\ndef g(): return VALUE\nf = lambda: g()",
    "vectorised": "import numpy as np\ng = np.vectorize(lambda x: x + VALUE)\nf = lambda: g(0)",
    "decorated": "import numpy as np\n@np.errstate(all='ignore')\ndef f(): return VALUE",
    "library": "import entclust as ec\nf = lambda: ec.mean_and_error([0, VALUE])",
    "method": "class A:\n def g(self): return VALUE\nf = lambda: A().g()",
    "inherited": "class A:\n def g(self): return VALUE\nclass B(A): pass\nf = B().g",
    "attribute": "class A:\n a = VALUE\nf = lambda: A.a",
    "static": "B = VALUE\nclass A:\n @staticmethod\n def g(): return B\nf = lambda: A.g()",
    "property": "class A:\n @property\n def a(self): return VALUE\nf = lambda: A().a",
    "cached property": "import functools\nclass A:\n @functools.cached_property\n"
    " def a(self): return VALUE\nf = lambda: A().a",
    "class, then instance": "class A:\n a = VALUE\nB = A()\nf = lambda: A.a + B.a",
    "dataclass": "import dataclasses\n@dataclasses.dataclass\nclass A:\n a: int = 0\n"
    " def g(self): return VALUE\nf = A(5).g",
    "named tuple": "import typing\nclass A(typing.NamedTuple):\n a: int\n"
    " def g(self): return VALUE\nf = A(5).g",
    "enumeration": "import enum\nclass A(enum.Enum):\n a = VALUE\nf = lambda: A.a.value",
    "abstract": "import abc\nclass A(abc.ABC):\n def g(self): return VALUE\nf = lambda: A().g()",
    "estimator": "from sklearn.base import BaseEstimator\nclass A(BaseEstimator):\n"
    " def fit(self, X, weights=None): return VALUE\nf = lambda: A().fit(0)",
}

# The experiment hides f's result from the recheck, so only the code can tell the studies apart.
SESSION = """
import sys
from entclust.studies import replicate
def experiment(rng, f):
    f()
for name, program in {programs}.items():
    exec(compile({above!r} + program.replace("VALUE", "{value}"), {cell!r}, "exec"))
    for again in range(2):
        print(name, end=": ", file=sys.stderr)
        replicate(experiment, 2, cache=name, recheck=1, f=f)
"""


@pytest.fixture(scope="module")
def sessions(tmp_path_factory):
    """What each study says, twice over, in a first process, after a move and after an edit."""
    folder = tmp_path_factory.mktemp("studies")

    def session(hash_seed, **settings):
        command = [sys.executable, "-c", SESSION.format(programs=PROGRAMS, **settings)]
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr.splitlines()

    first = session("1", value=1, above="", cell="cell 1")
    moved = session("2", value=1, above="\n\nunrelated = 5\n", cell="cell 2")
    edited = session("1", value=2, above="", cell="cell 1")
    return first, moved, edited


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_cache_follows_content_and_ignores_position_and_process(name, sessions):
    def reused(lines):
        return ["Reused 1 of 2" in line for line in lines if line.startswith(f"{name}:")]

    first, moved, edited = sessions
    assert reused(first) == [False, True]
    assert reused(moved) == [True, True]
    assert reused(edited) == [False, True]


def test_a_value_without_content_is_refused(tmp_path):
    lock = threading.Lock()
    with pytest.raises(TypeError, match=r"cache cannot identify .*lock"):
        replicate(lambda rng: lock.locked(), 2, cache=tmp_path)
