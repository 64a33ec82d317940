"""Store a tiny collection, indexes and models, which every later version must open.

Run it once for each new format:
`PYTHONPATH=benchmarks:tests:tests/support .venv/bin/python tests/stored/write.py tests/stored/format-3`.
Add `--all` if the files of indexes, vocabularies or models have changed too, and not the collection's alone.
The folders of earlier formats never change.
"""

import json
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from sqlite3 import connect

import numpy as np
from sample import photo
from stored_models import MODELS, VECTORS

from photolode.indexing import create_index
from photolode.pipeline.build import training
from photolode.pipeline.storage.store import Store
from photolode.workflows import Collection, Proposal

SPECS = ["IMI2x1,LOPQ4x4", "PCA4,IVF2,PQ2x4fs,RFlat", "OPQ2,IVF2,PQ2x4+2", "ITQ8", "Flat"]
SPECS += ["HNSW8", "QG32", "IVF2,SQ8,RFlat", "IVF2,RaBitQ,RFlat"]


def write_photos(folder):
    for scene, view in [(0, 0), (0, 1), (0, 2), (1, 0)]:
        (folder / f"wall{scene}").mkdir(parents=True, exist_ok=True)
        photo(scene, view).reduce(2).save(folder / f"wall{scene}" / f"wall{scene}-view{view}.jpg")
    said = {"title": "wall1-view0.jpg", "description": "A lone wall"}
    said |= {"photoTakenTime": {"timestamp": "1552385700"}}
    (folder / "wall1/wall1-view0.jpg.json").write_text(json.dumps(said))
    (folder / "notes.txt").write_text("no photo\n")


def name_a_wall_that_leaves(photos, folder):
    for view in range(3):
        photo(2, view).reduce(2).save(folder / f"gone{view}.jpg")
    photos.index()
    photos.name_landmark(next(mark.id for mark in photos.mine() if not mark.name), "Gone wall")
    for path in list(folder.glob("gone*")):
        path.unlink()
    photos.prune()
    photos.mine()


def correct(photos, folder):
    """Leave a row in the tables of corrections, and one in those of tags."""
    (mark,) = photos.landmarks()
    photos.choose_cover(mark.id, folder / "wall0/wall0-view2.jpg")
    lone = folder / "wall1/wall1-view0.jpg"
    at = {"latitude": 51.7534, "longitude": -1.254, "uncertainty": 30.0, "source": "track"}
    photos.accept_positions(Proposal(id=photos.tags(lone).id, path=lone, place=None, witness=None, **at))


def write_collection(out, name, **choices):
    with tempfile.TemporaryDirectory() as work, Collection.open(out / name, create=True) as photos:
        photos.index(shutil.copytree(out / "photos", Path(work, "photos")), exclude="*.tmp", **choices)
        photos.name_landmark(photos.mine()[0].id, "First wall")
        name_a_wall_that_leaves(photos, Path(work, "photos"))
        correct(photos, Path(work, "photos"))
        hits = photos.query(out / "photos/wall0/wall0-view0.jpg")
    store = Store(out / name)
    with store.writing(), store.commit() as db:  # a place that is the same on every machine
        db.execute("UPDATE roots SET path = '/archive/photos'")
        db.execute("UPDATE photo_tags SET statements = replace(statements, ?, '/archive')", [work])
    with closing(connect(store.database)) as db:
        db.execute("VACUUM")
    with store.writing(), store.commit():
        pass
    for passing in (".lock", "collection.seal"):
        (out / name / passing).unlink(missing_ok=True)
    shutil.rmtree(out / name / "cache")  # half of its bytes, and made again from the photos
    return [[hit.id, hit.path.name] for hit in hits if hit.verified]


def write_indexes(out):
    found = {}
    for n, spec in enumerate(SPECS):
        index = create_index(spec, 8).fit(VECTORS).add(VECTORS, ids=np.arange(300) << 40)
        index.save(out / f"{n}.index")
        found[f"{n}.index"] = [part.tolist() for part in index.search(VECTORS[:5], 3)]
    return found


def write_models(out):
    answers = {}
    for name, (_, make, ask) in MODELS.items():
        (model := make(out / "photos")).save(out / f"{name}.bin")
        answers[name] = np.asarray(ask(model, VECTORS, out / "photos")).tolist()
    return answers


if __name__ == "__main__":
    training.AGGREGATED_DIM = 8  # the usual 256 axes take 8 MB
    folder = Path(sys.argv[1])
    write_photos(folder / "photos")
    expected = {"collection": write_collection(folder, "collection", model="none")}
    if "--all" in sys.argv:
        np.save(folder / "vectors.npy", VECTORS)
        with Collection.open(folder / "collection") as collection:
            collection.export_vocabulary(folder / "vocabulary.bin")
        (folder / "collection" / "collection.seal").unlink(missing_ok=True)
        expected |= {
            "fisher": write_collection(folder, "fisher", model="fisher", scoring="he", global_index="lopq"),
            "found": write_indexes(folder),
            "answers": write_models(folder),
        }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
