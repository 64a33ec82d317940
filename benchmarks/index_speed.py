"""`make bench-indexes`: the vector indexes on a million SIFT descriptors, against Faiss and ScaNN.

Every index is built on all threads and trained on the base vectors. Searches are timed on one thread,
for all the queries as a batch, as the best of several turns.
"""

import argparse
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from measures import machine, peer
from parts import parser_of
from timing import one_thread, seconds
from vector_sets import VectorSet, sift_set

from photolode.core.threads import thread_count
from photolode.indexing import VectorIndex, create_index, load_index
from photolode.workflows.cli import vectors
from photolode.workflows.vectors import benchmark, peers

# Our spec, Faiss's, how each is searched, and the most queries that are timed.
SAME_SPECS = [
    ("PQ8", "PQ8np", {}, "", 640),
    ("IVF1024,PQ8", "IVF1024,PQ8np", {"probes": 8}, "nprobe=8", 5000),
    # Faiss lists nprobe cells before it scans any; this many reach the recall of any more, within 0.002.
    ("IMI2x8,PQ16", "IMI2x8,PQ16np", {"candidates": 10_000}, "nprobe=512,max_codes=10000", 5000),
]
TURNS = 3


def best(work: Callable[[], Any]) -> float:
    return min(seconds(work) for _ in range(TURNS))


def ours(data: VectorSet, spec: str) -> tuple[VectorIndex, float, float]:
    """With the seconds to fit and to add; adding includes laying the entries out."""
    create_index(spec, 128).fit(data.base[:1100]).add(data.base[:1100]).search(data.queries[:20])  # compile
    index = create_index(spec, 128)
    return (
        index,
        seconds(index.fit, data.base),
        seconds(lambda: index.add(data.base).search(data.queries[:1])),
    )


def theirs(data: VectorSet, spec: str) -> tuple[Any, float, float]:
    index, floats = faiss.index_factory(128, spec), data.base.astype(np.float32)
    return index, seconds(index.train, floats), seconds(index.add, floats)


@contextmanager
def best_level(data: VectorSet, index: Any) -> Iterator[str]:
    """Faiss's widest code is not always its fastest: on some CPUs gathers lose to plain loads."""
    config, widest = faiss.SIMDConfig, faiss.SIMDConfig.get_level()

    def seconds_at(level: int) -> float:
        config.set_level(level)
        return best(lambda: index.search(data.queries[:100], 10))

    levels = {widest, faiss.SIMDLevel_AVX2, faiss.SIMDLevel_NONE}
    with one_thread():
        config.set_level(min(filter(config.is_simd_level_available, levels), key=seconds_at))
    yield config.get_level_name()
    config.set_level(widest)


def report(
    data: VectorSet, name: str, fit: float, add: float, search: Callable[[np.ndarray], Any], count: int
) -> np.ndarray:
    """Print a row; return its speeds, for a batch and for single queries."""
    recalls = data.recalls(search(data.queries)[1])
    many, few = data.queries[:count], data.queries[:100]
    with one_thread():
        batch = len(many) / best(lambda: search(many))
        single = len(few) / best(lambda: [search(query[None]) for query in few])
    quality = f"{recalls[0]:.3f} / {recalls[9]:.3f}"
    print(f"| {name} | {fit:.1f} | {add:.1f} | {quality} | {batch:,.0f} | {single:,.0f} |", flush=True)
    return np.array([batch, single])


def footprint(data: VectorSet, index: VectorIndex) -> str:
    """The memory of an index that has been filled and searched, and the time to load it."""
    index.remove(np.arange(len(data.base)))
    tracemalloc.start()
    index.add(data.base, np.arange(len(data.base))).search(data.queries[:10])
    held = tracemalloc.get_traced_memory()[0] + index.model_bytes
    tracemalloc.stop()
    needed = index.model_bytes + sum(
        a.nbytes for name, a in index._entries.arrays.items() if name != "offsets"
    )
    with tempfile.TemporaryDirectory() as folder:
        index.save(Path(folder, "index"))
        loading = best(lambda: load_index(Path(folder, "index")))
    return f"{held / 1e6:.1f} MB, {held / needed - 1:+.1%} on codes, ids and model; loads in {loading:.3f} s"


def same_spec(data: VectorSet, options: argparse.Namespace) -> None:
    print("| index | fit, s | add, s | recall@1 / 10 | queries/s | one at a time |")
    for spec, peer_spec, chosen, settings, count in SAME_SPECS:
        other, *times = theirs(data, peer_spec)
        faiss.ParameterSpace().set_index_parameters(other, settings)
        with best_level(data, other) as level:
            slow = report(data, f"Faiss `{spec}`, {level}", *times, lambda x, i=other: i.search(x, 10), count)
        for own in [spec, "IMI2x8,LOPQ16"] if "IMI" in spec else [spec]:
            index, *times = ours(data, own)
            fast = report(data, f"`{own}`", *times, lambda x, i=index, c=chosen: i.search(x, 10, **c), count)
            memory = footprint(data, index)
            print(f"  {fast[0] / slow[0]:.2f}x, one at a time {fast[1] / slow[1]:.2f}x; {memory}")
            print(f"  model {index.model_bytes / 1e6:.1f} MB, local share {index.local_share}")


def fastest(data: VectorSet, options: argparse.Namespace) -> None:
    """The peers' specs are the best of those that docs/benchmarks.md lists."""
    entrants = [
        peers.photolode_index("IVF2048,PQ64x4fs,RFlat", data.base, "l2"),
        peers.faiss_index("IVF1024,PQ64x4fs,RFlat", data.base, "l2"),
        peers.faiss_index("IVF1024,PQ64x4fs,Refine(SQ8)", data.base, "l2"),
    ]
    if find_spec("scann"):  # it has wheels for Linux alone
        entrants.append(peers.scann_index(data.base, "l2", 1000))
    asked = data.queries, data.truth[:, :10]
    with one_thread():
        curves = [benchmark.sweep(entrant, *asked, enough=0.955) for entrant in entrants]
        for _ in range(2):  # in turns, so that a busy spell of the machine falls on all alike
            curves = [benchmark.retime(*both, *asked) for both in zip(entrants, curves, strict=True)]
    vectors.print_curves(curves)
    for level in (0.9, 0.95):
        own, other = (
            max(curve.speed_at(level) or 0 for curve in curves if (curve.library == "Photolode") == mine)
            for mine in (True, False)
        )
        print(f"at a 10-recall@10 of {level}: {own / other:.2f}x the faster peer")
    options.plot.parent.mkdir(parents=True, exist_ok=True)
    benchmark.plot(curves, 10, options.plot)


def main() -> None:
    parts = {part.__name__: part for part in (same_spec, fastest)}
    parser = parser_of(__doc__, parts)
    parser.add_argument("--plot", type=Path, default=Path("build/bench/indexes.png"))
    options = parser.parse_args()
    data = sift_set()
    faiss.omp_set_num_threads(thread_count())
    print(machine(), peer(), sep="\n")
    for part in options.parts:
        parts[part](data, options)


if __name__ == "__main__":
    main()
