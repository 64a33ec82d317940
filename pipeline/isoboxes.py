"""The boxes of ISO/IEC 14496-12, in which HEIC, AVIF and JPEG XL keep their parts."""

import io
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

_MOST_BOXES, _MOST_META_BYTES = 100_000, 1 << 24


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


def is_cut_short(file: BinaryIO) -> bool:
    """Of a HEIC or AVIF. libheif paints what is missing green, and reports nothing.

    A clip that a phone has appended in a box of its own does not count.
    """
    size = file.seek(0, io.SEEK_END)
    for kind, start, end in boxes(file):
        if kind in (b"meta", b"mdat") and end > size:
            return True
        if kind == b"meta":
            file.seek(start)
            meta = io.BytesIO(file.read(min(end - start, _MOST_META_BYTES)))
            tables = [meta.getvalue()[a:b] for inner, a, b in boxes(meta, 4) if inner == b"iloc"]
            if any(last > size for table in tables for last in islice(_item_ends(table), _MOST_BOXES)):
                return True
    return False


def _item_ends(iloc: bytes) -> Iterator[int]:
    """Where each piece of each item ends in the file. `mdat` itself need not state its length."""
    table = io.BytesIO(iloc)

    def number(length: int) -> int:
        return int.from_bytes(table.read(length))

    version = number(4) >> 24
    (offset_size, length_size), (base_size, index_size) = divmod(number(1), 16), divmod(number(1), 16)
    id_size = 4 if version == 2 else 2
    for _ in range(min(number(id_size), len(iloc))):
        number(id_size)
        method, other_file, base = number(2) & 15 if version else 0, number(2), number(base_size)
        for _ in range(number(2)):
            number(index_size if version else 0)
            end = base + number(offset_size) + number(length_size)
            yield 0 if method or other_file else end
