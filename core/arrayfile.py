"""One file of named arrays: versioned, checksummed, memory-mapped, never pickled.

Layout: the prefix below, a JSON header, then each array's bytes on a 64-byte boundary.
"""

import json
import math
import os
import struct
import zlib
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import xxhash

from photolode.core.atomic import replacing
from photolode.core.errors import FormatError, NotFoundError
from photolode.core.types import U8, AnyArray, StrPath

T = TypeVar("T")

VERSION = 1
_MAGIC = b"PHOTOLOD"
_PREFIX = struct.Struct("<8sIII")  # magic, version, the header's length and its CRC-32
_ALIGN = 64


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
        pieces += [np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, bytes(-array.nbytes % _ALIGN)]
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
    return zlib.crc32(start[_PREFIX.size :])


def preamble(kind: str, meta: Mapping[str, Any], layout: Mapping[str, Any], size: int) -> bytes:
    """All that comes before the `size` bytes of arrays: the prefix and the header."""
    header = json.dumps({"kind": kind, "meta": meta, "arrays": layout, "size": size}).encode()
    header += b" " * (-(_PREFIX.size + len(header)) % _ALIGN)
    return _PREFIX.pack(_MAGIC, VERSION, len(header), zlib.crc32(header)) + header


def read(path: StrPath, kind: str, verify: bool = True, trusted: Container[str] = ()) -> ArrayFile:
    """Map a file. Its header and size are always checked, and with `verify` all but the `trusted` arrays."""
    path = Path(os.path.expanduser(path))
    try:
        file = path.open("rb")
    except (FileNotFoundError, IsADirectoryError):
        raise NotFoundError(f"there is no file {path}") from None
    with file:
        prefix = file.read(_PREFIX.size)
        if len(prefix) < _PREFIX.size or not prefix.startswith(_MAGIC):
            raise FormatError(f"{path} is not a Photolode file, or its start is damaged")
        whole = np.memmap(file, np.uint8, "r").view(np.ndarray)
    _, version, length, checksum = _PREFIX.unpack(prefix)
    if version != VERSION:
        raise FormatError(f"{path} has format {version} and this Photolode reads {VERSION}; upgrade it")
    text, data = whole[_PREFIX.size : _PREFIX.size + length].data, whole[_PREFIX.size + length :]
    if not length or zlib.crc32(text) != checksum:
        raise FormatError(f"{path} is damaged: its header fails its checksum")
    try:
        header = json.loads(bytes(text))
        checked = [name for name in header["arrays"] if verify and name not in trusted]
        return _unpack(path, kind, header, data, checksum, checked)
    except FormatError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise FormatError(f"{path} is damaged: its header does not describe its arrays") from None


def cause_of(error: FormatError, path: Path) -> str:
    """What `read` said, without the file's name."""
    said = str(error).removeprefix(f"{path} ")
    return said.removeprefix("is damaged: ") if said.startswith("is damaged: ") else f"it {said}"


def _unpack(path: Path, kind: str, header: Any, data: U8, checksum: int, checked: list[str]) -> ArrayFile:
    if header["kind"] != kind:
        raise FormatError(f"{path} holds data of kind {header['kind']!r}, not {kind!r}")
    if len(data) != header["size"]:
        raise FormatError(f"{path} is damaged: it holds {len(data)} bytes of arrays, not {header['size']}")
    arrays = {
        name: np.frombuffer(data.data, at["dtype"], math.prod(at["shape"]), at["offset"]).reshape(at["shape"])
        for name, at in header["arrays"].items()
    }
    for name in checked:
        at, size = header["arrays"][name], -(-arrays[name].nbytes // _ALIGN) * _ALIGN
        if xxhash.xxh3_64_hexdigest(data[at["offset"] :][:size].data) != at["xxh3"]:
            raise FormatError(f"{path} is damaged: its array {name!r} fails its checksum")
    return ArrayFile(path, kind, header["meta"], arrays, checksum)
