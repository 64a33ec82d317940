import pytest
from vector_data import mixture

from photolode.pipeline.index import global_index


@pytest.mark.parametrize("count", [300, 1000, pytest.param(5000, marks=pytest.mark.full)])
def test_a_collections_index_is_sized_for_local_models(count):
    vectors = mixture(count, 0, d=192, modes=30)
    index = global_index.covering(None, lambda rows: vectors[rows], count, "lopq").lopq
    assert "IMI2x0" not in index.spec and index.local_share > 0.5
