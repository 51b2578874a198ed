"""`read_table`: read a file as people save it, or say why it cannot be read with certainty."""

import re
from collections.abc import Collection, Iterable
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame

from entclust._checks import Array

GAPS = {"", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "-nan", "NULL", "null", "None"}
LIKE_A_NUMBER = re.compile(r"[-+−(<>$€£]*\s?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s?[-%)€]?")
ID_NAME = re.compile(r"(?i)(sample|subject|patient|gene|row)?[ _.]?(id|id_ref)?")
ANNOTATION_NAME = re.compile(r"(?i)chr(om(osome)?)?|start|end|strand|(gene.?)?length|entrez.*")
SUMMARY = r"(grand |sub)?totals?|sum|mean|average|avg|median|sd|std?\.? ?(dev)?|standard deviation"
SUMMARY_NAME = re.compile(rf"(?i)({SUMMARY})\W*(\(.*\))?")
AS_IS: dict[str, Any] = {"header": None, "dtype": object, "na_filter": False}
OTHER_IDS = "If the IDs are elsewhere, use ids='the name of their column'; if absent, ids=False."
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
    """
    drop, keep = ({names} if isinstance(names, str) else set(names) for names in (drop, keep))
    point = decimal or ("," if thousands == "." else ".")
    comment = comment or "# Program:featureCounts"
    if workbook := Path(path).suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        grid = _read_sheet(path, sheet, skiprows, comment, point)
    else:
        grid = _read_text(path, encoding, skiprows, comment, sep)
    cells = _take_names(_rectangle(grid, drop), header, ids)
    cells = cells.loc[~cells.index.isin(drop), ~cells.columns.isin(drop)]
    if transpose or {"Chr", "Strand", "Length"} <= set(cells.columns):
        _refuse(_annotations(cells), "annotations of genes. Use transpose=True with", drop, keep)
    _check_names(cells)
    if not (workbook or decimal or thousands):
        _check_points(cells)
    cells = cells.T if transpose else cells
    table = _numbers(cells, decimal=point, thousands=thousands, na_values=na_values)
    _restore_labels(table, cells, point, na_values, keep)
    measured = table.select_dtypes("number").astype(float)
    _refuse(_summaries(measured) + _summaries(measured.T), "totals or means. Use", drop, keep)
    return table


def _read_sheet(path: Any, sheet: str | None, skip: int, comment: str, point: str) -> Array:
    """Return a sheet as text, its stored numbers spelt in full with the file's decimal point."""
    sheets = pd.read_excel(path, [sheet] if sheet else None, **AS_IS)
    if len(sheets) > 1:
        raise ValueError(f"The workbook has the sheets {list(sheets)}. Choose one with sheet=.")
    spell = np.frompyfunc(lambda x: str(x).replace(".", point if type(x) is float else "."), 1, 1)
    grid = spell(sheets.popitem()[1].to_numpy(object, na_value=""))
    grid[[line < skip or row[0].startswith(comment) for line, row in enumerate(grid)]] = ""
    return grid


def _read_text(path: Any, encoding: str, skip: int, comment: str, sep: str | None) -> Array:
    """Return the cells as text, and None beyond the end of a line."""
    as_is = {**AS_IS, "skip_blank_lines": False, "skipinitialspace": True}
    try:  # whole lines first, for pandas' own comment= would cut a row at "#N/A" or "mouse #2"
        lines = pd.read_csv(path, sep="\x1f", names=[0], quoting=3, encoding=encoding, **as_is)[0]
    except UnicodeError as error:
        raise ValueError(f"Not {encoding} text. Try encoding='utf-16' or 'cp1252'.") from error
    lines = lines.mask(lines.str.lstrip('"').str.startswith(comment) | (lines.index < skip), "")
    if lines.str.startswith("!Series_").any():
        raise ValueError("This is a GEO series matrix. Use comment='!' and transpose=True.")
    bare = lines[lines != ""].str.replace(r'"[^"]*"(?!\w)', "", regex=True)  # less quoted cells
    # The mark that most lines hold. In a tie commas are decimal; spaces may be within names.
    weight = {"\t": 2, ";": 2, ",": 2, " ": 1}
    sep = sep or max(weight, key=lambda mark: weight[mark] * sum(mark in x for x in bare.head(50)))
    places = range(1 + max((line.count(sep) for line in bare), default=0))
    text = StringIO("\n".join(["", *lines, ""]))  # from a blank first row, pandas infers no index
    try:  # only the python engine tells a short row from empty cells
        rows = pd.read_csv(text, sep=sep, names=places, engine="python", **as_is)
    except pd.errors.ParserError as error:
        raise ValueError(STRAY_QUOTE.format(bare.str.contains('"').idxmax() + 1)) from error
    grid = rows.to_numpy()[1:].copy()
    for line, row in enumerate(grid if len(grid) < len(lines) else [], 1):
        cells = list(filter(None, row))
        if any("\n" in cell and cell.count(sep) >= len(cells) - 1 for cell in cells):
            raise ValueError(STRAY_QUOTE.format(line))  # two of them have swallowed a row
    return grid


def _rectangle(grid: Array, drop: set[str]) -> DataFrame:
    """Return the filled rows, by their places, and the filled columns. Refuse an uneven row."""
    lengths = (present := pd.notna(grid)).sum(axis=1)
    np.frompyfunc(str.strip, 1, 1)(grid, out=grid, where=present)
    grid[~present] = ""
    rows = [row for row, cells in enumerate(grid) if any(cells)]
    if len(rows) < 2:
        raise ValueError("The file has no rows below its header.")
    top, body = rows[0], [row for row in rows[1:] if grid[row, 0] not in drop]
    if all(lengths[body] == lengths[top] + 1) and grid[body, lengths[top] :].any():
        grid[top], lengths[top] = np.roll(grid[top], 1), lengths[top] + 1  # R leaves IDs unnamed
    width = np.flatnonzero(grid[top])[-1] + 1
    for row in body:
        if lengths[row] < width or any(grid[row, lengths[top] :]):
            raise ValueError(
                f"Line {row + 1} has {lengths[row]} cell(s), but the header has {width}. "
                f"Mend it; or use drop={[grid[row, 0][:80]]} if it is a note, skiprows="
                f"{row} if it is the header, comment='#' or the like, or sep=."
            )
    return DataFrame(grid[np.ix_(rows, list(map(any, grid.T)))], rows, dtype=object)


def _take_names(grid: DataFrame, header: bool | None, ids: bool | str | None) -> DataFrame:
    """Take the names from the first row and the column of IDs, if those can be names."""
    top, left = int(header is not False), int(ids is not False)
    cells, lines = grid.to_numpy(), grid.index + 1
    if isinstance(ids, str):
        if ids not in cells[0]:
            raise ValueError(f"Line {lines[0]} has no name {ids!r}. Check ids= and skiprows=.")
        cells = cells[:, np.argsort(cells[0] != ids, kind="stable")]
    corner = cells[0, 0] if top and left else ""
    names, labels = cells[0, left:], cells[top:, 0]
    if header is None and _mostly_numbers(names):
        raise ValueError(f"Line {lines[0]} holds numbers. Use header=False, or True for names.")
    if ids is None and _mostly_numbers(labels) and not (top and ID_NAME.fullmatch(corner)):
        raise ValueError(f"Column 1 holds numbers. If they are IDs, use ids=True. {OTHER_IDS}")
    if left and (nameless := lines[top:][labels == ""]).size:
        raise ValueError(f"Line {nameless[0]} has no ID. Mend it, or check skiprows=. {OTHER_IDS}")
    index = labels if left else np.arange(1, len(labels) + 1).astype(str)
    columns = names if top else np.arange(1, len(names) + 1).astype(str)
    return DataFrame(cells[top:, left:], pd.Index(index, name=corner or None), columns, object)


def _mostly_numbers(cells: Iterable[str]) -> bool:
    numeric = [bool(LIKE_A_NUMBER.fullmatch(cell)) for cell in cells if cell not in GAPS]
    return 2 * sum(numeric) > len(numeric)


def _annotations(cells: DataFrame) -> list[str]:
    """Name the columns that describe features, and would be taken for samples."""
    words = [not (any(map(LIKE_A_NUMBER.match, c)) or GAPS.issuperset(c)) for c in cells.values.T]
    named = cells.columns.str.fullmatch(ANNOTATION_NAME.pattern)
    return [] if all(words) else list(cells.columns[named | words])  # a sheet of labels has none


def _check_names(cells: DataFrame) -> None:
    if cells.empty:
        raise ValueError("The file holds nothing but names. Check sep=.")
    if places := [place for place, name in enumerate(cells.columns, 1) if not name]:
        raise ValueError(f"Value column {places[0]} has no name. Check skiprows=, or drop=[''].")
    for names, advice in (cells.index, f" {OTHER_IDS}"), (cells.columns, ""):
        if repeats := names[names.duplicated()].unique().tolist():
            raise ValueError(f"Names such as {repeats[:5]} repeat. Rename or drop= them.{advice}")
    # A sample sheet may leave a sample blank. A note differs from the IDs by having several words.
    filled, spaced = np.array(list(map(any, cells.to_numpy()))), cells.index.str.contains(" ")
    if not spaced[filled].any() and (notes := cells.index[spaced].tolist()):
        raise ValueError(f"Row {notes[0]!r} has no values. Leave it out with drop={notes}.")


def _check_points(cells: DataFrame) -> None:
    """Refuse a column of counts such as 987 and 1.024, unless a number such as 0.5 settles it."""
    number, grouped = re.compile(r"-?\d[\d.]*"), re.compile(r"0|-?[1-9]\d{0,2}(\.\d{3})*")
    if all(map(grouped.fullmatch, filter(number.fullmatch, cells.to_numpy().flat))):
        for name, column in zip(cells.columns, cells.to_numpy().T, strict=True):
            if len({"." in cell for cell in filter(number.fullmatch, set(column) - {"0"})}) > 1:
                raise ValueError(f"{name!r} mixes 987 and 1.024: use thousands='.' or decimal='.'.")


def _numbers(cells: DataFrame, **notation: Any) -> DataFrame:
    """Let pandas make numbers or truth values of every column that it can."""
    text = "".join("\x1f".join(row) + "\x1e" for row in cells.to_numpy().tolist())
    if mark := re.escape(notation["thousands"] or ""):  # spoil a mark that groups no thousands
        text = re.sub(rf"(?<=\d){mark}(?!(\d\d{mark})*\d{{3}}\b)|(?<=\b0){mark}", "?", text)
    layout = {"sep": "\x1f", "lineterminator": "\x1e", "quoting": 3, "skip_blank_lines": False}
    file = StringIO(text.replace("−", "-"))
    table = pd.read_csv(file, names=cells.columns, low_memory=False, **layout, **notation)
    return table.set_axis(cells.index).set_axis(cells.columns, axis=1)


def _restore_labels(table: DataFrame, cells: DataFrame, point: str, gaps: Any, keep: set) -> None:
    """Put back text, and codes such as 01, as written. Refuse text among numbers."""
    whole = cells.loc[:, ["." not in cell for cell in cells.iloc[0]]]
    starts = whole.to_numpy().astype("U2")
    padded = whole.columns[((starts >= "00") & (starts <= "09")).any(axis=0)]
    for name in padded.union(table.select_dtypes(exclude="number").columns, sort=False):
        written = cells[name][table[name].notna()]
        is_text = pd.api.types.infer_dtype(table[name]) == "string"
        if is_text and name not in keep and _mostly_numbers(written):
            words = ~written.str.fullmatch(LIKE_A_NUMBER.pattern)
            odd = ~written.str.fullmatch(rf"[-+−]?\d*[{point}]?\d+([eE][-+]?\d+)?")
            row = (words if words.any() else odd).idxmax()
            raise ValueError(
                f"{name!r} of {row!r} is {written[row]!r}. For a number, use decimal=',' or "
                f"thousands=','; for a gap, na_values={[written[row]]}; for no data, "
                f"drop={[row]}; for a label, keep={[name]}."
            )
        if is_text or written.str.isdigit().all():
            own = gaps.get(name, ()) if isinstance(gaps, dict) else gaps
            labels = GAPS - {"", *(own if pd.api.types.is_list_like(own) else [own])}  # such as NA
            table[name] = cells[name].where(table[name].notna() | cells[name].isin(labels)).tolist()


def _summaries(table: DataFrame) -> list[str]:
    """Name the rows that are called summaries, and the last ones from a sum or a mean onwards."""
    table = table.iloc[:, :: 1 + table.shape[1] // 30].where(np.isfinite)  # 30 columns suffice
    for end in range(max(len(table) - 4, 4), len(table)):
        row, above = table.iloc[end], table.iloc[:end]
        last_digit = np.max([(row.round(d) == row) / 10**d for d in range(12)], axis=0)
        slack = np.fmin(last_digit, above.std() / 20)  # a coarse value is near the mean by chance
        is_sum = np.isclose(row, above.sum(), 1e-9, slack * np.sqrt(end)) | row.isna()
        is_mean = np.isclose(row, above.mean(), 1e-9, slack) | row.isna()
        if row.nunique() > 2 and (is_sum.all() or is_mean.all()):
            return [*filter(SUMMARY_NAME.fullmatch, above.index), *table.index[end:]]
    return list(filter(SUMMARY_NAME.fullmatch, table.index))


def _refuse(names: list[str], advice: str, drop: set[str], keep: set[str]) -> None:
    if found := [name for name in dict.fromkeys(names) if name not in keep]:
        remedy = f"drop={sorted(drop) + found}, or keep={sorted(keep) + found} if they are data"
        raise ValueError(f"{found} seem to be {advice} {remedy}.")
