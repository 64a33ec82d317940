"""Choosing, changing and sharing a collection's vocabulary, and mining without the graph."""

from types import SimpleNamespace

import numpy as np
import pytest
from conftest import VIEWS, names, photolode, photolode_json, scene, verified
from sample import write_photos

from photolode.core import InputError
from photolode.core.types import silent
from photolode.indexing import Vocabulary
from photolode.pipeline.build.settings import CLUSTERERS
from photolode.pipeline.mining import by_vectors
from photolode.pipeline.mining.whereabouts import Whereabouts


@pytest.mark.parametrize("method", [method for method in CLUSTERERS if method != "akm"])
def test_every_method_is_a_working_vocabulary(photos, tmp_path, query_photo, method):
    write_photos(tmp_path / "few", [3, 3])
    default = photos.index(tmp_path / "few", model="none", words=150)
    before = photos._reader.snapshot().local.vocabulary.centers
    report = photos.index(vocabulary=method.upper())
    assert (default.vocabulary, default.words, report.vocabulary, report.described) == ("akm", 150, method, 0)
    assert report.words >= 30
    same = np.array_equal(before, photos._reader.snapshot().local.vocabulary.centers)
    assert same == (method == "kmeans")  # with so few words, akm is exact too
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
        ({"vocabulary": "magic"}, "unknown vocabulary 'magic'; choose kmeans, akm"),
        ({"vocabulary": tmp_path / "small.bin"}, "SIFT needs 128"),
        ({"words": 0}, "words must be"),
        ({"words": 10**8}, "at most 1,048,576 words"),
    ]:
        with pytest.raises(InputError, match=message):
            photos.index(album, model="none", **options)
    with pytest.raises(InputError, match="no vocabulary yet"):
        photos.export_vocabulary(tmp_path / "words.bin")


def mined_from(vectors):
    vectors = np.float32(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    snapshot = SimpleNamespace(
        live=np.ones(len(vectors), bool),
        vectors=SimpleNamespace(take=vectors.__getitem__, dimension=vectors.shape[1]),
        encoding=SimpleNamespace(aggregator=None),
    )
    nowhere = Whereabouts.of(np.arange(len(vectors)), [])
    return sorted(by_vectors.find_landmarks(snapshot, snapshot.live, nowhere, silent)[0], key=min)


@pytest.mark.parametrize(
    "sizes", [[1], [1, 1], [10], [300], [4, 4, 4], [5, 5, 1], [150, 80, 40, 30] + [1] * 50]
)
def test_iq_means_finds_planted_groups_from_vectors_alone(sizes):
    rng = np.random.default_rng(0)
    truth = np.arange(len(sizes)).repeat(sizes)
    vectors = 2 * rng.normal(size=(len(sizes), 384))[truth] + rng.normal(size=(len(truth), 384))
    found = mined_from(vectors)
    assert [set(truth[rows]) for rows in found] == [{n} for n, size in enumerate(sizes) if size > 1]
    assert sum(map(len, found)) >= 0.9 * sum(size for size in sizes if size > 1)


@pytest.mark.parametrize("most_linked", [8192, 100])
def test_iq_means_tells_groups_of_one_kind_apart(monkeypatch, most_linked):
    monkeypatch.setattr(by_vectors, "_MOST_LINKED", most_linked)
    rng, truth = np.random.default_rng(0), np.arange(600).repeat([10] * 200 + [1] * 400)
    kinds, things = rng.normal(size=(10, 384)), rng.normal(size=(600, 384))
    found = mined_from(0.9 * kinds[truth % 10] + things[truth] + 0.6 * rng.normal(size=(len(truth), 384)))
    assert all(len(set(truth[rows])) == 1 for rows in found)
    assert sum(map(len, found)) >= 1800 and len(found) <= 220


@pytest.mark.parametrize(("landmarks", "shots"), [(2, 9), (10, 12)])
def test_iq_means_keeps_a_landmarks_bursts_together(landmarks, shots):
    rng, bursts = np.random.default_rng(0), np.arange(3 * landmarks).repeat(shots)
    things, views = rng.normal(size=(landmarks, 384)), rng.normal(size=(3 * landmarks, 384))
    found = mined_from(things[bursts // 3] + 0.4 * views[bursts] + 0.1 * rng.normal(size=(len(bursts), 384)))
    assert [sorted(rows) for rows in found] == np.arange(len(bursts)).reshape(landmarks, -1).tolist()


def test_mining_a_collection_by_iq_means(photos, tmp_path, tiny_model):
    write_photos(tmp_path / "few", [4])
    photos.index(tmp_path / "few", model=tiny_model)
    [by_graph], [clustered] = photos.mine(), photos.mine(method="iqmeans")
    assert clustered.id == by_graph.id and names(clustered.paths) == scene(0, 4)


def test_iq_means_needs_global_vectors(indexed):
    assert "--model none" in photolode("mine", "--method", "iqmeans", "-c", indexed).stderr
