"""Store a tiny collection, indexes and vocabularies, which every later version must open.

Run it once for each new format: `PYTHONPATH=benchmarks python tests/stored/write.py tests/stored/format-2`.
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

from photolode.clustering import AKM
from photolode.indexing import create_index
from photolode.pipeline.store import Store
from photolode.workflows import Collection

SPECS = ["IMI2x1,LOPQ4x4", "PCA4,IVF2,PQ2x4fs,RFlat", "OPQ2,IVF2,PQ2x4+2", "ITQ8", "Flat"]


def write_collection(out):
    (out / "photos").mkdir(parents=True)
    for scene, view in [(0, 0), (0, 1), (0, 2), (1, 0)]:
        photo(scene, view).reduce(2).save(out / "photos" / f"wall{scene}-view{view}.jpg")
    (out / "photos" / "notes.txt").write_text("no photo\n")
    with tempfile.TemporaryDirectory() as work, Collection.open(out / "collection", create=True) as photos:
        photos.index(shutil.copytree(out / "photos", Path(work, "photos")), model="none", exclude="*.tmp")
        photos.name_landmark(photos.mine()[0].id, "First wall")
        photos.export_vocabulary(out / "vocabulary.bin")
        hits = photos.query(out / "photos" / "wall0-view0.jpg")
    store = Store(out / "collection")
    with store.writing(), store.commit() as db:  # a place that is the same on every machine
        db.execute("UPDATE roots SET path = '/archive/photos'")
    with closing(connect(store.database)) as db:
        db.execute("VACUUM")
    with store.writing(), store.commit():
        pass
    (out / "collection" / ".lock").unlink(missing_ok=True)
    return [[hit.id, hit.path.name] for hit in hits if hit.verified]


def write_vectors(out):
    x = np.random.default_rng(0).normal(size=(300, 8)).astype(np.float32)
    np.save(out / "queries.npy", x[:5])
    found = {}
    for n, spec in enumerate(SPECS):
        index = create_index(spec, 8).fit(x).add(x, np.arange(300) << 40)
        index.save(out / f"{n}.index")
        found[f"{n}.index"] = [part.tolist() for part in index.search(x[:5], 3)]
    model = AKM(8, random_state=0).fit(x)
    model.save(out / "akm.bin")
    return found, model.predict(x[:5]).tolist()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    hits, (found, labels) = write_collection(folder), write_vectors(folder)
    (folder / "expected.json").write_text(json.dumps({"hits": hits, "found": found, "labels": labels}) + "\n")
