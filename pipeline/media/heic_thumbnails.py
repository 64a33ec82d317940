"""A HEIC's thumbnails (ISO/IEC 23008-12). pi-heif decodes none, so each is made the primary picture."""

import io
from collections.abc import Iterator

from photolode.pipeline.media.isoboxes import boxes

_TURNS = b"irot", b"imir"
_PADDING = 1.01  # an encoder crops no more than this; an editor may, and leave the thumbnail as it was

_Properties = list[tuple[bytes, bytes]]


def thumbnail_files(content: bytes, shown: tuple[int, int], least: int) -> Iterator[bytes]:
    """For each thumbnail whose longer side is at `least` this, the file with it in front; the smallest first.

    Only those count that are turned as the picture is, whose size is `shown`. Damaged boxes may raise.
    """
    meta = _places(content, _places(content, slice(0, len(content)))[b"meta"], 4)
    if b"iref" not in meta:
        return
    named = slice(meta[b"pitm"].start + 4, meta[b"pitm"].stop)
    primary, properties = int.from_bytes(content[named]), _properties(content, meta[b"iprp"])
    if any(
        coded > _PADDING * side
        for coded, side in zip(_sides(properties[primary]), sorted(shown), strict=True)
    ):
        return
    width, found = 4 if content[meta[b"iref"].start] else 2, []
    for kind, place in _children(content, meta[b"iref"], 4):
        item, targets = int.from_bytes(content[place][:width]), content[place][width + 2 :]
        if kind == b"thmb" and int.from_bytes(targets) == primary:
            longer = _sides(properties[item])[1]
            if least <= longer < max(shown) and _turns(properties[item]) == _turns(properties[primary]):
                found.append((longer, item, place.start))
    for _, item, start in sorted(found):
        changed = bytearray(content)
        changed[start - 4 : start], changed[named] = b"free", item.to_bytes(named.stop - named.start)
        yield bytes(changed)


def _children(content: bytes, parent: slice, skipped: int = 0) -> Iterator[tuple[bytes, slice]]:
    for kind, start, end in boxes(io.BytesIO(content), parent.start + skipped):
        if start > parent.stop:
            return
        yield kind, slice(start, end)


def _places(content: bytes, parent: slice, skipped: int = 0) -> dict[bytes, slice]:
    return dict(_children(content, parent, skipped))


def _properties(content: bytes, iprp: slice) -> dict[int, _Properties]:
    """Each item's, in order."""
    parts = _places(content, iprp)
    listed = [(kind, content[place]) for kind, place in _children(content, parts[b"ipco"])]
    table = io.BytesIO(content[parts[b"ipma"]])

    def number(length: int) -> int:
        return int.from_bytes(table.read(length))

    id_size, index_size, found = 4 if number(1) else 2, 1 + number(3) % 2, {}
    for _ in range(min(number(4), len(table.getvalue()))):
        item = number(id_size)
        indices = [number(index_size) % (1 << 8 * index_size - 1) for _ in range(number(1))]
        found[item] = [listed[index - 1] for index in indices if index]
    return found


def _sides(properties: _Properties) -> list[int]:
    """As coded, the shorter first."""
    stated = dict(properties)[b"ispe"]
    return sorted(int.from_bytes(stated[start : start + 4]) for start in (4, 8))


def _turns(properties: _Properties) -> _Properties:
    return [own for own in properties if own[0] in _TURNS and own != (b"irot", b"\0")]
