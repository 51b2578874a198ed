"""Settings shared by the unit tests, the doctests and the notebooks."""

import os

import pytest

from tools import ONE_THREAD

os.environ.update(ONE_THREAD)  # before numpy loads; workers and kernels inherit it


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.suffix == ".ipynb":
            item.output_timeout = 120  # nbval's 5 s is too short on a busy machine


def pytest_configure():
    import matplotlib.pyplot as plt  # builds the font cache, which a notebook would announce

    plt.switch_backend("agg")


@pytest.fixture(autouse=True)
def close_figures():
    import matplotlib.pyplot as plt

    yield
    plt.close("all")
