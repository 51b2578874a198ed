"""The names of a file's rows and columns, and those that name no data: annotations and totals."""

import re

import numpy as np
import pandas as pd
from pandas import DataFrame, Index, Series

from entclust._checks import Array
from entclust.tables.values import GAPS, LIKE_A_NUMBER, mostly_numbers

ID_NAME = re.compile(r"(?i)(sample|subject|patient|gene|row)?[ _.]?(id|id_ref)?")
ANNOTATION_NAME = re.compile(r"(?i)chr(om(osome)?)?|start|end|strand|(gene.?)?length|entrez.*")
SUMMARY = r"(grand |sub)?totals?|sum|mean|average|avg|median|sd|std?\.? ?(dev)?|standard deviation"
SUMMARY_NAME = re.compile(rf"(?i)({SUMMARY})\W*(\(.*\))?")
OTHER_IDS = "If the IDs are elsewhere, use ids='the name of their column'; if absent, ids=False."


def take_names(grid: DataFrame, header: bool | None, ids: bool | str | None) -> DataFrame:
    """Take the names from the first row and the column of IDs, if those can be names."""
    has_header = header is not False
    has_ids = ids is not False
    top = int(has_header)
    left = int(has_ids)
    cells = grid.to_numpy()
    lines = grid.index + 1
    if isinstance(ids, str):
        cells = _move_to_front(cells, ids, lines[0])

    corner = cells[0, 0] if has_header and has_ids else ""
    first_row = cells[0, left:]
    first_column = cells[top:, 0]
    is_named_id = has_header and ID_NAME.fullmatch(corner)
    if header is None and mostly_numbers(first_row):
        raise ValueError(f"Line {lines[0]} holds numbers. Use header=False, or True for names.")
    if ids is None and mostly_numbers(first_column) and not is_named_id:
        raise ValueError(f"Column 1 holds numbers. If they are IDs, use ids=True. {OTHER_IDS}")
    nameless = lines[top:][first_column == ""]
    if has_ids and nameless.size:
        raise ValueError(f"Line {nameless[0]} has no ID. Mend it, or check skiprows=. {OTHER_IDS}")

    row_names = first_column if has_ids else _serial_names(len(first_column))
    column_names = first_row if has_header else _serial_names(len(first_row))
    index = pd.Index(row_names, name=corner or None)
    return DataFrame(cells[top:, left:], index=index, columns=column_names, dtype=object)


def _move_to_front(cells: Array, name: str, header_line: int) -> Array:
    """Put the column of that name first, and leave the others in their order."""
    if name not in cells[0]:
        raise ValueError(f"Line {header_line} has no name {name!r}. Check ids= and skiprows=.")
    order = np.argsort(cells[0] != name, kind="stable")
    return cells[:, order]


def _serial_names(count: int) -> Array:
    """Return the names "1", "2", "3"…"""
    return np.arange(1, count + 1).astype(str)


def check_names(cells: DataFrame) -> None:
    """Refuse names without any values, a missing or repeated name, and a note among the IDs."""
    if cells.empty:
        raise ValueError("The file holds nothing but names. Check sep=.")
    nameless = [place for place, name in enumerate(cells.columns, 1) if not name]
    if nameless:
        raise ValueError(f"Value column {nameless[0]} has no name. Check skiprows=, or drop=[''].")
    _check_repeats(cells.index, advice=f" {OTHER_IDS}")
    _check_repeats(cells.columns)
    _check_notes(cells)


def _check_repeats(names: Index, advice: str = "") -> None:
    """Refuse a name that occurs twice."""
    repeats = names[names.duplicated()].unique().tolist()
    if repeats:
        raise ValueError(f"Names such as {repeats[:5]} repeat. Rename or drop= them.{advice}")


def _check_notes(cells: DataFrame) -> None:
    """Refuse an empty row whose name, unlike the IDs, has several words."""
    # Emptiness alone is no sign, for a sample sheet may leave a sample blank.
    has_values = np.array([any(row) for row in cells.to_numpy()])
    has_spaces = cells.index.str.contains(" ")
    ids_have_spaces = has_spaces[has_values].any()
    notes = cells.index[has_spaces].tolist()
    if notes and not ids_have_spaces:
        raise ValueError(f"Row {notes[0]!r} has no values. Leave it out with drop={notes}.")


def check_annotations(cells: DataFrame, drop: set[str], keep: set[str]) -> None:
    """Refuse the columns that describe features, and would be taken for samples."""
    is_words = [_holds_only_words(column) for column in cells.to_numpy().T]
    if all(is_words):  # a sheet of labels has no annotations
        return
    is_named = cells.columns.str.fullmatch(ANNOTATION_NAME.pattern)
    annotations = list(cells.columns[is_named | is_words])
    _refuse(annotations, "annotations of genes. Use transpose=True with", drop, keep)


def _holds_only_words(column: Array) -> bool:
    """Say whether no cell starts like a number, and not all are gaps."""
    has_number = any(map(LIKE_A_NUMBER.match, column))
    return not has_number and not GAPS.issuperset(column)


def check_summaries(table: DataFrame, drop: set[str], keep: set[str]) -> None:
    """Refuse rows and columns of totals, means and the like."""
    measured = table.select_dtypes("number").astype(float)
    summaries = _summary_rows(measured) + _summary_rows(measured.T)
    _refuse(summaries, "totals or means. Use", drop, keep)


def _summary_rows(table: DataFrame) -> list[str]:
    """Name the rows that are called summaries, and the last ones from a sum or a mean onwards."""
    stride = 1 + table.shape[1] // 30  # 30 columns suffice
    table = table.iloc[:, ::stride].where(np.isfinite)
    first_candidate = max(len(table) - 4, 4)  # among the last four, with four or more above it
    data_end = len(table)
    for place in range(first_candidate, len(table)):
        if _is_sum_or_mean(table.iloc[place], table.iloc[:place]):
            data_end = place
            break
    named = [name for name in table.index[:data_end] if SUMMARY_NAME.fullmatch(name)]
    return [*named, *table.index[data_end:]]


def _is_sum_or_mean(row: Series, above: DataFrame) -> bool:
    """Say whether a row is the sum or the mean of those above it, up to rounding."""
    # The unit of each value's last digit: 0.01 for 3.14.
    units = [(row.round(decimals) == row) / 10**decimals for decimals in range(12)]
    last_digit = np.max(units, axis=0)
    mean_slack = np.fmin(last_digit, above.std() / 20)  # a coarse value is near the mean by chance
    sum_slack = mean_slack * np.sqrt(len(above))
    is_sum = np.isclose(row, above.sum(), rtol=1e-9, atol=sum_slack) | row.isna()
    is_mean = np.isclose(row, above.mean(), rtol=1e-9, atol=mean_slack) | row.isna()
    return bool(row.nunique() > 2 and (is_sum.all() or is_mean.all()))


def _refuse(names: list[str], advice: str, drop: set[str], keep: set[str]) -> None:
    """Refuse the names that are not kept, and spell out the drop= or keep= that would do."""
    found = [name for name in dict.fromkeys(names) if name not in keep]
    if found:
        remedy = f"drop={sorted(drop) + found}, or keep={sorted(keep) + found} if they are data"
        raise ValueError(f"{found} seem to be {advice} {remedy}.")
