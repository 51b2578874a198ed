"""Two real tables of gene expression. Their sources and licences are in ``data/NOTICE.md``."""

from importlib.resources import files

import numpy as np
import pandas as pd


def load_pbmc() -> tuple[pd.DataFrame, pd.Series]:
    """Load 700 blood cells by 765 genes, a sample of 10x Genomics' PBMC 68k set.

    Returns
    -------
    X : DataFrame
        Normalised log counts, with a row for each cell barcode and a column for each gene symbol.
    y : Series
        One of ten cell types for each row, as annotated in the source.

    Examples
    --------
    >>> X, y = load_pbmc()
    >>> X[y.isin(["CD14+ Monocyte", "CD19+ B"])].shape
    (224, 765)
    """
    return _load("pbmc")


def load_khan() -> tuple[pd.DataFrame, pd.Series]:
    """Load 83 samples of small round blue cell tumours by 2,308 genes (Khan et al., 2001).

    Returns
    -------
    X : DataFrame
        Log expression ratios. The source does not name the genes: the columns are V1 to V2308.
    y : Series
        The diagnosis: "BL" (Burkitt lymphoma), "EWS" (Ewing sarcoma), "NB" (neuroblastoma) or
        "RMS" (rhabdomyosarcoma).

    Examples
    --------
    >>> X, y = load_khan()
    >>> X.shape, y.nunique()
    ((83, 2308), 4)
    """
    return _load("khan")


def _load(name: str) -> tuple[pd.DataFrame, pd.Series]:
    with (files("entclust") / "data" / f"{name}.npz").open("rb") as file, np.load(file) as stored:
        X = pd.DataFrame(stored["X"].astype(float), stored["samples"], stored["features"])
        return X, pd.Series(stored["labels"], X.index, name="class")
