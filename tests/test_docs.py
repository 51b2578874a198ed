"""The Python examples of each page run, in order, in one fresh interpreter."""

import os
import re
import subprocess
import sys

import pytest

import entclust
from tools import ROOT

EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {
    page.name: EXAMPLE.findall(page.read_text(encoding="utf-8"))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize("page", [page for page in PAGES if PAGES[page] or page == "README.md"])
def test_examples_run(page, tmp_path):
    assert PAGES[page], "the README must have an example"
    (tmp_path / "example.py").write_text("\n".join(PAGES[page]), encoding="utf-8")
    env = os.environ | {"MPLBACKEND": "agg"}
    subprocess.run([sys.executable, "example.py"], cwd=tmp_path, env=env, check=True)


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in entclust.__all__ if not re.search(rf"`{name}\b", page)] == []
