"""The boxes of ISO/IEC 14496-12, in which HEIC, AVIF and JPEG XL keep their parts."""

import io
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

_MOST_BOXES, _MOST_META_BYTES = 100_000, 1 << 24
_ZEROS = bytes(16)
_CAMERAS_ITEMS = {b"hvc1", b"grid", b"tmap", b"jpeg", b"Exif", b"iptc", b"mime", b"uri "}


def boxes(file: BinaryIO, start: int = 0) -> Iterator[tuple[bytes, int, int]]:
    """Each box's type, and where its content starts and ends. The last may claim more than the file has."""
    size = file.seek(0, io.SEEK_END)
    for _ in range(_MOST_BOXES):
        if start + 8 > size:
            return
        file.seek(start)
        head = file.read(16)
        length, skipped = int.from_bytes(head[:4]), 8
        if length == 1:
            length, skipped = int.from_bytes(head[8:]), 16
        end = start + length if length else size
        if end < start + skipped:
            return
        yield head[4:8], start + skipped, end
        start = end


def damage(file: BinaryIO) -> str | None:
    """What a HEIC or AVIF lacks. libheif paints what is missing green, and reports nothing.

    A clip that a phone has appended in a box of its own does not count, nor does padding.
    """
    size = file.seek(0, io.SEEK_END)
    tables: dict[bytes, bytes] = {}
    for kind, start, end in boxes(file):
        if kind in (b"meta", b"mdat") and end > size:
            return "it is cut short"
        if kind == b"meta":
            tables |= _tables(file, start, end)
    pieces = list(islice(_item_ends(tables.get(b"iloc", b"")), _MOST_BOXES))
    if any(end > size for _, end in pieces):
        return "it is cut short"
    # HEVC and AV1 close a picture with a set bit, whereas metadata may well end in zeros.
    coded = {item for item, kind in _items(tables.get(b"iinf", b"")) if kind in (b"hvc1", b"av01")}
    ends = [end for item, end in dict(pieces).items() if item in coded]
    if _has_zeros_before(file, size) and (not tables or any(_has_zeros_before(file, end) for end in ends)):
        return "it is cut short, and filled up with zeros"
    return None


def is_as_cameras_write(file: BinaryIO) -> bool:
    """Of a HEIC: it has only stills, whole or in tiles, and their metadata."""
    for kind, start, end in boxes(file):
        if kind in (b"moov", b"mini") or (kind == b"meta" and end - start > _MOST_META_BYTES):
            return False
        for name, table in _tables(file, start, end) if kind == b"meta" else ():
            if name == b"iinf" and not _CAMERAS_ITEMS.issuperset(own for _, own in _items(table)):
                return False
    return True


def _tables(file: BinaryIO, start: int, end: int) -> list[tuple[bytes, bytes]]:
    """The boxes in a `meta`."""
    file.seek(start)
    meta = file.read(min(end - start, _MOST_META_BYTES))
    return [(inner, meta[a:b]) for inner, a, b in boxes(io.BytesIO(meta), 4)]


def _has_zeros_before(file: BinaryIO, end: int) -> bool:
    file.seek(max(0, end - len(_ZEROS)))
    return file.read(len(_ZEROS)) == _ZEROS


def _items(iinf: bytes) -> Iterator[tuple[int, bytes]]:
    """Each one's id and type."""
    for _, start, end in boxes(io.BytesIO(iinf), 8 if any(iinf[:1]) else 6):
        entry = iinf[start:end]
        id_end = 6 if entry[:1] < b"\3" else 8
        yield int.from_bytes(entry[4:id_end]), entry[id_end + 2 : id_end + 6]


def _item_ends(iloc: bytes) -> Iterator[tuple[int, int]]:
    """For each piece, its item's id and where it ends in the file. `mdat` need not state its length."""
    table = io.BytesIO(iloc)

    def number(length: int) -> int:
        return int.from_bytes(table.read(length))

    version = number(4) >> 24
    (offset_size, length_size), (base_size, index_size) = divmod(number(1), 16), divmod(number(1), 16)
    id_size = 4 if version == 2 else 2
    for _ in range(min(number(id_size), len(iloc))):
        item = number(id_size)
        method, other_file, base = number(2) & 15 if version else 0, number(2), number(base_size)
        for _ in range(number(2)):
            number(index_size if version else 0)
            end = base + number(offset_size) + number(length_size)
            yield item, 0 if method or other_file else end
