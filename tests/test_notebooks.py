"""nbval passes a notebook that it was told not to check. These tests close the ways round it."""

import ast
import re
from itertools import pairwise
from urllib.parse import unquote

import nbformat
import pytest

from tools.notebooks import FOLDER, code_cells, read
from tools.report.book import Chapter
from tools.report.text import headings, prose
from tools.seeds import SEED_LINE

NOTEBOOKS = read([])
MARKERS = re.compile(r"nbval|PYTEST_VALIDATE|raises-exception|skip-execution", re.IGNORECASE)
MACHINE = re.compile(
    r"(?<![\w)])/(home|Users|root|tmp|var|usr|opt|work)/|site-packages|\b[A-Z]:\\|at 0x"
)


@pytest.fixture(params=NOTEBOOKS)
def name(request):
    return request.param


@pytest.fixture
def notebook(name):
    return NOTEBOOKS[name]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def texts(notebook):
    return [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]


def test_no_notebook_escapes_these_tests():
    assert NOTEBOOKS
    assert {path.stem for path in FOLDER.glob("*.ipynb")} == NOTEBOOKS.keys()


def test_it_opens_with_its_number_question_and_answer(name, notebook):
    nbformat.validate(notebook)
    assert Chapter.of(name, notebook).number == name[:2]


def test_it_was_run_once_from_top_to_bottom(notebook):
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))


def test_no_cell_is_exempt_from_comparison(notebook):
    for cell in code_cells(notebook):
        assert not MARKERS.search(" ".join([cell.source, *cell.metadata.get("tags", [])]))


def test_it_asserts_something(notebook):
    tree = ast.parse("\n".join(cell.source for cell in code_cells(notebook)))
    tests = [node.test for node in ast.walk(tree) if isinstance(node, ast.Assert)]
    assert tests
    assert not any(isinstance(test, ast.Constant | ast.Tuple) for test in tests)


def test_it_has_one_seed_and_uses_it(notebook):
    sources = [cell.source for cell in code_cells(notebook)]
    assert len(SEED_LINE.findall(sources[0])) == 1
    names = [n for n in ast.walk(ast.parse("\n".join(sources))) if getattr(n, "id", "") == "SEED"]
    assert sum(isinstance(node.ctx, ast.Store) for node in names) == 1
    assert len(names) > 1


def test_outputs_hold_no_error_warning_widget_or_path(notebook):
    assert "widgets" not in notebook.metadata
    for output in outputs(notebook):
        assert output.output_type != "error" and output.get("name") != "stderr", output
        data = output.get("data", {"text/plain": output.get("text")})
        assert all(kind == "image/png" or kind.startswith("text/") for kind in data)
        assert not [
            text for kind, text in data.items() if kind != "image/png" and MACHINE.search(text)
        ]


def test_solutions_are_folded_and_follow_an_exercise(name, notebook):
    runs = Chapter.of(name, notebook).runs()
    for (_, before), (solution, cells) in pairwise(runs):
        if solution:
            assert before[-1].cell_type == "markdown"
            assert all(cell.metadata.get("jupyter", {}).get("source_hidden") for cell in cells)


def test_links_lead_somewhere(name, notebook):
    broken = []
    for link in re.findall(r'href="(?!https?:)([^"]+)"', "".join(map(prose, texts(notebook)))):
        file, _, anchor = unquote(link).partition("#")
        target = file.removesuffix(".html") or name
        if target in NOTEBOOKS:
            anchors = [found for text in texts(NOTEBOOKS[target]) for _, found, _ in headings(text)]
            if anchor not in ["", *anchors]:
                broken.append(link)
        elif not (file.startswith("../") and (FOLDER / file).exists()):
            broken.append(link)
    assert not broken
