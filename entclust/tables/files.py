"""`read_table`: read a file as people save it, or say why it cannot be read with certainty."""

import re
from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from entclust._checks import Array
from entclust.tables.grids import HEAD, Grid, parse_lines, read_lines, read_workbook, separator
from entclust.tables.notation import (
    GAPS,
    LIKE_A_NUMBER,
    Notation,
    check_points,
    mostly_numbers,
    points_may_mark_thousands,
    text_of,
)
from entclust.tables.totals import summary_rows

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
ID_NAME = re.compile(r"(sample|subject|patient|gene|row)?[ _.]?(id|id_ref)?", re.IGNORECASE)
ANNOTATION_NAME = re.compile(
    r"chr(om(osome)?)?|start|end|strand|(gene[ _.]?)?length|entrez.*", re.IGNORECASE
)
FEATURE_COUNTS = ["Chr", "Start", "End", "Strand", "Length"]
OTHER_IDS = "use ids='the name of their column', or ids=False if there are none"


class _Named(NamedTuple):
    """The cells that hold values, with the names of their rows and columns in the file."""

    cells: Array
    rows: pd.Index
    columns: pd.Index


def read_table(
    path: str | PathLike[str],
    *,
    transpose: bool = False,
    header: bool | None = None,
    ids: bool | str | None = None,
    skiprows: int = 0,
    comment: str | None = None,
    drop: Collection[str] = (),
    keep: Collection[str] = (),
    sheet: str | None = None,
    sep: str | None = None,
    encoding: str = "utf-8-sig",
    decimal: str | None = None,
    thousands: str | None = None,
    na_values: Any = None,
) -> pd.DataFrame:
    """Read a CSV, TSV or Excel file that has a header row and a first column of IDs.

    The separator is sniffed, names and codes stay text (007 is not 7), and empty rows and columns
    are left out. Nothing else is guessed: a sign of a misread file, such as a title, a repeated ID,
    text among numbers or a row of totals, raises a ValueError that names the place and the remedy.

    Parameters
    ----------
    path : str or path
        A text file may be compressed, as ``.gz`` or ``.bz2``.
    transpose : bool
        Whether the file has its samples in columns.
    header, ids : bool, optional
        Whether the file's first row, and its first column, hold names. By default they must look
        like names. If False, 1, 2, 3… are used. `ids` may also name the column of IDs.
    skiprows : int
        The number of lines above the header.
    comment : str, optional
        Lines that start with it are left out, wherever they stand.
    drop, keep : lists of names
        Rows or columns to leave out; and those to accept although they look like summaries,
        annotations of features, or numbers mixed with text.
    sheet : str, optional
        Which sheet of a workbook to read, if it has several.
    sep : str, optional
        The separator, if it is not a comma, semicolon, tab or space.
    encoding : str
        The encoding of a text file.
    decimal, thousands : str, optional
        How numbers are written. They do not touch what a workbook stores as a number.
    na_values : value, list or dict of lists, optional
        Marks for a gap, as in ``pandas.read_csv``. Among numbers, NA, NaN and null are gaps
        already; among labels, only an empty cell is.

    Returns
    -------
    DataFrame
        A row for each sample. Columns of text are kept, for use as covariates or annotations.
    """
    path = Path(path).expanduser()
    drop = {drop} if isinstance(drop, str) else set(drop)
    keep = {keep} if isinstance(keep, str) else set(keep)
    doubtful_points = False
    if path.suffix.lower() in WORKBOOKS:
        grid = read_workbook(path, sheet, skiprows, comment)
    else:
        lines = read_lines(path, encoding, skiprows, comment)
        sep = sep or separator(lines)
        doubtful_points = not (decimal or thousands) and points_may_mark_thousands(lines, sep)
        spelling_matters = bool(decimal or thousands or keep or doubtful_points)
        id_name = ids if isinstance(ids, str) else None
        grid = parse_lines(lines, sep, drop, id_name, as_text=spelling_matters)

    named = _take_names(grid, header, ids, drop)
    _check_annotations(named, transpose, drop, keep)
    _check_names(named)
    if doubtful_points:
        check_points(named.cells, named.columns)
    cells, rows, columns = named
    if transpose:
        cells, rows, columns = cells.T, columns, rows

    notation = Notation(decimal, thousands, na_values)
    values = {
        name: notation.read(column, name, rows, name in keep)
        for name, column in zip(columns, cells.T, strict=True)
    }
    if transpose or drop:  # pandas gave integers the type of cells that no longer stand by them
        values = {name: _as_integers(column) for name, column in values.items()}
    table = pd.DataFrame(values, rows).rename_axis(columns=columns.name)
    _check_summaries(table, drop, keep)
    return table


def _take_names(grid: Grid, header: bool | None, ids: bool | str | None, drop: set[str]) -> _Named:
    """Take the names from the first row and the column of IDs, and leave out those in `drop`."""
    cells = grid.cells[:, [any(map(text_of, column)) for column in grid.cells.T]]
    first_row = [text_of(cell) for cell in cells[0]]
    if isinstance(ids, str) and ids not in first_row:
        raise ValueError(f"ids={ids!r}, but line {grid.lines[0]} has no such name.")
    top = 0 if header is False else 1
    corner, rows = "", _numbered(len(cells) - top)
    if ids is not False:
        place = first_row.index(ids) if isinstance(ids, str) else 0
        corner = first_row.pop(place)
        rows = [text_of(cell) for cell in cells[top:, place]]
        cells = np.delete(cells, place, axis=1)
    if header is None and mostly_numbers(first_row):
        raise ValueError(
            f"Line {grid.lines[0]} holds numbers, such as {first_row[-1]!r}. If it is data, use "
            "header=False; if they are names, header=True."
        )
    if ids is None and mostly_numbers(rows) and not (top and ID_NAME.fullmatch(corner)):
        raise ValueError(
            f"The first column, {corner!r}, holds numbers, such as {rows[0]!r}. If it is a "
            f"measurement, {OTHER_IDS}; if they are IDs, use ids=True."
        )
    if "" in rows:
        raise ValueError(
            f"Line {grid.lines[top + rows.index('')]} has values but no ID. Give it one; or delete "
            f"it, if it holds units or totals. If the first column is not of IDs, {OTHER_IDS}."
        )
    index = pd.Index(rows, name=corner if top and corner else None)
    columns = pd.Index(first_row if top else _numbered(len(first_row)))
    kept_rows, kept_columns = ~index.isin(drop), ~columns.isin(drop)
    return _Named(cells[top:][kept_rows][:, kept_columns], index[kept_rows], columns[kept_columns])


def _numbered(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]


def _check_annotations(named: _Named, transpose: bool, drop: set[str], keep: set[str]) -> None:
    """Refuse, all at once, the columns that describe features and would be taken for samples."""
    from_feature_counts = set(FEATURE_COUNTS) <= {*named.columns, *drop}
    if not (transpose or from_feature_counts):
        return
    texts = named.columns[[_is_text(column) for column in named.cells[:HEAD].T]]
    if 2 * len(texts) > len(named.columns) and not from_feature_counts:
        return  # a sheet of labels
    found = [name for name in named.columns if name in texts or ANNOTATION_NAME.fullmatch(name)]
    if found := [name for name in found if name not in keep]:
        raise ValueError(
            f"The columns {found} seem to describe the features. Use transpose=True with "
            f"drop={sorted(drop) + found}, or keep={sorted(keep) + found} if they are data."
        )


def _is_text(cells: Array) -> bool:
    """Say whether the cells hold words, and no number."""
    if not all(isinstance(cell, str) for cell in cells):
        return False
    texts = set(map(text_of, cells)) - GAPS
    return bool(texts) and not any(map(LIKE_A_NUMBER.fullmatch, texts))


def _check_names(named: _Named) -> None:
    cells, rows, columns = named
    if not cells.size:
        raise ValueError("The file holds nothing but names. Check sep=.")
    if "" in columns:
        raise ValueError(
            f"Column {list(columns).index('') + 1} of the values has no name. Give it one, "
            "or use drop=['']. If a title precedes the header, use skiprows=."
        )
    for kind, names in ("ID", rows), ("column name", columns):
        if repeated := names[names.duplicated()].unique().tolist():
            advice = f" If the first column is not of IDs, {OTHER_IDS}." if kind == "ID" else ""
            raise ValueError(
                f"{len(repeated)} {kind}(s) occur more than once, such as {repeated[:5]}. Rename "
                f"or remove the repeats, or drop= them.{advice}"
            )
    # A sample sheet may leave a sample blank. A note differs from the IDs by having several words.
    blank = np.array([not any(map(text_of, row)) for row in cells])
    notes = [name for name in rows[blank] if " " in name]
    if notes and not any(" " in name for name in rows[~blank]):
        raise ValueError(f"Row {notes[0]!r} has no values. Leave it out with drop={notes}.")


def _as_integers(column: Array) -> Array:
    whole = column.dtype.kind == "f" and np.all((column.round() == column) & (abs(column) < 2**53))
    return column.astype(np.int64) if whole else column


def _check_summaries(table: pd.DataFrame, drop: set[str], keep: set[str]) -> None:
    measured = table.select_dtypes("number")
    values = measured.to_numpy(float)
    found = summary_rows(values, measured.index) + summary_rows(values.T, measured.columns)
    if found := [name for name in dict.fromkeys(found) if name not in keep]:
        raise ValueError(
            f"{found} seem to be summaries of the table, such as totals or means. Leave them out "
            f"with drop={sorted(drop) + found}, or use keep={sorted(keep) + found} for data."
        )
