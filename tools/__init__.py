"""Commands that build and check the project. They are not part of the installed package."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
#: Notebooks and tests run one to a core, so each keeps its linear algebra to one thread.
ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL")}
