"""The retrieval ladder on Oxford: what each step from a bag of words to diffusion is worth.

It runs on `oxford5k` if that is in PHOTOLODE_DATA, and otherwise on its subset `oxford`.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from published import Report, arguments, share
from sets import data_folder

from photolode.clustering import HKM
from photolode.core.threads import imap
from photolode.core.types import U8, Ints
from photolode.indexing import VLAD, FisherVector, Vocabulary, VocabularyTree, WordIndex
from photolode.pipeline.build import training
from photolode.pipeline.features.verification import VERIFIED
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.models.describe import Description
from photolode.pipeline.search import stages
from photolode.pipeline.search.query import QUERY_WORDS, Candidates, Query
from photolode.pipeline.search.ranking import rank
from photolode.pipeline.storage.descriptions import DescriptionCache
from photolode.pipeline.storage.store import live_files
from photolode.workflows import Collection
from photolode.workflows.evaluation import evaluate, metrics
from photolode.workflows.evaluation.truth import Question
from photolode.workflows.reading.reader import Reader

Ranker = Callable[[Description], Ints]  # the rows, best first
PHILBIN, TOLIAS = "Philbin et al. 2007", "Tolias et al. 2013"
PUBLISHED = {  # mAP on Oxford5k under the original labels
    "vocabulary tree, 4 levels": (0.353, PHILBIN),
    "vocabulary tree, 3 levels": (0.372, PHILBIN),
    "vocabulary tree, 2 levels": (0.418, PHILBIN),
    "vocabulary tree, leaves": (0.439, PHILBIN),
    "bag of words": (0.618, PHILBIN),
    "bag of words, verified": (0.647, PHILBIN),
    "ASMK": (0.817, TOLIAS),
    "ASMK*": (0.804, TOLIAS),
}


def local_rungs(snapshot: Snapshot, images: list[U8]) -> Iterator[tuple[str, Ranker]]:
    """Each method alone, as the library offers it."""
    words = Vocabulary(snapshot.local.vocabulary.centers)
    everything, count = np.concatenate(images), len(images)
    sample = everything[np.random.default_rng(0).permutation(len(everything))[: 40 * len(words)]]
    tree = HKM(len(words), branching=10, random_state=0).fit(sample[: 20 * len(words)])
    for levels in (4, 3, 2, 1):
        lists = VocabularyTree(tree, levels=levels).add(images)
        name = f"{levels} levels" if levels > 1 else "leaves"
        yield f"vocabulary tree, {name}", lambda seen, own=lists: own.search(seen.local.descriptors, count)[1]
    for name, kind in (("VLAD", VLAD), ("Fisher", FisherVector)):
        for dim in (None, training.AGGREGATED_DIM):
            model = kind(training.AGGREGATED_WORDS, dim=dim).fit(images)
            vectors = model.encode(images)
            yield (
                f"{name}, {vectors.shape[1]:,} dimensions",
                lambda seen, own=model, x=vectors: np.argsort(-x @ own.encode([seen.local.descriptors])[0]),
            )
    for name, scoring in (
        ("bag of words", "bow"),
        ("Hamming embedding", "he"),
        ("ASMK", "asmk"),
        ("ASMK*", "asmk-star"),
    ):
        index = WordIndex(words, scoring=scoring).fit(sample).add(images)
        several = 1 if scoring == "bow" else QUERY_WORDS
        yield (
            name,
            lambda seen, own=index, n=several: own.search(seen.local.descriptors, count, assignments=n)[1],
        )


def rankings(
    snapshot: Snapshot, images: list[U8], descriptions: Sequence[Description]
) -> Iterator[tuple[str, list[Ints]]]:
    def after(stage: stages.Stage, query: Query, found: Candidates, rows: Ints) -> Candidates:
        return stage(snapshot, query, stages.among(snapshot, query, found, rows))

    def verified(query: Query, found: Candidates, rows: Ints) -> Ints:
        """Those of the first hundred that verify go first, by their inliers."""
        inliers = after(stages.verify, query, found, first := rows[: stages.SHORTLIST]).inliers
        return np.r_[first[np.argsort(-inliers * (inliers >= VERIFIED), kind="stable")], rows[len(first) :]]

    def fused(query: Query, found: Candidates) -> Ints:
        return np.argsort(-after(stages.fuse, query, found, rows).scores, kind="stable")

    rows = np.arange(len(images))
    queries = [Query.of(snapshot, seen, len(rows)) for seen in descriptions]
    compared = list(imap(lambda query: stages.run(stages.COMPARE, snapshot, query), queries))
    for name, ranker in local_rungs(snapshot, images):
        yield name, (ranked := list(imap(ranker, descriptions)))
        if name in ("bag of words", "ASMK*"):
            yield f"{name}, verified", list(map(verified, queries, compared, ranked))
    if snapshot.has_network:
        yield "network", [np.argsort(-snapshot.vectors.cosines(seen.vector, rows)) for seen in queries]
    yield "fused", list(map(fused, queries, compared))
    yield "diffused", list(imap(lambda query: np.array([f.row for f in rank(snapshot, query)], int), queries))


def descriptors(reader: Reader, ids: list[int]) -> list[U8]:
    """A collection of over some 4,000 photos has dropped its cache."""
    with reader.store.transaction() as db:
        cache = DescriptionCache(reader.store, live_files(db), ids)
    photos = reader.photos(ids)
    found = imap(lambda n: cache[n][0] if n in cache else reader.deferred_features(photos[n]), ids)
    return [local.descriptors for local in found]


def draw(scores: dict[str, list[float]], protocols: list[str]) -> Figure:
    figure = Figure(figsize=(7.5, 6), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "mAP", "xlim": (0, 1)})
    for protocol, values in zip(protocols, zip(*scores.values(), strict=True), strict=True):
        axes.plot(values, list(scores), "o", label=protocol)
    values = [value for value, _ in PUBLISHED.values()]
    axes.plot(values, list(PUBLISHED), "kx", label="published: Oxford5k, original")
    axes.grid(alpha=0.25)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--model", help="the network, as for photolode index")
    options = parser.parse_args()
    data, report = data_folder("oxford", "oxford5k"), Report(options.out, "ladder")
    if (folder := data / "oxford5k").is_dir():
        paths: list[Path] = [folder / "original"]
    else:
        folder = data / "oxford"
        paths = sorted(
            (p for p in folder.glob("*.json") if p.stem != "groups"), key=lambda p: p.stem != "original"
        )
    with Collection.open(options.out / "ladder" / f"{folder.name}.lode", create=True) as photos:
        status, reader = photos.index(folder / "photos", model=options.model), photos._reader
        snapshot = reader.snapshot()
        assert snapshot
        truths: dict[str, list[Question]] = {}
        for path in paths:
            truth, names = evaluate._read(reader, path, None, None, None)
            truths[path.stem] = truth.questions
            for own in names.left_out:
                report.say(f"Left out of {path.stem}: {own.name} {own.reason}.")
        asked = list(dict.fromkeys((own.image, own.box) for truth in truths.values() for own in truth))
        known = reader.photos([image for image, _ in asked if isinstance(image, int)])
        queries = [reader.describe(known[i].paths[0] if isinstance(i, int) else i, box) for i, box in asked]
        role = "The public set" if folder.name == "oxford5k" else "A stand-in for Oxford5k: the subset"
        report.say(
            f"{role} `{folder.name}`, with {status.photos:,} photos and {len(asked)} queries; "
            f"{status.words:,} words; the model {status.model}."
        )
        scores: dict[str, list[float]] = {}
        for name, rows in rankings(snapshot, descriptors(reader, snapshot.ids.tolist()), queries):
            ranked = dict(zip(asked, (snapshot.ids[own].tolist() for own in rows), strict=True))
            scores[name] = [
                float(np.mean([_precision(ranked[own.image, own.box], own) for own in truth]))
                for truth in truths.values()
            ]
    cited = {name: f"{share(value)}, {source}" for name, (value, source) in PUBLISHED.items()}
    table = [(name, *map(share, own), cited.get(name, "")) for name, own in scores.items()]
    report.table(["mAP", *truths, "published, original"], table)
    report.plot(draw(scores, list(truths)), "mAP at each step")


def _precision(ranked: list[int], question: Question) -> float:
    ranks = metrics.ranks_of(ranked, question.positives, question.ignored)
    return metrics.average_precision(ranks, len(question.positives))


if __name__ == "__main__":
    main()
