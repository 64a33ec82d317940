"""`make bench-scale`: synthetic collections of 10,000 to a million photos, and ten million vectors."""

import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil
from measures import machine, mean_average_precision, mined_names, mining_scores, show
from parts import parser_of
from sets import data_folder, distinct_queries, read_groups, read_truths
from synthetic import PlantedWords, World, build

from photolode.clustering import IQMeans
from photolode.core.threads import blocks, imap
from photolode.core.vectorfile import read_vectors
from photolode.indexing import create_index
from photolode.pipeline.build import builder
from photolode.pipeline.build.matching import pairs_of
from photolode.pipeline.build.tiers import Tiers
from photolode.pipeline.build.training import MOST_WORDS
from photolode.pipeline.index.links import Links
from photolode.pipeline.index.pairs import Pairs
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.models.describe import Description
from photolode.pipeline.search import query as limits
from photolode.pipeline.search.ranking import rank_by_vector
from photolode.workflows import Collection

QUERIES, HITS = 100, 20
FEW_FEATURES, MATCHED = 200, 64  # among a million: the features of each, and one in so many seeks its pairs
CLUSTERS = 10_000  # of the streamed vectors
WARM_UPS = ((8300, 0), (100, 200))  # photos, and features in each: the least that compile all the kernels


class Stopwatch:
    """Stands in for a function, and sums up the process's CPU time in it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.seconds = function, 0.0

    def __call__(self, *arguments: Any) -> Any:
        start, result = time.process_time(), self._function(*arguments)
        self.seconds += time.process_time() - start
        return result


@contextmanager
def measured(name: str) -> Iterator[list[float]]:
    """The seconds end up in the list. Memory leaves out mapped files, which the system may drop."""
    process, done, peaks, seconds = psutil.Process(), threading.Event(), [0], []

    def watch() -> None:
        while not done.wait(0.02):
            memory = process.memory_info()
            peaks[0] = max(peaks[0], memory.rss - memory.shared)

    start = time.perf_counter()
    threading.Thread(target=watch, daemon=True).start()
    yield seconds
    seconds.append(time.perf_counter() - start)
    done.set()
    show(name, f"{seconds[0]:.1f} s, peak {peaks[0] / 1e9:.2f} GB")


def built(world: World, path: Path) -> float:
    shutil.rmtree(path, ignore_errors=True)
    with measured(f"building {world.photos:,} synthetic photos") as seconds:
        build(world, path)
    with Collection.open(path) as photos:
        show("on disk, KB a photo", f"{photos.status().search_bytes / world.photos / 1000:.1f}")
    return seconds[0]


def queried(world: World, search: Callable[[Description], list[int]]) -> float:
    times, found = [], []
    for description, positives in map(world.query, range(QUERIES)):
        start = time.perf_counter()
        hits = search(description)
        times.append(1000 * (time.perf_counter() - start))
        found.append(len(positives.intersection(hits)) / min(HITS, len(positives)))
    show("a query, ms", "median {:.1f}, 95% within {:.1f}".format(*np.percentile(times, [50, 95])))
    show(f"of its group, found in the first {HITS}", f"{np.mean(found):.3f}")
    return float(np.median(times))


def searched(world: World, photos: Collection) -> float:
    photos._reader.snapshot().local.vocabulary.__class__ = PlantedWords
    return queried(world, lambda asked: [hit.id for hit in photos._reader.search(asked, HITS)])


def mined(world: World, photos: Collection) -> None:
    with measured("mining"):
        landmarks = photos.mine(2)
    groups = [world.group_of[[int(path.stem) - 1 for path in landmark.paths]] for landmark in landmarks]
    counts = np.concatenate([np.unique(own, return_counts=True)[1] for own in groups])

    def pairs(sizes: np.ndarray) -> int:
        return (sizes * (sizes - 1)).sum()

    scores = (
        pairs(counts) / pairs(np.array(list(map(len, groups)))),
        pairs(counts) / pairs(np.bincount(world.group_of)),
    )
    show("pair precision, recall", "{:.3f}, {:.3f}".format(*scores))


def photos(out: Path, share: float) -> None:
    figures = []
    for count in (10_000, 100_000):
        seconds = built(world := World(round(share * count), 2000), out / "synthetic.lode")
        with Collection.open(out / "synthetic.lode") as collection:
            figures.append((seconds, searched(world, collection)))
            mined(world, collection)
    show("ten times the photos: building, a query", "{:.1f}×, {:.2f}×".format(*np.divide(*figures[::-1])))


def tiers(out: Path, share: float) -> None:
    """A million photos with few features. All are indexed and merged, but only some seek their pairs."""
    world, steps = World(round(share * 1_000_000), FEW_FEATURES), list[tuple[float, ...]]()
    merging, covering = Stopwatch(Tiers.merge), Stopwatch(builder.covering)
    process, nothing = psutil.Process(), (Pairs.join([]), Links.join([]))

    def match(snapshot: Snapshot, row: int, *more: Any) -> tuple[Pairs, Links]:
        if row % MATCHED:
            return nothing
        start, found = time.thread_time(), pairs_of(snapshot, row, *more)
        spent, index = 1000 * (time.thread_time() - start), snapshot.vectors.index
        counts = len(snapshot.segments), len(index.tiers) if index else 0, process.num_fds()
        steps.append((row + 1, spent, merging.seconds, covering.seconds, *counts))
        return found

    with (
        patch.multiple(builder, pairs_of=match, covering=covering),
        patch.object(World, "__getitem__", lru_cache(4096)(World.__getitem__)),  # a batch is read twice
        patch.object(Tiers, "merge", lambda own: merging(own)),
    ):
        built(world, out / "synthetic.lode")
    show("features a photo; one is matched in", f"{FEW_FEATURES}; {MATCHED}")
    table = np.array(sorted(steps))
    for most in (world.photos // 100, world.photos // 10, world.photos):
        so_far = table[table[:, 0] <= most]
        last, matching = so_far[-1], np.median(so_far[len(so_far) // 2 :, 1])
        show(
            f"up to {most:,}: most segments, tiers, open files",
            "{:.0f}, {:.0f}, {:.0f}".format(*so_far[:, 4:].max(axis=0)),
        )
        each = matching, *(1000 * last[2:4] / last[0])
        show("ms a photo: matching, merging, the global index", "{:.2f}, {:.3f}, {:.3f}".format(*each))
    with Collection.open(out / "synthetic.lode") as collection:
        searched(world, collection)


def vectors(out: Path, share: float) -> None:
    built(world := World(round(share * 1_000_000), 0), out / "synthetic.lode")
    with Collection.open(out / "synthetic.lode") as collection:

        def search(asked: Description) -> list[int]:
            snapshot = collection._reader.snapshot()
            ids = snapshot.ids[rank_by_vector(snapshot, asked.vector, HITS)].tolist()
            return list(collection._reader.photos(ids))

        queried(world, search)
        mined(world, collection)


def streaming(out: Path, share: float) -> None:
    rng, count, path = np.random.default_rng(0), round(share * 10_000_000), out / "synthetic.bvecs"
    centers = (
        (rng.normal(0, 8, (100_000, 16)) @ rng.normal(size=(16, 128)) + 110).clip(0, 220).astype(np.uint8)
    )
    with path.open("wb") as file:
        for part in blocks(count, 100_000):
            rows = np.zeros((part.stop - part.start, 132), np.uint8)
            rows[:, 0], rows[:, 4:] = 128, rng.integers(32, size=(len(rows), 128), dtype=np.uint8)
            rows[:, 4:] += centers[rng.integers(len(centers), size=len(rows))]
            rows.tofile(file)
    x, index = read_vectors(path), create_index("IMI2x8,LOPQ16", 128)
    with measured(f"{count:,} synthetic vectors into {index.spec}"):
        index.fit(x).add(x).save(out / "synthetic.index")
    show("its file, GB", f"{(out / 'synthetic.index').stat().st_size / 1e9:.2f}")
    some = np.arange(0, count, count // 1000)
    show("find themselves first", f"{(index.search(x[some], 1)[1][:, 0] == some).mean():.3f}")
    del index
    with measured(f"the same into IQ-means, k = {CLUSTERS:,}"):
        IQMeans(CLUSTERS, random_state=0).fit(x)


def budgets(out: Path, share: float) -> None:
    """Real photos, whose searches use as few of their words as those of a large collection can."""
    oxford = data_folder("oxford") / "oxford"
    truths, groups = read_truths(oxford), list(read_groups(oxford).values())
    shutil.rmtree(out / "budgets.lode", ignore_errors=True)
    with Collection.open(out / "budgets.lode", create=True) as collection:
        collection.index(oxford / "photos")
        reader, queries, status = collection._reader, distinct_queries(truths), collection.status()
        described = list(imap(lambda query: reader.describe(*query), queries))
        for count in (status.photos, 100_000, 1_000_000):
            shorter = status.photos / status.words / (count / MOST_WORDS)  # its inverted lists
            cut = {name: getattr(limits, name) * shorter for name in ("QUERY_ENTRIES", "GRAPH_ENTRIES")}
            with patch.multiple(limits, **cut):
                if count > status.photos:
                    collection.index(words=collection.status().words + 1)  # which builds all again
                found = imap(
                    lambda asked: [h.path.name for h in reader.search(asked, status.photos)], described
                )
                ranked = dict(zip(queries, found, strict=True))
            scores = {name: mean_average_precision(truth, ranked) for name, truth in truths.items()}
            scores |= mining_scores(groups, mined_names(collection))
            show(
                f"oxford as if among {count:,}", ", ".join(f"{n} {value:.3f}" for n, value in scores.items())
            )


def main() -> None:
    parts = {part.__name__: part for part in (streaming, vectors, photos, tiers, budgets)}
    parser = parser_of(__doc__, parts)
    parser.add_argument("--share", type=float, default=1, help="of the full sizes")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="it needs 25 GB")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    print(machine())
    for count, features in WARM_UPS:
        shutil.rmtree(options.out / "synthetic.lode", ignore_errors=True)
        build(World(count, features), options.out / "synthetic.lode")
    for part in options.parts:
        parts[part](options.out, options.share)


if __name__ == "__main__":
    main()
