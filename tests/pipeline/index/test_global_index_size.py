import numpy as np
import pytest
from vector_data import mixture

from photolode.pipeline.index import global_index
from photolode.pipeline.storage.store import Store


@pytest.mark.parametrize("count", [300, 1000, pytest.param(5000, marks=pytest.mark.full)])
def test_a_collections_index_is_sized_for_local_models(count, tmp_path):
    vectors = mixture(count, 0, d=192, modes=30)
    index = global_index.covering(
        Store.open(tmp_path, create=True), None, vectors.__getitem__, count, "lopq"
    ).lopq
    assert "IMI2x0" not in index.spec and index.local_share > 0.5


def test_new_rows_leave_the_large_tier_as_it_is(tmp_path):
    store, vectors = Store.open(tmp_path, create=True), mixture(1500, 0, d=32, modes=30)
    index = first = global_index.covering(store, None, vectors.__getitem__, 1000, "lopq")
    for size in range(1001, 1100, 7):
        index = global_index.covering(store, index, vectors.__getitem__, size, "lopq")
        assert index.files[0] == first.files[0] and 1 < len(index.tiers) <= 4 and len(index) == size
    again = global_index.GlobalIndex.read(store, index.files[::-1])
    assert again.files == index.files and index.within(store, 1050).files == first.files
    whole = index.within(store, 0).extended(store, vectors.__getitem__, size)
    assert len(whole.tiers) == 1 and (again.search(vectors[:size], 5)[:, 0] == np.arange(size)).mean() > 0.95
    np.testing.assert_array_equal(
        again.search(vectors[:9], size)[:, :20], whole.search(vectors[:9], size)[:, :20]
    )
    assert len(global_index.covering(store, index, vectors.__getitem__, 1500, "lopq").tiers) == 1
