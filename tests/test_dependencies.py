"""Every package that is imported is declared, for pip and for conda."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tools import ROOT
from tools.notebooks import code_cells, read

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
OWN = {"benchmarks", "entclust", "tools", *(path.stem for path in ROOT.glob("tests/**/*.py"))}


def names(requirements):
    return {re.match(r"[\w-]+", each)[0].lower().replace("_", "-") for each in requirements}


def imported(sources):
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [n.module for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    others = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - OWN
    packages = packages_distributions() | {"umap": ["umap-learn"]}  # which may not be installed
    return names(packages.get(module, [module])[0] for module in others)


def files(*folders):
    return [path.read_bytes() for folder in folders for path in ROOT.glob(f"{folder}/**/*.py")]


def test_the_library_and_the_notebooks_need_no_more_than_they_install():
    library = names(PROJECT["dependencies"])
    assert imported(files("entclust")) - library == {"ipywidgets"}  # for sliders, in a notebook
    cells = [cell.source for notebook in read([]).values() for cell in code_cells(notebook)]
    assert imported(cells) - library - names(EXTRAS["notebooks"]) == set()


def test_the_tools_tests_and_benchmarks_import_only_what_is_declared():
    declared = names(PROJECT["dependencies"]).union(*map(names, EXTRAS.values()))
    assert imported(files("benchmarks", "tests", "tools")) - declared == set()


def test_the_peers_are_in_no_other_extra_and_not_in_the_lock():
    others = [names(EXTRAS[extra]) for extra in EXTRAS if extra != "benchmarks"]
    lock = (ROOT / "requirements.lock").read_text(encoding="utf-8")
    locked = names(re.findall(r"^\w\S*", lock, re.MULTILINE))
    assert names(EXTRAS["benchmarks"]) & locked.union(*others) == set()


def test_conda_gets_the_same_packages():
    extras = [names(EXTRAS[extra]) for extra in EXTRAS if extra != "benchmarks"]
    environment = (ROOT / "environment.yml").read_text(encoding="utf-8").replace("-base", "")
    listed = names(re.findall(r"^ +- (\S+)", environment, re.MULTILINE))
    assert names(PROJECT["dependencies"]).union(*extras) - listed == {"entclust"}
