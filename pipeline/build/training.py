"""A vocabulary trained on the collection itself and sized to it, and what else its encoding learns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import photolode.clustering as clustering
from photolode.core.distance import distances_to
from photolode.core.types import F32, I32, U8, Direct, Progress, silent
from photolode.indexing.aggregation import SAMPLES_PER_WORD, Aggregator, fit_on_sample
from photolode.indexing.matchkernel import MatchKernel
from photolode.indexing.vocabulary import WordQuantizer
from photolode.pipeline.build.settings import Options
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.features.sift import LocalFeatures
from photolode.pipeline.index import segment
from photolode.pipeline.index.encoding import AGGREGATORS, Encoding
from photolode.pipeline.storage import descriptions
from photolode.pipeline.storage.descriptions import DescriptionCache
from photolode.pipeline.storage.drafts import Draft

if TYPE_CHECKING:
    from photolode.clustering.clusterer import Clusterer

MOST_WORDS = 131_072  # unless the user asks for more
CENTERS = "centers"  # the kind of a draft's file with a vocabulary that is half trained

_STAGES = {"Encoding": "Encoding for the vocabulary", "Clustering": "Training the vocabulary"}
_IN_ROUNDS = "akm", "kmeans"  # the methods that carry nothing but centres from one round to the next
_ROUNDS = 4  # of k-means, exact or approximate; six rank no better
_MOST_SAMPLES = 10_000_000
_MOST_EGM_WORDS = 2048  # its rounds are quadratic
_SPREAD = 25.0  # of a descriptor's bytes about their mean, roughly
_SAMPLES_PER_MEDIAN = 40
AGGREGATED_WORDS, AGGREGATED_DIM, _PCA_PHOTOS = 64, 256, 4096
_LEAST_PCA_PICTURES, _MOST_WINDOWS = 1024, 256
_WINDOW = 0.4  # of a photo's longer side


def words_for(descriptors: int) -> int:
    """One word for 64 descriptors; for 16 in a small collection, or every photo would have every word."""
    return max(1, min(descriptors // 16, max(descriptors // 64, 8192), MOST_WORDS))


def is_final(trained_on: int) -> bool:
    return words_for(trained_on) == MOST_WORDS


def is_outgrown(trained_on: int, descriptors: int) -> bool:
    """Retraining at each doubling keeps all rebuilds together below twice the last one."""
    return not is_final(trained_on) and descriptors > 0 and descriptors >= 2 * trained_on


def learnt_photos(photos: Sequence[int], features: Mapping[int, int]) -> dict[int, int]:
    """The first of the `photos` with their `features`: those that a turn would have had, or else all."""
    counts = np.cumsum([features[photo] for photo in photos])
    ends = range(descriptions.MOST_WAITING, len(photos), segment.MOST_PHOTOS)
    end = next((end for end in ends if is_final(int(counts[end - 1]))), len(photos))
    return {photo: features[photo] for photo in photos[:end]}


def clusterer_for(method: str, words: int) -> tuple["Clusterer", int]:
    """A model that gives about so many words, and the descriptors that it should learn from.

    SIFT has few valleys, so the methods that purge take their papers' rule.
    """
    match method:
        case "akm" | "rakm":
            return (clustering.AKM if method == "akm" else clustering.RAKM)(
                words, checks=800, max_iter=_ROUNDS
            ), 20 * words
        case "kmeans":
            return clustering.KMeans(words, max_iter=_ROUNDS), 20 * words
        case "hkm":
            return clustering.HKM(words, branching=32), 20 * words
        case "agm":  # it starts from every descriptor, and purges about seven in eight
            return clustering.AGM(rule="paper", n_neighbors=50), 8 * words
        case "egm":  # from every descriptor, as wide as AGM starts, its exact rounds leave only a dozen
            words = min(words, _MOST_EGM_WORDS)
            return clustering.EGM(words, rule="paper", sigma=_SPREAD), 20 * words
        case "drvq":
            sizes = [min(size, max(32, words // 2)) for size in clustering.DRVQ().sizes]
            return clustering.DRVQ(words, sizes=sizes, assignment="lookup"), 64 * words
        case "ranked":
            return clustering.RankedRetrieval(words), 20 * words
        case "iqmeans":
            return clustering.IQMeans(words), 64 * words
        case "dynamic-iqmeans":  # on SIFT its purging feeds on itself, hence a small window and few rounds
            return clustering.DynamicIQMeans(words, rule="paper", window=4, max_iter=3), 64 * words
        case "cellkm":
            return clustering.CellKMeans(words, max_iter=6), 20 * words
    raise KeyError(method)


def train_vocabulary(
    cache: DescriptionCache,
    features: Mapping[int, int],
    options: Options,
    executor: Executor,
    progress: Progress,
    draft: Draft | None = None,
) -> WordQuantizer:
    """`features` holds the number of descriptors of each photo to learn from. A `draft` keeps the rounds."""
    total = sum(features.values())
    if not total:
        return WordQuantizer.around(np.zeros((1, 128), np.uint8))
    # A collection that is still too small for the words asked for gets more of them as it grows.
    words = min(options.words, max(total // 4, 1)) if options.words else words_for(total)
    model, wanted = clusterer_for(options.vocabulary, words)
    model.random_state = 0
    sample = executor.hold(_sample(cache, features, wanted))
    device = executor.gpu()
    from photolode.clustering.sharded import learn_centers  # it loads scikit-learn

    spread, exact = executor.spread(), partial(_assign_on, device) if device else None
    if draft and options.vocabulary in _IN_ROUNDS:
        centers = _in_rounds(
            model, draft, lambda: learn_centers(model, sample, spread, exact, silent), progress
        )
    else:
        centers = learn_centers(
            model, sample, spread, exact, lambda stage, done, steps: progress(_STAGES[stage], done, steps)
        )
    return WordQuantizer.around(centers.round().clip(0, 255).astype(np.uint8))


def _in_rounds(model: Any, draft: Draft, learn: Callable[[], F32], progress: Progress) -> F32:
    """The same centres as in one go. The draft keeps them after a round, with the random state."""
    rounds, first, rng = model.max_iter, 0, np.random.default_rng(model.random_state)
    model.max_iter, model.random_state = 1, rng
    for stored in draft.of_kind(CENTERS):
        if stored.meta["words"] == model.n_clusters:
            model.init = draft.store.read(stored).arrays["centers"].copy()
            first, rng.bit_generator.state = stored.meta["rounds"], stored.meta["random"]
    for done in range(first, rounds):
        progress(_STAGES["Clustering"], done, rounds)
        model.init = learn()
        if draft.is_due:
            meta = {"words": model.n_clusters, "rounds": done + 1, "random": rng.bit_generator.state}
            draft.change([CENTERS], [draft.store.write(CENTERS, {"centers": model.init}, meta)])
            draft.save()
    progress(_STAGES["Clustering"], rounds, rounds)
    return model.init


def train_encoding(
    words: WordQuantizer, cache: DescriptionCache, features: Mapping[int, int], scoring: str, model: str
) -> Encoding:
    """Around a vocabulary. `features` is as for `train_vocabulary`."""
    kernel = MatchKernel(words.shortened(), scoring)
    if kernel.needs_fit:
        kernel = kernel.fitted(_sample(cache, features, _SAMPLES_PER_MEDIAN * len(words)))
    return Encoding(kernel, _aggregator(model, cache, features) if model in AGGREGATORS else None)


def _aggregator(model: str, cache: DescriptionCache, features: Mapping[int, int]) -> Aggregator:
    sample = _sample(cache, features, SAMPLES_PER_WORD * AGGREGATED_WORDS)
    sample = np.resize(sample, (max(len(sample), AGGREGATED_WORDS), 128))  # photos of fog have next to none
    photos = np.sort(np.random.default_rng(0).permutation(list(features))[:_PCA_PHOTOS]).tolist()
    aggregator = AGGREGATORS[model](AGGREGATED_WORDS, dim=AGGREGATED_DIM)
    each = min(-(-_LEAST_PCA_PICTURES // len(photos)), _MOST_WINDOWS)
    fit_on_sample(aggregator, sample, (x for photo in photos for x in _windows(cache[photo].local, each)))
    return aggregator


def _windows(local: LocalFeatures, count: int) -> Iterator[U8]:
    """The descriptors of the whole photo, then of parts of it: `count` pictures in all.

    A few photos alone would span so few axes that all later ones looked alike.
    """
    yield local.descriptors
    points = local.frames[:, :2]
    for center in np.random.default_rng(0).permutation(points)[: count - 1]:
        yield local.descriptors[np.abs(points - center).max(axis=1) < _WINDOW / 2]


def _assign_on(device: str, x: Direct, centers: F32) -> tuple[I32, F32]:
    from photolode.pipeline.compute.accelerator import DeviceCenters

    labels = DeviceCenters(centers, device).nearest(x, 1)[:, 0]
    return labels, distances_to(x, centers, labels)


def _sample(cache: DescriptionCache, features: Mapping[int, int], most: int) -> U8:
    starts = np.cumsum([0, *features.values()])
    size = min(most, starts[-1], _MOST_SAMPLES)
    chosen = np.sort(np.random.default_rng(0).choice(starts[-1], size, replace=False))
    cuts = np.searchsorted(chosen, starts)
    sample = np.empty((size, 128), np.uint8)
    for i, photo in enumerate(features):
        if cuts[i] < cuts[i + 1]:
            own = slice(cuts[i], cuts[i + 1])
            sample[own] = cache[photo].local.descriptors[chosen[own] - starts[i]]
    return sample
