"""`make bench-stages`: where `index` spends one core's time, and how near each stage is to that core's limit.

A stage's *work* is the multiply-adds, or the bits compared, that its method cannot do without. The limit is
the rate of a loop that does nothing else, on data in the fastest cache.
"""

import os
import shutil
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from measures import machine
from PIL import Image
from sets import data_folder
from timing import one_thread

from photolode.core import bytesearch
from photolode.core.cpu import PATH
from photolode.core.distance import BLOCK, ROWS, new_block, six_from, store_tile, tile
from photolode.core.jit import kernel
from photolode.core.simd import at, load, popcount, splat, store
from photolode.indexing import scoring
from photolode.pipeline.build import training
from photolode.pipeline.features import patch_matching, patches, scalespace, verification
from photolode.pipeline.features.patch_codes import BITS, WORDS
from photolode.pipeline.models import attention, resampling, rotated_bytes, transformer
from photolode.workflows import Collection

OUT = Path("build/bench/stages.lode")
DEPTH, TURNS = 64, 20_000
WHOLE = "bytes" if PATH.mixed_dot else "shorts"


class Stage(NamedTuple):
    name: str
    module: object
    function: str
    numbers: str = ""  # the kind that it works on; none for a stage that mostly looks things up and branches
    work: Callable[..., float] = lambda *_: 0  # from the function's arguments


def dense(packed: np.ndarray, *others: Any) -> float:
    first, last = others[-4:-2]
    return packed.size * (4 if packed.dtype == np.uint32 else 2) * (last - first) * BLOCK


def attended(mixed: np.ndarray, first: int, last: int, *others: np.ndarray) -> float:
    return 2 * (last - first) * len(others[-1]) * len(mixed) * attention.HEAD


def blurred(pixels: np.ndarray, zoom: float, shapes: np.ndarray, *_: object) -> float:
    return shapes[:, :2].prod(axis=1).sum() * 2 * (2 * scalespace._RADII + 1).sum()


def visited(points: np.ndarray, norms: np.ndarray, cells: np.ndarray, table: tuple, *_: object) -> float:
    return np.diff(table[-1])[cells].sum() * 128


STAGES = [
    Stage("the network's dense layers", transformer, "_dense", WHOLE, dense),
    Stage("rounding their inputs", rotated_bytes, "_round"),
    Stage("attention", attention, "_attend", "shorts", attended),
    Stage("resizing for the network", resampling, "_resize"),
    Stage("SIFT's pyramid and extrema", scalespace, "_detect", "floats", blurred),
    Stage("its descriptors", patches, "_describe", "floats", lambda *a: len(a[-1]) * patches._SIDE**2 * 32),
    Stage("training the vocabulary", training, "train_vocabulary"),
    Stage("finding the words", bytesearch, "_search", WHOLE, visited),
    Stage("reading the inverted lists", scoring, "_sum_parts"),
    Stage("verifying", verification, "_verify"),
    Stage(
        "matching patches",
        patch_matching,
        "_match",
        "bits",
        lambda q, *a: (q.size / WORDS) ** 2 * BITS * len(a[2]),
    ),
]


@kernel
def _multiply(block: np.ndarray, rows: np.ndarray, start: np.ndarray, out: np.ndarray) -> None:
    for turn in range(TURNS):
        store_tile(out[turn & 1], tile(block, rows, six_from(turn & 1, ROWS), start))


@kernel
def _compare(codes: np.ndarray, out: np.ndarray) -> None:
    for turn in range(TURNS):
        sums = splat(np.uint64(0), 32)
        for i in range(0, len(codes), 32):
            sums = sums + popcount(load(codes, i, 32) ^ at(codes, turn & 31))
        store(out, 32 * (turn & 1), sums)


def fastest(call: Callable[..., object], *arguments: object) -> float:
    def once() -> float:
        start = time.thread_time()
        call(*arguments)
        return time.thread_time() - start

    return min(once() for _ in range(20))


def limits() -> dict[str, float]:
    """Work in a second."""
    kinds = {"floats": (np.float32, np.float32, 1), "shorts": (np.int32, np.int32, 2)}
    kinds |= {"bytes": (np.int32, np.uint32, 4)} if PATH.mixed_dot else {}
    codes = new_block(32, 64).view(np.uint64).ravel()
    found = {"bits": TURNS * 64 * len(codes) / fastest(_compare, codes, np.empty(64, np.uint64))}
    for name, (lanes, factors, packed) in kinds.items():
        rows, start = np.ones((ROWS + 1, DEPTH), factors), np.zeros(ROWS + 1, lanes)
        spent = fastest(
            _multiply, new_block(DEPTH).view(lanes), rows, start, np.empty((2, ROWS, BLOCK), lanes)
        )
        found[name] = TURNS * ROWS * BLOCK * DEPTH * packed / spent
    return found


def profile(photos: Path) -> tuple[Counter, Counter, float, float]:
    """Each stage's seconds and work; the seconds of this process, and those of its decoders."""
    spent, work, within = Counter(), Counter(), []

    def timed(stage: Stage, function: Callable[..., object]) -> Callable[..., object]:
        def call(*arguments: object) -> object:
            if within:
                return function(*arguments)
            within.append(time.thread_time())
            result = function(*arguments)
            spent[stage] += time.thread_time() - within.pop()
            work[stage] += stage.work(*arguments)
            return result

        return call

    shutil.rmtree(OUT, ignore_errors=True)
    before = os.times()
    with ExitStack() as patched, Collection.open(OUT, create=True) as collection:
        for stage in STAGES:
            own = timed(stage, getattr(stage.module, stage.function))
            patched.enter_context(mock.patch.object(stage.module, stage.function, own))
        collection.index(photos)
    user, system, *children, _ = np.subtract(os.times(), before)
    return spent, work, user + system, sum(children)


def main() -> None:
    photos = data_folder("oxford") / "oxford" / "photos"
    paths = sorted(photos.iterdir())
    OUT.parent.mkdir(parents=True, exist_ok=True)
    with one_thread():
        profile(photos.with_name("queries"))  # which compiles the kernels
        rates, (spent, work, ours, decoders) = limits(), profile(photos)
    bare = len(paths) * np.mean([fastest(lambda p: Image.open(p).load(), path) for path in paths[::20]])
    print(machine())
    print("the limit, in billions a second:", ", ".join(f"{n} {rate / 1e9:.0f}" for n, rate in rates.items()))
    rows = [("decoding and thumbnails, against libjpeg alone", decoders, bare)]
    rows += [(own.name, spent[own], work[own] / rates.get(own.numbers, 1)) for own in STAGES]
    for name, seconds, least in [*rows, ("all else", ours - spent.total(), 0), ("all", ours + decoders, 0)]:
        share = f"{least / seconds:6.0%} of the limit" if least else ""
        print(f"{name:<50}{1000 * seconds / len(paths):6.1f} ms{share}")


if __name__ == "__main__":
    main()
