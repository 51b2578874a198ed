"""`read_table`: read a file as people save it, or say why it cannot be read with certainty."""

from collections.abc import Collection
from csv import QUOTE_NONE
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from entclust._checks import Array
from entclust.tables.headers import check_annotations, check_names, check_summaries, take_names
from entclust.tables.values import check_points, parse_numbers, restore_labels

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
FEATURECOUNTS_COMMENT = "# Program:featureCounts"
FEATURECOUNTS_COLUMNS = {"Chr", "Strand", "Length"}
AS_TEXT: dict[str, Any] = {"header": None, "dtype": object, "na_filter": False}
EVERY_LINE: dict[str, Any] = {**AS_TEXT, "skip_blank_lines": False, "skipinitialspace": True}
QUOTED_CELL = r'"[^"]*"(?!\w)'
# A tie goes to the first, for commas may be decimal. Spaces count less: names may hold them.
SEPARATOR_WEIGHTS = {"\t": 2, ";": 2, ",": 2, " ": 1}
STRAY_QUOTE = 'Line {} has a stray quotation mark ("). If it is a ditto mark, write out the value.'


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
) -> DataFrame:
    """Read a CSV, TSV or Excel file with a header row and a column of IDs: a row for each sample.

    Names, labels and codes stay text (007 is not 7), and empty rows and columns are left out. A
    sign of a misread file, such as a title, a repeated ID, text among numbers or a row of totals,
    raises a ValueError that names the place and the remedy.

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
    sep, encoding : str
        The separator, if it is not a comma, semicolon, tab or space; and a text file's encoding.
    decimal, thousands : str, optional
        How numbers are written. They do not change what a workbook stores as a number.
    na_values : value, list or dict of lists
        More marks for a gap. Among numbers NA, NaN and null are gaps already; among labels, not.

    Returns
    -------
    DataFrame of shape (n_samples, n_features)
        Indexed by the samples' names. A column holds numbers, truth values or labels; a gap is NaN.
    """
    drop = _as_set(drop)
    keep = _as_set(keep)
    point = decimal or ("," if thousands == "." else ".")
    comment = comment or FEATURECOUNTS_COMMENT
    is_workbook = Path(path).suffix.lower() in WORKBOOK_SUFFIXES

    if is_workbook:
        grid = _read_sheet(path, sheet, skiprows, comment, point)
    else:
        lines = _read_lines(path, encoding, skiprows, comment)
        grid = _split_lines(lines, sep)
    rectangle = _rectangle(grid, drop)

    cells = take_names(rectangle, header, ids)
    cells = cells.loc[~cells.index.isin(drop), ~cells.columns.isin(drop)]
    if transpose or FEATURECOUNTS_COLUMNS.issubset(cells.columns):
        check_annotations(cells, drop, keep)
    check_names(cells)
    if not (is_workbook or decimal or thousands):
        check_points(cells)
    if transpose:
        cells = cells.T

    table = parse_numbers(cells, point, thousands, na_values)
    restore_labels(table, cells, point, na_values, keep)
    check_summaries(table, drop, keep)
    return table


def _as_set(names: Collection[str]) -> set[str]:
    """Return the names as a set, taking a string for one name."""
    return {names} if isinstance(names, str) else set(names)


def _read_sheet(path: Any, sheet: str | None, skiprows: int, comment: str, point: str) -> Array:
    """Return a sheet's cells as text, with skipped rows and comments left blank."""
    sheets = pd.read_excel(path, [sheet] if sheet else None, **AS_TEXT)
    if len(sheets) > 1:
        raise ValueError(f"The workbook has the sheets {list(sheets)}. Choose one with sheet=.")
    _, stored = sheets.popitem()

    def spell(value: object) -> str:
        """Write a stored number with the file's decimal point, so that it keeps its value."""
        return str(value).replace(".", point) if type(value) is float else str(value)

    grid = np.frompyfunc(spell, 1, 1)(stored.to_numpy(object, na_value=""))
    for place, row in enumerate(grid):
        if place < skiprows or row[0].startswith(comment):
            row[:] = ""
    return grid


def _read_lines(path: Any, encoding: str, skiprows: int, comment: str) -> Series:
    """Return a text file's lines, with skipped ones and comments left blank to keep the count."""
    # Whole lines first, for pandas' own comment= would cut a row at "#N/A" or "mouse #2".
    try:
        unsplit = pd.read_csv(
            path, sep="\x1f", names=["line"], quoting=QUOTE_NONE, encoding=encoding, **EVERY_LINE
        )
    except UnicodeError as error:
        raise ValueError(f"Not {encoding} text. Try encoding='utf-16' or 'cp1252'.") from error
    lines = unsplit["line"]
    is_comment = lines.str.lstrip('"').str.startswith(comment)
    is_skipped = lines.index < skiprows
    lines = lines.mask(is_comment | is_skipped, "")
    if lines.str.startswith("!Series_").any():
        raise ValueError("This is a GEO series matrix. Use comment='!' and transpose=True.")
    return lines


def _split_lines(lines: Series, sep: str | None) -> Array:
    """Return the cells as text, and None beyond the end of a line."""
    unquoted = lines[lines != ""].str.replace(QUOTED_CELL, "", regex=True)
    sep = sep or _guess_separator(unquoted.head(50))
    width = 1 + max((line.count(sep) for line in unquoted), default=0)
    text = "\n".join(["", *lines, ""])  # from a blank first row, pandas infers no index
    try:
        # Only the python engine tells a short row from empty cells.
        rows = pd.read_csv(
            StringIO(text), sep=sep, names=range(width), engine="python", **EVERY_LINE
        )
    except pd.errors.ParserError as error:
        first_stray = unquoted.str.contains('"').idxmax()
        raise ValueError(STRAY_QUOTE.format(first_stray + 1)) from error
    grid = rows.to_numpy()[1:].copy()
    if len(grid) < len(lines):
        _check_swallowed_rows(grid, sep)
    return grid


def _guess_separator(lines: Series) -> str:
    """Return the mark that the most lines hold, by weight."""
    votes = {
        mark: weight * sum(mark in line for line in lines)
        for mark, weight in SEPARATOR_WEIGHTS.items()
    }
    return max(votes, key=lambda mark: votes[mark])


def _check_swallowed_rows(grid: Array, sep: str) -> None:
    """Refuse a cell that holds a whole row: it lies between two stray quotation marks."""
    for line, row in enumerate(grid, 1):
        cells = [cell for cell in row if cell]
        separators_in_row = len(cells) - 1
        if any("\n" in cell and cell.count(sep) >= separators_in_row for cell in cells):
            raise ValueError(STRAY_QUOTE.format(line))


def _rectangle(grid: Array, drop: set[str]) -> DataFrame:
    """Strip the cells in place. Return the filled rows, by their places, and the filled columns."""
    present = pd.notna(grid)
    lengths = present.sum(axis=1)
    strip = np.frompyfunc(str.strip, 1, 1)
    strip(grid, out=grid, where=present)
    grid[~present] = ""

    filled_rows = [row for row, cells in enumerate(grid) if any(cells)]
    if len(filled_rows) < 2:
        raise ValueError("The file has no rows below its header.")
    top = filled_rows[0]
    body = [row for row in filled_rows[1:] if grid[row, 0] not in drop]

    # R writes no name above the IDs, so its header belongs one cell to the right.
    header_is_short = all(lengths[body] == lengths[top] + 1)
    if header_is_short and grid[body, lengths[top] :].any():
        grid[top] = np.roll(grid[top], 1)
        lengths[top] += 1
    _check_lengths(grid, lengths, top, body)

    filled_columns = [any(column) for column in grid.T]
    filled = grid[np.ix_(filled_rows, filled_columns)]
    return DataFrame(filled, index=filled_rows, dtype=object)


def _check_lengths(grid: Array, lengths: Array, top: int, body: list[int]) -> None:
    """Refuse a row of the body that is shorter than the header, or has values beyond it."""
    width = np.flatnonzero(grid[top])[-1] + 1
    for row in body:
        beyond_header = grid[row, lengths[top] :]
        if lengths[row] < width or any(beyond_header):
            raise ValueError(
                f"Line {row + 1} has {lengths[row]} cell(s), but the header has {width}. "
                f"Mend it; or use drop={[grid[row, 0][:80]]} if it is a note, skiprows="
                f"{row} if it is the header, comment='#' or the like, or sep=."
            )
