"""`make bench-gpu`: a GPU against all of this machine's cores, in speed and in what they find.

Each time is the median of three runs, after one that warms up.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from measures import machine, mean_average_precision, rankings, show
from parts import parser_of
from program import index_afresh
from sets import Query, data_folder, distinct_queries, read_truths
from timing import seconds

from photolode.core.assign import assign
from photolode.core.distance import distances_to
from photolode.core.errors import PhotolodeError
from photolode.core.threads import batches, imap
from photolode.core.types import F32, U8, Ints, silent
from photolode.pipeline.build.settings import Options
from photolode.pipeline.build.training import train_vocabulary
from photolode.pipeline.compute.accelerator import MOST_IMAGES, DeviceCenters
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.features import sift
from photolode.pipeline.media.decode import decode
from photolode.pipeline.models import registry
from photolode.pipeline.models.embedder import Embedder
from photolode.pipeline.models.presets import PRESETS
from photolode.pipeline.search.query import QUERY_WORDS, WORD_CELLS
from photolode.pipeline.storage.descriptions import Cached
from photolode.workflows import Collection

T = TypeVar("T")
TURNS = 3


def timed(call: Callable[[], T]) -> tuple[float, T]:
    """Results come back to the CPU, so no work is left on the GPU when the clock stops."""
    result = call()
    return float(np.median([seconds(call) for _ in range(TURNS)])), result


def versus(name: str, on_cpu: Callable[[], T], on_gpu: Callable[[], T], photos: int = 0) -> tuple[T, T]:
    """Show their seconds, or their rates over so many `photos`."""
    (slow, first), (fast, second) = timed(on_cpu), timed(on_gpu)
    figures = f"{photos / slow:,.0f} / {photos / fast:,.0f}" if photos else f"{slow:.2f} / {fast:.2f}"
    show(f"{name}, {'photos a second' if photos else 's'}", f"{figures}: {slow / fast:.1f}× as fast")
    return first, second


def pictures(folder: Path, side: int) -> list[U8]:
    return list(imap(lambda path: decode(str(path), side).pixels, sorted((folder / "photos").iterdir())))


def network(folder: Path, options: argparse.Namespace) -> None:
    """Of resized photos, as `index` gives them: one to each core, or so many at a time to the GPU."""

    def singly(cpu: Embedder, resized: list[U8]) -> list[F32]:
        return list(imap(lambda picture: cpu.embed([picture])[0], resized))

    def batched(gpu: Embedder, resized: list[U8]) -> list[F32]:
        return [vector for batch in batches(resized, MOST_IMAGES) for vector in gpu.embed(batch)]

    torch.set_num_threads(1)
    whole = pictures(folder, sift.SiftSettings().side)
    for quality in PRESETS:
        area = PRESETS[quality].network_area
        cpu, gpu = registry.load(options.model, area), registry.load(options.model, area, options.device)
        resized = list(imap(cpu.resized, whole))
        calls = partial(singly, cpu, resized), partial(batched, gpu, resized)
        gaps = np.linalg.norm(np.subtract(*versus(f"the network, {quality}", *calls, len(whole))), axis=1)
        show("  the largest distance between their unit vectors", f"{gaps.max():.1e}")


def words(folder: Path, options: argparse.Namespace) -> None:
    settings = sift.SiftSettings()
    features = list(imap(partial(sift.extract, settings=settings), pictures(folder, settings.side)))
    cache: Any = [Cached(local, np.empty(0, np.float32)) for local in features]
    counts = {photo: len(local.frames) for photo, local in enumerate(features)}
    each = [local.descriptors for local in features]
    x = np.concatenate(each)

    train = partial(train_vocabulary, cache, counts, Options(), progress=silent)
    trained = versus(
        "training the vocabulary", *(partial(train, Executor(d)) for d in ("cpu", options.device))
    )
    least = [assign(x, vocabulary.centers.astype(np.float32))[1] for vocabulary in trained]
    show(f"  distortion with {len(trained[0]):,} words", " / ".join(f"{d.mean():,.0f}" for d in least))

    def assigned(nearest: Callable[[U8, int], Ints]) -> Ints:
        return np.concatenate(list(imap(lambda own: nearest(own, QUERY_WORDS)[:, 0], each)))

    on_cpu = partial(trained[0].nearest, probes=WORD_CELLS)
    on_gpu = DeviceCenters(trained[0].centers, options.device).nearest
    found = versus("finding words", partial(assigned, on_cpu), partial(assigned, on_gpu), len(each))
    centers = trained[0].centers.astype(np.float32)
    right = [np.mean(distances_to(x, centers, labels) <= least[0]) for labels in found]
    show(f"  of {len(x):,} descriptors, given the nearest word", "{:.4f} / {:.4f}".format(*right))


def index(folder: Path, options: argparse.Namespace) -> None:
    """The whole command, and then queries, which run on the CPU."""

    def run(quality: str, device: str) -> Path:
        flags = "--model", options.model, "--quality", quality, "--device", device
        return index_afresh(folder / "photos", options.out / f"{quality}-{device}.lode", *flags)

    def rank(collection: Path) -> dict[Query, list[str]]:
        with Collection.open(collection) as photos:
            return rankings(photos, distinct_queries(truths))

    truths = read_truths(folder)
    for quality in ("standard", "fast"):
        made = versus(f"index, {quality}", *(partial(run, quality, d) for d in ("cpu", options.device)))
        cpu, gpu = map(rank, made)
        for name, truth in truths.items():
            show(f"  mAP, {name}", " / ".join(f"{mean_average_precision(truth, r):.3f}" for r in (cpu, gpu)))
        shared = [len({*cpu[query][:10]} & {*gpu[query][:10]}) / len(cpu[query][:10]) for query in cpu]
        show("  of a query's first ten hits, found by both", f"{np.mean(shared):.3f}")


def main() -> None:
    parts = {part.__name__: part for part in (network, words, index)}
    parser = parser_of(__doc__, parts)
    parser.add_argument("--set", default="oxford", help="of photos, in PHOTOLODE_DATA")
    parser.add_argument("--device", default="cuda", choices=["cuda", "mps", "cpu"])
    parser.add_argument("--model", default=registry.DEFAULT_MODEL, help="as for photolode index")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="for collections")
    options = parser.parse_args()
    folder = data_folder(options.set) / options.set
    try:
        Executor(options.device).gpu()
        options.model = registry.canonical(options.model)
    except PhotolodeError as error:
        sys.exit(str(error))
    card = torch.cuda.get_device_name() if options.device == "cuda" else options.device
    print(f"{machine()} / {card}, torch {torch.__version__}", flush=True)
    for part in options.parts:
        parts[part](folder, options)


if __name__ == "__main__":
    main()
