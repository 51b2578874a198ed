"""Rerun notebooks with other seeds, to show that their assertions do not rest on one."""

import re
import sys
from copy import deepcopy
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from tools.notebooks import Notebooks, code_cells, command_line, execute, read, scratch_copy

SEED_LINE = re.compile(r"^SEED = 0(?= *(#.*)?$)", re.MULTILINE)


def reseed(name: str, notebook: NotebookNode, seed: int) -> NotebookNode:
    """Return a copy of the notebook that uses another seed."""
    notebook = deepcopy(notebook)
    first = code_cells(notebook)[0]
    first.source, count = SEED_LINE.subn(f"SEED = {seed}", first.source)
    if count != 1:
        sys.exit(f"{name} needs exactly one line 'SEED = 0' in its first code cell")
    return notebook


def rerun(notebooks: Notebooks, seeds: list[int], folder: Path, save: Path | None) -> None:
    copies = {
        f"{name}.seed{seed}": reseed(name, notebook, seed)
        for name, notebook in notebooks.items()
        for seed in seeds
    }
    failed = execute(copies, folder)
    if save:
        save.mkdir(parents=True, exist_ok=True)
        for name, notebook in copies.items():
            nbformat.write(notebook, save / f"{name}.ipynb")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--save", type=Path, help="a folder for the executed copies")
    options = parser.parse_args()
    with scratch_copy() as project:
        rerun(read(options.notebooks), options.seeds, project / "notebooks", options.save)
