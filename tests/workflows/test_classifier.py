"""`photolode classify` and `Classifier`, on class folders as people keep them."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from conftest import photolode
from PIL import Image
from sample import photo

from photolode.core.errors import FormatError, PhotolodeError
from photolode.pipeline.classify import classes, learners
from photolode.workflows.classifier import Classifier
from photolode.workflows.cli.classify import classify

ODD = "=Café [1] \x1b[31m\n"


def run(*arguments):
    return CliRunner().invoke(
        classify, list(map(str, arguments)), standalone_mode=False, catch_exceptions=False
    )


def put(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Three classes in `buildings`, amid clutter, and photos to label in `new`. Not to be changed."""
    home = tmp_path_factory.mktemp("classify")
    for scene, (name, below) in enumerate([("mill", ""), (ODD, ""), ("tower", "2019/May")]):
        for view in range(2):
            put(home / "buildings" / name / below / f"{view}.jpg", photo(scene, view))
        put(home / "new" / f"{scene}.jpg", photo(scene, 9))
    for path in (
        "buildings/mill/blank.png",
        "buildings/loose.png",
        "buildings/.hidden/a.png",
        "new/blank.png",
    ):
        put(home / path, Image.new("RGB", (90, 60), "teal"))
    (home / "buildings/empty").mkdir()
    for folder in ("buildings/mill", "new"):
        (home / folder / "notes.jpg").write_text("no photo")
    os.mkfifo(home / "new/pipe")
    return home


@pytest.mark.parametrize("method", ["local-nbnn", "nbnn"])
def test_it_labels_new_photos_and_says_what_it_could_not_use(home, method, tmp_path):
    saved = tmp_path / "saved"
    answer = json.loads(
        run(home / "buildings", home / "new", "--method", method, "--save", saved, "--json").stdout
    )
    assert answer["method"] == method and answer["classes"] == {ODD: 2, "mill": 2, "tower": 2}
    assert {Path(file["path"]).name: file["reason"] for file in answer["skipped"]} == {
        "empty": "no usable photo, so this is no class",
        "loose.png": "not in a class folder",
        "blank.png": "no features: it is too plain or too small",
        "notes.jpg": "not an image in a supported format",
    }
    found = answer["predictions"]
    assert [own["label"] for own in found] == ["mill", ODD, "tower", None, None, None]
    assert all(own["margin"] > 0 and own["runner_up"] != own["label"] for own in found[:3])
    assert [own["error"][:11] for own in found[3:]] == ["no features", "not an imag", "not a regul"]
    assert json.loads(run(saved, home / "new", "--json").stdout) == answer | {"skipped": []}


def stripes(across, seed):
    rng, side = np.random.default_rng(seed), 24 + seed % 9
    wave = 128 + 60 * np.sin(np.arange(side) * rng.uniform(0.6, 1.2) + rng.uniform(0, 6))
    pixels = (wave if across else wave[:, None]) + rng.normal(0, 12, (side, side))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize("method", ["kmeans", "pq", "ckmeans"])
def test_codebooks_tell_textures_apart_without_the_training_photos(method, home, tmp_path):
    for seed in range(12):
        folder = "new" if seed >= 6 else f"classes/{'uv'[seed % 2]}"
        put(tmp_path / folder / f"{seed:02}.png", stripes(seed % 2, seed))
    learnt = Classifier(method).fit(tmp_path / "classes")
    learnt.save(tmp_path / "saved")
    shutil.rmtree(tmp_path / "classes")
    found = Classifier.load(tmp_path / "saved").predict([tmp_path / "new", home / "new/blank.png"])
    assert [own.label for own in found] == [*"uvuvuv", None] and "no features" in found[-1].error
    assert found[:-1] == learnt.predict(tmp_path / "new")
    assert learnt._learner.features.codebook == method


def test_the_tables_keep_names_as_text(home):
    tables = run(str(home / "buildings"), str(home / "new")).stdout
    assert re.search(r"tower +.*2\.jpg", tables) and "not learnt from" in tables
    assert r"=Café [1] \x1b[31m\n" in tables


def test_mistakes_are_named_before_any_work(home, tmp_path, monkeypatch):
    buildings, image, taken = home / "buildings", home / "new/0.jpg", tmp_path / "taken"
    taken.write_text("mine")
    monkeypatch.setattr(learners, "learner_of", None)
    for arguments, message in [
        ((tmp_path / "none", image), "none does not exist"),
        ((buildings, tmp_path / "typo.jpg"), "typo.jpg does not exist"),
        ((buildings / "tower", image), "at least two classes, and holds only '2019'"),
        ((buildings, "--save", taken), "taken exists"),
        ((buildings, taken, "--save", taken, "--overwrite"), "one of the photos to label"),
        ((image, image), "not a Photolode file"),
    ]:
        with pytest.raises(PhotolodeError, match=message):
            run(*arguments)
    assert taken.read_text() == "mine"
    for limit, message in [("MAX_FILES", "limit of 3 files"), ("MAX_CLASSES", "4 class folders")]:
        monkeypatch.setattr(classes, limit, 3)
        with pytest.raises(PhotolodeError, match=message):
            run(buildings, image)


def test_it_needs_two_classes_with_a_usable_photo(home, tmp_path):
    for name, source in (("a", "0.jpg"), ("b", "blank.png")):
        (tmp_path / name).mkdir()
        shutil.copy(home / "new" / source, tmp_path / name)
    with pytest.raises(PhotolodeError, match=r"b has none \(blank.png: no features"):
        Classifier().fit(tmp_path)


def test_many_photos_share_the_descriptors_and_a_saved_file_is_checked(home, tmp_path, monkeypatch):
    monkeypatch.setattr(learners, "_MOST_DESCRIPTORS", 800)
    Classifier().fit(home / "buildings").save(saved := tmp_path / "saved")
    assert len(Classifier.load(saved)._learner.model._indexes[0]) == 600  # of 8 files, 6 are usable
    with pytest.raises(PhotolodeError, match="learnt by local-nbnn"):
        run(saved, home / "new", "--method", "pq")
    done = photolode("classify", saved, home / "new/notes.jpg")
    assert done.returncode == 1 and re.fullmatch("Error: no photo could be labelled.*\n", done.stderr)
    (cut := tmp_path / "cut").write_bytes(saved.read_bytes()[:-100])
    with pytest.raises(FormatError, match="cut is damaged"):
        Classifier.load(cut)
