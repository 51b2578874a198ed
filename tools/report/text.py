"""Markdown and Python as HTML."""

import re
from typing import Any

from markupsafe import Markup
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

NOTEBOOK_LINK = re.compile(r"^(?:\./)?(\d\d_\w+)\.ipynb(?=#|$)")


class _Renderer(IPythonRenderer):
    """Marks the mathematics, which is all that MathJax may touch, and points links at pages."""

    def __init__(self) -> None:
        super().__init__(escape=False)
        self.headings: list[tuple[int, str, Markup]] = []

    def inline_math(self, body: str) -> str:
        return f'<span class="math">{super().inline_math(body)}</span>'

    def block_math(self, body: str) -> str:
        return f'<span class="math display">{super().block_math(body)}</span>'

    def latex_environment(self, name: str, body: str) -> str:
        return self.block_math(rf"\begin{{{name}}}{body}\end{{{name}}}")

    def link(self, text: str, url: str, title: str | None = None) -> str:
        return super().link(text, NOTEBOOK_LINK.sub(r"\1.html", url), title)

    def heading(self, text: str, level: int, **attrs: Any) -> str:
        anchor = Markup(text).striptags().replace(" ", "-")  # as JupyterLab names it
        self.headings.append((level, anchor, Markup(text)))
        return str(Markup('<h{0} id="{1}">{2}</h{0}>\n').format(*self.headings[-1]))


def prose(markdown: str) -> Markup:
    """Return Markdown as HTML."""
    return Markup(MarkdownWithMath(renderer=_Renderer()).render(markdown))


def headings(markdown: str) -> list[tuple[int, str, Markup]]:
    """Return the level, anchor and HTML of each heading."""
    renderer = _Renderer()
    MarkdownWithMath(renderer=renderer).render(markdown)
    return renderer.headings


def code(source: str) -> Markup:
    """Return Python as highlighted HTML."""
    return Markup(highlight(source, PythonLexer(), HtmlFormatter()))
