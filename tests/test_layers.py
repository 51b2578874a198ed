"""Imports run one way, and each layer keeps to its own business.

Every rule takes the library's source, so that it can also be tried on a planted breach.
"""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import entclust

PACKAGE = Path(entclust.__file__).parent
LAYERS = [
    "_checks _linalg _live _threads",
    "model",
    "solvers",
    "datasets studies plots",
    "tables",
    "cluster",
    "inspection",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
CONTAINERS = {"anndata", "narwhals", "polars"}


def parse(sources):
    """Turn {path in the package: text} into {module: syntax tree}. `__init__` stays in a name."""
    return {
        ".".join(["entclust", *Path(path).with_suffix("").parts]): ast.parse(text)
        for path, text in sources.items()
    }


LIBRARY = parse({path.relative_to(PACKAGE): path.read_bytes() for path in PACKAGE.rglob("*.py")})
STUB = ast.parse((PACKAGE / "__init__.pyi").read_bytes())


def layer(name):
    return name.split(".")[1]


def is_within(name, package):
    return f"{name}.".startswith(f"{package}.")


def nodes(tree, kind):
    return [node for node in ast.walk(tree) if isinstance(node, kind)]


def written_imports(module, tree):
    """The absolute name of everything that is imported, wherever the statement stands."""
    package = module.rpartition(".")[0]
    names = [alias.name for node in nodes(tree, ast.Import) for alias in node.names]
    for node in nodes(tree, ast.ImportFrom):
        origin = resolve_name("." * node.level + (node.module or ""), package)
        names += [f"{origin}.{alias.name}" for alias in node.names]
    for call in nodes(tree, ast.Call):
        if ast.unparse(call.func).endswith(("import_module", "__import__")):
            names.append(resolve_name(ast.literal_eval(call.args[0]), package))
    return names


# Where each lazy name, such as entclust.solve, is defined.
HOMES = {
    f"entclust.{name.rpartition('.')[2]}": name
    for name in written_imports("entclust.__init__", STUB)
}


def imports(library, layers=LEVEL):
    """List (module, imported name) for the modules of those layers, with lazy names resolved."""
    return [
        (module, HOMES.get(name, name))
        for module, tree in library.items()
        if layer(module) in layers
        for name in written_imports(module, tree)
    ]


def trees(library, layers):
    return [(module, tree) for module, tree in library.items() if layer(module) in layers]


def level(name):
    """The bare package, whose attributes lead everywhere, stands above every layer."""
    return len(LAYERS) if name in ("entclust", "entclust.*") else LEVEL[layer(name)]


def upward_imports(library):
    return [
        (module, name)
        for module, name in imports(library)
        if is_within(name, "entclust") and level(name) > level(module)
    ]


def cycle(library):
    graph = TopologicalSorter()
    for module, name in imports(library):
        origin = name.rpartition(".")[0]
        graph.add(module.removesuffix(".__init__"), name if name in library else origin)
    try:
        graph.prepare()
    except CycleError as error:
        return error.args[1]
    return []


def cvxpy_outside_dccp(library):
    return [
        (module, name)
        for module, name in imports(library)
        if is_within(name, "cvxpy") and module != "entclust.solvers.dccp"
    ]


def containers_outside_tables(library):
    return [
        (module, name)
        for module, name in imports(library, LEVEL.keys() - {"tables"})
        if name.partition(".")[0] in CONTAINERS
    ]


def issparse_above_tables(library):
    above = trees(library, {"cluster", "inspection"})
    return [module for module, tree in above if "issparse" in ast.unparse(tree)]


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def private_attributes(tree):
    """List (owner, attribute) for each `owner._attribute` and `getattr(owner, "_attribute")`."""
    pairs = [(node.value, node.attr) for node in nodes(tree, ast.Attribute)]
    for call in nodes(tree, ast.Call):
        match call:
            case ast.Call(ast.Name("getattr" | "hasattr"), [owner, ast.Constant(attribute), *_]):
                pairs.append((owner, attribute))
    return [(ast.unparse(owner), attribute) for owner, attribute in pairs if is_private(attribute)]


def private_attributes_in_inspection(library):
    return [
        (module, f"{owner}.{attribute}")
        for module, tree in trees(library, {"inspection"})
        for owner, attribute in private_attributes(tree)
        if owner != "self"
    ]


def private_imports_in_inspection(library):
    return [
        (module, name)
        for module, name in imports(library, {"inspection"})
        if is_within(name, "entclust.cluster") and name.rpartition(".")[2] not in entclust.__all__
    ]


RULES = [
    upward_imports,
    cycle,
    cvxpy_outside_dccp,
    containers_outside_tables,
    issparse_above_tables,
    private_attributes_in_inspection,
    private_imports_in_inspection,
]


@pytest.mark.parametrize("rule", RULES)
def test_the_library_has_no(rule):
    assert rule(LIBRARY) == []


def test_every_module_has_a_layer():
    assert {layer(module) for module in LIBRARY} == {*LEVEL, "__init__"}


BREACHES = [
    (upward_imports, "model/a.py", "import entclust.cluster.rule"),
    (upward_imports, "model/a.py", "import entclust.cluster as c"),
    (upward_imports, "model/a.py", "import entclust as ec"),
    (upward_imports, "model/a.py", "from entclust import *"),
    (upward_imports, "model/a.py", "from entclust import R0, solve"),
    (upward_imports, "model/a.py", "from entclust import plots"),
    (upward_imports, "model/a.py", "from entclust import cluster"),
    (upward_imports, "model/a.py", "from entclust.cluster import rule"),
    (upward_imports, "model/a.py", "from entclust.cluster.rule import Rule"),
    (upward_imports, "model/a.py", "from .. import solve"),
    (upward_imports, "model/a.py", "from ..solvers.solver import solve"),
    (upward_imports, "model/a.py", "def f():\n from entclust.solvers import path"),
    (upward_imports, "model/a.py", "if TYPE_CHECKING:\n from entclust import Split"),
    (upward_imports, "model/a.py", "importlib.import_module('entclust.tables')"),
    (upward_imports, "model/__init__.py", "from entclust.solvers import path"),
    (upward_imports, "model/__init__.py", "from ..solvers import path"),
    (upward_imports, "_checks.py", "from .model import risk"),
    (upward_imports, "studies.py", "from . import read_table"),
    (upward_imports, "tables/deep/a.py", "from ...cluster import rule"),
    (upward_imports, "cluster/a.py", "from entclust import stability"),
    (cvxpy_outside_dccp, "solvers/a.py", "from cvxpy.atoms import norm"),
    (containers_outside_tables, "cluster/a.py", "import narwhals.stable.v2 as nw"),
    (containers_outside_tables, "inspection/a.py", "def f():\n from anndata import AnnData"),
    (containers_outside_tables, "datasets.py", "import polars"),
    (issparse_above_tables, "cluster/a.py", "from scipy.sparse import issparse as f"),
    (issparse_above_tables, "inspection/a.py", "sparse.issparse(X)"),
    (private_attributes_in_inspection, "inspection/a.py", "model._sources"),
    (private_attributes_in_inspection, "inspection/a.py", "self.model._search(X)"),
    (private_attributes_in_inspection, "inspection/a.py", "getattr(model, '_sources', None)"),
    (private_imports_in_inspection, "inspection/a.py", "from entclust.cluster.rule import Rule"),
    (private_imports_in_inspection, "inspection/a.py", "from ..cluster import estimator"),
    (private_imports_in_inspection, "inspection/a.py", "import entclust.cluster.estimator"),
]


@pytest.mark.parametrize(("rule", "path", "source"), BREACHES)
def test_a_planted_breach_is_found(rule, path, source):
    assert rule(parse({path: source}))


@pytest.mark.parametrize(
    "sources",
    [
        {"model/a.py": "from entclust.model.b import f", "model/b.py": "from . import a"},
        {"model/__init__.py": "from .a import f", "model/a.py": "from entclust.model import g"},
    ],
)
def test_a_planted_cycle_is_found(sources):
    assert cycle(parse(sources))


@pytest.mark.parametrize("rule", RULES)
def test_what_is_allowed_passes(rule):
    sources = {
        "solvers/dccp.py": "import cvxpy\nfrom entclust import R0\nfrom ..model import risk",
        "tables/a.py": "import narwhals\nfrom scipy.sparse import issparse",
        "inspection/a.py": "from entclust.cluster.splits import Split\nself._a, b.c_, b.__name__",
    }
    assert rule(parse(sources)) == []
