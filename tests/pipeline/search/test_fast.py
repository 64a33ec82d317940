"""The quality "fast": global vectors in the index, local features on demand."""

import os
import shutil
from dataclasses import asdict

import numpy as np
import pytest
from conftest import VIEWS, names, photolode, scene, verified
from PIL import Image
from serving import serving
from skimage import data
from web_album import ids_of

from photolode.core import InputError
from photolode.pipeline.build.matching import pairs_by_vector
from photolode.pipeline.features import sift
from photolode.pipeline.index import segment
from photolode.pipeline.models.presets import DescriberSettings
from photolode.pipeline.search import lazy_features
from photolode.pipeline.storage import feature_cache
from photolode.pipeline.storage.store import Change, Store, set_setting


@pytest.fixture
def fast(photos, folder, tiny_model):
    photos.index(folder, model=tiny_model, quality="fast")
    return photos


def cached(photos):
    return list(photos.status().collection.glob("cache/features/*/*"))


def test_features_are_made_once_and_only_for_a_query(fast, folder, query_photo, monkeypatch):
    assert not cached(fast) and not len(fast._reader.snapshot().local.features(0).keys)
    made, extract = [], sift.extract
    monkeypatch.setattr(sift, "extract", lambda *given: made.append(1) or extract(*given))
    monkeypatch.setattr(lazy_features, "DETAILED", 7)
    fast.query(query_photo)
    assert len(made) == 8 and len(cached(fast)) == 7
    monkeypatch.setattr(lazy_features, "DETAILED", 50)
    assert names(hit.path for hit in fast.query(query_photo, k=5) if hit.verified) == scene(1)
    assert len(made) == 2 + sum(VIEWS)

    cached(fast)[0].write_bytes(b"damaged")
    assert verified(fast, query_photo) == scene(1) and len(made) == 4 + sum(VIEWS)
    shutil.rmtree(folder)
    assert verified(fast, query_photo) == scene(1)
    fast.prune(forget=folder)
    assert not cached(fast) and fast.query(query_photo) == []


def test_the_cache_of_features_drops_those_used_longest_ago(fast, query_photo, monkeypatch):
    home = fast.status().collection
    monkeypatch.setattr(Store, "features", lambda _, digest: home / f"cache/features/00/{digest}.bin")
    monkeypatch.setattr(feature_cache, "MOST_BYTES", 256 * 3000)
    local = sift.LocalFeatures(np.zeros((4, 4), np.float32), np.zeros((4, 128), np.uint8))  # about 900 bytes
    photos = list(fast._reader.photos(range(1, 5)).values())
    for moment, n in enumerate([0, 1, 2, 0, 3]):
        lazy_features.features_of(Store(home), photos[n], lambda: local)
        if moment < 3:
            os.utime(Store(home).features(photos[n].sha256), (moment, moment))
    assert {path.stem for path in cached(fast)} == {photos[n].sha256 for n in (0, 2, 3)}
    shutil.rmtree(home / "cache/features")
    monkeypatch.setattr(feature_cache, "MOST_BYTES", 0)
    assert verified(fast, query_photo) == scene(1) and len(cached(fast)) <= 1


def test_offline_photos_are_found_but_not_verified(fast, folder, album):
    shutil.rmtree(folder)
    hits = fast.query(album / "wall2-view1.jpg")
    assert hits[0].path.name == "wall2-view1.jpg" and not any(hit.verified for hit in hits)
    assert not cached(fast)


@pytest.mark.parametrize("global_index", ["scan", "lopq"])
def test_the_graph_holds_the_nearest_vectors(photos, folder, tiny_model, monkeypatch, global_index):
    monkeypatch.setattr(segment, "MOST_VECTORS", 8)
    photos.index(folder, model=tiny_model, quality="fast", global_index=global_index)
    snapshot, rows = photos._reader.snapshot(), np.arange(sum(VIEWS))
    alike = snapshot.vectors.likeness_of(snapshot.vectors.take(rows) @ snapshot.vectors.take(rows).T) * (
        rows != rows[:, None]
    )
    assert len(snapshot.segments) == 2 and (alike > 0).any()
    pairs, found = pairs_by_vector(snapshot.vectors, rows), np.zeros_like(alike)
    found[tuple(pairs.rows.T)] = pairs.evidence
    np.testing.assert_allclose(found, alike.clip(0), atol=1e-5)
    stored = set(map(frozenset, snapshot.pairs.rows.tolist()))
    assert stored >= {frozenset((row, alike[row].argmax())) for row in rows}


def test_the_patches_link_and_mine_the_photos_without_their_files(default_model, photos, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    things = {name: Image.fromarray(getattr(data, name)()) for name in ("astronaut", "coffee", "rocket")}
    for name, image in things.items():
        for n in range(4):
            image.crop((40 * n, 20 * n, 380 + 40 * n, 300 + 20 * n)).save(folder / f"{name}{n}.jpg")
    Image.fromarray(data.chelsea()).save(folder / "cat.jpg")
    photos.index(folder, quality="fast")
    pairs = photos._reader.snapshot().pairs
    assert pairs.confidence.max() > 0.8 and not pairs.verified.any()

    shutil.rmtree(folder)
    wanted = [{f"{name}{n}.jpg" for n in range(4)} for name in things]
    assert sorted((names(landmark.paths) for landmark in photos.mine(2)), key=min) == wanted
    assert photos.mine(2, method="graph") == photos.mine(2)
    assert names(hit.path for hit in photos.query(things["coffee"], k=4)) == wanted[1]


def test_a_collection_of_format_1_goes_on_as_it_was_described(photos, folder, tiny_model, query_photo):
    recorded = asdict(DescriberSettings.of(str(tiny_model), "fast")) | {"network_area": 112 * 112}
    del recorded["keeps_patches"]
    with photos._store.writing(), photos._store.commit(Change()) as db:
        set_setting(db, "describer", recorded)
    photos.index(folder, exclude="wall1*")
    assert photos.index(unexclude="wall1*", quality="fast").described == len(scene(1))
    snapshot = photos._reader.snapshot()
    assert snapshot.vectors.embedder.network_area == 112 * 112 and not snapshot.local.has_patches
    assert not len(photos._reader.describe(query_photo).patches)
    assert verified(photos, query_photo) == scene(1) and photos.mine() == photos.mine(method="iqmeans")


def test_updates_mining_and_duplicates(fast, folder, query_photo):
    Image.open(folder / "wall1-view0.jpg").reduce(2).save(folder / "small.jpg", quality=90)
    (folder / "wall1-view1.jpg").unlink()
    assert fast.index().described == 1
    assert verified(fast, query_photo) == scene(1) - {"wall1-view1.jpg"} | {"small.jpg"}
    [group] = fast.duplicates()
    assert [copy.path.name for copy in group.copies] == ["wall1-view0.jpg", "small.jpg"]
    assert fast.mine() == fast.mine(method="iqmeans") != []
    with pytest.raises(InputError, match="graph needs verified matches"):
        fast.mine(method="graph")
    for refused in (lambda: fast.index(words=100), lambda: fast.export_vocabulary(folder.parent / "words")):
        with pytest.raises(InputError, match="has no vocabulary"):
            refused()
    assert not fast.verify().damaged


def test_the_web_app_searches_and_explains(fast):
    with serving("-c", fast.status().collection) as server:
        ids = ids_of(server)
        hits = server.get("/search", photo=ids["wall1-view0.jpg"])["hits"]
        assert names(hit["path"] for hit in hits if hit["verified"]) == scene(1) - {"wall1-view0.jpg"}
        match = server.get("/match", photo=ids["wall1-view0.jpg"], hit=hits[0]["id"])
        assert match["verified"] and len(match["points"]) > 20


def test_it_needs_a_network(album, tmp_path):
    done = photolode("index", album, "-c", tmp_path / "c", "--quality", "fast", "--model", "none")
    assert done.returncode == 1 and "needs a network" in done.stderr
    assert not (tmp_path / "c").exists()
