"""Run the README's example and save its figure: ``python -m benchmarks.readme_figure``."""

from pathlib import Path

import matplotlib.pyplot as plt

if __name__ == "__main__":
    root = Path(__file__).parent.parent
    readme = (root / "README.md").read_text(encoding="utf-8")
    exec(readme.split("```python\n")[1].split("```")[0], {})
    plt.savefig(root / "docs/figures/readme.png", dpi=90)
