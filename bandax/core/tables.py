"""Reads the columns that a problem needs from a user's table, as people really save them.

What can be read in only one way is read. Anything else is refused with the line and the value.
"""

import csv
import io
import itertools
import os
import re
import unicodedata
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from bandax.core.errors import InputError, suggestion
from bandax.core.parameters import LARGEST_NUMBER, checked

Source: TypeAlias = str | os.PathLike | pd.DataFrame
DELIMITERS = (",", ";", "\t", "|")
HEADER_SEARCH_LINES = 100
TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
SUMMARY_ROWS = {"total", "totals", "grand total", "sum"}
# What programs write for a value that they lack. "NA" and "None" can be real names, but not among numbers.
NO_VALUE = r"nan|<na>|null|#?n/a|#(div/0|name|null|num|ref|value)[!?]"
NO_NUMBER = r"na|none|-|[+-]?inf"


def _tidy(text: str) -> str:
    """Without the differences that cannot be seen: outer spaces, and accents stored apart from letters."""
    return unicodedata.normalize("NFC", text).strip()


def _fold(name: Any) -> str:
    """A column's name without its letter case and spacing."""
    return re.sub(r"[\s_\-]+", "_", _tidy(str(name)).casefold())


def _number_pattern(decimal: str) -> str:
    grouping = "[ '’\u00a0\u202f" + ("," if decimal == "." else ".") + "]"
    whole, point = rf"(?:[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+|\d+)", re.escape(decimal)
    return rf"[+-]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?"


class Table:
    """Each keyword gives a role, such as `arm`, and the name of the column that plays it."""

    def __init__(self, source: Source, *, decimal: str | None = None, **columns: str) -> None:
        self._decimal = checked("decimal", decimal, Literal[".", ",", None])
        self._columns, self._semicolons = columns, False
        if len({_fold(name) for name in columns.values()}) < len(columns):
            raise InputError(
                f"{' and '.join(columns)} must name different columns, but are {list(columns.values())}."
            )
        if isinstance(source, pd.DataFrame):
            self.name, self._row = "The DataFrame", "row"
            if any(name is not None and name not in source.columns for name in source.index.names):
                source = source.reset_index()
            frame = source.iloc[:, self._positions(list(source.columns))].reset_index(drop=True)
        elif isinstance(source, str | os.PathLike):
            self.name, self._row = str(source), "line"
            frame = self._read(Path(source).expanduser())
        else:
            raise InputError(f"table must be a path or a DataFrame, but is {source!r}.")
        self._frame = frame.set_axis(list(columns), axis=1).dropna(how="all")
        if self._frame.empty:
            raise InputError(f"{self.name} has no rows of data.")

    def _positions(self, header: list[Any]) -> list[int]:
        positions = []
        for role, wanted in self._columns.items():
            found = [i for i, name in enumerate(header) if name == wanted]
            found = found or [i for i, name in enumerate(header) if _fold(name) == _fold(wanted)]
            if not found:
                choices = suggestion(wanted, [str(name).strip() for name in header if name != ""])
                raise InputError(f"{self.name} has no column {wanted!r} for {role}. {choices}")
            if len(found) > 1:
                raise InputError(
                    f"{self.name} has {len(found)} columns named {wanted!r}. Rename all but one."
                )
            positions += found
        return positions

    def _read(self, path: Path) -> pd.DataFrame:
        try:
            text = path.read_text(encoding="utf-8-sig")
            if "\0" in text:
                raise UnicodeError
            return self._parse(text)
        except UnicodeError:
            raise InputError(
                f"{self.name} is not UTF-8 text. Save it as 'CSV UTF-8', or pass a DataFrame."
            ) from None
        except OSError as error:
            raise InputError(f"{self.name} cannot be read: {error.strerror}.") from None

    def _parse(self, text: str) -> pd.DataFrame:
        lines = io.StringIO(text)
        skipped, delimiter, header = self._find_header(list(itertools.islice(lines, HEADER_SEARCH_LINES)))
        positions, width, self._semicolons = self._positions(header), len(header), delimiter == ";"
        lines.seek(0)
        reader = csv.reader(
            itertools.islice(lines, skipped + 1, None),
            delimiter=delimiter,
            skipinitialspace=True,
            strict=True,
        )
        numbers, cells = [], []
        try:
            for row in reader:
                number = skipped + 1 + reader.line_num
                if len(row) != width:
                    if any(cell.strip() for cell in row[width:]):
                        raise InputError(
                            f"{self.name}, line {number} has {len(row)} cells, but the header has {width}. "
                            f"A cell with {delimiter!r} in it needs quotes."
                        )
                    row += [""] * width
                numbers.append(number)
                cells += [row[i] for i in positions]
        except csv.Error as error:
            line = numbers[-1] + 1 if numbers else skipped + 2
            raise InputError(
                f"{self.name}, line {line} cannot be read ({error}). Check its quotes."
            ) from None
        # Logs repeat a few values many times, so each distinct one is tidied and read just once.
        codes, distinct = pd.factorize(np.array(cells, object))
        tidy = np.array([_tidy(cell) or None for cell in distinct], object)[codes].reshape(-1, len(positions))
        repeats_header = (tidy == np.array([_tidy(header[i]) for i in positions], object)).all(1)
        return pd.DataFrame(tidy, numbers, dtype=object)[~repeats_header]

    def _find_header(self, lines: list[str]) -> tuple[int, str, list[str]]:
        """The line, and the delimiter, that give most of the wanted names; failing that, most cells."""
        wanted, candidates = {_fold(name) for name in self._columns.values()}, []
        for (number, line), delimiter in itertools.product(enumerate(lines), DELIMITERS):
            cells = next(
                csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True)
            )
            found = len(wanted & set(map(_fold, cells)))
            if any(cell.strip() for cell in cells):
                candidates.append(
                    ((found, 0 if found == len(wanted) else len(cells), -number), delimiter, cells)
                )
        if not candidates:
            raise InputError(f"{self.name} is empty.")
        score, delimiter, cells = max(candidates, key=lambda candidate: candidate[0])
        return -score[2], delimiter, cells

    def require(self, holds: Any, role: str, complaint: str) -> None:
        """Refuse the table at the first row for which `holds` is false."""
        if not np.all(holds):
            i = np.argmin(np.asarray(holds))
            cell = self._frame[role].astype(object).iloc[i]
            shown = "is missing" if pd.isna(cell) else f"is {cell!r}, which is {complaint}"
            row = ", ".join(
                f"{self._columns[r]} {x}" for r, x in self._frame.iloc[i].dropna().items() if r != role
            )
            place = f"{self._row} {self._frame.index[i]}" + (f" ({row})" if row else "")
            raise InputError(f"{self.name}, {place}: {self._columns[role]!r} {shown}.")

    def _distinct(self, role: str) -> tuple[np.ndarray, pd.Series]:
        """The column's distinct values, and which of them each row has."""
        self.require(self._frame[role].notna(), role, "missing")
        codes, distinct = pd.factorize(self._frame[role].astype(object))
        return codes, pd.Series(distinct, dtype=object)

    def labels(self, role: str) -> pd.Series:
        """Whole numbers, if they are all written as plain ones; otherwise text."""
        codes, distinct = self._distinct(role)
        text = distinct.map(str)
        if self._row == "line":  # a DataFrame's labels are as its maker meant them
            self._require_true_labels(role, codes, text)
        if text.str.fullmatch(r"(0|-?[1-9]\d{0,17})(\.0)?").all():
            text = text.str.removesuffix(".0").map(int)
        return pd.Series(text.to_numpy()[codes], self._frame.index)

    def _require_true_labels(self, role: str, codes: np.ndarray, text: pd.Series) -> None:
        """Refuse what would otherwise become an arm of its own without anyone noticing."""
        folded = text.str.casefold()
        summary = folded.str.rstrip(":").isin(SUMMARY_ROWS).to_numpy()[codes]
        if summary.sum() == 1 and (summary[0] or summary[-1]):
            self.require(~summary, role, "a row of totals, by its look. Delete the row, or rename the arm")
        absent, wordy = folded.str.fullmatch(NO_VALUE), folded.str.fullmatch(NO_NUMBER)
        if not wordy.all() and folded[~wordy].str.fullmatch(_number_pattern(".")).all():
            absent |= wordy
        self.require(
            ~absent.to_numpy(bool)[codes], role, "a missing value, by its look. Delete the row, or rename it"
        )
        if (repeats := folded.duplicated()).any():
            first = text[folded == folded[repeats].iloc[0]].iloc[0]
            self.require(
                ~repeats.to_numpy()[codes],
                role,
                f"{first!r} in other letter case. Spell them alike, or pass a DataFrame to keep them apart",
            )

    def numbers(self, role: str, *, counts: bool = False) -> pd.Series:
        """Finite numbers. True, false, yes and no are 1 and 0. `counts` are whole, and not negative."""
        column = self._frame[role]
        if column.dtype.kind in "biuf":
            values = column.to_numpy(float, na_value=np.nan)
        else:
            codes, distinct = self._distinct(role)
            values = self._read_numbers(role, codes, distinct.map(str), counts)
        self.require(np.abs(values) <= LARGEST_NUMBER, role, f"not a number within ±{LARGEST_NUMBER:g}")
        if counts:
            self.require((values >= 0) & (values % 1 == 0), role, "not a count")
        return pd.Series(values, column.index)

    def _read_numbers(self, role: str, codes: np.ndarray, text: pd.Series, counts: bool) -> np.ndarray:
        text = text.str.strip().str.casefold().str.replace("\u2212", "-").replace(TRUTH)
        readings = []
        for decimal in self._decimal or ".,":
            digits = text.str.replace(rf"[^\de+\-{decimal}]", "", regex=True).str.replace(",", ".")
            readings.append(
                digits.where(text.str.fullmatch(_number_pattern(decimal))).to_numpy(float, na_value=np.nan)
            )
        readings.sort(key=lambda values: (np.isnan(values).sum(), counts and (values % 1 != 0).sum()))
        best, other = readings[0], readings[-1]
        self.require(~(np.isnan(best) & np.isnan(other))[codes], role, "not a number")
        self.require(~np.isnan(best)[codes], role, "not written with the same decimal mark as the others")
        # Where both marks fit, 1,234 is unclear. So is 1.234 among semicolons, which go with decimal commas.
        if not np.isnan(other).any() and not (counts and (other % 1 != 0).any()):
            unclear = (best != other) & (counts or self._semicolons or text.str.contains(",").to_numpy())
            self.require(
                ~unclear[codes],
                role,
                "unclear: is the mark for decimals or for thousands? Give decimal='.' or ','",
            )
        return best[codes]
