"""One small model of each kind that can be saved: its class, how it is made, and a question for it."""

import numpy as np

from photolode import clustering, indexing
from photolode.workflows import Classifier

VECTORS = np.random.default_rng(0).normal(size=(300, 8)).astype(np.float32)
IMAGES = np.split(VECTORS, 10)


def pixels(x):
    return (128 + 40 * x).reshape(8, 10, 10, 3).clip(0, 255)


def clusterer(kind, **options):
    return (
        kind,
        lambda _: kind(8, random_state=0, **options).fit(VECTORS),
        lambda model, x, _: model.predict(x[:20]),
    )


def word_index(scoring):
    return (
        indexing.WordIndex,
        lambda _: (
            indexing.WordIndex(indexing.Vocabulary(VECTORS[::7] / 2), scoring=scoring)
            .fit(VECTORS)
            .add(IMAGES[:4])
        ),
        lambda model, x, _: model.search(x[10:50], k=2),
    )


def aggregator(kind):
    return kind, lambda _: kind(2, dim=3).fit(IMAGES), lambda model, x, _: model.encode([x[:40]])


def nbnn(kind):
    return (
        kind,
        lambda _: kind().fit(IMAGES, list("ab" * 5)),
        lambda model, x, _: model.totals([x[:40] + 0.1]),
    )


MODELS = {
    "akm": clusterer(clustering.AKM),
    "hkm": clusterer(clustering.HKM, branching=3),
    "drvq": clusterer(clustering.DRVQ),
    "egm": clusterer(clustering.EGM, sigma=0.5),
    **{f"words-{scoring}": word_index(scoring) for scoring in ("bow", "he", "asmk", "asmk-star")},
    "tree": (
        indexing.VocabularyTree,
        lambda _: indexing.VocabularyTree(clustering.HKM(40, random_state=0).fit(VECTORS)).add(IMAGES),
        lambda model, x, _: model.search(x[10:50], k=2),
    ),
    "vlad": aggregator(indexing.VLAD),
    "fisher-vector": aggregator(indexing.FisherVector),
    "nbnn": nbnn(indexing.NBNN),
    "local-nbnn": nbnn(indexing.LocalNBNN),
    "codebook": (
        indexing.CodebookFeatures,
        lambda _: indexing.CodebookFeatures("ckmeans", words=4).fit(pixels(VECTORS)),
        lambda model, x, _: model.encode(pixels(x)[:1]),
    ),
    **{
        f"classifier-{method}": (
            Classifier,
            lambda photos, method=method: Classifier(method).fit(photos),
            lambda model, _, photos: [found.label == "wall0" for found in model.predict(photos)],
        )
        for method in ("local-nbnn", "pq")
    },
}
