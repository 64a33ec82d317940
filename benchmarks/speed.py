"""`make bench-speed`: the commands as wholes on oxford, against COLMAP on the same cores."""

import compileall
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import program
import pycolmap
from clusters import local_cluster
from measures import machine, show
from parts import parser_of
from PIL import Image
from sets import Query, data_folder, distinct_queries, read_truths
from timing import seconds

from photolode.pipeline.search.stages import SHORTLIST
from photolode.workflows import Collection

TREE_WORDS = 32_768  # COLMAP's advice for up to a few thousand photos
TURNS = 5  # of a short command, and of the queries
DEPTHS = 0, SHORTLIST  # the photos that COLMAP verifies


def index(photos: Path, collection: Path, *flags: object) -> float:
    """The seconds of a first run."""
    shutil.rmtree(collection, ignore_errors=True)
    return seconds(program.run, "index", photos, "-c", collection, *flags)


def copied(paths: list[Path], folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for path in paths:
        shutil.copy(path, folder)
    return folder


def extract(images: Path, database: Path) -> float:
    database.unlink(missing_ok=True)
    return seconds(pycolmap.extract_features, database, images)


def indexing(oxford: Path, out: Path) -> None:
    """A machine's pace drifts, which COLMAP's long run evens out. So ours runs before it and twice after."""

    def turn() -> tuple[float, float]:
        photos = oxford / "photos"
        return index(photos, out / "oxford.lode"), index(photos, out / "fast.lode", "--quality", "fast")

    first, theirs = turn(), extract(oxford / "photos", out / "colmap.db")
    ours, fast = np.median(turns := [first, turn(), turn()], axis=0)
    show("our turns, s; with --quality fast", "; ".join(str(own.round(1)) for own in np.transpose(turns)))
    show("COLMAP's feature extraction, s", f"{theirs:.0f}")
    show("index, s", f"{ours:.0f}: {theirs / ours:.2f}× as fast")
    show("index --quality fast, s", f"{fast:.1f}: {ours / fast:.2f}× the default's rate")

    # Another size of vocabulary makes a run that does all again but describing.
    with Collection.open(
        shutil.copytree(out / "oxford.lode", out / "again.lode", dirs_exist_ok=True)
    ) as photos:
        rest = seconds(program.run, "index", "-c", out / "again.lode", "--words", photos.status().words + 1)
    shutil.rmtree(out / "again.lode")
    show("all but describing, word assignment included, s", f"{rest:.0f}: {rest / theirs:.1%} of COLMAP's")


def colmap_features(path: Path) -> list[tuple[np.ndarray, pycolmap.FeatureDescriptors]]:
    with pycolmap.Database.open(path) as database:
        ids = [image.image_id for image in database.read_all_images()]
        return [(database.read_keypoints(n), database.read_descriptors(n)) for n in ids]


def for_tree(features: tuple[np.ndarray, pycolmap.FeatureDescriptors]) -> tuple[object, object]:
    x, y, a, _, c, _ = features[0].T
    points = np.c_[x, y, np.hypot(a, c), np.arctan2(c, a)].astype(np.float32, order="C")
    return pycolmap.keypoints_from_matrix(points), features[1].to_float()


def cropped(queries: list[Query], folder: Path) -> Path:
    copied([], folder)
    for n, (image, box) in enumerate(queries):
        Image.open(image).crop(box).save(folder / f"{n}.png")
    return folder


def querying(oxford: Path, out: Path) -> None:
    """It needs what `indexing` leaves."""
    stored, tree = colmap_features(out / "colmap.db"), pycolmap.VisualIndex.create(128, 64)
    sample = np.concatenate([descriptors.data[::12] for _, descriptors in stored])
    building = tree.BuildOptions(num_visual_words=TREE_WORDS, num_iterations=2, num_rounds=1)
    tree.build(building, pycolmap.FeatureDescriptors(stored[0][1].type, sample).to_float())
    for n, features in enumerate(stored):
        tree.add(tree.IndexOptions(), n, *for_tree(features))
    tree.prepare()

    queries = distinct_queries(read_truths(oxford))[::3]
    extract(cropped(queries, out / "queries"), out / "queries.db")
    asked = list(map(for_tree, colmap_features(out / "queries.db")))

    def theirs(verified: int) -> float:
        """COLMAP verifies all that it retrieves; we verify 100 from each index."""
        options = tree.QueryOptions(max_num_images=SHORTLIST, num_images_after_verification=verified)
        return np.mean([seconds(tree.query, options, *each, []) for each in asked])

    with Collection.open(out / "oxford.lode") as photos:
        described = [photos._reader.describe(*query) for query in queries]
        turns = [
            (np.mean([seconds(photos._reader.search, each, 20) for each in described]), *map(theirs, DEPTHS))
            for _ in range(TURNS)
        ]
    ours, *others = np.median(turns, axis=0)
    show(f"a verified query of {len(queries)}, without describing, ms", f"{1000 * ours:.0f}")
    for verified, spent in zip(DEPTHS, others, strict=True):
        show(f"COLMAP's tree, verifying {verified}, ms", f"{1000 * spent:.0f}: {spent / ours:.1f}× ours")


def commands(oxford: Path, out: Path) -> None:
    """It needs what `indexing` leaves."""
    image, collection = distinct_queries(read_truths(oxford))[0][0], out / "oxford.lode"
    for package in ("core", "clustering", "indexing", "pipeline", "workflows"):  # as pip has done for torch
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=2)

    def usual(*command: object) -> float:
        return float(np.median([seconds(subprocess.check_output, command) for _ in range(TURNS)]))

    show("--help, s", f"{usual(program.COMMAND, '--help'):.2f}")
    show("status, s", f"{usual(program.COMMAND, 'status', '-c', collection):.2f}")
    with Collection.open(collection) as photos:
        photos.query(image)
        floor = seconds(photos._reader.describe, image) + usual(sys.executable, "-c", "import torch")
    cold = usual(program.COMMAND, "query", image, "-c", collection)
    show("query from a cold process, s", f"{cold:.2f}: {cold / floor:.2f}× importing torch and describing")


def workers(oxford: Path, out: Path) -> None:
    """The scheduler and the driver get the cores of the workers, and no others."""
    paths, times = sorted((oxford / "photos").iterdir()), []
    few, many = copied(paths[:32], out / "few"), oxford / "photos"
    cores = sorted(os.sched_getaffinity(0))
    for count in (1, 2):
        with local_cluster(count, cores) as cluster:
            index(few, out / "few.lode", "--scheduler", cluster.address)  # each worker loads its kernels
            os.sched_setaffinity(0, cores[:2])
            before = cluster.cpu_seconds()
            times.append(index(many, out / "few.lode", "--scheduler", cluster.address))
            spent = np.subtract(cluster.cpu_seconds(), before)
        show(f"CPU s with {count}: workers, scheduler, index", "{:.0f}, {:.1f}, {:.1f}".format(*spent))
    show(f"{len(paths)} photos on one worker and on two, s", "{:.0f}, {:.0f}".format(*times))
    show("two against one", f"{times[0] / times[1]:.2f}×")
    # Two busy cores slow each other, most of all where they are two threads of one.
    show("the same, were two workers never idle", f"{2 * times[0] / max(spent[0], 0.01):.2f}×")


def main() -> None:
    parts = {part.__name__: part for part in (indexing, querying, commands, workers)}
    parser = parser_of(__doc__, parts)
    parser.add_argument("--out", type=Path, default=Path("build/bench"))
    options, oxford = parser.parse_args(), data_folder("oxford") / "oxford"
    pycolmap.logging.minloglevel = 2
    print(f"{machine()}; pycolmap {pycolmap.__version__}")
    index(copied(sorted((oxford / "photos").iterdir())[:20], options.out / "few"), options.out / "few.lode")
    for part in options.parts:  # with the kernels compiled
        parts[part](oxford, options.out)


if __name__ == "__main__":
    main()
