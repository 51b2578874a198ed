"""Output that is meant for someone watching, and never for a stored notebook."""

import builtins
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")


def is_interactive() -> bool:
    """Return whether the running code is a cell of a notebook that a person has open.

    JupyterLab tells the kernel that it can answer ``input()``; nbval and nbconvert say that they
    cannot. Scripts and terminals have no kernel, and give False.
    """
    shell: Any = getattr(builtins, "get_ipython", lambda: None)()
    return hasattr(shell, "kernel") and shell.get_parent()["content"].get("allow_stdin", False)


def progress(items: Iterable[T], total: int) -> Iterator[T]:
    """Yield `items`, with a passing progress bar in a terminal or a live notebook."""
    if not is_interactive():
        yield from tqdm(items, total=total, leave=False, disable=None)  # None: terminals only
        return
    line = _NotebookLine()
    try:
        yield from tqdm(items, total=total, leave=False, file=line, ncols=80, ascii=False)
    finally:
        line.show({})


class _NotebookLine:
    """A file that shows its last line. Unlike stderr or a widget, it can be emptied afterwards."""

    def __init__(self) -> None:
        from IPython.display import display

        self.handle = display({}, raw=True, display_id=True)

    def show(self, content: dict[str, str]) -> None:
        self.handle.update(content, raw=True)

    def write(self, text: str) -> None:
        if text.strip():
            self.show({"text/plain": text.strip()})

    def flush(self) -> None:
        """Nothing is buffered."""
