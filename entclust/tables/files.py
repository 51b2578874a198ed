"""`read_table`: read a file as people save it, or say why it cannot be read with certainty."""

import csv
import re
from collections.abc import Collection
from fileinput import hook_compressed
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from entclust._checks import Array
from entclust._linalg import spaced

Lines = dict[int, list[str]]  # the cells of each line that has any, by its number from 1

_EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
_NUMBER = re.compile(r"[-+−(<>$€£]*\s?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s?[-%)€]?")
_GROUPED = re.compile(r"(-?[1-9]\d{0,2}(\.\d{3})*|0|)")
_ID = re.compile(r"(sample|subject|patient|gene|row)?[ _.]?(id)?", re.IGNORECASE)
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|avg|median|sd|std?\.? ?(dev)?|standard deviation)"
    r"\W*(\(.*\))?",
    re.IGNORECASE,
)
_OTHER_IDS = "use ids='the name of their column', or ids=False if there are none"
_LAST = 8  # so many rows and columns at the end are compared with summaries of the others,
_COMPARED = 200  # in at most so many cells each


def read_table(
    path: str | PathLike[str],
    *,
    transpose: bool = False,
    header: bool | None = None,
    ids: bool | str | None = None,
    skiprows: int = 0,
    drop: Collection[str] = (),
    keep: Collection[str] = (),
    sheet: str | None = None,
    sep: str | None = None,
    encoding: str = "utf-8-sig",
    **numbers: Any,
) -> pd.DataFrame:
    """Read a CSV, TSV or Excel file that has a header row and a first column of IDs.

    The separator is sniffed, names stay text (007 is not 7), and empty rows and columns are left
    out. Nothing else is guessed: a sign of a misread file, such as a title, a repeated ID, text
    among numbers or a row of totals, raises a ValueError that names the place and the remedy.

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
    drop, keep : lists of names
        Rows or columns to leave out; and those to accept although they look like summaries, or
        like numbers mixed with text.
    sheet : str, optional
        Which sheet of a workbook to read, if it has several.
    sep, encoding : str
        The separator, if it is not a comma, semicolon or tab; and the encoding of a text file.
    **numbers
        `decimal`, `thousands` and `na_values`, as in ``pandas.read_csv``.

    Returns
    -------
    DataFrame
        A row for each sample. Columns of text are kept, for use as covariates or annotations.
    """
    if unknown := numbers.keys() - {"decimal", "thousands", "na_values"}:
        raise TypeError(f"read_table has no option {min(unknown)!r}.")
    excel = Path(path).suffix.lower() in _EXCEL
    rows = _sheet(path, sheet)[skiprows:] if excel else _text(path, skiprows, sep, encoding)
    stripped = enumerate(([cell.strip() for cell in row] for row in rows), skiprows + 1)
    drop, keep = ({each} if isinstance(each, str) else set(each) for each in (drop, keep))
    cells = _named(_grid({line: row for line, row in stripped if any(row)}, drop), header, ids)
    cells = cells.loc[~cells.index.isin(drop), ~cells.columns.isin(drop)]
    _check_names(cells)
    if not (excel or numbers.keys() & {"decimal", "thousands"}):
        _check_points(cells)
    table = _parse(cells.T if transpose else cells, keep, numbers)
    measured = table.select_dtypes("number")
    for part in measured, measured.T:
        if found := [name for name in _summaries(part) if name not in keep]:
            raise ValueError(
                f"{found} seem to be summaries of the table, such as totals or means. Leave them "
                f"out with drop={sorted(drop) + found}, or use keep={found} if they are data."
            )
    return table


def _sheet(path: str | PathLike[str], sheet: str | None) -> list[list[str]]:
    with pd.ExcelFile(path) as book:
        if sheet is None and len(names := book.sheet_names) > 1:
            raise ValueError(f"The workbook has the sheets {names}. Choose one with sheet=.")
        cells = book.parse(sheet or 0, header=None, dtype=str, keep_default_na=False)
    return cells.fillna("").to_numpy().tolist()


def _text(path: str | PathLike[str], skip: int, sep: str | None, encoding: str) -> list[list[str]]:
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ","]  # in a tie, the commas are decimal
    try:
        with hook_compressed(Path(path), "r", encoding=encoding) as file:
            lines = list(file)[skip:]
        sep = sep or (sniffer.sniff("".join(lines[:50]), "\t;,").delimiter if lines else ",")
        return list(csv.reader(lines, delimiter=sep, skipinitialspace=True))
    except UnicodeError as error:
        raise ValueError(
            f"The file is not {encoding} text. Save it as CSV UTF-8, or name its encoding: "
            "encoding='cp1252' for Windows, or encoding='utf-16' for Excel's Unicode text."
        ) from error
    except csv.Error as error:
        raise ValueError(
            "The lines do not divide evenly at commas, semicolons or tabs. Skip any title with "
            f"skiprows=, and name the separator with sep=. ({error}.)"
        ) from error


def _grid(lines: Lines, drop: set[str]) -> pd.DataFrame:
    """Return the cells as a rectangle, on the numbers of the lines, without empty columns."""
    if len(lines) < 2:
        raise ValueError("The file has no rows below its header.")
    filled = {line: len(row) - row.count("") for line, row in lines.items()}
    first, typical = min(lines), np.median(list(filled.values()))
    if (start := next(line for line in lines if filled[line] > (typical - 1) / 2)) > first:
        raise ValueError(
            f"Line {first} is mostly empty. If it is a title, and the header is line {start}, "
            f"use skiprows={start - 1}. Otherwise give every column a name."
        )
    names, body = lines[first], {n: r for n, r in lines.items() if n > first}
    if all(len(row) == len(names) + 1 for row in body.values()) and any(
        row[-1] for row in body.values()
    ):
        names = ["", *names]  # R writes no name above the IDs
    width = max(place for place, name in enumerate(names, 1) if name)
    for line, row in body.items():
        if (len(row) < width or any(row[len(names) :])) and row[0] not in drop:
            raise ValueError(
                f"Line {line} has {len(row)} cell(s), but line {first} has {len(names)}. Mend it, "
                f"or use drop={[row[0][:80]]} if it is a note, skiprows= for a title, or sep=."
            )
    cells = pd.DataFrame([names, *body.values()], list(lines), dtype=object).to_numpy(na_value="")
    return pd.DataFrame(cells[:, (cells != "").any(axis=0)], list(lines), dtype=object)


def _named(grid: pd.DataFrame, header: bool | None, ids: bool | str | None) -> pd.DataFrame:
    """Take the names from the first row and the first column, if those can be names."""
    top, left = int(header is not False), int(ids is not False)
    cells = grid.to_numpy()
    if isinstance(ids, str):
        if ids not in cells[0]:
            raise ValueError(f"ids={ids!r}, but line {grid.index[0]} has no such name.")
        cells = cells[:, np.argsort(cells[0] != ids, kind="stable")]
    corner, names, labels = cells[0, 0] * top * left, cells[0, left:], cells[top:, 0]
    if header is None and _mostly_numbers(names):
        raise ValueError(
            f"Line {grid.index[0]} holds numbers, such as {names[-1]!r}. If it is data, use "
            "header=False; if they are names, header=True."
        )
    if ids is None and _mostly_numbers(labels) and not (top and _ID.fullmatch(corner)):
        raise ValueError(
            f"The first column, {corner!r}, holds numbers, such as {labels[0]!r}. If it is a "
            f"measurement, {_OTHER_IDS}; if they are IDs, use ids=True."
        )
    if left and (nameless := grid.index[top:][labels == ""]).size:
        raise ValueError(
            f"Line {nameless[0]} has values but no ID. Give it one; or delete it, if it holds "
            f"units or totals. If the first column is not of IDs, {_OTHER_IDS}."
        )
    index = labels if left else np.arange(1, len(labels) + 1).astype(str)
    columns = names if top else np.arange(1, len(names) + 1).astype(str)
    return pd.DataFrame(cells[top:, left:], pd.Index(index, name=corner or None), columns, object)


def _mostly_numbers(texts: Array) -> bool:
    return 2 * sum(bool(_NUMBER.fullmatch(text)) for text in texts) > int(np.count_nonzero(texts))


def _check_names(cells: pd.DataFrame) -> None:
    if cells.empty:
        raise ValueError("The file holds nothing but names. Check sep=.")
    if "" in cells.columns:
        raise ValueError(
            f"Column {list(cells.columns).index('') + 1} of the values has no name. Give it one, "
            "or use drop=['']. If a title precedes the header, use skiprows=."
        )
    for kind, names in ("ID", cells.index), ("column name", cells.columns):
        if repeated := names[names.duplicated()].unique().tolist():
            raise ValueError(
                f"{len(repeated)} {kind}(s) occur more than once, such as {repeated[:5]}. Rename "
                "or remove the repeats, or drop= them."
                + f" If the first column is not of IDs, {_OTHER_IDS}."
                * (kind == "ID")
            )
    if empty := cells.index[(cells.to_numpy() == "").all(axis=1)].tolist():
        raise ValueError(f"Row {empty[0]!r} has no values. Leave it out with drop={empty}.")


def _check_points(cells: pd.DataFrame) -> None:
    """Refuse counts such as 987 and 1.024, whose point may mark the thousands."""
    numbers = (text for text in cells.to_numpy().flat if text[-1:].isdigit() and text[0].isdigit())
    if all(_GROUPED.fullmatch(text) for text in numbers):
        for name, column in zip(cells.columns, cells.to_numpy().T, strict=True):
            grouped = [text for text in column if text.strip("0") and _GROUPED.fullmatch(text)]
            if 0 < len(dotted := [text for text in grouped if "." in text]) < len(grouped):
                raise ValueError(
                    f"Column {name!r} holds {dotted[0]!r} among whole numbers. Say what the point "
                    "means: decimal='.', or thousands='.' with decimal=','."
                )


def _parse(cells: pd.DataFrame, keep: set[str], numbers: dict[str, Any]) -> pd.DataFrame:
    """Let pandas read the numbers, and refuse a column that only text keeps from being numbers."""
    csv.writer(text := StringIO()).writerows(cells.to_numpy().tolist())
    text = StringIO(re.sub(r"−(?=\d)", "-", text.getvalue()))  # a typeset minus sign
    table = pd.read_csv(text, header=None, low_memory=False, **numbers)
    table = table.set_axis(cells.index).set_axis(cells.columns, axis=1)
    for name, column in table.select_dtypes(exclude=["number", "bool"]).items():
        table[name] = column.mask(cells[name] == "None", "None")  # a treatment, and not a gap
        if name not in keep and _mostly_numbers((column := column.dropna().astype(str)).to_numpy()):
            odd = column[~column.str.fullmatch(_NUMBER.pattern)]
            odd = odd if len(odd) else column[pd.to_numeric(column, errors="coerce").isna()]
            row, value = next(iter((odd if len(odd) else column).items()))
            remedy = (
                "Say how numbers are written, as with decimal=',' or thousands=',', or mend them"
                if _NUMBER.fullmatch(value)
                else f"If it marks a gap, use na_values={[value]}; if it is no data, drop={[row]}"
            )
            raise ValueError(
                f"{name!r} of {row!r} is {value!r}, which is not read as a number. {remedy}. "
                f"If {name!r} holds labels, use keep={[name]}."
            )
    return table


def _summaries(table: pd.DataFrame) -> list[str]:
    """Name the rows that are called summaries, and the last rows from the first that is one."""
    values = table.to_numpy(float)[:, spaced(np.arange(table.shape[1]), _COMPARED)]
    tail = range(max(len(values) - _LAST, 4), len(values)) if values.shape[1] > 2 else ()
    start = next((row for row in tail if _summarises(values[row], values[:row])), len(values))
    return [
        name for row, name in enumerate(table.index) if row >= start or _SUMMARY.fullmatch(name)
    ]


def _summarises(row: Array, above: Array) -> bool:
    """Say whether a row is far closer than those above to their sum, mean or deviation."""
    above = np.ma.masked_invalid(above)
    for summary in above.sum(axis=0), above.mean(axis=0), above.std(axis=0, ddof=1):
        others = np.abs(above - summary).mean(axis=1).compressed()
        distance = np.ma.masked_invalid(np.abs(row - summary)).mean()
        if others.size and distance < min(0.02 * np.median(others), 0.2 * others.min()):
            return True
    return False
