import importlib
import sys
import threading

import pytest

from entclust._fingerprint import fingerprint

# Each defines f, whose result depends on the number put in place of VALUE.
PROGRAMS = {
    "constant": "f = lambda: VALUE",
    "default": "def f(a=VALUE): return a",
    "keyword": "def f(*, a=VALUE): return a",
    "global": "A = VALUE\nf = lambda: [A for _ in range(2)]",
    "array": "import numpy as np\nA = np.zeros(9999)\nA[5000] = VALUE\nf = lambda: A.sum()",
    "helper": "def g(n): return g(n - 1) if n else VALUE\nf = lambda: g(3)",
    "table": "A = {'g': [lambda: VALUE]}\nf = lambda: A['g'][0]()",
    "memoised": "import functools\ng = functools.cache(lambda: VALUE)\nf = lambda: g()",
    "vectorised": "import numpy as np\nf = np.vectorize(lambda x: x + VALUE)",
    "decorated": "import numpy as np\n@np.errstate(all='ignore')\ndef f(): return VALUE",
    "method": "class A:\n def g(self): return VALUE\nf = A().g",
    "property": "class A:\n g = property(lambda self: VALUE)\nclass B(A): pass\nf = lambda: B().g",
    "dataclass": "import dataclasses\n@dataclasses.dataclass\nclass A:\n a: int\nf = A(VALUE)",
    "estimator": "from sklearn.preprocessing import FunctionTransformer as T\n"
    "f = T(lambda x: VALUE).fit_transform",
    "library": "import entclust.studies\nf = lambda: entclust.studies.mean_and_error([0, VALUE])",
}


def fingerprint_of(program, value, cell="cell 1"):
    namespace = {"__name__": "__main__"}
    exec(compile(program.replace("VALUE", str(value)), cell, "exec"), namespace)
    return fingerprint(namespace["f"])


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_it_follows_content_and_ignores_position(program):
    moved = "\n\nunrelated = 5\n" + program
    assert fingerprint_of(program, 1) == fingerprint_of(moved, 1, "cell 2")
    assert fingerprint_of(program, 1) != fingerprint_of(program, 2)


@pytest.mark.parametrize(
    "program",
    [
        "import own_module\nf = lambda: own_module.g()",
        "from own_module import g as f",
        "def f():\n from own_module import g\n return g()",
    ],
)
def test_it_sees_an_edit_in_the_callers_own_module(program, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    found = []
    for value in (1, 22, 1):
        (tmp_path / "own_module.py").write_text(f"A = {value}\ndef g(): return A")
        importlib.invalidate_caches()
        found.append(fingerprint_of(program, 0))
        del sys.modules["own_module"]
    assert found[0] == found[2] != found[1]


def test_a_value_without_content_is_refused():
    lock = threading.Lock()
    with pytest.raises(TypeError, match=r"cache cannot identify .*lock"):
        fingerprint(lambda: lock)
