"""Imports run one way, and the heavy libraries stay where they belong."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import entclust

PACKAGE = Path(entclust.__file__).parent
LAYERS = [
    "_checks _fingerprint _live _threads",
    "model",
    "solvers",
    "datasets studies plots",
    "tables",
    "cluster",
    "inspection",
]
LAYER = {name: level for level, names in enumerate(LAYERS) for name in names.split()}


def imports(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {node.module for node in nodes if isinstance(node, ast.ImportFrom)}


GRAPH = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): imports(path)
    for path in PACKAGE.rglob("*.py")
    if path.stem != "__init__"
}


def test_no_module_imports_a_higher_layer_or_closes_a_cycle():
    TopologicalSorter(GRAPH).prepare()
    for module, imported in GRAPH.items():
        for other in imported & GRAPH.keys():
            assert LAYER[other.split(".")[1]] <= LAYER[module.split(".")[1]], (module, other)


def test_only_one_file_imports_cvxpy():
    assert [module for module in GRAPH if "cvxpy" in GRAPH[module]] == ["entclust.solvers.dccp"]
