"""A search is a list of stages over a snapshot that nothing changes."""

from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
from conftest import names, scene

from photolode.pipeline.search import ranking, stages
from photolode.pipeline.search.query import Query
from photolode.workflows import Collection


@pytest.fixture
def photos(indexed):
    with Collection.open(indexed) as collection:
        yield collection


def test_each_stage_adds_its_part_and_leaves_its_input(photos, query_photo):
    snapshot = photos._reader.snapshot()
    query = Query.of(snapshot, photos._reader.describe(query_photo), k=5)
    listed = stages.run([stages.shortlist], snapshot, query)
    matched = stages.verify(snapshot, query, listed)
    fused = stages.fuse(snapshot, query, matched)
    best = stages.keep_best(
        snapshot, query, stages.fuse(snapshot, query, stages.diffuse(snapshot, query, fused))
    )
    assert not listed.inliers.any() and matched.scores is None and fused.diffused is None
    assert set(matched.matches) == set(listed.rows) and (np.diff(best.scores) <= 0).all()
    found = photos._reader.photos(snapshot.ids[best.rows].tolist()).values()
    assert names(photo.paths[0] for photo in found) == scene(1)


def test_a_further_stage_is_one_more_entry(photos, query_photo, monkeypatch):
    def backwards(snapshot, query, found):
        return replace(found, rows=found.rows[::-1], scores=found.scores[::-1])

    hits = photos.query(query_photo, k=5)
    monkeypatch.setattr(ranking, "SEARCH", (*ranking.SEARCH, backwards))
    assert photos.query(query_photo, k=5) == hits[::-1]


def test_a_snapshot_cannot_be_changed(photos):
    snapshot = photos._reader.snapshot()
    for part, name in ((snapshot, "graph"), (snapshot.vectors, "live"), (snapshot.local, "weights")):
        with pytest.raises(FrozenInstanceError):
            setattr(part, name, None)
    with pytest.raises(ValueError, match="read-only"):
        snapshot.live[0] = False
