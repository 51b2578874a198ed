"""Execute notebooks and store their outputs. A notebook that fails is left as it was."""

import sys
from pathlib import Path

import nbformat

from tools.notebooks import FOLDER, command_line, execute, read


def refresh(numbers: list[str], folder: Path = FOLDER) -> None:
    notebooks = read(numbers, folder)
    failed = execute(notebooks, folder)
    for name in notebooks.keys() - failed:
        notebooks[name].metadata.pop("widgets", None)
        for cell in notebooks[name].cells:
            cell.metadata.pop("execution", None)
        nbformat.write(notebooks[name], folder / f"{name}.ipynb")
    if failed:
        sys.exit(f"Failed, and not refreshed: {', '.join(failed)}")


if __name__ == "__main__":
    refresh(command_line(__doc__).parse_args().notebooks)
