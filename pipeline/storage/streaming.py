"""Write an array file that is larger than memory, piece by piece, and go on with it after an interruption."""

import math
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any, Self

import numpy as np
import xxhash

from photolode.core import arrayfile
from photolode.core.atomic import replacing
from photolode.core.syncing import to_disk
from photolode.core.threads import blocks
from photolode.core.types import AnyArray, Progress, silent
from photolode.pipeline.storage.store import ARRAYS, Store, Stored

PIECE_BYTES = 1 << 24
STAGE = "Merging"

Bookmark = dict[str, Any]
"""As JSON: a file's "name" and all its "pieces"; for its "arrays", the pieces, bytes and hash so far."""


@dataclass(frozen=True)
class Pieces:
    """An array, as the functions that make its consecutive rows."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    makers: Sequence[Callable[[], AnyArray]]

    @classmethod
    def whole(cls, array: AnyArray) -> Self:
        return cls(array.dtype, array.shape, [lambda: array])

    @property
    def size(self) -> int:
        """In a file, with its padding."""
        return -(-math.prod(self.shape) * self.dtype.itemsize // arrayfile.ALIGN) * arrayfile.ALIGN


class StreamedFile:
    """Like any new file, it is not live until a commit adds it."""

    def __init__(
        self,
        store: Store,
        kind: str,
        arrays: Mapping[str, Pieces],
        meta: dict[str, Any],
        begun: Bookmark | None = None,
    ) -> None:
        """`begun` is a `bookmark` of a file with these very pieces."""
        self._store, self._kind, self._arrays, self._meta = store, kind, arrays, meta
        self._count = sum(len(own.makers) for own in arrays.values())
        self._done: dict[str, Any] = {}
        if begun and self._can_resume(begun):
            self._name, self._done = begun["name"], dict(begun["arrays"])
        else:
            self._name = f"{ARRAYS}/{kind.replace(' ', '-')}-{uuid.uuid4().hex}.bin"
            store.make_folder(store.folder / ARRAYS)
            with replacing(store.folder / self._name, like=store.database):
                pass
        self._path = store.folder / self._name

    def write(self, progress: Progress = silent) -> Stored:
        """`progress` is called after each piece, and may take a `bookmark`."""
        start = len(self._preamble())
        try:
            with self._path.open("r+b") as file:
                for name, array in self._arrays.items():
                    count, size, digest = self._resumed(file, name, start)
                    for make in array.makers[count:]:
                        piece = np.ascontiguousarray(make(), array.dtype).reshape(-1).view(np.uint8)
                        count, size = count + 1, size + len(piece)
                        padding = bytes(array.size - size if count == len(array.makers) else 0)
                        assert len(padding) < arrayfile.ALIGN
                        for data in (piece.data, padding):
                            file.write(data)
                            digest.update(data)
                        file.flush()
                        self._done[name] = [count, size + len(padding), digest.hexdigest()]
                        progress(STAGE, sum(own[0] for own in self._done.values()), self._count)
                    start += array.size
                file.seek(0)
                file.write(self._preamble())
            self._sync()
        except OSError as error:
            if error.filename or not error.errno:
                raise
            raise OSError(error.errno, error.strerror, str(self._path)) from error  # a full disk names none
        checksum = arrayfile.checksum_of(self._preamble())
        return Stored(self._name, self._kind, start, checksum, self._meta)

    def bookmark(self) -> Bookmark:
        """What is safe on the disk now."""
        self._sync()
        return {"name": self._name, "pieces": self._count, "arrays": dict(self._done)}

    def _can_resume(self, begun: Bookmark) -> bool:
        path, written = self._store.folder / begun["name"], sum(own[1] for own in begun["arrays"].values())
        is_there = path.is_file() and path.stat().st_size >= len(self._preamble()) + written
        return is_there and begun["pieces"] == self._count

    def _resumed(self, file: IO[bytes], name: str, start: int) -> tuple[int, int, xxhash.xxh3_64]:
        """Seek to where an array goes on. A hash cannot be stored, so one that is half done is read again."""
        count, size, known = self._done.get(name, (0, 0, ""))
        file.seek(start)
        digest = xxhash.xxh3_64()
        if count == len(self._arrays[name].makers):
            return count, size, digest
        for part in blocks(size, PIECE_BYTES):
            digest.update(file.read(part.stop - part.start))
        if digest.hexdigest() != known:
            count, size, digest = 0, 0, xxhash.xxh3_64()
        file.seek(start + size)
        return count, size, digest

    def _preamble(self) -> bytes:
        """It has the same length before the hashes are known."""
        layout, size, nothing = {}, 0, [xxhash.xxh3_64().hexdigest()]
        for name, array in self._arrays.items():
            digest = self._done.get(name, nothing)[-1]
            layout[name] = {"dtype": array.dtype.str, "shape": array.shape, "offset": size, "xxh3": digest}
            size += array.size
        return arrayfile.preamble(self._kind, self._meta, layout, size)

    def _sync(self) -> None:
        with self._path.open("r+b") as file:
            to_disk(file.fileno())
