"""A database's bytes as a stream, which SQLite does not offer: it hands them out whole, and up to 2 GB.

The commits that are still in its log are played here, by
https://www.sqlite.org/fileformat2.html#the_write_ahead_log.
"""

import os
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
import xxhash

from photolode.core import windows
from photolode.core.types import U32

_CHUNK = 1 << 20  # bytes; a multiple of every page size
_LOCKS = range(1 << 30, (1 << 30) + 512)  # bytes that SQLite only locks; Windows then lets nobody read them
_PAGE_SIZES = [512 << n for n in range(8)]
_LOG_HEADER = struct.Struct(">4I8s2I")  # magic, version, page size, checkpoints, salt, checksum
_FRAME_HEADER = struct.Struct(">2I8s2I")  # page, the database's pages if this commits, salt, checksum
_ORDER_OF = {0x377F0682: "<u4", 0x377F0683: ">u4"}  # of the words that are summed, by the magic

# Closing any descriptor of a file drops all of the process's POSIX locks on it, SQLite's included. A database
# has a log as long as a connection is open, so until that log has gone its descriptors wait here for reuse.
_waiting: dict[int, Path] = {}
connecting = threading.Lock()  # held also by a connection that is opening, and has its lock but no log yet


def _after_fork() -> None:
    """A child inherits no locks, and must not share the descriptors' positions."""
    while _waiting:
        os.close(_waiting.popitem()[0])
    connecting.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=connecting.acquire, after_in_parent=connecting.release, after_in_child=_after_fork
    )


@dataclass(frozen=True)
class Pages:
    """`size` bytes of a file from `start` on. Each iteration reads them anew, in chunks of whole pages."""

    path: Path
    size: int
    start: int = 0
    logged: dict[int, int] = field(default_factory=dict)  # a page's offset here, and in the log
    page_size: int = _PAGE_SIZES[0]

    @classmethod
    def of(cls, database: Path) -> Self:
        """Its last commit, as long as nobody makes another."""
        size, logged, page_size = database.stat().st_size, {}, _PAGE_SIZES[0]
        with suppress(FileNotFoundError), log_of(database).open("rb") as log:
            pending = {}
            for number, count, page_size in _frames(log) if size else ():
                pending[(number - 1) * page_size] = log.tell() - page_size
                if count:
                    size = count * page_size
                    logged.update(pending)
                    pending.clear()
        return cls(database, size + -size % page_size, 0, logged, page_size)

    def __iter__(self) -> Iterator[bytearray]:
        with _opened(self.path) as file:
            for first in range(0, self.size, _CHUNK):
                chunk, unused = bytearray(min(_CHUNK, self.size - first)), len(_LOCKS) * (first in _LOCKS)
                file.seek(self.start + first + unused)
                file.readinto(memoryview(chunk)[unused:])
                if self.logged:
                    self._play(chunk, first)
                yield chunk

    def digest(self) -> str:
        """XXH3-64, in hex."""
        digest = xxhash.xxh3_64()
        for chunk in self:
            digest.update(chunk)
        return digest.hexdigest()

    def _play(self, chunk: bytearray, first: int) -> None:
        with suppress(FileNotFoundError), log_of(self.path).open("rb") as log:
            for place in range(0, len(chunk), self.page_size):
                if offset := self.logged.get(first + place):
                    log.seek(offset)
                    log.readinto(memoryview(chunk)[place : place + self.page_size])


def log_of(database: Path) -> Path:
    return Path(f"{database}-wal")


def close_unneeded() -> None:
    """Close the waiting descriptors of the databases that nobody has open any more."""
    with connecting:
        for descriptor, path in list(_waiting.items()):
            if not os.path.exists(log_of(path)):
                del _waiting[descriptor]
                os.close(descriptor)


@contextmanager
def _opened(path: Path) -> Iterator[BufferedReader]:
    if windows.GUARDS_OPEN_FILES:  # there a lock belongs to its descriptor alone
        with path.open("rb") as file:
            yield file
        return
    with connecting:
        status = path.stat()
        same = [waiting for waiting in list(_waiting) if os.path.samestat(os.fstat(waiting), status)]
        descriptor = same[0] if same else os.open(path, os.O_RDONLY)
        _waiting.pop(descriptor, None)
    try:
        with open(descriptor, "rb", closefd=False) as file:
            yield file
    finally:
        _waiting[descriptor] = path
    close_unneeded()


def _frames(log: BinaryIO) -> Iterator[tuple[int, int, int]]:
    """For each whole frame: its page's number, the database's pages if it commits, and the page size."""
    header = log.read(_LOG_HEADER.size).ljust(_LOG_HEADER.size)
    magic, _, size, _, salt, *checksum = _LOG_HEADER.unpack(header)
    if magic not in _ORDER_OF or size not in _PAGE_SIZES or _checksum([0, 0], header[:24], magic) != checksum:
        return
    while len(frame := log.read(_FRAME_HEADER.size + size)) == _FRAME_HEADER.size + size:
        number, count, own_salt, *own_checksum = _FRAME_HEADER.unpack_from(frame)
        checksum = _checksum(checksum, frame[:8] + frame[_FRAME_HEADER.size :], magic)
        if not number or own_salt != salt or own_checksum != checksum:
            return  # half written, or left from before the log began anew
        yield number, count, size


def _checksum(before: list[int], data: bytes, magic: int) -> list[int]:
    words = np.frombuffer(data, _ORDER_OF[magic])
    return (_weights(len(words)) @ np.concatenate([np.array(before, np.uint32), words])).tolist()


@cache
def _weights(words: int) -> U32:
    """The checksum is linear, modulo 2 ** 32, in the one before and the words: these are its factors."""
    sums = np.eye(2, 2 + words, dtype=np.uint32)
    for n in range(2, 2 + words):
        sums[n % 2] += sums[1 - n % 2]
        sums[n % 2, n] = 1
    return sums
