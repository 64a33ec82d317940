import numpy as np
import pytest

from photolode.pipeline.features.patch_codes import NO_PATCHES, Patches, PatchTable
from photolode.pipeline.features.patch_matching import match_patches, segmented

TOKENS = np.random.default_rng(0).normal(size=(12, 20, 384)).astype(np.float32)


def matched(query, photos):
    tables = segmented([PatchTable.of(photos[:1]), PatchTable.of(photos[1:] or [NO_PATCHES])])
    return match_patches(query, tables, np.arange(len(photos)))


@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (16, 17)])
def test_each_patch_finds_its_nearest_by_bits(shape):
    query, photo = Patches.of(TOKENS), Patches.of(np.random.default_rng(1).normal(size=(*shape, 384)))
    distances = (query.bits[:, None] != photo.bits).sum(axis=2)
    found, nearest = matched(query, [photo]), distances.argmin(axis=1)
    np.testing.assert_allclose(found.alike[0], 1 - distances.min(axis=1) / 128)
    np.testing.assert_allclose(found.targets[0], photo.positions[nearest], atol=1e-6)
    assert (found.mutual[0] == (distances.argmin(axis=0)[nearest] == np.arange(len(query)))).all()


def test_a_noisy_part_is_placed_and_a_shuffled_one_is_not():
    rng = np.random.default_rng(1)
    part = TOKENS[2:10, 6:16] + rng.normal(0, 0.7, (8, 10, 384))
    shuffled = rng.permutation(TOKENS.reshape(-1, 384)).reshape(TOKENS.shape)
    found = matched(query := Patches.of(part), [Patches.of(TOKENS), NO_PATCHES, Patches.of(shuffled)])
    assert found.present.tolist() == [True, False, True]
    assert (
        len(found.match(0, query)) == 80
        and len(found.match(1, query)) == 0
        and len(found.match(2, query)) < 5
    )
    np.testing.assert_allclose(found.maps[0], [[0.5, 0, 0.3], [0, 0.5, 0.1]], atol=0.01)


def test_a_position_is_in_its_own_patch_or_the_nearest():
    whole = Patches.of(TOKENS)
    assert whole.at(whole.positions).tolist() == list(range(240))
    assert whole.at(np.array([[-0.1, 0], [1, 0.7]])).tolist() == [0, 239]


def test_a_table_keeps_each_photos_grid():
    photos = [Patches.of(TOKENS), NO_PATCHES, Patches.of(TOKENS[:5, :3])]
    table = PatchTable.join([PatchTable.blank(1), PatchTable.of(photos)]).subset(np.array([1, 0, 1, 1], bool))
    assert [table.photo(row).codes.shape[:2] for row in range(3)] == [(0, 0), (0, 0), (5, 3)]
    assert np.array_equal(table.photo(2).codes, photos[2].codes)
    assert np.array_equal(photos[0].within(0.3, 0.1, 0.8, 0.5).codes, photos[0].codes[2:10, 6:16])
    assert not len(photos[0].within(0.3, 0.1, 0.31, 0.5))
