"""The SQLite file: a shard's log of blocks, and what must commit together with it."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from pipeline.engine.activity import SetAside
from pipeline.engine.blocks import FORMAT, check_format
from pipeline.engine.ledger import Mark
from pipeline.engine.shard import Cut
from pipeline.errors import StateError

FILE_NAME = "state.sqlite"
RECEIPT_SECONDS = 7 * 86400

_APPLICATION_ID = int.from_bytes(b"BYST")
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE blocks (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE estimators (name TEXT PRIMARY KEY, definition BLOB NOT NULL, mark BLOB NOT NULL);
    CREATE TABLE rejected (
        id INTEGER PRIMARY KEY, estimator TEXT, reason TEXT, detail TEXT, topic TEXT,
        value BLOB, line INTEGER
    );
    CREATE TABLE receipts (
        topic TEXT, key TEXT, digest BLOB, reply BLOB, time REAL, PRIMARY KEY (topic, key)
    );
    CREATE INDEX receipts_by_time ON receipts (time);
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
# After these the commit is surely not on disk. After a failed sync, nobody can tell.
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)


class DiskFull(StateError):
    """Nothing was written, so the same write may be tried again."""


class Answered(NamedTuple):
    digest: bytes  # of the body
    reply: bytes
    time: float


@dataclass
class Write:
    """One transaction. The cut describes the log as it was before `blocks`."""

    cut: Cut | None = None
    blocks: list[bytes] = field(default_factory=list)
    set_aside: list[SetAside] = field(default_factory=list)
    receipts: dict[tuple[str, str], Answered] = field(default_factory=dict)


class Store:
    """For one thread at a time."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path = folder / FILE_NAME
        with self._explained():
            self._database = sqlite3.connect(self.path, timeout=0, check_same_thread=False)
        try:
            self._prepare()
        except StateError:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    def definitions(self) -> dict[str, dict[str, Any]]:
        return self._by_estimator("definition", dict[str, Any])

    def marks(self) -> dict[str, Mark]:
        return self._by_estimator("mark", Mark)

    def blocks(self) -> Iterator[bytes]:
        return (data for (data,) in self._read("SELECT data FROM blocks ORDER BY id"))

    def receipt(self, topic: str, key: str) -> Answered | None:
        query = "SELECT digest, reply, time FROM receipts WHERE topic = ? AND key = ?"
        return next(map(Answered._make, list(self._read(query, topic, key))), None)

    def rejected(self, after: int) -> tuple[list[SetAside], int]:
        """The next few megabytes of rejected records, and where to go on from."""
        found, size = [], 0
        query = "SELECT * FROM rejected WHERE id > ? ORDER BY id LIMIT 5000"
        for row in self._read(query, after):
            after, estimator, reason, detail, topic, value, line = row
            found.append(SetAside(estimator, reason, detail, topic, value, offset=line))
            if (size := size + len(value)) > 2**22:
                break
        return found, after

    def define(self, definitions: Mapping[str, dict[str, Any]]) -> None:
        encode = msgspec.json.encode
        rows = [(name, encode(meaning), encode(Mark())) for name, meaning in definitions.items()]
        with self._explained(), self._database as database:
            database.executemany("INSERT INTO estimators VALUES (?, ?, ?)", rows)

    def commit(self, write: Write) -> None:
        with self._explained(), self._database as database:
            if write.cut is not None:
                self._save(write.cut)
            self._append(write.blocks)
            database.executemany(
                "INSERT INTO rejected VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                ((*record[:5], record.offset) for record in write.set_aside),
            )
            if write.receipts:
                rows = [(*key, *answered) for key, answered in write.receipts.items()]
                database.executemany("INSERT INTO receipts VALUES (?, ?, ?, ?, ?)", rows)
                oldest = rows[0][-1] - RECEIPT_SECONDS
                database.execute("DELETE FROM receipts WHERE time < ?", (oldest,))

    def forget(self, name: str, cut: Cut) -> None:
        with self._explained(), self._database as database:
            self._save(cut)
            database.execute("DELETE FROM estimators WHERE name = ?", (name,))

    def _prepare(self) -> None:
        with self._explained():
            database = self._database
            # The lock lasts as long as the connection, and the system drops it after a crash.
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            database.executescript("BEGIN EXCLUSIVE; ROLLBACK")
            is_new = not database.execute("SELECT 1 FROM sqlite_master").fetchall()
            if not is_new:
                if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                    raise StateError(f"{self.path} belongs to another program")
                check_format(database.execute("PRAGMA user_version").fetchone()[0])
            database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON"
            )
            if is_new:
                database.executescript(_SCHEMA)

    def _save(self, cut: Cut) -> None:
        if cut.base is not None:
            self._database.execute("DELETE FROM blocks")
            self._append(cut.base)
        marks = [(msgspec.json.encode(mark), name) for name, mark in cut.marks.items()]
        self._database.executemany("UPDATE estimators SET mark = ? WHERE name = ?", marks)

    def _append(self, blocks: list[bytes]) -> None:
        self._database.executemany("INSERT INTO blocks VALUES (NULL, ?)", zip(blocks, strict=True))

    def _by_estimator(self, column: str, kind: Any) -> dict[str, Any]:
        with self._explained():
            rows = list(self._read(f"SELECT name, {column} FROM estimators"))
            return {name: msgspec.json.decode(text, type=kind) for name, text in rows}

    def _read(self, query: str, *values: object) -> Iterator[Any]:
        with self._explained():
            yield from self._database.execute(query, values)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except msgspec.DecodeError as error:
            raise StateError(f"{self.path}: the stored state is corrupt: {error}") from None
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", None)
            if code in _NO_ROOM:
                raise DiskFull(f"{self.path}: the disk is full, or refuses writes") from None
            if code == sqlite3.SQLITE_BUSY:
                raise StateError(
                    f"{self.path.parent} is in use by another process. Stop that one first, "
                    "or choose another folder with --data-dir"
                ) from None
            is_corrupt = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            cause = f"the stored state is corrupt: {error}" if is_corrupt else error
            raise StateError(f"{self.path}: {cause}") from None
