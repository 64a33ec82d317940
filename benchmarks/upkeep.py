"""`make bench-upkeep`: what it costs to keep a collection up to date, night after night."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import program
from measures import machine, mean_average_precision, rankings
from parts import parser_of
from sample import write_photos
from sets import data_folder, distinct_queries, read_truths
from timing import seconds

from photolode.pipeline.build.ingest import CHECKPOINT_SECONDS
from photolode.pipeline.storage.store import Store
from photolode.workflows import Collection

BATCHES = 10
FILES = 100_000  # that have not changed
KILL_AFTER = 2 * CHECKPOINT_SECONDS - 5

# `photolode index`, which then tells what it read and imported.
WATCHED = """
import sys
from photolode.workflows.cli.main import main

seen = []
sys.addaudithook(lambda event, args: event in ("open", "subprocess.Popen") and seen.append((event, args[0])))
main()
photos = sum(event != "open" or str(name).endswith(".jpg") for event, name in seen)
print(f"photos opened or decoders started: {photos}; torch imported: {'torch' in sys.modules}")
"""

# Prints the time as each photo is described.
TICKING = """
import sys, time
from photolode.workflows import Collection

def tick(stage, done, total):
    if stage == "Describing":
        print(time.time(), flush=True)

Collection.open(sys.argv[1], create=True).index(sys.argv[2], progress=tick)
"""


def index(*arguments: object) -> float:
    """The command's seconds."""
    return seconds(program.run, "index", *arguments)


def accuracy(collection: Path, folder: Path) -> str:
    truths = read_truths(folder)
    with Collection.open(collection) as photos:
        ranked = rankings(photos, distinct_queries(truths))
    return ", ".join(f"{name} {mean_average_precision(truth, ranked):.3f}" for name, truth in truths.items())


def batches(work: Path) -> None:
    """Oxford at once, and in ten random batches with a command for each; then one photo more."""
    oxford = data_folder("oxford") / "oxford"
    whole, grown, folder = work / "whole.lode", work / "grown.lode", work / "photos"
    once, in_all = index(oxford / "photos", "-c", whole), 0.0
    folder.mkdir()
    shuffled = np.random.default_rng(0).permutation(sorted(oxford.glob("photos/*")))
    for batch in np.array_split(shuffled, BATCHES):
        for path in batch:
            shutil.copy(path, folder)
        in_all += index(folder, "-c", grown)
    print(f"one run: {once:.0f} s; mAP {accuracy(whole, oxford)}")
    print(f"{BATCHES} batches: {in_all:.0f} s, {in_all / once:.2f}x; mAP {accuracy(grown, oxford)}")

    (work / "one").mkdir()
    shutil.copy(min(oxford.glob("queries/*")), work / "one")
    old = {path: path.stat().st_size for path in whole.glob("arrays/*")}
    adding = index(work / "one", "-c", whole)
    new = {path.name.split("-")[0]: path.stat().st_size for path in whole.glob("arrays/*") if path not in old}
    print(f"one photo more: {adding:.1f} s; of {sum(old.values()):,} bytes of arrays, it wrote {new}")


def unchanged(work: Path) -> None:
    """100,000 files in 1,000 folders, which are hard links to 20 synthetic photos."""
    originals = [path for group in write_photos(work / "originals", [4] * 5) for path in group]
    for n in range(FILES):
        (folder := work / "photos" / f"{n // 10_000}" / f"{n // 100}").mkdir(parents=True, exist_ok=True)
        os.link(originals[n % len(originals)], folder / f"IMG_{n:06}.jpg")
    print(f"{FILES:,} new files: {index(work / 'photos', '-c', work / 'c.lode'):.0f} s")
    start, command = time.perf_counter(), [sys.executable, "-c", WATCHED, "index", "-c", work / "c.lode"]
    said = subprocess.check_output(command, text=True).splitlines()[-1]
    print(f"{FILES:,} unchanged files: {time.perf_counter() - start:.1f} s; {said}")


def killed(work: Path) -> None:
    """A kill just before the second checkpoint, which is the worst time."""
    photos, ticks = data_folder("oxford") / "oxford" / "photos", []
    command = [sys.executable, "-c", TICKING, work / "c.lode", photos]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while not ticks or ticks[-1] < ticks[0] + KILL_AFTER:
            ticks.append(float(process.stdout.readline()))
        process.send_signal(signal.SIGKILL)
    with Store(work / "c.lode").transaction() as db:
        kept = db.table("photos").count
    print(f"killed after {len(ticks)} photos: {kept} kept, {ticks[-1] - ticks[max(kept - 1, 0)]:.0f} s lost")


def main() -> None:
    parts = {part.__name__: part for part in (batches, unchanged, killed)}
    parser = parser_of(__doc__, parts)
    parser.add_argument("--out", type=Path, default=Path("build/bench"))
    options = parser.parse_args()
    print(machine())
    for part in options.parts:
        shutil.rmtree(work := options.out / f"upkeep-{part}", ignore_errors=True)
        work.mkdir(parents=True)
        parts[part](work)


if __name__ == "__main__":
    main()
