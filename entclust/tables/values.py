"""Turn the text of a file's cells into numbers, truth values and labels."""

import re
from collections.abc import Iterable
from csv import QUOTE_NONE
from io import StringIO
from typing import Any

import pandas as pd
from pandas import DataFrame, Index, Series

GAPS = {"", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "-nan", "NULL", "null", "None"}
LIKE_A_NUMBER = re.compile(r"[-+−(<>$€£]*\s?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s?[-%)€]?")
DIGITS_AND_POINTS = re.compile(r"-?\d[\d.]*")
GROUPED_BY_POINTS = re.compile(r"0|-?[1-9]\d{0,2}(\.\d{3})*")
# ASCII's own separators: unlike commas and line breaks, they need no quoting.
CELL_END = "\x1f"
ROW_END = "\x1e"


def mostly_numbers(cells: Iterable[str]) -> bool:
    """Say whether more than half of the cells, gaps aside, look like numbers."""
    is_number = [bool(LIKE_A_NUMBER.fullmatch(cell)) for cell in cells if cell not in GAPS]
    return 2 * sum(is_number) > len(is_number)


def check_points(cells: DataFrame) -> None:
    """Refuse a column of counts such as 987 and 1.024, unless a number such as 0.5 settles it."""
    grid = cells.to_numpy()
    numbers = filter(DIGITS_AND_POINTS.fullmatch, grid.flat)
    if not all(map(GROUPED_BY_POINTS.fullmatch, numbers)):
        return
    for name, column in zip(cells.columns, grid.T, strict=True):
        nonzero = set(column) - {"0"}
        has_point = ["." in cell for cell in nonzero if DIGITS_AND_POINTS.fullmatch(cell)]
        if any(has_point) and not all(has_point):
            raise ValueError(f"{name!r} mixes 987 and 1.024: use thousands='.' or decimal='.'.")


def parse_numbers(cells: DataFrame, point: str, thousands: str | None, na_values: Any) -> DataFrame:
    """Let pandas make numbers or truth values of every column that it can."""
    rows = cells.to_numpy().tolist()
    text = "".join(CELL_END.join(row) + ROW_END for row in rows)
    if thousands:
        text = _spoil_false_groups(text, thousands)
    text = text.replace("−", "-")  # pandas does not know the typographic minus
    table = pd.read_csv(
        StringIO(text),
        names=cells.columns,
        sep=CELL_END,
        lineterminator=ROW_END,
        quoting=QUOTE_NONE,
        skip_blank_lines=False,
        low_memory=False,
        decimal=point,
        thousands=thousands,
        na_values=na_values,
    )
    return table.set_axis(cells.index).set_axis(cells.columns, axis=1)


def _spoil_false_groups(text: str, thousands: str) -> str:
    """Replace a mark that groups no thousands by "?", or pandas would read 1,5 as 15."""
    mark = re.escape(thousands)
    before_no_group = rf"(?<=\d){mark}(?!(\d\d{mark})*\d{{3}}\b)"  # India's 1,00,000 passes
    after_zero = rf"(?<=\b0){mark}"
    return re.sub(f"{before_no_group}|{after_zero}", "?", text)


def restore_labels(
    table: DataFrame, cells: DataFrame, point: str, na_values: Any, keep: set[str]
) -> None:
    """Put text, and codes such as 01, back in `table` as written. Refuse text among numbers."""
    not_numeric = table.select_dtypes(exclude="number").columns
    for name in _zero_padded_columns(cells).union(not_numeric, sort=False):
        is_present = table[name].notna()
        written = cells[name][is_present]
        is_text = pd.api.types.infer_dtype(table[name]) == "string"
        if is_text and name not in keep and mostly_numbers(written):
            _refuse_text(written, name, point)
        if is_text or written.str.isdigit().all():
            # Among labels, NA and its like are gaps only if the caller says so.
            gap_like_labels = GAPS - {"", *_own_gaps(na_values, name)}
            is_label = is_present | cells[name].isin(gap_like_labels)
            table[name] = cells[name].where(is_label).tolist()


def _zero_padded_columns(cells: DataFrame) -> Index:
    """Name the columns that may hold codes: a cell starts with 0 and another digit."""
    starts_whole = ["." not in cell for cell in cells.iloc[0]]
    candidates = cells.loc[:, starts_whole]
    first_two = candidates.to_numpy().astype("U2")
    is_padded = (first_two >= "00") & (first_two <= "09")
    return candidates.columns[is_padded.any(axis=0)]


def _own_gaps(na_values: Any, name: str) -> Iterable[Any]:
    """Return the caller's marks for a gap in that column."""
    marks = na_values.get(name, ()) if isinstance(na_values, dict) else na_values
    return marks if pd.api.types.is_list_like(marks) else [marks]


def _refuse_text(written: Series, name: str, point: str) -> None:
    """Refuse a column by its first word, or else by its first number in another notation."""
    plain_number = rf"[-+−]?\d*[{point}]?\d+([eE][-+]?\d+)?"
    is_word = ~written.str.fullmatch(LIKE_A_NUMBER.pattern)
    is_odd = ~written.str.fullmatch(plain_number)
    row = is_word.idxmax() if is_word.any() else is_odd.idxmax()
    raise ValueError(
        f"{name!r} of {row!r} is {written[row]!r}. For a number, use decimal=',' or "
        f"thousands=','; for a gap, na_values={[written[row]]}; for no data, "
        f"drop={[row]}; for a label, keep={[name]}."
    )
