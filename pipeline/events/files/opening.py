"""Opens a file or standard input, and tells its format from its first bytes."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import chardet

from pipeline.errors import InputError
from pipeline.events.limits import MAX_RECORD_BYTES

CHUNK_CHARACTERS = 2**22
_HEAD_BYTES = 2**22
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")
_UNSUPPORTED = {
    b"PK\x03\x04": "a workbook or a zip archive; save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it into standard input",
    b"\xfd7zXZ": "compressed with xz; unpack it into standard input",
    b"Obj\x01": "an Avro container; convert it to JSON Lines",
}


class Dialect(NamedTuple):
    """What a file may leave in doubt. None means that the file's content decides."""

    encoding: str | None = None
    decimal: str | None = None  # "." or ","


class Unusable(Exception):
    """The rest of a file cannot be read. `opened` adds the file's name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(f": {cause}" if line is None else f", line {line}: {cause}")


@dataclass(frozen=True)
class Source:
    format: Literal["delimited", "json", "parquet"]
    stream: IO[bytes]
    encoding: str
    file: Path | None  # set if the same bytes can be read from disk in any order

    def text(self) -> IO[str]:
        # Bytes that do not decode are carried along, so that their line can be named.
        return io.TextIOWrapper(self.stream, self.encoding, errors="surrogateescape")


def display_name(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


@contextmanager
def opened(path: Path, encoding: str | None, on_bytes: Callable[[int], None]) -> Iterator[Source]:
    is_stdin = str(path) == "-"
    try:
        with nullcontext(sys.stdin.buffer) if is_stdin else path.open("rb") as file:
            head, stream = _peek(file, on_bytes)
            if compressed := head.startswith(b"\x1f\x8b"):
                head, stream = _peek(gzip.GzipFile(fileobj=stream), lambda _count: None)
            on_disk = not is_stdin and not compressed and path.is_file()
            name = path.name.lower().removesuffix(".gz")
            yield _source(head, stream, name, encoding, path if on_disk else None)
    except Unusable as error:
        raise InputError(f"{display_name(path)}{error}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeError) as error:
        raise InputError(f"{display_name(path)}: damaged or cut short: {error}") from None


def chunks(text: IO[str], head: str) -> Iterator[str]:
    """`head` and then `text`, in whole lines. A line too long to be a record is cut short."""
    while chunk := head + text.read(max(0, CHUNK_CHARACTERS - len(head))):
        head = ""
        if not chunk.endswith("\n"):
            chunk += (rest := text.readline(MAX_RECORD_BYTES + 1))
            while rest and not rest.endswith("\n"):
                rest = text.readline(CHUNK_CHARACTERS)
        yield chunk if chunk.endswith("\n") else f"{chunk}\n"


def _source(
    head: bytes, stream: IO[bytes], name: str, encoding: str | None, file: Path | None
) -> Source:
    for magic, what in _UNSUPPORTED.items():
        if head.startswith(magic):
            raise Unusable(f"this is {what}")
    if head.startswith(b"PAR1\x15") or name.endswith(".parquet"):
        return Source("parquet", stream, "", file)
    found = chardet.detect(head, max_bytes=_HEAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
    found = "utf-8" if found in (None, "ascii") else str(found)
    opens_json = head[:4096].decode(found, errors="ignore").lstrip().startswith(("{", "["))
    if name.endswith((".json", ".jsonl", ".ndjson")) or (
        opens_json and not name.endswith((".csv", ".tsv"))
    ):
        # JSON is Unicode, so one damaged line must not change how the others are read.
        return Source("json", stream, encoding or found.replace("Windows-1252", "utf-8"), file)
    return Source("delimited", stream, encoding or found, file)


def _peek(
    file: IO[bytes] | gzip.GzipFile, on_bytes: Callable[[int], None]
) -> tuple[bytes, IO[bytes]]:
    head = file.read(_HEAD_BYTES)
    return head, io.BufferedReader(_Replayed(io.BytesIO(head), file, on_bytes))


class _Replayed(io.RawIOBase):
    """A stream from its start, though its head has been read: a pipe cannot be rewound."""

    def __init__(self, head: io.BytesIO, rest: Any, on_bytes: Callable[[int], None]) -> None:
        self._head, self._rest, self._on_bytes = head, rest, on_bytes

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._head.readinto(buffer) or self._rest.readinto(buffer)
        self._on_bytes(count)
        return count
