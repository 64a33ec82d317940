"""Indexing, querying and mining through `Collection`."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import VIEWS, names, scene, verified
from PIL import Image
from safetensors.numpy import load_file, save_file
from sample import photo, write_photos

from photolode.core import InputError, NotFoundError
from photolode.pipeline.build import builder
from photolode.pipeline.index import global_index, segment
from photolode.pipeline.index.local_index import LocalIndex
from photolode.pipeline.search import query, stages
from photolode.workflows import Collection


def assert_does_the_job(photos, query_photo):
    hits = photos.query(query_photo)
    assert names(hit.path for hit in hits[:5]) == names(hit.path for hit in hits if hit.verified) == scene(1)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert 0 < hits[-1].score <= hits[0].score <= 1
    assert [names(landmark.paths) for landmark in photos.mine()] == [scene(n) for n in range(4)]


def test_without_a_network(indexed, query_photo):
    with Collection.open(indexed) as photos:
        assert_does_the_job(photos, query_photo)
        assert len(photos.query(query_photo, k=2)) == 2
        landmarks = photos.mine(min_size=5)
        assert [len(found.paths) for found in landmarks] == [6, 5] and landmarks[0].iconic in landmarks[
            0
        ].paths


def test_the_whole_job_through_multi_lopq(photos, folder, tiny_model, query_photo, monkeypatch):
    # Enough plain colours for a real grid. They have no features, so only the global index can find them.
    colours = np.random.default_rng(0).integers(256, size=(280, 3)).tolist()
    for n, colour in enumerate(colours):
        Image.new("RGB", (32, 32), tuple(colour)).save(folder / f"z{n}.png")
    monkeypatch.setattr(stages, "SHORTLIST", 10)
    report = photos.index(folder, model=tiny_model, global_index="lopq")
    assert report.global_index == "PCA128,IMI2x1,LOPQ64x4" and report.local_share > 0.5

    assert names(hit.path for hit in photos.query(query_photo, k=5)) == scene(1)
    for n in range(20, 200, 20):
        assert photos.query(folder / f"z{n}.png", k=1)[0].path.name == f"z{n}.png"
    found = [names(landmark.paths) for landmark in photos.mine()]
    assert all(scene(n) in found for n in range(4))

    assert "LOPQ" in photos.index().global_index
    assert photos.index(global_index="auto").global_index == "scan"
    assert names(hit.path for hit in photos.query(query_photo, k=5)) == scene(1)


def test_a_growing_collection_moves_to_multi_lopq(photos, folder, tiny_model, monkeypatch):
    monkeypatch.setattr(global_index, "SCAN_UP_TO", sum(VIEWS))
    assert photos.index(folder, model=tiny_model).global_index == "scan"
    for number in (10, 11):
        [[path]] = write_photos(folder, [1], first_scene=number)
        assert "LOPQ" in photos.index().global_index
        snapshot = photos._reader.snapshot()
        assert snapshot.vectors.nearest(photos._reader.describe(path, None).vector, 1) == [
            len(snapshot.live) - 1
        ]


def test_several_segments_give_the_same_answers(photos, album, tiny_model, query_photo, monkeypatch):
    monkeypatch.setattr(segment, "MOST_PHOTOS", 4)
    photos.index(album, model=tiny_model)
    assert len(photos._reader.snapshot().segments) == 2  # of 16 and 4
    assert_does_the_job(photos, query_photo)


def test_a_photo_finds_itself_first_from_many_threads(indexed, album):
    paths = sorted(album.iterdir())
    with Collection.open(indexed) as photos, ThreadPoolExecutor(4) as pool:
        assert [hits[0].path for hits in pool.map(photos.query, paths)] == paths


def test_a_box_picks_one_thing(indexed, tmp_path):
    Image.fromarray(np.hstack([photo(0, 50), photo(2, 50)])).save(both := tmp_path / "both.png")
    with Collection.open(indexed) as photos:
        for box, number in [((0, 0, 400, 300), 0), ((400, 0, 800, 300), 2)]:
            assert names(hit.path for hit in photos.query(both, box=box) if hit.verified) == scene(number)


def test_a_turned_and_a_shrunk_query_and_an_absent_thing(indexed, tmp_path):
    cases = [
        (photo(2, 50).rotate(90, expand=True), scene(2)),
        (photo(2, 50).reduce(2), scene(2)),
        (photo(77, 0), set()),
    ]
    with Collection.open(indexed) as photos:
        for image, expected in cases:
            image.save(tmp_path / "query.png")
            assert names(hit.path for hit in photos.query(tmp_path / "query.png") if hit.verified) == expected


@pytest.mark.parametrize("global_index", [None, "scan", "lopq"])
@pytest.mark.parametrize("count", [0, 1, 5])
def test_tiny_collections(photos, tmp_path, tiny_model, query_photo, count, global_index):
    write_photos(tmp_path / "few", [count], first_scene=1)
    report = photos.index(
        tmp_path / "few", model=tiny_model if global_index else "none", global_index=global_index
    )
    assert report.photos == report.described == count
    assert [hit.verified for hit in photos.query(query_photo)] == [True] * count
    assert [len(landmark.paths) for landmark in photos.mine(min_size=1)] == [5] * (count == 5)


@pytest.mark.parametrize("with_network", [False, True])
def test_a_blank_photo(photos, tmp_path, album, tiny_model, query_photo, with_network):
    (tmp_path / "blank").mkdir()
    Image.new("RGB", (300, 200), "white").save(blank := tmp_path / "blank" / "blank.png")
    assert photos.index(blank.parent, model=tiny_model if with_network else "none").photos == 1
    assert photos.mine() == [] and not any(hit.verified for hit in photos.query(query_photo))
    photos.index(album)
    assert_does_the_job(photos, query_photo)
    assert [(hit.path, hit.inliers) for hit in photos.query(blank, k=1)] == [(blank, 0)] * with_network


def test_bad_files_are_skipped_with_their_reasons(photos, folder):
    (folder / "notes.txt").write_text("not a photo")
    (folder / "empty.jpg").touch()
    Image.new("RGB", (99, 99), "red").save(folder / "cut.png")
    os.truncate(folder / "cut.png", 45)
    shutil.copy(folder / "cut.png", folder / "cut copy.png")
    (folder / "dangling.jpg").symlink_to("nowhere")
    (folder / "loop").symlink_to(folder)
    (folder / "up").symlink_to("..")
    (folder.parent / "outside.txt").touch()
    (folder / ".DS_Store").write_text("hidden")
    os.mkfifo(folder / "pipe.jpg")
    for _ in range(2):
        report = photos.index(folder, model="none")
        assert report.photos == report.files == sum(VIEWS)
        assert {file.path.name: file.reason.split(":")[0] for file in report.skipped} == {
            "notes.txt": "not an image in a supported format",
            "empty.jpg": "empty file",
            "cut.png": "damaged image",
            "cut copy.png": "damaged image",
            "dangling.jpg": "no such file or directory",
            "pipe.jpg": "not a regular file",
        }
    photo(9, 0).save(folder / "empty.jpg")
    assert photos.index().photos == sum(VIEWS) + 1


def test_copies_and_odd_names_are_one_hit(photos, folder):
    original = folder / "wall4-view0.jpg"
    copies = [folder / os.fsdecode(b"caf\xe9.JPG"), folder / 'it\'s; a 100% "copy"\n']
    for copy in copies:
        shutil.copy(original, copy)
    report = photos.index(folder, model="none")
    assert (report.photos, report.described, report.files) == (sum(VIEWS), sum(VIEWS), sum(VIEWS) + 2)
    assert [hit.paths for hit in photos.query(original) if hit.verified] == [sorted([original, *copies])]


def test_a_collection_keeps_its_weights(photos, folder, tiny_model, tmp_path, query_photo):
    first = shutil.copytree(tiny_model, tmp_path / "first")
    photos.index(folder, model=first)
    other = shutil.copytree(tiny_model, tmp_path / "other")
    tensors = load_file(other / "model.safetensors")
    save_file({name: 2 * values for name, values in tensors.items()}, other / "model.safetensors")
    shutil.copytree(other, first, dirs_exist_ok=True)
    with pytest.raises(InputError, match="not those that this collection was made with"):
        photos.query(query_photo)
    assert photos.index(model=tiny_model).described == 0
    assert_does_the_job(photos, query_photo)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda c, q: c.index(q.parent / "nowhere"), NotFoundError, "nowhere does not exist"),
        (lambda c, q: c.index(""), NotFoundError, "does not exist"),
        (lambda c, q: c.index(q), NotFoundError, "is a file"),
        (lambda c, q: c.index(model="vgg"), InputError, "unknown model 'vgg'"),
        (lambda c, q: c.index(global_index="hnsw"), InputError, "one of auto, scan, lopq"),
        (lambda c, q: c.index(global_index="lopq"), InputError, "--model none makes none"),
        (lambda c, q: c.query(q.parent / "no.jpg"), NotFoundError, "no.jpg does not exist"),
        (lambda c, q: c.query("~no such user.jpg"), NotFoundError, "does not exist"),
        (lambda c, q: c.query(__file__), InputError, "cannot read the query photo .*not an image"),
        (lambda c, q: c.query(q, box=(0, 0, 9000, 10)), InputError, "outside the photo"),
        (lambda c, q: c.query(q, box=(50, 50, 10, 90)), InputError, "x1 < x2"),
        (lambda c, q: c.query(q, box=(0, 0, np.nan, 90)), InputError, "x1 < x2"),
        (lambda c, q: c.query_many([q, 3]), InputError, "expected a path, got int"),
        (lambda c, q: c.query(q, box=(1, 2, 3)), InputError, "four numbers"),
        (lambda c, q: c.query(q, k=0), InputError, "k must be"),
        (lambda c, q: c.mine(min_size=0), InputError, "min_size must be"),
    ],
)
def test_bad_input_loses_nothing(indexed, query_photo, call, error, message):
    with Collection.open(indexed) as photos:
        before = photos.status()
        with pytest.raises(error, match=message):
            call(photos, query_photo)
        assert photos.status() == before


def test_a_search_reads_no_more_entries_than_its_budget(photos, album, query_photo, monkeypatch):
    spent, score = [], LocalIndex.scores

    def counting(index, bag):
        spent.append(sum(np.diff(own.offsets)[np.isin(own.words, bag.words)].sum() for own in index.postings))
        return score(index, bag)

    monkeypatch.setattr(LocalIndex, "scores", counting)
    monkeypatch.setattr(query, "GRAPH_ENTRIES", 600)
    monkeypatch.setattr(builder, "ALWAYS_WEIGHED", 0)
    monkeypatch.setattr(segment, "MOST_PHOTOS", 2)  # so that the last segment extends the weights
    photos.index(album, model="none")
    assert 400 < max(spent) <= 600 and verified(photos, query_photo) == scene(1) and max(spent) > 2000
    assert [len(landmark.paths) for landmark in photos.mine()] == VIEWS[:4]
