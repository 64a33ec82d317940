"""A database in memory, as it stood at one moment: for reading where nothing can be written.

SQLite reads a database in WAL mode through an index that it must first write beside it. Its ways around
that either leave out the commits that are still in the log, or may delete a log that another process has
begun. So the log is played here, by https://www.sqlite.org/fileformat2.html#the_write_ahead_log.
"""

import sqlite3
import struct
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
from sqlite_utils import Database

from photolode.core.types import Array

_LOG_HEADER = struct.Struct(">4I8s2I")  # magic, version, page size, checkpoints, salt, checksum
_FRAME_HEADER = struct.Struct(">2I8s2I")  # page, the database's pages if this commits, salt, checksum
_ORDER_OF = {0x377F0682: "<u4", 0x377F0683: ">u4"}  # of the words that are summed, by the magic
_PAGE_SIZES = {512 << n for n in range(8)}
_JOURNAL_MODE = slice(18, 20)  # in the database's header: 2, 2 for WAL, which memory cannot be in


class Frozen(Database):
    """Once `freeze` is called it never changes, so that threads can share it without transactions."""

    def __init__(self, pages: bytes | bytearray | memoryview) -> None:
        connection = sqlite3.connect(":memory:", check_same_thread=False, cached_statements=0)
        weakref.finalize(self, connection.close)
        own = bytearray(pages)
        self._journal_mode, self._is_frozen = own[_JOURNAL_MODE], False
        if own:
            own[_JOURNAL_MODE] = b"\1\1"
            connection.deserialize(own)
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY")
        super().__init__(connection, execute_plugins=False)

    def freeze(self) -> "Frozen":
        self.execute("PRAGMA query_only = ON")
        self._is_frozen = True
        return self

    @contextmanager
    def atomic(self) -> Iterator[Database]:
        if self._is_frozen:
            yield self
        else:
            with super().atomic():
                yield self


def pages_of(db: Database) -> bytes | bytearray:
    """The bytes of its file, were the log played into that."""
    if not isinstance(db, Frozen):
        return db.conn.serialize()
    pages = bytearray(db.conn.serialize())
    pages[_JOURNAL_MODE] = db._journal_mode
    return pages


def last_commit(database: Path) -> bytearray | None:
    """The database's pages, with its log played. None if a writer changed either meanwhile.

    Closing a file drops all of a process's locks on it, so no connection may have this one open.
    """

    def read() -> tuple[bytes, bytes]:
        pages, log = database.read_bytes(), b""
        with suppress(FileNotFoundError):
            log = Path(f"{database}-wal").read_bytes()
        return pages, log

    found = read()
    return _played(bytearray(found[0]), memoryview(found[1])) if found == read() else None


def _played(pages: bytearray, log: memoryview) -> bytearray:
    if not pages or len(log) < _LOG_HEADER.size:
        return pages
    magic, _, size, _, salt, *checksum = _LOG_HEADER.unpack_from(log)
    if magic not in _ORDER_OF or size not in _PAGE_SIZES:
        return pages
    if _checksum([0, 0], np.frombuffer(log[:24], _ORDER_OF[magic])) != checksum:
        return pages
    pending, step = {}, _FRAME_HEADER.size + size
    for start in range(_LOG_HEADER.size, len(log) - step + 1, step):
        number, count, own_salt, *own_checksum = _FRAME_HEADER.unpack_from(log, start)
        page = log[start + _FRAME_HEADER.size : start + step]
        checksum = _checksum(checksum, np.frombuffer(bytes(log[start : start + 8]) + page, _ORDER_OF[magic]))
        if not number or own_salt != salt or own_checksum != checksum:
            break  # half written, or left from before the log began anew
        pending[number] = page
        if count:
            pages += bytes(max(0, count * size - len(pages)))
            for number, page in pending.items():
                pages[(number - 1) * size : number * size] = page
            del pages[count * size :]
            pending.clear()
    return pages


def _checksum(before: list[int], words: Array) -> list[int]:
    terms = np.concatenate([np.array(before, np.uint32), words])
    return (_weights(len(words)) @ terms).tolist()


@cache
def _weights(words: int) -> Array:
    """The checksum is linear, modulo 2 ** 32, in the one before and the words: these are its factors."""
    sums = np.eye(2, 2 + words, dtype=np.uint32)
    for n in range(2, 2 + words):
        sums[n % 2] += sums[1 - n % 2]
        sums[n % 2, n] = 1
    return sums
