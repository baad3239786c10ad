"""The log in one SQLite file.

One connection does everything, and holds the file's lock from start to end, which keeps a second server out.
One thread writes: all that queued up during the last commit goes into the next, at the cost of one fsync.
"""

import logging
import queue
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from pavestream_service.errors import StoreError
from pavestream_service.log.records import FORMAT_VERSION, Record

logger = logging.getLogger(__name__)

FILE_NAME = "log.sqlite3"

_GROUP_BYTES = 2**24  # a commit takes in no more once it has this much, which bounds the write-ahead file

_PRAGMAS = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA page_size = 16384;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = OFF;
    PRAGMA journal_size_limit = 67108864;
"""
# AUTOINCREMENT keeps sequence numbers rising after the table has been emptied.
_TABLES = f"""
    BEGIN;
    CREATE TABLE records (
        sequence INTEGER PRIMARY KEY AUTOINCREMENT,
        stream TEXT NOT NULL,
        header BLOB NOT NULL,
        payload BLOB NOT NULL
    );
    CREATE INDEX records_by_stream ON records (stream);
    CREATE TABLE snapshots (stream TEXT PRIMARY KEY, state BLOB NOT NULL);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""

_Statement = tuple[str, tuple[Any, ...]]
_Write = tuple[Sequence[_Statement], int, Future[int]]  # with its size in bytes


class SqliteLog:
    """A `Log` in a data folder."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE_NAME
        self._connection = _connect(self._path)
        self._lock = threading.Lock()
        self._writes: queue.SimpleQueue[_Write | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write_groups, name="log")
        self._writer.start()

    def names(self) -> list[str]:
        return [name for (name,) in self._read("SELECT stream FROM snapshots UNION SELECT stream FROM records")]

    def snapshot(self, name: str) -> bytes | None:
        rows = self._read("SELECT state FROM snapshots WHERE stream = ?", name)
        return rows[0][0] if rows else None

    def records(self, name: str) -> Iterator[tuple[int, Record]]:
        for (sequence,) in self._read("SELECT sequence FROM records WHERE stream = ? ORDER BY sequence", name):
            (row,) = self._read("SELECT header, payload FROM records WHERE sequence = ?", sequence)
            yield sequence, Record.decode(*row)

    def append(self, name: str, record: Record) -> Future[int]:
        insert = "INSERT INTO records (stream, header, payload) VALUES (?, ?, ?)"
        return self._write([(insert, (name, record.encoded_header(), record.payload))], len(record.payload))

    def compact(self, name: str, sequence: int, snapshot: bytes | None) -> Future[int]:
        statements: list[_Statement] = [
            ("DELETE FROM records WHERE stream = ? AND sequence <= ?", (name, sequence)),
            ("DELETE FROM snapshots WHERE stream = ?", (name,)),
        ]
        if snapshot is not None:
            statements.append(("INSERT INTO snapshots VALUES (?, ?)", (name, snapshot)))
        return self._write(statements, len(snapshot or b""))

    def close(self) -> None:
        self._writes.put(None)
        self._writer.join()
        self._connection.close()

    def _read(self, query: str, *parameters: object) -> list[Any]:
        try:
            with self._lock:
                return self._connection.execute(query, parameters).fetchall()
        except sqlite3.Error as error:
            raise StoreError(f"Cannot read {self._path}: {error}.") from error

    def _write(self, statements: Sequence[_Statement], size: int) -> Future[int]:
        future: Future[int] = Future()
        future.set_running_or_notify_cancel()  # a queued write cannot be taken back
        self._writes.put((statements, size, future))
        return future

    def _write_groups(self) -> None:
        group: list[_Write] = []
        size = 0
        while write := self._writes.get():
            group.append(write)
            size += write[1]
            del write  # an idle writer should not keep the last payload alive
            if size >= _GROUP_BYTES or self._writes.empty():
                self._commit(group)
                group, size = [], 0
        self._commit(group)

    def _commit(self, group: list[_Write]) -> None:
        try:
            with self._lock, self._connection as connection:
                row_ids = [
                    [connection.execute(*statement).lastrowid or 0 for statement in statements][-1]
                    for statements, _, _ in group
                ]
        except (sqlite3.Error, MemoryError) as error:
            logger.error("Cannot write %s: %s", self._path, error)
            for _, _, future in group:
                future.set_exception(StoreError(f"The log cannot be written: {error}."))
        else:
            for (_, _, future), row_id in zip(group, row_ids, strict=True):
                future.set_result(row_id)


def _connect(path: Path) -> sqlite3.Connection:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        connection = sqlite3.connect(path, timeout=1, check_same_thread=False)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"Cannot open the data folder {path.parent}: {error}.") from error
    try:
        connection.executescript(_PRAGMAS)
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version == 0:
            connection.executescript(_TABLES)
        if version in (0, FORMAT_VERSION):
            return connection
        problem = f"{path} has format {version}, and this release reads format {FORMAT_VERSION}."
    except sqlite3.Error as error:
        problem = f"Cannot use {path}: {error}."
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            problem = f"Another server is using the data folder {path.parent}. Stop it, or choose another."
    connection.close()
    raise StoreError(problem)
