"""`make bench-duplicates`: how often `duplicates` calls an original spare, and how often a plain copy.

Each photo of the sets in PHOTOLODE_DATA becomes an original beside one file made from it.
"""

import argparse
import shutil
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from copy_pairs import OTHERS, PLAIN, write_pair
from measures import machine, show
from sets import data_folder
from tabulate import tabulate

from photolode.core.threads import batches
from photolode.workflows import Collection

TOGETHER = 250  # pairs in a collection
COLUMNS = "pairs", "original spare", "other spare", "listed together", "original first"


def measure(sources: list[Path], out: Path, seed: int, model: str | None) -> dict[str, Counter[str]]:
    """For each kind of pair, how many there were of each of the `COLUMNS`."""
    kinds, counts = [*PLAIN, *PLAIN, *OTHERS], defaultdict[str, Counter[str]](Counter)
    for batch in batches(enumerate(sources), TOGETHER):
        home = out / f"{seed}-{batch[0][0]}"
        shutil.rmtree(home, ignore_errors=True)
        (folder := home / "photos").mkdir(parents=True)
        pairs = {
            write_pair(kinds[n % len(kinds)], path, folder, n, seed): kinds[n % len(kinds)]
            for n, path in batch
        }
        with Collection.open(home / "collection.lode", create=True) as photos:
            photos.index(folder, model=model)
            began, groups = time.perf_counter(), photos.duplicates()
            counts["all"]["seconds"] += time.perf_counter() - began
        spare = {copy.path.name for group in groups for copy in group.copies[1:]}
        shots = {
            c.path.name: [c.path.name for c in g.copies + g.versions]
            for g in groups
            for c in g.copies + g.versions
        }
        for (original, other), kind in pairs.items():
            shot = shots.get(original.name, [""])
            facts = (
                True,
                original.name in spare,
                other.name in spare,
                other.name in shot,
                shot[0] == original.name,
            )
            for row in (kind, "all", *["all plain copies"] * (kind in PLAIN)):
                counts[row].update(column for column, fact in zip(COLUMNS, facts, strict=True) if fact)
            if original.name in spare:
                print(f"{original} is spare ({kind})", flush=True)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sets", nargs="*", default=["oxford", "london"], help="the first sets' photos go first"
    )
    parser.add_argument("--pairs", type=int, default=2100)
    parser.add_argument("--model", help="as for photolode index")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("build/bench/duplicates"))
    options = parser.parse_args()
    data, rng, sources = data_folder(*options.sets), np.random.default_rng(options.seed), []
    for name in options.sets:
        sources += rng.permutation(sorted((data / name / "photos").iterdir())).tolist()
    print(machine())
    counts = measure(sources[: options.pairs], options.out, options.seed, options.model)
    rows = [kind for kind in (*PLAIN, "all plain copies", *OTHERS, "all") if kind in counts]
    print(
        tabulate([(kind, *(counts[kind][column] for column in COLUMNS)) for kind in rows], COLUMNS, "github")
    )
    show("seconds a pair, without indexing", f"{counts['all']['seconds'] / counts['all']['pairs']:.2f}")


if __name__ == "__main__":
    main()
