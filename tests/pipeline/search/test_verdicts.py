"""What is verified, for hits that match by their features, by their patches or through others."""

import shutil

import numpy as np
import pages
import pytest
from conftest import names, scene
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from sample import photo, wall, write_photos

from photolode.pipeline.index.links import Links
from photolode.pipeline.index.vector_set import VectorSet
from photolode.pipeline.mining.merging import MERGING_CLUES
from photolode.pipeline.mining.sighting import SIGHTING_CLUES
from photolode.pipeline.search import chains, judging, verdict
from photolode.pipeline.search.clues import CLUES
from photolode.pipeline.search.judging import HIT_CLUES
from photolode.workflows import Collection

SIGNS = dict.fromkeys((verdict.FEATURES, verdict.VECTORS, verdict.PATCHES), CLUES) | {
    name + ending: signs
    for name, signs in (
        (verdict.HIT, HIT_CLUES),
        (verdict.MERGING, MERGING_CLUES),
        (verdict.SIGHTING, SIGHTING_CLUES),
    )
    for ending in ("", verdict.TWIN)
}
LEFT, RIGHT, WHOLE = (0, 0, 0.4, 1), (0.6, 0, 1, 1), (0, 0, 1, 1)


@pytest.mark.parametrize("name", SIGNS)
def test_more_of_what_speaks_for_a_thing_never_lowers_its_odds(name):
    judge, signs = verdict.judges()[name], np.array(list(SIGNS[name].values()))
    clues = np.random.default_rng(0).uniform(judge.lowest, judge.highest, (200, len(signs)))
    steps = np.diag(signs * 0.3)
    gains = np.array([judge(clues + step) - judge(clues) for step in steps])
    assert gains.min() > -1e-3 and gains.max() > 0.1


def followed(edges, own_odds):
    """Edges are (a, b, the part of both that they share). The query is the left part of photo 0."""
    rows, boxes = np.int32([edge[:2] for edge in edges]), np.float32([edge[2] for edge in edges])
    same = np.tile(np.eye(2, 3, dtype=np.float32), (len(edges), 1, 1))
    links = Links(rows, np.full(len(edges), 5, np.float32), boxes, same).both_ways()
    count = len(own_odds)
    return chains.follow(
        links, np.array(own_odds, float), np.tile(LEFT, (count, 1)), np.tile(np.eye(2, 3), (count, 1, 1))
    )


def test_a_chain_runs_only_through_the_part_that_the_query_shows():
    found = followed([(0, 1, LEFT), (2, 1, WHOLE), (0, 3, RIGHT), (3, 4, WHOLE)], [6, -4, -4, -4, -4])
    assert found.hops[1:].tolist() == [1, 2, 0, 0]
    np.testing.assert_allclose(found.boxes[2], LEFT, atol=1e-6)


def test_a_doubtful_hit_starts_no_chain():
    assert not followed([(0, 1, LEFT)], [0.5, -4]).hops.any()


@pytest.mark.parametrize(
    ("inliers", "own_odds", "is_followed"),
    [([20, 0, 0], [4.7, 0, 0], False), ([20, 0, 0], [6, 0, 0], True), ([20, 20, 20], [3, 3, 3], True)],
)
def test_a_link_is_followed_from_a_thing_beyond_doubt_or_from_several_views(inliers, own_odds, is_followed):
    odds = np.array([*own_odds, -3], float)
    grounds = judging._grounds(np.array([*inliers, 3]), odds, followed([(0, 3, LEFT)], odds))
    assert grounds.is_borne_out[[0, 3]].tolist() == [True, is_followed]


def test_a_tie_is_the_weakest_link_of_the_best_way():
    rows, odds = np.int32([[0, 1], [1, 2], [0, 2], [3, 4], [2, -1]]), np.float32([6, 4, 2, 7, 7])
    links = Links(rows, odds, np.float32([WHOLE] * 5), np.float32([np.eye(2, 3)] * 5)).both_ways()
    assert chains.ties(links, 0, 5)[1:].tolist() == [6, 4, 0, 0]


def test_a_link_is_carried_back_through_its_map():
    forth = np.float32([[[0, -2, 1], [2, 0, 0.1]]])
    links = Links(np.int32([[3, 1]]), np.float32([4]), np.float32([[0, 0, 0.2, 0.4]]), forth).both_ways()
    assert links.rows.tolist() == [[3, 1], [1, 3]]
    np.testing.assert_allclose(links.maps[1] @ np.r_[forth[0], [[0, 0, 1]]], np.eye(2, 3), atol=1e-6)
    np.testing.assert_allclose(links.boxes[1], [0.2, 0.1, 1, 0.5], atol=1e-6)


def test_verified_is_a_confidence_of_nine_tenths(indexed, query_photo):
    with Collection.open(indexed) as photos:
        hits = photos.query(query_photo, k=20)
    assert names(hit.path for hit in hits if hit.confidence >= 0.9) == scene(1)
    assert all(
        hit.verified == (hit.confidence >= 0.9) == bool(hit.verified_by) == bool(hit.region) for hit in hits
    )
    assert len(hits) > 5 and max(hit.confidence for hit in hits if not hit.verified) < 0.5


def test_a_far_view_is_verified_through_the_nearer_ones(photos, tmp_path):
    """Each photo is a step further back, and the last are too coarse to share a feature with the query."""
    whole, folder = wall(40), tmp_path / "in"
    write_photos(folder, [1, 1, 1])
    sides = np.geomspace(170, 800, 10).round().astype(int).tolist()
    for n, side in enumerate([150, *sides]):
        part = whole.crop((400 - side // 2,) * 2 + (400 + side // 2,) * 2)
        part = part.resize((110, 110), Image.Resampling.LANCZOS).resize((330, 330), Image.Resampling.BICUBIC)
        part.save(folder / f"step{n}.png" if n else tmp_path / "query.png")
    photos.index(folder, model="none")
    hits = {hit.path.name: hit for hit in photos.query(tmp_path / "query.png", k=20) if hit.verified}
    chained = [
        n for n in range(1, 11) if f"step{n}.png" in hits and hits[f"step{n}.png"].verified_by == "chain"
    ]
    assert chained and hits["step1.png"].verified_by == "features" and all("step" in name for name in hits)
    for n in chained:
        half = 165 * 150 / sides[n - 1]
        np.testing.assert_allclose(
            hits[f"step{n}.png"].outline[::2], [[165 - half] * 2, [165 + half] * 2], atol=15
        )


@pytest.fixture(scope="module")
def desk(default_model, tmp_path_factory):
    """Under the real network: two walls, and three documents in each of five looks."""
    write_photos(folder := tmp_path_factory.mktemp("desk") / "in", [3, 3])
    for look in range(5):
        for text in range(3):
            pages.document(look, text).save(folder / f"page{look}-{text}.png")
    with Collection.open(folder.parent / "desk.lode", create=True) as photos:
        photos.index(folder)
        yield photos


def test_documents_are_no_landmarks(desk):
    assert sorted(sorted(names(mark.paths)) for mark in desk.mine(2)) == [
        sorted(scene(n, 3)) for n in range(2)
    ]


def test_a_name_outlasts_a_mining_that_no_longer_finds_its_landmark(desk, tmp_path, monkeypatch):
    with Collection.open(shutil.copytree(desk.status().collection, tmp_path / "copy.lode")) as photos:
        mark = photos.mine()[0]
        photos.name_landmark(mark.id, "Kept")
        monkeypatch.setattr(VectorSet, "documents", lambda self: self.live)
        assert [(own.name, names(own.paths)) for own in photos.mine()] == [("Kept", names(mark.paths))]


def test_a_page_verifies_itself_and_not_its_like(desk, tmp_path):
    pages.document(0, 1).save(tmp_path / "same.jpg", quality=60)
    pages.document(0, 9).save(tmp_path / "other.png")
    assert [hit.path.name for hit in desk.query(tmp_path / "same.jpg") if hit.verified] == ["page0-1.png"]
    assert not any(hit.verified for hit in desk.query(tmp_path / "other.png"))


def lettered(picture, text, at):
    font = ImageFont.load_default(44)
    ImageDraw.Draw(picture).text(at, text, "white", font, stroke_width=2, stroke_fill="black")
    return picture


def test_a_mark_that_one_photo_bears_verifies_nothing(default_model, photos, tmp_path, monkeypatch):
    write_photos(folder := tmp_path / "in", [2, 2])
    mark = "Quick Brown Fox Pictures 2024"
    lettered(photo(5, 0).resize((800, 600)), mark, (20, 520)).save(folder / "marked.png")
    speckle = np.random.default_rng(0).integers(0, 255, (45, 60, 3), np.uint8)
    lettered(Image.fromarray(speckle).resize((800, 600)), mark, (90, 40)).save(
        query := tmp_path / "query.png"
    )
    photos.index(folder)
    assert max(hit.confidence for hit in photos.query(query)) < 0.1
    monkeypatch.setattr(verdict, "_PASTED", 1)
    assert max(hit.confidence for hit in photos.query(query)) > 0.5


def test_a_caption_does_not_verify_a_page_in_the_same_type(default_model, photos, tmp_path):
    write_photos(folder := tmp_path / "in", [2, 2])
    page, shot = pages.document(0, 0).convert("RGB"), photo(1, 0).resize((800, 600))
    strip = page.crop((0, 0, page.width, page.height // 6))
    shot.paste(strip.resize((400, 400 * strip.height // strip.width)).rotate(3), (200, 480))
    page.save(folder / "page.png")
    shot.save(tmp_path / "query.png")
    photos.index(folder)
    hits = {hit.path.name: hit for hit in photos.query(tmp_path / "query.png")}
    assert hits["page.png"].inliers >= 20
    assert {name for name, hit in hits.items() if hit.verified} == scene(1, 2)


def test_a_patch_of_sky_tells_less_than_one_of_a_wall(desk, tmp_path):
    picture = photo(1, 0).resize((448, 448))
    picture.paste(Image.linear_gradient("L").resize((448, 224)).point(lambda value: 190 + value // 5))
    picture.save(tmp_path / "skyline.png")
    patches = desk._reader.describe(tmp_path / "skyline.png", None).patches
    sky, below = verdict.telling(desk._reader.snapshot(), patches).reshape(2, -1).mean(axis=1)
    assert sky < 0.7 * below


def test_patches_find_a_wall_whose_features_are_gone(desk, tmp_path):
    photo(1, 0).filter(ImageFilter.GaussianBlur(2)).point(lambda value: 20 + value // 14).save(
        tmp_path / "dim.png"
    )
    best = desk.query(tmp_path / "dim.png")[0]
    assert best.inliers < 9 and best.path.name in scene(1, 3)
