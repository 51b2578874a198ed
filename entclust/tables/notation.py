"""A column of cells as numbers or as labels, by the way in which the file writes them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

from entclust._checks import Array

#: Among numbers these are gaps. Among labels they are labels: NA is also a region.
GAPS = {"", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "-nan", "NULL", "null", "None"}
TRUTHS = {"true": True, "false": False}
DITTO_MARKS = {'"', "''", "”", "“", "„", "〃"}
LIKE_A_NUMBER = re.compile(r"[-+−(<>$€£]*\s?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s?[-%)€]?")
PADDED_CODE = re.compile(r"0\d+")


def text_of(cell: Any) -> str:
    """Return a cell as it would be typed."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def mostly_numbers(cells: Iterable) -> bool:
    """Say whether most cells, gaps aside, look like numbers in any notation."""
    texts = [text for text in map(text_of, cells) if text not in GAPS]
    return 2 * sum(bool(LIKE_A_NUMBER.fullmatch(text)) for text in texts) > len(texts)


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers and gaps, in the terms of ``pandas.read_csv``."""

    decimal: str | None
    thousands: str | None
    na_values: Any

    def read(self, cells: Array, name: str, rows: pd.Index, keep: bool) -> Array:
        """Return the column `name` as numbers, truth values or labels, with NaN for a gap."""
        marks = self._marks(name)
        if infer_dtype(cells) in {"integer", "floating", "mixed-integer-float"}:
            return _without(marks, np.array(cells.tolist()))
        gaps = GAPS | marks
        if not (self.decimal or self.thousands):
            with suppress(ValueError, TypeError):  # a short cut for measurements with gaps
                numbers = pd.to_numeric([np.nan if cell in gaps else cell for cell in cells])
                fractions, _ = np.modf(numbers)
                if np.any(np.abs(fractions) > 0):  # so these are neither codes nor truths
                    return _without(marks, numbers)
        return self._read_spellings(cells, name, rows, keep)

    def _read_spellings(self, cells: Array, name: str, rows: pd.Index, keep: bool) -> Array:
        marks = self._marks(name)
        gaps = GAPS | marks
        texts = [text_of(cell) for cell in cells]
        spellings = set(texts) - gaps
        if _are_codes(spellings):
            return _labels(texts, marks)
        if spellings and all(text.lower() in TRUTHS for text in spellings):
            return pd.Series([TRUTHS.get(text.lower(), np.nan) for text in texts]).to_numpy()
        filled = [text not in gaps for text in texts]
        plain = np.array([self._plain(cell) for cell in cells], object)
        numbers = pd.to_numeric(np.where(filled, plain, np.nan), errors="coerce")
        unread = {rows[i]: texts[i] for i in np.flatnonzero(np.isnan(numbers) & filled)}
        if not unread:
            return _without(marks, numbers)
        if not keep:
            _check_labels(name, unread, [text for text in texts if text not in gaps])
        return _labels(texts, marks)

    def _marks(self, name: str) -> set[str]:
        """Return the user's own marks for a gap in one column."""
        marks = self.na_values.get(name) if isinstance(self.na_values, dict) else self.na_values
        if marks is None:
            return set()
        return set(map(text_of, marks if is_list_like(marks) else [marks]))

    def _plain(self, cell: Any) -> Any:
        """Respell a number as Python writes it, or return NaN if it breaks the notation."""
        if type(cell) in (int, float):
            return cell  # stored as a number, so it has no notation
        text = text_of(cell).replace("−", "-")
        decimal = self.decimal or ("," if self.thousands == "." else ".")
        if self.thousands and self.thousands in text:
            mark = re.escape(self.thousands)
            grouped = rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{2,3}})*{mark}\d{{3}}"
            if re.fullmatch(grouped, text.partition(decimal)[0]):
                text = text.replace(self.thousands, "")
        if decimal != "." and "." in text:
            return np.nan
        return text.replace(decimal, ".")


def _labels(texts: list[str], marks: set[str]) -> Array:
    return np.array([text if text and text not in marks else np.nan for text in texts], object)


def _are_codes(spellings: set[str]) -> bool:
    """Say whether these are whole numbers, some with a 0 in front."""
    return all(map(str.isdigit, spellings)) and any(map(PADDED_CODE.fullmatch, spellings))


def _without(marks: set[str], numbers: Array) -> Array:
    """Make gaps of the numbers that equal a mark, as −999.0 equals −999."""
    if not marks:
        return numbers
    marked = np.isin(numbers, pd.to_numeric(list(marks), errors="coerce"))
    return np.where(marked, np.nan, numbers) if marked.any() else numbers


def _check_labels(name: str, unread: dict[str, str], filled: list[str]) -> None:
    """Refuse ditto marks, and a column that only a few cells keep from being numbers."""
    for row, text in unread.items():
        if text in DITTO_MARKS:
            raise ValueError(f"{name!r} of {row!r} is a ditto mark. Write out the value.")
    if not mostly_numbers(filled):
        return
    words = [row for row, text in unread.items() if not LIKE_A_NUMBER.fullmatch(text)]
    row = (words or list(unread))[0]
    if words:
        remedy = f"If it marks a gap, use na_values={[unread[row]]}; if it is no data, drop={[row]}"
    else:
        remedy = "Say how numbers are written, as with decimal=',' or thousands=',', or mend them"
    raise ValueError(
        f"{name!r} of {row!r} is {unread[row]!r}, which is not read as a number. {remedy}. "
        f"If {name!r} holds labels, use keep={[name]}."
    )


def points_may_mark_thousands(lines: list[str], sep: str) -> bool:
    """Say whether the lines hold numbers such as 1.024, and none such as 1.02, 0.024 or 1024."""
    text = "".join(lines).lstrip().partition("\n")[2]
    start = re.escape(sep) + r'[ "]*-?'
    ungrouped = r"(0\.\d+|\d{4,}\.?\d*|\d+\.(?!\d{3}\b)\d+)(?![\w./-])"
    if "." not in text or re.search(start + ungrouped, text):
        return False
    return bool(re.search(start + r"\d+\.\d{3}", text))


def check_points(cells: Array, names: pd.Index) -> None:
    """Refuse a column of counts such as 987 and 1.024."""
    for name, column in zip(names, cells.T, strict=True):
        numbers = [text for text in map(text_of, column) if re.fullmatch(r"-?[1-9][\d.]*", text)]
        dotted = [text for text in numbers if "." in text]
        if 0 < len(dotted) < len(numbers):
            raise ValueError(
                f"Column {name!r} holds {dotted[0]!r} among whole numbers. Say what the point "
                "means: decimal='.', or thousands='.' with decimal=','."
            )
