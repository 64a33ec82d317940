"""A private database that holds another's state at one moment, in memory or in a temporary file."""

import os
import sqlite3
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Self
from urllib.parse import quote

import xxhash
from sqlite_utils import Database

from photolode.core.errors import PhotolodeError
from photolode.pipeline.storage.pages import Pages

SMALL = 16 << 20  # bytes of a database that may as well be in memory
_MOST_IN_MEMORY = 2_000_000_000  # SQLite takes no larger buffer


class Frozen(Database):
    """Once `freeze` is called it never changes, so that threads can share it without transactions."""

    def __init__(self, place: str) -> None:
        connection = sqlite3.connect(place, check_same_thread=False, cached_statements=0)
        weakref.finalize(self, connection.close)
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY")
        super().__init__(connection, execute_plugins=False)
        self._is_frozen = False

    @classmethod
    def like(cls, source: sqlite3.Connection) -> Self:
        """What this connection sees. It stays in memory only if it is small, or no disk has room."""
        try:
            source.backup((new := cls("")).conn)
        except sqlite3.OperationalError:
            source.backup((new := cls(":memory:")).conn)
        return new

    @classmethod
    def of(cls, pages: Pages) -> tuple[Self, str]:
        """The database of these bytes, kept likewise, and the digest of the bytes as they came."""
        if pages.size > SMALL:
            with suppress(OSError), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                with (path := Path(folder, "pages")).open("wb") as file:
                    file.writelines(pages)
                with closing(connect_immutable(path)) as source:
                    return cls.like(source), Pages(path, pages.size).digest()
        if pages.size > _MOST_IN_MEMORY:
            raise PhotolodeError(f"reading {pages.path} needs room for a temporary copy; TMPDIR can name it")
        new, whole = cls(":memory:"), bytearray().join(pages)
        digest = xxhash.xxh3_64_hexdigest(whole)
        if whole:
            whole[18:20] = b"\1\1"  # the header's journal mode: memory cannot be in WAL mode
            new.conn.deserialize(whole)
        return new, digest

    def freeze(self) -> Self:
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


def connect_immutable(path: Path) -> sqlite3.Connection:
    """It writes nothing, takes no lock, and ignores the log."""
    return sqlite3.connect(f"{uri_of(path)}?mode=ro&immutable=1", uri=True)


def uri_of(path: Path) -> str:
    """`as_uri` would make a host of the server in a Windows share's path, and SQLite refuses any host."""
    return f"file:{quote(os.fsencode(path))}"
