"""A vocabulary trained on the collection itself, and sized to it."""

from collections.abc import Mapping

import numpy as np

from photolode.core.types import Progress
from photolode.indexing.vocabulary import Vocabulary
from photolode.pipeline.cache import DescriptionCache

MOST_WORDS = 131_072
_SAMPLES_PER_WORD = 20


def words_for(descriptors: int) -> int:
    """One word for 64 descriptors; for 16 in a small collection, or every photo would have every word."""
    return max(1, min(descriptors // 16, max(descriptors // 64, 8192), MOST_WORDS))


def is_final(trained_on: int) -> bool:
    return words_for(trained_on) == MOST_WORDS


def is_outgrown(trained_on: int, descriptors: int) -> bool:
    """Retraining at each doubling keeps all rebuilds together below twice the last one."""
    return not is_final(trained_on) and descriptors > 0 and descriptors >= 2 * trained_on


def train_vocabulary(cache: DescriptionCache, features: Mapping[int, int], progress: Progress) -> Vocabulary:
    """`features` holds the number of descriptors of each photo to learn from."""
    from photolode.clustering.akm import AKM  # scikit-learn is slow to import, and most runs train nothing

    starts = np.cumsum([0, *features.values()])
    words = words_for(int(starts[-1]))
    if not starts[-1]:
        return Vocabulary(np.zeros((1, 128), np.uint8))
    size = min(starts[-1], _SAMPLES_PER_WORD * words)
    chosen = np.sort(np.random.default_rng(0).choice(starts[-1], size, replace=False))
    cuts = np.searchsorted(chosen, starts)
    sample = np.empty((size, 128), np.uint8)
    for i, photo in enumerate(features):
        sample[cuts[i] : cuts[i + 1]] = cache[photo][0].descriptors[chosen[cuts[i] : cuts[i + 1]] - starts[i]]
    model = AKM(words, n_trees=4, checks=100, max_iter=6, random_state=0)
    model.fit(sample, progress=lambda _, done, total: progress("Training the vocabulary", done, total))
    return Vocabulary(model.cluster_centers_.round().astype(np.uint8))
