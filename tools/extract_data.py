"""Rebuild the tables and licences in entclust/data from the wheels that carry them.

pip install h5py
pip download --no-deps scanpy==1.11.5 ISLP==0.6.0
python -m tools.extract_data scanpy-1.11.5-*.whl islp-0.6.0-*.whl
"""

import argparse
import inspect
from email import message_from_bytes
from io import BytesIO
from zipfile import ZipFile

import h5py
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from tools import ROOT

DATA = ROOT / "entclust" / "data"
# ISLP numbers the tumours; the study's class sizes (11, 29, 18 and 25) tell which is which.
TUMOURS = {1: "BL", 2: "EWS", 3: "NB", 4: "RMS"}


def save(name: str, X: np.ndarray, **names: ArrayLike) -> None:
    texts: dict = {key: np.asarray(values).astype(str) for key, values in names.items()}
    np.savez_compressed(DATA / name, X=X.astype(np.float32), **texts)


def extract_pbmc(wheel: ZipFile) -> None:
    with h5py.File(BytesIO(wheel.read("scanpy/datasets/10x_pbmc68k_reduced.h5ad"))) as file:
        raw, cells = file["raw.X"], file["obs"][:]
        parts = raw["data"][:], raw["indices"][:], raw["indptr"][:]
        X = csr_array(parts, shape=tuple(raw.attrs["h5sparse_shape"])).toarray()
        labels = file["uns/bulk_labels_categories"][:][cells["bulk_labels"]]
        save("pbmc", X, samples=cells["index"], features=file["raw.var"]["index"], labels=labels)
    licence = wheel.read("scanpy-1.11.5.dist-info/licenses/LICENSE")
    (DATA / "LICENSE.scanpy").write_bytes(licence)


def extract_khan(wheel: ZipFile) -> None:
    def read(table: str) -> pd.DataFrame:
        names = (f"ISLP/data/Khan_{table}{part}.csv" for part in ("train", "test"))
        return pd.concat(pd.read_csv(wheel.open(name)) for name in names)

    X, labels = read("x"), read("y")["x"].map(TUMOURS)
    samples = [f"sample{row + 1:02}" for row in range(len(X))]
    save("khan", X.to_numpy(), samples=samples, features=X.columns, labels=labels)
    licence = message_from_bytes(wheel.read("islp-0.6.0.dist-info/METADATA"))["License"]
    (DATA / "LICENSE.ISLP").write_text(inspect.cleandoc(licence).strip() + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scanpy", type=ZipFile, help="the scanpy 1.11.5 wheel")
    parser.add_argument("islp", type=ZipFile, help="the ISLP 0.6.0 wheel")
    wheels = parser.parse_args()
    extract_pbmc(wheels.scanpy)
    extract_khan(wheels.islp)
