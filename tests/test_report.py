import re

import nbformat
import numpy
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tools.report.book import build
from tools.report.text import headings, prose

SOLUTION = {"metadata": {"tags": ["solution"]}}
OUTPUTS = """import matplotlib.pyplot as plt, pandas as pd
print("<b> $x_1$", 6 * 7)
display(pd.DataFrame({"<i>": ["$x_2$"]}))
plt.plot([0, 1]);"""


def write(folder, name, *cells):
    opening = f"# {name[:2]} On {name[3:]}\n\n**Question.** Why {name[3:]}?\n\n**Answer.** So."
    notebook = new_notebook(cells=[new_markdown_cell(opening), *cells])
    nbformat.write(notebook, folder / f"{name}.ipynb")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, target = tmp_path_factory.mktemp("notebooks"), tmp_path_factory.mktemp("report")
    write(folder, "00_outputs", new_code_cell(OUTPUTS))
    write(
        folder,
        "01_exercises",
        new_markdown_cell("## Exercises\nFirst task"),
        new_markdown_cell("**Solution.** First reason", **SOLUTION),
        new_code_cell("print('first', 'result')", **SOLUTION),
        new_markdown_cell("Second task"),
        new_markdown_cell("Second reason", **SOLUTION),
    )
    before = contents(folder)
    build([], folder, target)
    assert contents(folder) == before
    return target


def page(report, name):
    return (report / f"{name}.html").read_text(encoding="utf-8")


def test_the_index_lists_questions_and_versions(report):

    index = page(report, "index")
    assert index.index("Why outputs?") < index.index("Why exercises?")
    assert f"numpy&nbsp;{numpy.__version__}" in index


def test_pages_lead_to_their_neighbours(report):
    def turns(name):
        return re.findall(r'rel="(prev|next)" href="(.*?)"', page(report, name))

    assert turns("00_outputs") == [("next", "01_exercises.html")]
    assert turns("01_exercises") == [("prev", "00_outputs.html")]


def test_outputs_are_fresh_and_users_text_stays_text(report):
    html = page(report, "00_outputs")
    assert "&lt;b&gt; $x_1$ 42" in html
    assert "<th>&lt;i&gt;</th>" in html and "<td>$x_2$</td>" in html
    assert 'class="math' not in html
    assert "data:image/png;base64,iVBOR" in html


def test_each_solution_is_one_fold(report):
    first, second = re.findall(r"<details>(.*?)</details>", page(report, "01_exercises"), re.DOTALL)
    assert "First reason" in first and "first result" in first and "Second reason" in second
    assert "task" not in first + second
    assert first.count("Solution") == 1


def test_everything_that_a_page_loads_is_in_the_report(report):
    text = page(report, "00_outputs") + (report / "style.css").read_text(encoding="utf-8")
    files = re.findall(r'(?:src="|href="|url\()(?!data:|#)([^"?)]+)', text)
    assert "mathjax/MathJax.js" in files
    assert [file for file in files if not (report / file).is_file()] == []


def test_mathematics_is_marked_and_kept_from_markdown():
    assert '<span class="math">$a_*&lt;b_*$</span>' in prose("So $a_*<b_*$.")
    assert 'class="math display">$$\na\n- b\n$$<' in prose("So\n$$\na\n- b\n$$\nholds.")
    assert "math" not in prose("`$a$` costs \\$5")


def test_links_and_anchors_follow_jupyterlab():
    assert 'href="03_name.html#A-heading"' in prose("[x](03_name.ipynb#A-heading)")
    assert "example.org/03_name.ipynb" in prose("[x](https://example.org/03_name.ipynb)")
    assert headings("## Why `λ` isn't $0$")[0][:2] == (2, "Why-λ-isn't-$0$")


@pytest.mark.parametrize("failure", ["assert 1 > 2", "import os; os._exit(1)"])
def test_a_failing_notebook_is_named_and_changes_nothing(report, failure, tmp_path):
    write(tmp_path, "00_outputs", new_code_cell("'changed'"))
    write(tmp_path, "01_broken", new_code_cell(failure))
    before = contents(report)
    with pytest.raises(SystemExit, match="Failed: 01_broken"):
        build([], tmp_path, report)
    assert contents(report) == before


def test_one_page_is_built_without_running_or_losing_the_others(tmp_path):
    target = tmp_path / "report"
    target.mkdir()
    for name in ("00_kept", "01_missing", "02_chosen"):
        write(tmp_path, name, new_code_cell(f"assert '{name}' == '02_chosen'; 6 * 7"))
    for name in ("00_kept", "02_chosen", "03_renamed"):
        (target / f"{name}.html").write_text("earlier")
    build(["2"], tmp_path, target)
    assert page(target, "00_kept") == "earlier"
    assert "outputs stored in its notebook" in page(target, "01_missing")
    assert ">42<" in page(target, "02_chosen")
    assert not (target / "03_renamed.html").exists()
    with pytest.raises(SystemExit, match=r"No notebook .* 07"):
        build(["7"], tmp_path, target)
