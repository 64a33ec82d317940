"""What earlier versions stored opens whole; what a later one stored is refused clearly."""

import json
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from conftest import scene, verified
from sample import photo
from stored_models import MODELS

from photolode.core import FormatError
from photolode.indexing import Vocabulary, load_index
from photolode.pipeline.store import FORMAT, Store
from photolode.workflows import Collection, verify_collection


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / "stored" / f"format-{request.param}", tmp_path / "stored")


def expected(stored, name):
    return json.loads((stored / "expected.json").read_bytes())[name]


@pytest.mark.parametrize("name", ["collection", "fisher"])
def test_a_collection(stored, name):
    with Collection.open(stored / name) as photos:
        status = photos.status()
        assert (status.photos, len(status.skipped), status.excluded) == (4, 1, ["*.tmp"])
        assert not photos.verify().damaged
        hits = photos.query(stored / "photos/wall0/wall0-view0.jpg")
        assert sorted([h.id, h.path.name] for h in hits if h.verified) == sorted(expected(stored, name))
        photos.relocate(status.folders[0], stored / "photos")
        photo(0, 3).reduce(2).save(stored / "photos" / "wall0-view3.jpg")
        assert photos.index().described == 1 == photos.index(words=100).landmarks
        assert [(landmark.name, len(landmark.paths)) for landmark in photos.mine()] == [("First wall", 4)]


def test_a_vocabulary(stored, photos, album, query_photo):
    report = photos.index(album, model="none", vocabulary=stored / "vocabulary.bin")
    assert report.words == len(Vocabulary.load(stored / "vocabulary.bin"))
    assert verified(photos, query_photo) == scene(1)


def test_indexes(stored):
    queries = np.load(stored / "vectors.npy")[:5]
    for name, (distances, ids) in expected(stored, "found").items():
        found = load_index(stored / name).search(queries, 3)
        np.testing.assert_allclose(found[0], distances, rtol=1e-4, atol=1e-5)
        assert found[1].tolist() == ids


def test_models(stored):
    for name, answer in expected(stored, "answers").items():
        kind, _, ask = MODELS[name]
        found = ask(kind.load(stored / f"{name}.bin"), np.load(stored / "vectors.npy"), stored / "photos")
        np.testing.assert_allclose(found, answer, rtol=1e-3, atol=1e-3, err_msg=name)


def test_a_newer_collection_is_refused_and_left_alone(stored):
    store = Store(stored / "collection")
    with store.writing(), store.commit() as db:
        db.execute("PRAGMA user_version = 99")
    before = store.database.read_bytes()
    for attempt in (Collection.open, verify_collection, lambda path: verify_collection(path, repair=True)):
        with pytest.raises(FormatError, match=f"has format 99 and this Photolode reads {FORMAT}; upgrade"):
            attempt(store.folder)
    assert store.database.read_bytes() == before


@pytest.mark.parametrize(("name", "load"), [("0.index", load_index), ("vocabulary.bin", Vocabulary.load)])
def test_a_newer_file_is_refused(stored, name, load):
    with (stored / name).open("r+b") as file:
        file.seek(8)
        file.write(struct.pack("<I", 99))
    with pytest.raises(FormatError, match=r"has format 99 .* upgrade"):
        load(stored / name)
