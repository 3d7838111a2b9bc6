"""Finds a table's separator and header among its first lines, and the columns that are wanted."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipeline.events.files.opening import Unusable
from pipeline.events.reader import Fields
from pipeline.events.values import quoted
from pipeline.options import suggest

LINES_SEARCHED = 100
_SEPARATORS = ",;\t|"
_SEPARATOR_HINT = re.compile(
    r'"?sep=([^"\w\n])"?\s*', re.IGNORECASE
)  # a first line meant for Excel
_NUMERAL = re.compile(r"[\d\s.,:/+-]*")


class Header(NamedTuple):
    separator: str
    names: list[str]
    end: int  # the number of lines up to and including the header


def find_header(lines: list[str], fields: Fields | None) -> Header | None:
    """The line that names the most wanted columns, or else the first that looks like names."""
    wanted = {_loose(path) for path in fields.paths} if fields else set()
    hint = _SEPARATOR_HINT.fullmatch(lines[0])
    candidates = []
    for separator in hint[1] if hint else _SEPARATORS:
        headers = list(_rows(lines, separator))[bool(hint) :]
        widths = Counter(len(header.names) for header in headers)
        usual = max(widths, key=lambda width: (widths[width], width), default=0)
        for header in headers:
            names = header.names
            words = sum(not _NUMERAL.fullmatch(name) for name in names)
            score = (
                len(wanted & set(map(_loose, names))),
                len(names) >= usual and 2 * words > len(names),
                usual > 1,
                header.end < len(lines) and bool(lines[header.end].strip(f"{separator} \n")),
                -header.end,
                len(names),
            )
            candidates.append((score, header))
    return max(candidates, key=lambda pair: pair[0])[1] if candidates else None


def match_columns(names: Sequence[str], fields: Fields | None) -> dict[str, int]:
    """The index of each column to read, under the name that it goes by from here on."""
    columns = {path: _index(path, names) for path in fields.paths} if fields else {}
    if fields is None or fields.others:
        for index, name in enumerate(names):
            if name and index not in columns.values():
                columns[f"{name}_{index + 1}" if name in columns else name] = index
    for name in columns:
        if name.startswith("^") and name.endswith("$"):  # Polars would take it for a pattern
            raise Unusable(f"a column's name cannot be between ^ and $; rename {name!r}")
    return dict(sorted(columns.items(), key=lambda column: column[1]))


def _index(path: str, names: Sequence[str]) -> int:
    found = [index for index, name in enumerate(names) if name == path] or [
        index for index, name in enumerate(names) if _loose(name) == _loose(path)
    ]
    if len(found) == 1:
        return found[0]
    if found:
        places = " and ".join(str(index + 1) for index in found)
        raise Unusable(f"columns {places} are both called {path!r}; rename one")
    shown = [quoted(name)[1:].removesuffix('"') for name in names if name]
    raise Unusable(f"no column is called {path!r}; {suggest(path, shown)}")


def _rows(lines: list[str], separator: str) -> Iterator[Header]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        if any(names := [cell.strip() for cell in row]):
            yield Header(separator, names, reader.line_num)


def _loose(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold()) or name
