"""Tell a notebook that somebody is running from one that is being stored or checked."""

import builtins
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm.auto import tqdm

PATIENCE = 2.0  # seconds


def is_interactive() -> bool:
    """JupyterLab tells the kernel that it can answer ``input()``; nbval and nbclient cannot."""
    shell: Any = getattr(builtins, "get_ipython", lambda: None)()
    return hasattr(shell, "kernel") and shell.get_parent()["content"].get("allow_stdin", False)


def is_watched() -> bool:
    """Say whether somebody would see a progress bar."""
    return is_interactive() or sys.stderr.isatty()


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that names the step under way. It shows only once a user has had to wait."""
    layout = "{desc} [{elapsed}]"
    timing = {"delay": PATIENCE, "mininterval": 0, "miniters": 0}
    with tqdm(bar_format=layout, leave=False, disable=not is_watched(), **timing) as bar:

        def announce(step: str) -> None:
            bar.set_description_str(step, refresh=False)
            bar.update()

        yield announce
