"""The cells of a text file or a workbook, as a rectangle in which no row is lost or shifted."""

import csv
import re
from collections.abc import Iterator
from fileinput import hook_compressed
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from entclust._checks import Array

HEAD = 50  # so many lines decide the separator and the header


class Grid(NamedTuple):
    """A file's rows, header included, and the line of each. A cell is a number, text or ""."""

    cells: Array
    lines: list[int]


class _Row(NamedTuple):
    line: int
    text: str
    cells: list[str]


def read_workbook(path: Path, sheet: str | None, skiprows: int, comment: str | None) -> Grid:
    """Return the cells of one sheet. Those that the workbook stores as numbers stay numbers."""
    with pd.ExcelFile(path) as book:
        if sheet is None and len(book.sheet_names) > 1:
            raise ValueError(f"The workbook has the sheets {book.sheet_names}. Choose with sheet=.")
        frame = pd.read_excel(book, sheet or 0, header=None, dtype=object, na_filter=False)
    rows = {
        line: cells
        for line, cells in enumerate(frame.to_numpy(object, na_value=""), 1)
        if line > skiprows
        and any(str(cell).strip() for cell in cells)
        and not _is_comment(str(cells[0]), comment)
    }
    _check_header({line: list(cells) for line, cells in islice(rows.items(), HEAD)})
    return Grid(np.array(list(rows.values()), object), list(rows))


def read_lines(path: Path, encoding: str, skiprows: int, comment: str | None) -> list[str]:
    """Return the lines of a text file. Those to be skipped are blank, so the rest keep count."""
    try:
        with hook_compressed(path, "r", encoding=encoding) as file:
            lines = list(file)
    except UnicodeError as error:
        raise ValueError(
            f"The file is not {encoding} text. Save it as CSV UTF-8, or name its encoding: "
            "encoding='cp1252' for Windows, or encoding='utf-16' for Excel's Unicode text."
        ) from error
    return [
        "\n" if number <= skiprows or _is_comment(line, comment) else line
        for number, line in enumerate(lines, 1)
    ]


def separator(lines: list[str]) -> str:
    """Return the mark that most lines hold. A space is the last resort, for names hold spaces."""
    head = [re.sub(r'"[^"]*"', "", line) for line in islice(filter(str.strip, lines), HEAD)]
    holders = {mark: sum(mark in line for line in head) for mark in "\t;,"}
    commonest = max(holders, key=holders.__getitem__)  # in a tie, the commas are decimal
    return commonest if 2 * holders[commonest] >= len(head) else " "


def parse_lines(
    lines: list[str], sep: str, drop: set[str], id_name: str | None, as_text: bool
) -> Grid:
    """Let pandas parse the lines. Unless `as_text`, columns of plain numbers come as numbers."""
    head = {row.line: row.cells for row in islice(_rows(lines, sep), HEAD)}
    _check_header(head)
    names = _names(head, drop)
    texts = _even_rows(islice(_rows(lines, sep), 1, None), names, sep, drop)
    text = "".join(texts.values())
    as_text = as_text or bool(re.search(re.escape(sep) + r'[ "]*0\d', text))  # the code 01 is not 1
    first_column = min(map(_margin, head.values()))
    id_column = names.index(id_name) if id_name in names else first_column
    try:
        frame = pd.read_csv(
            StringIO(text),
            sep=sep,
            names=range(len(names)),
            usecols=range(len(names)),  # and no empty cells beyond them
            dtype=object if as_text else None,
            converters=None if as_text else {first_column: str, id_column: str},
            na_values=[""],
            keep_default_na=False,  # whether NA is a gap depends on its column, once transposed
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise _open_quote(max(texts)) from error
    cells = np.vstack([np.array(names, object), frame.to_numpy(object, na_value="")])
    return Grid(cells, [min(head), *texts])


def _names(head: dict[int, list[str]], drop: set[str]) -> list[str]:
    """Return the first row, with exactly one cell for each column."""
    names, *body = head.values()
    body = [cells for cells in body if cells[0].strip() not in drop]
    if all(len(cells) == len(names) + 1 for cells in body) and any(cells[-1] for cells in body):
        names = ["", *names]  # R writes no name above the IDs
    names = [name.strip() for name in names]
    while not names[-1] and not any(_filled(cells[len(names) - 1 :]) for cells in body):
        names.pop()  # separators that end the line
    return names


def _margin(cells: list[str]) -> int:
    """Count the empty cells that start a row."""
    return next(place for place, cell in enumerate(cells) if cell.strip())


def _is_comment(line: str, comment: str | None) -> bool:
    """Take whole lines only, where pandas would also cut a row at "#N/A" or "mouse #2"."""
    return line.lstrip('"').startswith(comment or "# Program:featureCounts")


def _filled(cells: list) -> int:
    return len(cells) - cells.count("")


def _check_header(head: dict[int, list]) -> None:
    """Refuse a first row that is a comment or a title."""
    if len(head) < 2:
        raise ValueError("The file has no rows below its header.")
    first = min(head)
    typical = np.median([_filled(cells) for cells in head.values()])
    start = next(line for line, cells in head.items() if _filled(cells) > (typical - 1) / 2)
    opening = str(head[first][0])
    if opening.startswith(("!Series_", "!Sample_")):
        raise ValueError("This is a GEO series matrix. Use comment='!' and transpose=True.")
    if start > first and opening.startswith(("#", "!", "%")):
        raise ValueError(
            f"Line {first} is a comment. Use comment={opening[0]!r}, or skiprows={start - 1}."
        )
    if start > first:
        raise ValueError(
            f"Line {first} is mostly empty. If it is a title, and the header is line {start}, "
            f"use skiprows={start - 1}. Otherwise give every column a name, or check sep=."
        )


def _rows(lines: list[str], sep: str) -> Iterator[_Row]:
    """Yield the rows that hold anything. A cell in quotes may spread one over several lines."""
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            text = "".join(lines[start : reader.line_num])
            if any(map(str.strip, cells)):
                yield _Row(start + 1, text, cells)
            start = reader.line_num
    except csv.Error as error:  # a cell too long to be one
        raise _open_quote(start + 1) from error


def _even_rows(rows: Iterator[_Row], names: list[str], sep: str, drop: set[str]) -> dict[int, str]:
    """Return the text of each row. pandas would pad a short one, and let a quote swallow one."""
    width = len(names)
    texts = {}
    for line, text, cells in rows:
        uneven = len(cells) < width or _filled(cells[width:])
        if "\n" in text.rstrip():
            swallowed = any("\n" in cell and cell.count(sep) >= width - 1 for cell in cells)
            if uneven or swallowed:
                raise _open_quote(line)
        if not uneven:
            texts[line] = text
        elif cells[0].strip() not in drop:
            raise ValueError(
                f"Line {line} has {len(cells)} cell(s), but the header has {width}. Mend it, "
                f"or use drop={[cells[0][:80]]} if it is a note, skiprows= for a title, or sep=."
            )
    if not texts:
        raise ValueError("The file has no rows below its header.")
    return texts


def _open_quote(line: int) -> ValueError:
    return ValueError(
        f'Line {line} has a quotation mark (") that does not close on it. Remove it; if it is a '
        "ditto mark, write out the value."
    )
