"""GemClus as a program for `programs.py`. Its first argument is "rim" or "path"."""

import sys
import time
from importlib.metadata import version

import numpy as np
from gemclus.linear import RIM
from gemclus.sparse import SparseLinearMMD


def main(model_name: str, n: int, k: int, seed: int) -> None:
    X = np.fromfile("X.bin").reshape(n, -1)
    start = time.process_time()
    X -= X.mean(axis=0)  # the weights start near 0, so a boundary far from the origin is hard
    if model_name == "rim":
        model, features = RIM(k, random_state=seed).fit(X), []
    else:
        model = SparseLinearMMD(k, alpha=1, ovo=True, random_state=seed)  # as in its example
        model.path(X)
        features = model.get_selection()
    labels = model.predict(X)  # labels_ dates from before the path
    print(time.process_time() - start)
    print(*labels)
    print(*features)


if __name__ == "__main__":
    if sys.argv[2:]:
        main(sys.argv[1], *map(int, sys.argv[2:]))
    else:
        print("GemClus", version("gemclus"))
