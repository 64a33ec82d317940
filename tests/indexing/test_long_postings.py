import numpy as np
import pytest

from photolode.indexing.matchkernel import MatchKernel
from photolode.indexing.postings import MOST_IMAGES, Postings, Weights
from photolode.indexing.scoring import Scorer
from photolode.indexing.vocabulary import WordQuantizer


@pytest.mark.parametrize("scoring", ["asmk-star", "asmk", "he", "bow"])
@pytest.mark.parametrize("entries", [300, 60_000], ids=["sparse", "dense"])
def test_one_part_with_wide_rows_scores_as_several_with_narrow_ones(scoring, entries):
    rng, images = np.random.default_rng(0), 2 * MOST_IMAGES + 1000
    descriptors = rng.integers(256, size=(400, 128), dtype=np.uint8)
    words = WordQuantizer.around(descriptors[:20] // 2)
    kernel = MatchKernel(words, scoring)
    kernel = kernel.fitted(descriptors) if kernel.needs_fit else kernel
    bag = kernel.bag(descriptors, words.encode(descriptors, words.nearest(descriptors, 1)))
    rows = np.unique(np.r_[0, MOST_IMAGES - 1, MOST_IMAGES, images - 1, rng.integers(images, size=entries)])
    taken = rng.choice(np.flatnonzero(bag.counts), len(rows))

    def part(first, end, kind):
        own = (first <= rows) & (rows < end)
        payload = np.ones(own.sum(), np.uint16), bag.signatures[taken[own]]
        places = (rows[own] - first).astype(kind)
        return Postings.invert(np.arange(first, end), bag.words[taken[own]], places, *payload)

    def scores(parts):
        return Scorer(parts, Weights.of(parts, kernel), kernel)(bag)

    narrow = scores([part(first, min(first + 50_000, images), np.uint16) for first in (0, 50_000, 100_000)])
    for parts in [part(0, images, np.uint32)], [part(0, 7, np.uint16), part(7, images, np.uint32)]:
        found = scores(parts)
        assert found[0].tolist() == narrow[0].tolist() == rows.tolist()
        np.testing.assert_allclose(found[1], narrow[1], rtol=1e-5)
