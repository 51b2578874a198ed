"""Put the pages together and write them."""

import platform
import re
import shutil
import sys
from dataclasses import dataclass
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from jupyter_server_mathjax.app import STATIC_ASSETS_PATH as MATHJAX
from nbconvert.filters import strip_ansi
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

from tools.notebooks import execute, read
from tools.report.text import code, headings, prose

HERE = Path(__file__).parent
PACKAGES = ("entclust", "numpy", "scipy", "scikit-learn", "cvxpy", "pandas", "matplotlib")
OPENING = re.compile(
    r"# (?P<number>\d\d) (?P<title>[^\n]+)\n+"
    r"\*\*Question\.\*\*\s+(?P<question>.+?)\n\n+\*\*Answer\.\*\*",
    re.DOTALL,
)


@dataclass(frozen=True)
class Chapter:
    """A notebook, with what the contents say about it."""

    file: str
    notebook: NotebookNode
    number: str
    title: str
    question: str

    @classmethod
    def of(cls, name: str, notebook: NotebookNode) -> "Chapter":
        opening = OPENING.match(notebook.cells[0].source if notebook.cells else "")
        if not opening:
            sys.exit(f"{name} must open with '# NN Title', '**Question.** …' and '**Answer.** …'")
        return cls(f"{name}.html", notebook, **opening.groupdict())

    def runs(self) -> list[tuple[bool, list[NotebookNode]]]:
        """Split the cells after the first into runs, and say whether each run is a solution."""
        runs = groupby(self.notebook.cells[1:], lambda c: "solution" in c.metadata.get("tags", []))
        return [(solution, list(cells)) for solution, cells in runs]


def build(numbers: list[str], folder: Path, target: Path) -> None:
    """Execute the chosen notebooks (all for an empty list) and write their pages and the index.

    Other pages stay as they are; one that is missing is set from its notebook's stored outputs.
    Nothing is written until every page is ready.
    """
    chosen = read(numbers, folder)
    chapters = {name: Chapter.of(name, book) for name, book in (read([], folder) | chosen).items()}
    if failed := execute(chosen, folder):
        sys.exit(f"Failed: {', '.join(failed)}. The report is unchanged.")
    templates = _templates(list(chapters.values()))
    pages = {"index.html": templates.get_template("index.html").render(executed=True)}
    for name, chapter in chapters.items():
        if name in chosen or not (target / chapter.file).exists():
            template = templates.get_template("chapter.html")
            pages[chapter.file] = template.render(chapter=chapter, executed=name in chosen)
    _write(pages, target)
    for page in target.glob("[0-9][0-9]_*.html"):
        if page.stem not in chapters:
            page.unlink()
    print(f"Wrote {target / 'index.html'}")


def _templates(chapters: list[Chapter]) -> Environment:
    templates = Environment(
        loader=FileSystemLoader(HERE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(code=code, prose=prose, headings=headings, strip_ansi=strip_ansi)
    templates.filters["phrase"] = lambda text: prose(text).strip()[3:-4]  # without its <p>
    versions = {"Python": platform.python_version()} | {name: version(name) for name in PACKAGES}
    templates.globals.update(chapters=chapters, versions=versions)
    return templates


def _write(pages: dict[str, str], target: Path) -> None:
    colours = "\n".join(HtmlFormatter(style="xcode").get_token_style_defs(".highlight"))
    style = (HERE / "style.css").read_text(encoding="utf-8") + colours
    unused = shutil.ignore_patterns("a11y")
    shutil.copytree(MATHJAX, target / "mathjax", ignore=unused, dirs_exist_ok=True)
    for file, text in (pages | {"style.css": style}).items():
        (target / file).write_text(text, encoding="utf-8")
