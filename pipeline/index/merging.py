"""Merge segments in tiers, and drop photos from them, with a few pieces in memory whatever their size."""

from collections.abc import Callable, Container, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from photolode.core.threads import blocks
from photolode.core.types import I64, AnyArray, Bools, Ints
from photolode.indexing.postings import Postings, cuts, row_type
from photolode.pipeline.index.segment import Segment
from photolode.pipeline.storage import streaming
from photolode.pipeline.storage.streaming import Pieces

_LEAST_ENTRY_BYTES = 32  # what putting an entry in its place takes, however small it is

Rows = Callable[[slice], Bools]  # which of these rows of an array are kept


def first_to_merge(sizes: Sequence[int], ratio: int = 1) -> int:
    """The parts from this one on are merged, so that each stays over `ratio` times all later ones together.

    The parts then number at most a logarithm of the rows, and a row is written about as many times.
    It is the last part if there is nothing to merge.
    """
    later = sum(sizes) - np.cumsum(sizes)
    return int(np.append(np.flatnonzero(np.array(sizes) <= ratio * later), len(sizes) - 1)[0])


class Lists(NamedTuple):
    """Key `keys[i]` has the entries `offsets[i]:offsets[i + 1]`."""

    keys: Ints  # ascending
    offsets: Ints
    kept: Rows | None = None

    def sizes(self) -> I64:
        """Of each list, as it is kept."""
        offsets = self.offsets.astype(np.int64)
        if not self.kept:
            return np.diff(offsets)
        sizes = np.zeros(len(self.keys), np.int64)
        for first, end in pairwise(cuts(offsets, streaming.PIECE_BYTES // _LEAST_ENTRY_BYTES)):
            before = np.append(0, self.kept(slice(offsets[first], offsets[end])).cumsum())
            sizes[first:end] = np.diff(before[offsets[first : end + 1] - offsets[first]])
        return sizes


class MergedLists:
    """A key's entries stay in the order of their parts."""

    def __init__(self, parts: Sequence[Lists], keys: int) -> None:
        self._parts, self.sizes, read = parts, np.zeros(keys, np.int64), np.zeros(keys, np.int64)
        for part in parts:
            self.sizes[part.keys] += part.sizes()
            read[part.keys] += np.diff(part.offsets)
        self._read = np.append(0, read.cumsum())

    def column(
        self, values: Sequence[AnyArray], changed: Callable[[int, AnyArray], AnyArray] | None = None
    ) -> Pieces:
        """From each part's values for its entries. `changed` is given the part's number and some of them."""
        like = changed(0, values[0][:0]) if changed else _like(values)

        def make(low: int, high: int) -> AnyArray:
            keys, found = [], []
            for n, part in enumerate(self._parts):
                first, end = np.searchsorted(part.keys, [low, high])
                entries = slice(part.offsets[first], part.offsets[end])
                kept = part.kept(entries) if part.kept else slice(None)
                keys.append(part.keys[first:end].repeat(np.diff(part.offsets[first : end + 1]))[kept])
                own = values[n][entries][kept]
                found.append(like if not len(own) else changed(n, own) if changed else own)
            return np.concatenate(found).take(np.argsort(np.concatenate(keys), kind="stable"), axis=0)

        spans = pairwise(cuts(self._read, _rows_in_a_piece(like, _LEAST_ENTRY_BYTES)))
        return Pieces(
            like.dtype, (int(self.sizes.sum()), *like.shape[1:]), [partial(make, *s) for s in spans]
        )


def merged(segments: Sequence[Segment]) -> dict[str, Pieces]:
    """The arrays of one segment that holds all these."""
    return _arrays(segments, None, None)


def thinned(segment: Segment, kept: Bools, new_rows: I64) -> dict[str, Pieces]:
    """Its arrays with the photos that the mask `kept` marks. `new_rows` has every photo's new row, or -1."""
    return _arrays([segment], kept, new_rows)


def _arrays(segments: Sequence[Segment], kept: Bools | None, new_rows: I64 | None) -> dict[str, Pieces]:
    """Named and ordered as `Segment.write` has them."""
    photos = None if kept is None else kept.__getitem__
    arrays = _postings([own.postings for own in segments], kept)

    def ragged(group: str, tables: Sequence[Any], each_photo: Container[str] = ()) -> None:
        """Tables in which `offsets` say where each photo's rows lie."""
        counts = np.concatenate([np.diff(table.offsets) for table in tables])
        arrays[f"{group}/offsets"] = Pieces.whole(
            np.append(0, counts[slice(None) if kept is None else kept].cumsum())
        )
        rows = None if kept is None else partial(_of_photos, tables[0].offsets, kept)
        for name in list(vars(tables[0]))[1:]:
            columns = [getattr(table, name) for table in tables]
            arrays[f"{group}/{name}"] = _joined(columns, photos if name in each_photo else rows)

    def between_photos(group: str, tables: Sequence[Any]) -> None:
        """Tables whose `rows` name two photos."""
        rows = None if new_rows is None else lambda some: new_rows[tables[0].rows[some]].min(axis=1) >= 0
        for name in vars(tables[0]):
            changed = new_rows.__getitem__ if name == "rows" and new_rows is not None else np.asarray
            arrays[f"{group}/{name}"] = _joined([getattr(table, name) for table in tables], rows, changed)

    ragged("features", [own.features for own in segments])
    between_photos("pairs", [own.pairs for own in segments])
    ragged("patches", [own.patches for own in segments], each_photo=["columns"])
    between_photos("links", [own.links for own in segments])
    return arrays | {"vectors": _joined([own.vectors for own in segments], photos)}


def _postings(parts: Sequence[Postings], kept: Bools | None) -> dict[str, Pieces]:
    ids = np.concatenate([part.ids for part in parts])
    marks = np.ones(len(ids), bool) if kept is None else kept
    places = (marks.cumsum() - 1).astype(row_type(int(marks.sum())))
    firsts = np.cumsum([0, *(len(part.ids) for part in parts)])
    entries = None if kept is None else lambda some: marks[parts[0].rows[some]]
    lists = MergedLists(
        [Lists(part.words, part.offsets, entries) for part in parts],
        max(int(part.words.max(initial=0)) for part in parts) + 1,
    )
    words = np.flatnonzero(lists.sizes)
    arrays = {
        "ids": Pieces.whole(ids[marks]),
        "words": Pieces.whole(words.astype(np.int32)),
        "offsets": Pieces.whole(np.append(0, lists.sizes[words].cumsum())),
        "rows": lists.column([part.rows for part in parts], lambda n, rows: places[firsts[n] :][rows]),
    }
    for name in (name for name in vars(parts[0]) if name not in arrays):
        arrays[name] = lists.column([getattr(part, name) for part in parts])
    return {f"postings/{name}": array for name, array in arrays.items()}


def _joined(
    parts: Sequence[AnyArray], kept: Rows | None, changed: Callable[[AnyArray], AnyArray] = np.asarray
) -> Pieces:
    """One after the other. Only a single part can be thinned."""

    def make(part: AnyArray, some: slice) -> AnyArray:
        return changed(part[some][kept(some)] if kept else part[some])

    most = _rows_in_a_piece(like := _like(parts), _LEAST_ENTRY_BYTES if kept else 1)
    spans = [(part, some) for part in parts for some in blocks(len(part), most)]
    count = sum(int(kept(some).sum()) if kept else some.stop - some.start for _, some in spans)
    return Pieces(like.dtype, (count, *like.shape[1:]), [partial(make, *span) for span in spans])


def _like(parts: Sequence[AnyArray]) -> AnyArray:
    """No rows, of a type that holds those of all the parts. An empty part may have any type and width."""
    return np.concatenate([part[:0] for part in parts if len(part)] or [parts[0][:0]])


def _of_photos(offsets: I64, kept: Bools, some: slice) -> Bools:
    first, end = np.searchsorted(offsets, [some.start + 1, some.stop]) - [1, 0]
    return kept[first:end].repeat(np.diff(offsets[first : end + 1].clip(some.start, some.stop)))


def _rows_in_a_piece(like: AnyArray, least_bytes: int) -> int:
    return max(streaming.PIECE_BYTES // max(like.itemsize * int(np.prod(like.shape[1:])), least_bytes), 1)
