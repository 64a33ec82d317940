"""What makes one landmark, and what makes two, on planted graphs and vectors."""

from types import SimpleNamespace

import numpy as np
import pytest
from conftest import names
from sample import photo
from street import tags

from photolode.core.types import silent
from photolode.pipeline.index.pairs import Pairs
from photolode.pipeline.mining.by_graph import find_landmarks
from photolode.pipeline.mining.whereabouts import Whereabouts

LUND, BERLIN = (55.6982, 13.1954), (52.5189, 13.4003)
A, B = list(range(20)), list(range(20, 40))


def mined(edges, n, vectors=None, where=()):
    """Edges are (a, b, inliers, evidence). With `vectors`, the collection is the default network's."""
    edges, has_network = np.array(edges), vectors is not None
    vectors = vectors if has_network else np.empty((n, 0), np.float32)
    snapshot = SimpleNamespace(
        pairs=Pairs.by_inliers(np.int32(edges[:, :2]), np.int32(edges[:, 2]), np.float32(edges[:, 3])),
        preset=SimpleNamespace(defers_features=False),
        local=SimpleNamespace(has_patches=True),
        vectors=SimpleNamespace(
            take=vectors.__getitem__,
            dimension=vectors.shape[1],
            embedder=SimpleNamespace(has_default_weights=has_network),
        ),
    )
    found = find_landmarks(snapshot, np.ones(n, bool), Whereabouts.of(np.arange(n), where), silent)[0]
    return [rows.tolist() for rows in found]


def groups(*arguments, **more):
    return sorted(map(sorted, mined(*arguments, **more)))


def clique(rows, inliers=80, evidence=0.9):
    return [(a, b, inliers, evidence) for a in rows for b in rows if a < b]


def alike(*shares):
    """Unit vectors. Each argument is (rows, the part of their cosines that they have in common)."""
    count = max(max(rows) for rows, _ in shares) + 1
    common = np.array([np.isin(np.arange(count), rows) * share**0.5 for rows, share in shares]).T
    return np.float32(np.c_[common, np.diag(np.sqrt(1 - np.square(common).sum(axis=1)))])


def neighbours(ours, theirs):
    return [(a, theirs[(3 * a + n) % len(theirs)], 4, 0.15) for a in ours for n in range(6)]


def test_one_photo_of_two_buildings_does_not_chain_them():
    bridge = [(0, b, 20, 0.6) for b in range(20, 24)]
    assert groups(clique(A) + clique(B) + bridge, 41) == [A, B]


def test_views_that_see_each_other_are_one_landmark():
    overlap = [(a, 20 + (a + n) % 20, 14, 0.4) for a in range(15) for n in range(3)]
    assert groups(clique(A) + clique(B) + overlap, 41) == [A + B]


def test_a_weak_match_is_adopted_and_a_mere_neighbour_is_not():
    agreed, unverified = [(40, b, 12, 0.4) for b in range(3)], [(41, b, 3, 0.4) for b in range(5, 8)]
    assert groups(clique(A) + clique(B) + agreed + unverified, 42) == [[*A, 40], B]


def test_the_iconic_photo_is_the_best_connected():
    assert mined([(3, other, 50, 0.8) for other in (0, 1, 2)], 4)[0][0] == 3


def test_another_side_joins_its_landmark_by_the_network_alone():
    side = [40, 41, 42]
    edges = clique(A) + clique(B) + clique(side) + neighbours(side, A)
    assert groups(edges, 43, alike((A + side, 0.55), (A, 0.15), (side, 0.2), (B, 0.7))) == [A + side, B]
    torn = alike((A + B + side, 0.5), (A, 0.2), (side, 0.2), (B, 0.2))
    assert groups(edges + neighbours(side, B), 43, torn) == [A, B, side]


def test_two_look_alikes_are_two():
    edges = clique(A) + clique(B) + neighbours(A, B) + [(0, 20, 16, 0.4)]
    assert groups(edges, 40, alike((A + B, 0.6), (A, 0.12), (B, 0.12))) == [A, B]


def test_what_is_all_but_the_same_to_the_network_needs_a_match():
    twin = [20, 21, 22]
    assert groups(clique(A) + clique(twin) + neighbours(twin, A), 23, alike((A + twin, 0.9))) == [A, twin]


def test_a_kind_of_thing_is_no_landmark():
    dogs = list(range(12))
    assert groups([*clique(dogs, 8, 0.4), (0, 1, 90, 0.9)], 12, alike((dogs, 0.75))) == [[0, 1]]


def test_many_of_a_kind_need_better_matches_than_a_few():
    chairs = list(range(30))
    assert groups([*clique(chairs, 16, 0.5), (0, 1, 90, 0.9)], 30, alike((chairs, 0.75))) == [[0, 1]]
    assert groups(clique(chairs[:5], 16, 0.5), 5, alike((chairs[:5], 0.75))) == [chairs[:5]]


def test_the_same_side_in_another_town_does_not_join():
    side = [20, 21, 22]
    where = [(n, None, *(BERLIN if n in side else LUND)) for n in A + side]
    edges, vectors = clique(A) + clique(side) + neighbours(side, A), alike((A + side, 0.6), (A, 0.1))
    assert groups(edges, 23, vectors) == [A + side]
    assert groups(edges, 23, vectors, where) == [A, side]


@pytest.mark.parametrize("unplaced", [0, 1])
def test_one_facade_in_two_towns_is_two_landmarks(photos, tmp_path, unplaced):
    (folder := tmp_path / "in").mkdir()
    for view, place in enumerate([LUND] * 4 + [BERLIN] * 3 + [None] * unplaced):
        photo(0, view).save(folder / f"{view}.jpg", exif=tags(place))
    photos.index(folder, model="none")
    found = [names(mark.paths) - {"7.jpg"} for mark in photos.mine()]
    assert sorted(map(sorted, found)) == [["0.jpg", "1.jpg", "2.jpg", "3.jpg"], ["4.jpg", "5.jpg", "6.jpg"]]


def test_one_stray_fix_does_not_leave_its_landmark():
    where = [(n, None, *(LUND if n else BERLIN)) for n in A]
    assert groups(clique(A), 20, where=where) == [A]


def test_the_same_spot_and_minute_speak_for_one_landmark():
    noon, later = "2020-05-01T12:00:00+02:00", "2020-06-01T12:00:00"
    where = Whereabouts.of(np.arange(4), [(0, noon, *LUND), (1, noon, *LUND), (2, later, 55.72, 13.2)])
    near, far, unknown = where.odds(np.arange(4), np.zeros(3, int), np.arange(1, 4))
    assert near > 1 and far < -1 and unknown == 0


def test_groups_by_vectors_are_divided_by_place():
    places = [LUND, BERLIN, LUND, BERLIN, (0.0, 0.0), (None, None)]
    where = Whereabouts.of(np.arange(6), [(n, None, *at) for n, at in enumerate(places)])
    assert [part.tolist() for part in where.divided(np.arange(6))] == [[0, 2, 4, 5], [1, 3]]
