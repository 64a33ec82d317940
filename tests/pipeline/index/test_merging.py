"""Segments that are merged or thinned in pieces equal those that are built whole."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from photolode.core.arrayfile import grouped
from photolode.indexing.postings import MOST_IMAGES, Postings
from photolode.pipeline.features.patch_codes import PatchTable
from photolode.pipeline.features.table import FeatureTable
from photolode.pipeline.index import merging, segment
from photolode.pipeline.index.links import Links
from photolode.pipeline.index.pairs import Pairs
from photolode.pipeline.index.segment import Segment
from photolode.pipeline.storage import streaming
from photolode.pipeline.storage.store import Store
from photolode.pipeline.storage.streaming import StreamedFile

PHOTOS = 30


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "PIECE_BYTES", 256)
    return Store.open(tmp_path / "c.lode", create=True)


def segment_of(photos, rows=None):
    """A photo's arrays follow from its number alone, and every fifth has none. `rows` renumber the pairs."""
    photos, rows = np.array(photos), np.arange(PHOTOS) if rows is None else rows
    words = [np.unique(np.random.default_rng(n).integers(40, size=n % 5 * 3)) for n in photos]
    sizes, words = list(map(len, words)), np.concatenate(words).astype(np.int32)
    values, offsets = photos.repeat(sizes) * 100 + words, np.cumsum([0, *sizes])
    codes, own = np.c_[values, ~values].astype(np.uint64), np.arange(len(photos), dtype=np.uint16)
    ends = rows[np.c_[photos, photos // 2]].astype(np.int32)
    ends, figures = ends[kept := ends.min(axis=1) >= 0], photos[kept].astype(np.float32)
    return Segment(
        Postings.invert(photos + 1, words, own.repeat(sizes), values.astype(np.uint16), codes),
        FeatureTable(offsets, values, codes),
        np.c_[photos, -photos].astype(np.float32),
        Pairs(ends, figures.astype(np.int32), figures, figures),
        PatchTable(offsets, photos.astype(np.int32), codes),
        Links(ends, figures, figures.repeat(4).reshape(-1, 4), figures.repeat(6).reshape(-1, 2, 3)),
    )


def written(store, arrays, photos):
    return StreamedFile(store, segment.KIND, arrays, {"first_row": 0, "photos": photos}).write()


@pytest.mark.parametrize("cuts", [[0, 30], [0, 1, 30], [0, 5, 6, 17, 30]])
def test_merged_parts_are_the_whole_byte_for_byte(store, cuts):
    parts = [segment_of(range(*span)) for span in pairwise(cuts)]
    merged, whole = written(store, merging.merged(parts), PHOTOS), segment_of(range(PHOTOS)).write(store, 0)
    assert (store.folder / merged.name).read_bytes() == (store.folder / whole.name).read_bytes()
    assert (merged.size, merged.checksum) == (whole.size, whole.checksum)


@pytest.mark.parametrize("gone", [[0], [3, 4, 29], range(1, PHOTOS)], ids=str)
def test_a_thinned_segment_is_one_built_without_those_photos(store, gone):
    kept = np.isin(np.arange(PHOTOS), gone, invert=True)
    rows = np.where(kept, kept.cumsum() - 1, -1)
    thinned = written(store, merging.thinned(segment_of(range(PHOTOS)), kept, rows), int(kept.sum()))
    assert store.read(thinned).checksum == segment_of(np.flatnonzero(kept), rows).write(store, 0).checksum


def test_the_wider_type_wins_and_an_empty_array_has_no_say(store):
    first, empty, last = segment_of([1, 2]), segment_of([5]), segment_of([3, 4])
    first = replace(first, features=replace(first.features, keys=first.features.keys.astype(np.int16)))
    last = replace(last, features=replace(last.features, keys=last.features.keys << 40))
    empty = replace(empty, postings=replace(empty.postings, signatures=np.empty((0, 7), np.int8)))
    found = store.read(written(store, merging.merged([empty, first, last]), 5)).arrays
    assert found["features/keys"].tolist() == [*first.features.keys, *last.features.keys]
    whole = grouped({"postings": segment_of([5, 1, 2, 3, 4]).postings})
    np.testing.assert_equal({name: found[name] for name in whole}, whole)


def test_rows_widen_beyond_16_bits(store, monkeypatch):
    monkeypatch.setattr(streaming, "PIECE_BYTES", 1 << 20)
    bare = Segment.of_vectors(np.arange(MOST_IMAGES), np.zeros((MOST_IMAGES, 2), np.float32))
    last = segment_of([1, 2])
    found = Segment.read(store, written(store, merging.merged([bare, last]), MOST_IMAGES + 2), verify=True)
    assert found.postings.rows.tolist() == [MOST_IMAGES + row for row in last.postings.rows.tolist()]


@pytest.mark.parametrize("ratio", [1, 8])
@pytest.mark.parametrize(
    "added", [[2048] * 5000, [1] * 3000, range(500, 0, -1)], ids=["full", "one", "fewer"]
)
def test_parts_and_rewrites_grow_with_the_logarithm(added, ratio):
    sizes, rewritten = [], 0
    for size in added:
        first = merging.first_to_merge(sizes := [*sizes, size], ratio)
        rewritten += sum(sizes[first:]) * (first < len(sizes) - 1)
        sizes[first:] = [sum(sizes[first:])]
        assert len(sizes) <= 1 + math.log(sum(sizes) / min(added), ratio + 1)
    assert rewritten <= ratio * sum(added) * math.log2(len(added))


@pytest.mark.parametrize("harm", [None, "gone", "cut", "changed"])
@pytest.mark.parametrize("stop", [1, 12, 40])
def test_a_stopped_merge_goes_on_from_its_bookmark(store, stop, harm):
    arrays, made = merging.merged([segment_of(range(9)), segment_of(range(9, PHOTOS))]), []
    file, meta = StreamedFile(store, segment.KIND, arrays, {}), {}

    def stopping(stage, done, total):
        if done == stop:
            meta.update(file.bookmark())
        if done == stop + 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        file.write(stopping)
    path = store.folder / meta["name"]
    if harm == "gone":
        path.unlink()
    elif harm:
        path.write_bytes(path.read_bytes()[:100] if harm == "cut" else b"\xff" * path.stat().st_size)
    stored = StreamedFile(store, segment.KIND, arrays, {}, meta).write(lambda _, done, __: made.append(done))
    assert stored.checksum == StreamedFile(store, segment.KIND, arrays, {}).write().checksum
    assert store.is_whole(stored) == (harm != "changed")  # the checksums never vouch for damage
    assert harm == "changed" or made[0] == (1 if harm else stop + 1)
