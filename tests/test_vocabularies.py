"""Choosing, changing and sharing a collection's vocabulary, and mining without the graph."""

import numpy as np
import pytest
from conftest import VIEWS, names, photolode, photolode_json, scene, verified
from sample import write_photos

from photolode.core import InputError
from photolode.indexing import Vocabulary
from photolode.pipeline.corpus import Corpus
from photolode.pipeline.options import VOCABULARIES


@pytest.mark.parametrize("method", VOCABULARIES[1:])
def test_every_method_is_a_working_vocabulary(photos, tmp_path, query_photo, method):
    write_photos(tmp_path / "few", [3, 3])
    default = photos.index(tmp_path / "few", model="none", words=150)
    before = photos._corpus().vocabulary.centers
    report = photos.index(vocabulary=method.upper())
    assert (default.vocabulary, default.words, report.vocabulary, report.described) == ("akm", 150, method, 0)
    same = np.array_equal(before, photos._corpus().vocabulary.centers)
    assert same == (method in ("kmeans", "rakm"))  # with so few words, those three are exact
    assert verified(photos, query_photo) == scene(1, 3) and photos.index().vocabulary == method


def test_words_are_remembered_and_wait_for_enough_photos(photos, tmp_path, album):
    write_photos(tmp_path / "one", [1], first_scene=9)
    assert photos.index(tmp_path / "one", model="none", words=3000).words <= 500
    assert photos.index(album).words == 3000
    assert photos.index(words="auto").words < 3000


def test_a_vocabulary_goes_to_another_collection(indexed, tmp_path, album, query_photo):
    here, given = {"cwd": tmp_path}, tmp_path / "words.bin"
    assert photolode("export", "vocabulary", given, "-c", indexed).returncode == 0
    assert "--overwrite" in photolode("export", "vocabulary", given, "-c", indexed).stderr
    write_photos(tmp_path / "few", [2], first_scene=9)
    report = photolode_json(
        "index", "few", "-c", "c.lode", "--model", "none", "--vocabulary", "words.bin", **here
    )
    assert (report["vocabulary"], report["words"]) == (str(given), len(Vocabulary.load(given)))
    given.unlink()
    grown = photolode_json("index", album, "-c", "c.lode", **here)
    assert (grown["words"], grown["photos"]) == (report["words"], sum(VIEWS) + 2)
    assert names(
        hit["path"] for hit in photolode_json("query", query_photo, "-k", 5, "-c", "c.lode", **here)
    ) == scene(1)
    assert "has its own size" in photolode("index", "--words", "500", "-c", "c.lode", **here).stderr
    assert (
        photolode_json("index", "--vocabulary", "hkm", "--words", "1,000", "-c", "c.lode", **here)["words"]
        == 1000
    )


def test_wrong_choices(photos, album, tmp_path):
    Vocabulary(np.eye(5)).save(tmp_path / "small.bin")
    for options, message in [
        ({"vocabulary": "magic"}, "unknown vocabulary 'magic'; choose akm"),
        ({"vocabulary": tmp_path / "small.bin"}, "SIFT needs 128"),
        ({"words": 0}, "words must be"),
        ({"words": 10**8}, "at most 1,048,576 words"),
    ]:
        with pytest.raises(InputError, match=message):
            photos.index(album, model="none", **options)
    with pytest.raises(InputError, match="no vocabulary yet"):
        photos.export_vocabulary(tmp_path / "words.bin")


def test_mining_by_iq_means_reads_no_graph(photos, tmp_path, tiny_model, monkeypatch):
    write_photos(tmp_path / "many", [10] * 6)
    photos.index(tmp_path / "many", model=tiny_model, words=100)
    photos._corpus().graph = None
    monkeypatch.delattr(Corpus, "pairs")
    landmarks = photos.mine(method="iqmeans")
    scenes = [[path.name.split("-")[0] for path in landmark.paths] for landmark in landmarks]
    pure = sum(max(map(found.count, found)) for found in scenes)
    assert pure >= 30 and pure >= 0.7 * sum(map(len, scenes)) and 3 <= len(landmarks) <= 20
    assert photos.mine(method="iqmeans") == landmarks


@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_mining_a_few_photos_by_iq_means(photos, tmp_path, tiny_model, count):
    write_photos(tmp_path / "few", [count])
    photos.index(tmp_path / "few", model=tiny_model)
    assert bool(photos.mine(2, method="iqmeans")) == (count > 1)


def test_iq_means_needs_global_vectors(indexed):
    assert "--model none" in photolode("mine", "--method", "iqmeans", "-c", indexed).stderr
