"""Rewrites a table's numbers with a decimal point and no marks between thousands."""

import polars as pl

from pipeline.arrays import Ints
from pipeline.events.files.opening import Unusable

_SPACES = " \u00a0\u202f\u2009'\u2019"
_OTHER = {".": ",", ",": "."}
# How a number looks under each decimal mark.
_NUMBER = {
    mark: rf"^[+\-\u2212]?(\d*|[1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+)"
    rf"([{mark}]\d+)?([eE][+-]?\d+)?$"
    for mark, other in _OTHER.items()
}


class Decimals:
    """`1,5` and `1,234.5` speak for themselves. `1,234` follows the rest of its file."""

    def __init__(self, separator: str, given: str | None, numeric: list[str] | None) -> None:
        """Without `numeric`, a column holds numbers until it shows other digits, as in 10.0.0.1."""
        self._numeric = numeric
        self._names: set[str] = set()
        self._separator = separator
        self._given = given
        self._seen: set[str] = set()

    def normalised(self, frame: pl.DataFrame, lines: Ints, text: str) -> pl.DataFrame:
        """`text` is what the frame was parsed from, which shows quickly what it cannot hold."""
        numeric = self._likely_numeric(frame) if self._numeric is None else self._numeric
        # Points need a look only where they might stand between thousands.
        points = "." * (self._separator == ";" or "," in (self._given, *self._seen))
        marks = [
            mark
            for mark in f",{_SPACES}{points}"
            if '"' in text or (mark in text and mark != self._separator)
        ]
        if not marks or not any(frame[name].str.contains_any(marks).any() for name in numeric):
            if "." in text:
                self._note_points(frame, numeric)
            return frame
        fits = {
            name: {mark: frame[name].str.contains(pattern) for mark, pattern in _NUMBER.items()}
            for name in numeric
        }
        for fit in fits.values():
            self._seen |= {mark for mark in fit if (fit[mark] & ~fit[_OTHER[mark]]).any()}
        return frame.with_columns(self._rewritten(frame[name], fits[name], lines) for name in fits)

    def _likely_numeric(self, frame: pl.DataFrame) -> list[str]:
        for column in frame.drop(self._names):
            is_number = column.str.contains("|".join(_NUMBER.values()))
            if (column.str.contains(r"\d") & ~is_number).any():
                self._names.add(column.name)
        return [name for name in frame.columns if name not in self._names]

    def _note_points(self, frame: pl.DataFrame, numeric: list[str]) -> None:
        """Points that were taken as decimal must not mean thousands further down."""
        if "." not in self._seen and any(
            frame[name].str.contains(r"^[+-]?\d*\.\d+$").any() for name in numeric
        ):
            self._seen.add(".")

    def _rewritten(self, column: pl.Series, fit: dict[str, pl.Series], lines: Ints) -> pl.Series:
        if not (fit["."] | fit[","]).any():
            return column
        mark = self._mark(column, fit["."] & fit[","], lines)
        result = column
        for reading in (_OTHER[mark], mark):  # the file's own mark has the last word
            plain = column.str.replace_all(f"[{_OTHER[reading]}{_SPACES}]", "")
            plain = plain.str.replace(",", ".", literal=True)
            result = plain.zip_with(fit[reading].fill_null(False), result)
        return result

    def _mark(self, column: pl.Series, fits_both: pl.Series, lines: Ints) -> str:
        if self._given:
            return self._given
        if self._seen == {"."} or (self._seen == {","} and self._separator != ","):
            return next(iter(self._seen))
        # Between commas a point is decimal, unless the file shows decimal commas.
        doubtful = "[.,]" if self._seen or self._separator == ";" else ","
        if self._seen == {","}:
            doubtful = r"\."
        if len(rows := (fits_both & column.str.contains(doubtful)).arg_true()):
            raise Unusable(
                f"{column.name}: {column[rows[0]]} is ambiguous, as its mark may be a decimal "
                "one or stand between thousands; say which with --decimal point or comma",
                int(lines[rows[0]]),
            )
        return "," if self._seen == {","} else "."
