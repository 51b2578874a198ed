"""The slow peers. Each is a separate program, so that it can be absent, or stopped.

Called with no more arguments, a program prints its version. Called with ``n k seed``, it reads
the n rows of ``X.bin`` and prints three lines: CPU seconds, labels, and the chosen columns.
"""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.methods import Answer
from tools import ONE_THREAD


@dataclass(frozen=True)
class Program:
    """A script, held as text so that the cache notices edits, and what runs it."""

    interpreter: str
    script: str
    arguments: tuple[str, ...] = ()

    def version(self) -> str | None:
        """Return the peer's name and version, or None if it is not installed."""
        try:
            return self._call(np.empty(0), [], None).strip()
        except (OSError, RuntimeError):
            return None

    def run(self, X: np.ndarray, k: int, seed: int, timeout: float) -> tuple[Answer, float]:
        """Return the answer and its CPU seconds, without start-up and reading."""
        seconds, labels, features = self._call(X, [len(X), k, seed], timeout).splitlines()[-3:]
        chosen = np.array(features.split(), dtype=int) if features.strip() else None
        return Answer(np.array(labels.split(), dtype=int), chosen), float(seconds)

    def _call(self, X: np.ndarray, numbers: list[int], timeout: float | None) -> str:
        with TemporaryDirectory() as folder:
            Path(folder, "script").write_text(self.script, encoding="utf-8")
            X.astype(float).tofile(Path(folder, "X.bin"))
            done = subprocess.run(
                [self.interpreter, "script", *self.arguments, *map(str, numbers)],
                cwd=folder,
                env=os.environ | ONE_THREAD,
                capture_output=True,
                text=True,
                timeout=timeout,
            )
        if done.returncode:
            raise RuntimeError(f"exit status {done.returncode}: {done.stderr.strip()[-500:]}")
        return done.stdout


def slow_peers(rscript: str) -> dict[str, Program]:
    """Return the programs by name."""
    gemclus, sparcl = (
        Path(__file__).with_name(name).read_text(encoding="utf-8")
        for name in ("run_gemclus.py", "run_sparcl.R")
    )
    return {
        "GemClus RIM": Program(sys.executable, gemclus, ("rim",)),
        "GemClus path": Program(sys.executable, gemclus, ("path",)),
        "sparcl": Program(rscript, sparcl),
    }
