"""A further vector set is filled, extended, replaced and pruned while the main one serves."""

import shutil

import numpy as np
import pytest
from conftest import VIEWS, save_tiny_dinov2, scene, verified
from sample import photo

from photolode.core.types import silent
from photolode.pipeline.build import vector_sets
from photolode.pipeline.build.settings import IndexSettings
from photolode.pipeline.models.describe import Describer
from photolode.workflows import Collection
from photolode.workflows.writing.update import update


def keep(photos, progress=silent, chosen=None, **sets):
    settings = IndexSettings(chosen=chosen or {}, vector_sets={name: str(own) for name, own in sets.items()})
    update(photos._store, photos._writer_decoder, settings, progress)


def the_set(photos, name="second"):
    return photos._reader.snapshot().vector_sets.get(name)


def nearest(photos, path, name="second"):
    own = the_set(photos, name)
    vector = Describer(own.embedder, photos._writer_decoder).vector(str(path))
    [found] = photos._reader.photos(own.ids[own.nearest(vector, 1)].tolist()).values()
    return found.paths[0]


@pytest.fixture
def embedded(monkeypatch):
    paths, vector = [], Describer.vector
    monkeypatch.setattr(Describer, "vector", lambda self, path: paths.append(path) or vector(self, path))
    return paths


@pytest.mark.parametrize("global_index", ["scan", "lopq"])
def test_it_follows_the_photos(photos, folder, tiny_model, query_photo, embedded, global_index):
    photos.index(folder, model="vlad", global_index=global_index)
    hits = photos.query(query_photo)
    keep(photos, second=tiny_model)
    assert len(embedded) == sum(VIEWS) and photos.query(query_photo) == hits
    assert list(photos._reader.snapshot().vector_sets) == ["main", "second"]
    assert the_set(photos).dimension == 128 and bool(the_set(photos).index) == (global_index == "lopq")

    version = photos._store.version()
    photos.index()
    assert photos._store.version() == version and len(embedded) == sum(VIEWS)
    photo(9, 0).save(new := folder / "new.jpg")
    (gone := folder / "wall0-view0.jpg").rename(moved := folder.parent / gone.name)
    photos.index()
    assert embedded[sum(VIEWS) :] == [str(new)]
    assert nearest(photos, new) == new and nearest(photos, moved).name != gone.name
    assert len(the_set(photos).ids) == sum(VIEWS) + 1
    photos.prune()
    assert sorted(the_set(photos).ids) == sorted(photos._reader.snapshot().ids) and the_set(photos).live.all()
    assert nearest(photos, new) == new and bool(the_set(photos).index) == (global_index == "lopq")
    assert not photos.verify().damaged


def test_the_old_model_serves_until_the_new_one_has_every_photo(
    filled, folder, tiny_model, query_photo, tmp_path, monkeypatch, embedded
):
    monkeypatch.setattr(vector_sets, "CHECKPOINT_PHOTOS", 4)
    keep(filled, second=tiny_model)
    old, other = the_set(filled), save_tiny_dinov2(tmp_path / "other", seed=1)

    def stop(stage, done, total):
        if (stage, done) == ("Describing", 8):
            raise KeyboardInterrupt

    embedded.clear()
    with pytest.raises(KeyboardInterrupt):
        keep(filled, stop, second=other)
    away = folder.rename(tmp_path / "away")
    with pytest.warns(match="is missing or empty"), pytest.warns(match="until 12 photos can be read again"):
        filled.index()
    assert the_set(filled).embedder == old.embedder and verified(filled, query_photo) == scene(1)
    np.testing.assert_array_equal(np.vstack(the_set(filled).parts), np.vstack(old.parts))

    away.rename(folder)
    filled.index()
    assert len(embedded) == sum(VIEWS) and the_set(filled).embedder.model == str(other)
    assert len(the_set(filled).parts) <= 3 and not list(filled.status().collection.glob("cache/vector-set*"))
    assert all(nearest(filled, path) == path for path in sorted(folder.iterdir())[::7])


def test_it_outlasts_a_retraining_and_is_repaired(filled, folder, tiny_model, embedded, tmp_path):
    keep(filled, second=tiny_model)
    filled.index(words=200)
    assert len(embedded) == sum(VIEWS) == len(the_set(filled).ids)
    copy = shutil.copytree(filled.status().collection, tmp_path / "copy.lode")
    [part] = copy.glob("arrays/vector-set-*")
    part.write_bytes(part.read_bytes()[:-100] + b"\xff" * 100)
    with Collection.open(copy) as photos:
        assert [damage.path for damage in photos.verify(repair=True).damaged] == [part]
        assert nearest(photos, folder / "wall2-view1.jpg").name == "wall2-view1.jpg"
