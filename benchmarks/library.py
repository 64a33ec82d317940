"""`make bench-library`: all the real photos at hand as one library, beside a tenth of them.

They are the JPEGs in PHOTOLODE_DATA and PHOTOLODE_DISTRACTORS. Each run is a process of its own.
"""

import argparse
import os
import shutil
import statistics
from itertools import pairwise
from pathlib import Path

import numpy as np
import program
from measures import machine, show
from sets import data_folder
from timing import seconds
from watched_run import COMMIT, Run, watched

from photolode.pipeline.storage.store import ARRAYS, Store, Stored, live_files
from photolode.workflows import Collection
from photolode.workflows.choices import DETAILING

ADDED, SHARE = 100, 10  # photos that are added later; how many times smaller the small library is


def real_photos() -> list[Path]:
    """Shuffled."""
    folders = [data_folder("oxford"), *map(Path, filter(None, [os.environ.get("PHOTOLODE_DISTRACTORS")]))]
    paths = sorted(path for folder in folders for path in folder.rglob("*.[jJ][pP]*[gG]"))
    return [paths[n] for n in np.random.default_rng(0).permutation(len(paths))]


def copied(paths: list[Path], folder: Path) -> Path:
    """Neighbours stay neighbours."""
    for n, path in enumerate(sorted(paths)):
        (own := folder / f"{n // 200:04}").mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, own / f"{n:06}.jpg")
    return folder


def files(collection: Path) -> list[Stored]:
    with Store(collection).transaction() as db:
        return live_files(db, ARRAYS)


def indexed(folder: Path, batch: int | None) -> tuple[Run, int]:
    """With its number of photos."""
    run = watched(folder, collection := folder.with_suffix(".lode"), batch)
    with Collection.open(collection) as photos:
        count = photos.status().photos
    show(f"indexing {count:,} photos", f"{run.seconds:.0f} s, {1000 * run.seconds / count:.1f} ms a photo")
    show("peak memory, GB; KB a photo", f"{run.memory / 1e9:.2f}; {run.memory / count / 1e3:.0f}")
    show("most descriptions in the cache, GB", f"{run.cache / 1e9:.2f}")
    if detailing := run.times(DETAILING):
        show("all photos searchable after, s", f"{detailing[0]:.0f}")
    show("seconds by stage", ", ".join(f"{name} {spent:.0f}" for name, spent in run.stages().items()))
    longest = max(later - earlier for earlier, later in pairwise([0, *run.times(COMMIT), run.seconds]))
    show("the longest time without saving, s", f"{longest:.0f}")
    show("segments", str(sum(stored.kind == "segment" for stored in files(collection))))
    return run, count


def interrupted(folder: Path, unbroken: Run, batch: int | None) -> None:
    """A kill near the end of matching, when there is most to lose."""
    collection = folder.with_name("killed.lode")
    first = watched(folder, collection, batch, killed_at=("Matching", len(unbroken.times("Matching")) - 2))
    lost = first.seconds + watched(folder, collection, batch).seconds - unbroken.seconds
    ours, theirs = ({s.checksum for s in files(own)} for own in (collection, folder.with_suffix(".lode")))
    show("killed while matching and run again, s more", f"{lost:.0f}; the same index: {ours == theirs}")


def added(more: Path, collection: Path, batch: int | None) -> None:
    """Describing is timed from the first photo to the last, so it leaves out loading the network."""
    ticks = (run := watched(more, collection, batch)).times("Describing")
    describing = (ticks[-1] - ticks[0]) * len(ticks) / (len(ticks) - 1)
    show(f"adding {ADDED} photos, s; describing them", f"{run.seconds:.1f}; {describing:.1f}")
    with Collection.open(collection) as photos:
        show("photos afterwards", f"{photos.status().photos:,}")
    idle = statistics.median(seconds(program.run, "index", "-c", collection) for _ in range(3))
    show("`index` with nothing new, s", f"{idle:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most", type=int, help="only so many photos")
    parser.add_argument("--batch", type=int, help="for a trial: lower the limits to segments of this size")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="it needs 10 GB")
    options = parser.parse_args()
    paths, batch = real_photos()[: options.most], options.batch
    shutil.rmtree(work := options.out / "library", ignore_errors=True)
    more, paths = copied(paths[:ADDED], work / "more"), paths[ADDED:]
    small, large = copied(paths[: len(paths) // SHARE], work / "small"), copied(paths, work / "large")
    print(machine())
    for quality in ("fast", "standard"):  # no clock is to see the kernels being compiled
        program.index_afresh(more, work / "warm.lode", "--quality", quality, "--global-index", "lopq")
    (few, few_photos), (many, photos) = indexed(small, batch), indexed(large, batch)
    growth = np.array([many.seconds / few.seconds, many.memory / few.memory]) * few_photos / photos
    show("growth for a photo: time, memory", "{:.2f}×, {:.2f}×".format(*growth))
    added(more, large.with_suffix(".lode"), batch)
    interrupted(small, few, batch)


if __name__ == "__main__":
    main()
