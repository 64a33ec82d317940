"""Another model or quality for a collection that has photos, and a Python function as the model."""

import gc
import shutil

import numpy as np
import pytest
from conftest import VIEWS, names, photolode, scene, verified
from sample import photo

from photolode.core import InputError, NotFoundError
from photolode.pipeline.models.describe import Describer
from photolode.workflows import Collection


def colours(image):
    return np.asarray(image.resize((2, 2)), float).ravel() - 128


def state(photos):
    status = photos.status()
    return status.model, status.quality, status.changing_to


def stopping(at):
    def progress(stage, done, total):
        if (stage, done) == at:
            raise KeyboardInterrupt

    return progress


def test_it_keeps_ids_names_and_other_vectors(filled, folder, tiny_model, query_photo):
    filled.name_landmark(landmark := filled.mine()[1].id, "Second wall")
    filled.import_vectors(np.eye(2), [folder / "wall0-view0.jpg", folder / "wall0-view1.jpg"])
    ids = {hit.path: hit.id for hit in filled.query(query_photo, k=5)}
    photo(1, 50).save(folder / "new.jpg")
    (folder / "wall3-view0.jpg").rename(folder / "moved.jpg")
    (folder / "wall4-view0.jpg").unlink()
    report = filled.index(model=tiny_model)
    assert (report.added, report.removed, report.described) == (1, 1, sum(VIEWS))
    assert state(filled) == (str(tiny_model), "standard", None) and report.imported == {"imported": 2}
    for choice in ({"quality": "fast"}, {"quality": "standard", "model": "vlad", "words": 300}):
        assert filled.index(**choice).described == sum(VIEWS) and filled.index().described == 0
        hits = {hit.path: hit.id for hit in filled.query(query_photo) if hit.verified}
        assert hits.items() >= ids.items() and names(hits) == scene(1) | {"new.jpg"}
        assert (
            filled.identify(query_photo).name == "Second wall"
            if "model" in choice
            else filled.status().words == 0
        )
    [mark] = [mark for mark in filled.mine() if mark.name]
    assert (mark.id, names(mark.paths)) == (landmark, scene(1) | {"new.jpg"}) and filled.status().words == 300
    assert not list(report.collection.glob("cache/staged*")) and not filled.verify().damaged
    assert filled.index(words=200).described == 0  # a retraining finds the new descriptions


@pytest.mark.parametrize("at", [("Describing", 9), ("Matching", 3)])
def test_the_old_state_serves_until_a_later_run_completes(filled, tiny_model, query_photo, at):
    before = filled.query(query_photo)
    with pytest.raises(KeyboardInterrupt):
        filled.index(model=tiny_model, progress=stopping(at))
    assert state(filled) == ("none", "standard", {"model": str(tiny_model), "quality": "standard"})
    assert (
        filled.query(query_photo) == before
        and "changing to" in photolode("status", "-c", filled.status().collection).stdout
    )
    filled.prune()
    assert filled.index().described <= sum(VIEWS) - 9 and state(filled) == (str(tiny_model), "standard", None)
    assert verified(filled, query_photo) == scene(1)


def test_it_waits_for_an_offline_folder_and_can_be_called_off(
    filled, folder, tiny_model, query_photo, tmp_path
):
    (other := tmp_path / "other").mkdir()
    photo(7, 0).save(other / "one.jpg")
    filled.index(other)
    other.rename(tmp_path / "away")
    photo(1, 50).save(folder / "new.jpg")
    with (
        pytest.warns(match="missing or empty"),
        pytest.warns(match="keeps its old model and quality until 1 more file can"),
    ):
        filled.index(model=tiny_model)
    assert filled.status().model == "none" and verified(filled, query_photo) == scene(1) | {"new.jpg"}
    (tmp_path / "away").rename(other)
    assert filled.index(model="none").described == 0 and state(filled) == ("none", "standard", None)
    assert not list(filled.status().collection.glob("cache/staged*"))


def test_a_model_that_does_not_load_changes_nothing(filled, tmp_path):
    (tmp_path / "model.safetensors").write_text("text")
    with pytest.raises(InputError, match="cannot be loaded"):
        filled.index(model=tmp_path)
    with pytest.raises(InputError, match="needs a network"):
        filled.index(quality="fast")
    assert state(filled) == ("none", "standard", None) and filled.index().described == 0


def test_a_search_that_the_change_overtakes(filled, tiny_model, query_photo, monkeypatch):
    describe = Describer.__call__

    def slowly(self, *arguments):
        monkeypatch.undo()
        filled.index(model=tiny_model)
        return describe(self, *arguments)

    monkeypatch.setattr(Describer, "__call__", slowly)
    assert verified(filled, query_photo) == scene(1)


def test_a_function_as_the_model(filled, folder, query_photo, tmp_path):
    assert filled.index(model=colours).model == "python:colours" and verified(filled, query_photo) == scene(1)
    [first] = filled.query_vector(colours(photo(2, 1)), k=1)
    assert first.path.name == "wall2-view1.jpg" and first.score > 0.999
    path = shutil.copytree(filled.status().collection, tmp_path / "copy.lode")
    filled.close()
    gc.collect()
    with (
        pytest.raises(NotFoundError, match="a Python function, colours"),
        Collection.open(path, model=lambda image: colours(image)[::-1]) as photos,
    ):
        photos.query(query_photo)
    with Collection.open(path, model=lambda image: list(3 * colours(image))) as photos:
        assert verified(photos, query_photo) == scene(1) and photos.index(model=colours).described == 0
    gc.collect()
    photo(1, 50).save(folder / "new.jpg")
    assert photolode("index", "--model", "none", "-c", path).returncode == 0


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda _: "text", "not str"),
        (np.asarray, "not the shape"),
        (lambda _: [1, np.nan], "NaN"),
        (lambda _: [0, 0], "zeros"),
        (lambda _: np.random.default_rng().normal(size=64), "each time"),
    ],
)
def test_a_function_that_gives_no_vector(filled, function, cause):
    with pytest.raises(InputError, match=cause):
        filled.index(model=function)
