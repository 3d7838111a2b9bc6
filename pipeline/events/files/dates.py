"""Rewrites a spreadsheet's dates as ISO 8601, where their column shows how to read them."""

import polars as pl

from pipeline.arrays import Ints
from pipeline.events.files.opening import Unusable

_SERIAL_DAYS = (30_000, 60_000)  # a spreadsheet's day numbers for 1982 to 2064
_YEAR_LAST = r"^(\d\d?)[/.-](\d\d?)[/.-](\d{4})\b"
_ORDERS = {
    r"^(1[3-9]|[23]\d)[/.-]\d\d?[/.-]\d{4}": "$3-$2-$1",
    r"^\d\d?[/.-](1[3-9]|[23]\d)[/.-]\d{4}": "$3-$1-$2",
}


class Dates:
    """One column's dates. A day above 12 settles whether 03/01/2026 is in January or March."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def normalised(self, column: pl.Series, lines: Ints) -> pl.Series:
        sample = column.head(100)
        # These would pass for epoch seconds on the first day of 1970.
        is_serial = sample.cast(pl.Float64, strict=False).is_between(*_SERIAL_DAYS)
        if len(sample) and is_serial.fill_null(False).all():
            raise Unusable(
                f"{column.name} holds a spreadsheet's day numbers, such as {column[0]}; "
                "format them as dates like 2026-03-01",
                int(lines[0]),
            )
        if not sample.str.contains(_YEAR_LAST).any():
            return column
        self._seen |= {iso for proof, iso in _ORDERS.items() if column.str.contains(proof).any()}
        if len(self._seen) != 1:
            return column  # the rule for times rejects those that are ambiguous
        column = column.str.replace(_YEAR_LAST, next(iter(self._seen)))
        for one_digit in (r"^(\d{4}-)(\d\b)", r"^(\d{4}-\d\d-)(\d\b)", r"^(\S{10} )(\d:)"):
            column = column.str.replace(one_digit, "${1}0$2")
        return column
