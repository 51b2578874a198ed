"""`save_labels`: write a result under a name that tells its source, and never over another."""

import csv
from itertools import count
from os import PathLike
from pathlib import Path

import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")  # with ', so that the guard can be undone


def save_labels(
    labels: pd.DataFrame,
    source: str | PathLike[str],
    split: int = 0,
    *,
    folder: str | PathLike[str] = ".",
) -> Path:
    """Write a table of labels as a CSV file, and replace nothing.

    Split 0 of ``liver/expr.csv`` goes to ``liver_expr_split0_labels.csv``. If that file holds
    something else, the name ends in ``_2``, ``_3``… instead. Saving the same labels twice makes
    one file.

    Parameters
    ----------
    labels : DataFrame
        A row for each sample. A name that a spreadsheet would take for a formula, such as
        ``-Dox``, is written after an apostrophe, which ``.str.removeprefix("'")`` takes off.
    source : str or path
        The file that was clustered. Only its name and that of its folder are used.
    split : int
        Which of a model's `splits_` the labels describe.
    folder : str or path
        Where to write.

    Returns
    -------
    Path
        The file that holds the labels.
    """
    guarded = labels.map(_as_text).rename(index=_as_text, columns=_as_text)
    text = guarded.to_csv(index_label="sample", quoting=csv.QUOTE_NONNUMERIC)
    content = text.encode("utf-8-sig")  # by the mark, Excel knows the encoding
    source = Path(source)
    stem = f"{source.parent.name}_{source.stem}_split{split}_labels".lstrip("._")
    path = Path(folder, f"{stem}.csv").expanduser()
    numbers = count(2)
    while path.exists():
        if path.read_bytes() == content:
            return path
        path = path.with_stem(f"{stem}_{next(numbers)}")
    _create(path, content)
    return path


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def _create(path: Path, content: bytes) -> None:
    """Write a new file whole, or leave none."""
    path.touch(exist_ok=False)  # fails if another run has just taken the name
    try:
        path.write_bytes(content)
    except BaseException:
        path.unlink()
        raise
