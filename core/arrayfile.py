"""One file of named arrays: versioned, checksummed, memory-mapped, never pickled.

Layout: the prefix below, a JSON header, then each array's bytes on a 64-byte boundary.
"""

import json
import math
import os
import struct
import sys
import zlib
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import xxhash

from photolode.core import windows
from photolode.core.atomic import replacing
from photolode.core.errors import FormatError, NotFoundError
from photolode.core.types import U8, AnyArray, StrPath

T = TypeVar("T")

VERSION = 1
_MAGIC = b"PHOTOLOD"
_PREFIX = struct.Struct("<8sIII")  # magic, version, the header's length and its CRC-32
ALIGN = 64


@dataclass(frozen=True)
class ArrayFile:
    path: Path
    kind: str
    meta: dict[str, Any]
    arrays: dict[str, AnyArray]  # read-only
    checksum: int  # of the header, which holds the checksums of the arrays

    def group(self, record: type[T], prefix: str) -> T:
        """The dataclass of arrays that `grouped` flattened."""
        named = {name.partition("/"): array for name, array in self.arrays.items()}
        return record(**{field: array for (group, _, field), array in named.items() if group == prefix})


@dataclass(frozen=True)
class Header:
    meta: dict[str, Any]
    layout: dict[str, Any]  # of each array
    checksum: int
    start: int  # of the arrays, in bytes
    size: int


def grouped(records: Mapping[str, Any]) -> dict[str, AnyArray]:
    """Flatten dataclasses of arrays for `write`, as "prefix/field".

    Their fields' names are thus part of a stored format.
    """
    return {f"{prefix}/{field}": a for prefix, record in records.items() for field, a in vars(record).items()}


def write(
    path: StrPath,
    kind: str,
    arrays: Mapping[str, AnyArray],
    meta: Mapping[str, Any] | None = None,
    like: Path | None = None,
    synced: bool = True,
) -> int:
    """Replace `path` atomically and durably, as `replacing` does; return the file's checksum."""
    path = Path(os.path.expanduser(path))
    if not path.parent.is_dir():
        raise NotFoundError(f"cannot write {path}: there is no such folder")
    pieces: list[Any] = []
    layout, size = {}, 0
    for name, array in arrays.items():
        pieces += [np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, bytes(-array.nbytes % ALIGN)]
        digest = xxhash.xxh3_64(pieces[-2])
        digest.update(pieces[-1])
        layout[name] = {
            "dtype": array.dtype.str,
            "shape": array.shape,
            "offset": size,
            "xxh3": digest.hexdigest(),
        }
        size += array.nbytes + len(pieces[-1])
    start = preamble(kind, meta or {}, layout, size)
    with replacing(path, like, synced) as partial, partial.open("wb") as file:
        file.writelines([start, *pieces])
    return checksum_of(start)


def preamble(kind: str, meta: Mapping[str, Any], layout: Mapping[str, Any], size: int) -> bytes:
    """All that comes before the `size` bytes of arrays: the prefix and the header."""
    header = json.dumps({"kind": kind, "meta": meta, "arrays": layout, "size": size}).encode()
    header += b" " * (-(_PREFIX.size + len(header)) % ALIGN)
    return _PREFIX.pack(_MAGIC, VERSION, len(header), zlib.crc32(header)) + header


def checksum_of(preamble: bytes) -> int:
    """That of the file which starts with it."""
    return zlib.crc32(preamble[_PREFIX.size :])


def read(
    path: StrPath, kind: str, verify: bool = True, trusted: Container[str] = (), lasting: bool = False
) -> ArrayFile:
    """Map a file. Its header and size are always checked, and with `verify` all but the `trusted` arrays.

    Windows cannot replace a mapped file. There it is read into memory, unless it is `lasting`: nothing else
    will ever be written under its name.
    """
    path = Path(os.path.expanduser(path))
    with opened(path, kind) as (header, file):
        if lasting or not windows.GUARDS_OPEN_FILES:
            _allow_more_open_files(file.fileno())
            data = np.memmap(file, np.uint8, "r").view(np.ndarray)[header.start :]
        else:
            data = _in_memory(file, header.size)
    with _expecting_sense(path):
        return _unpack(path, kind, header, data, [n for n in header.layout if verify and n not in trusted])


@contextmanager
def opened(path: Path, kind: str) -> Iterator[tuple[Header, BufferedReader]]:
    """Its checked header, and the file at the start of its arrays. Nothing is mapped."""
    if os.path.isdir(path):
        raise NotFoundError(f"there is no file {path}")
    try:
        file = windows.once_free(lambda: path.open("rb"), 1)  # it may be being replaced
    except FileNotFoundError:
        raise NotFoundError(f"there is no file {path}") from None
    with file:
        yield _header(file, path, kind), file


def cause_of(error: FormatError, path: Path) -> str:
    """What `read` said, without the file's name."""
    said = str(error).removeprefix(f"{path} ")
    return said.removeprefix("is damaged: ") if said.startswith("is damaged: ") else f"it {said}"


def _header(file: BufferedReader, path: Path, kind: str) -> Header:
    prefix, rest = file.read(_PREFIX.size), os.fstat(file.fileno()).st_size - _PREFIX.size
    if len(prefix) < _PREFIX.size or not prefix.startswith(_MAGIC):
        raise FormatError(f"{path} is not a Photolode file, or its start is damaged")
    _, version, length, checksum = _PREFIX.unpack(prefix)
    if version != VERSION:
        raise FormatError(f"{path} has format {version} and this Photolode reads {VERSION}; upgrade it")
    text = file.read(min(length, rest))
    if not length or zlib.crc32(text) != checksum:
        raise FormatError(f"{path} is damaged: its header fails its checksum")
    with _expecting_sense(path):
        said, size = json.loads(text), rest - len(text)
        if said["kind"] != kind:
            raise FormatError(f"{path} holds data of kind {said['kind']!r}, not {kind!r}")
        if size != said["size"]:
            raise FormatError(f"{path} is damaged: it holds {size} bytes of arrays, not {said['size']}")
        return Header(said["meta"], said["arrays"], checksum, file.tell(), size)


@contextmanager
def _expecting_sense(path: Path) -> Iterator[None]:
    try:
        yield
    except FormatError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise FormatError(f"{path} is damaged: its header does not describe its arrays") from None


def _allow_more_open_files(descriptor: int) -> None:
    """Each mapping keeps a descriptor, and macOS allows only 256 unless a process asks for more.

    A copy of a `descriptor` gets the lowest free number, which tells how many are used.
    """
    if sys.platform != "win32":
        import resource

        os.close(used := os.dup(descriptor))
        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < allowed < 2 * used:
            wanted = 2 * allowed if most == resource.RLIM_INFINITY else min(2 * allowed, most)
            with suppress(ValueError, OSError):  # the system has a limit too
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def _in_memory(file: BufferedReader, size: int) -> U8:
    """Aligned and read-only, as a mapping is."""
    room = np.empty(size + ALIGN, np.uint8)
    data = room[-room.ctypes.data % ALIGN :][:size]
    data = data[: file.readinto(data.data)]
    data.flags.writeable = False
    return data


def _unpack(path: Path, kind: str, header: Header, data: U8, checked: list[str]) -> ArrayFile:
    arrays = {
        name: np.frombuffer(data.data, at["dtype"], math.prod(at["shape"]), at["offset"]).reshape(at["shape"])
        for name, at in header.layout.items()
    }
    for name in checked:
        at, size = header.layout[name], -(-arrays[name].nbytes // ALIGN) * ALIGN
        if xxhash.xxh3_64_hexdigest(data[at["offset"] :][:size].data) != at["xxh3"]:
            raise FormatError(f"{path} is damaged: its array {name!r} fails its checksum")
    return ArrayFile(path, kind, header.meta, arrays, header.checksum)
