"""Turns, tiers and drafts, on a few photos under low limits."""

import shutil
from collections import Counter

import pytest
from conftest import VIEWS, scene, verified
from miniature import scaled_down
from sample import write_photos

from photolode.core import FormatError
from photolode.pipeline.build import builder, ingest, tiers, training, turns
from photolode.pipeline.storage import descriptions, drafts
from photolode.pipeline.storage.store import ARRAYS, CACHE, DRAFTS, Store, get_setting, live_files
from photolode.workflows import Collection

BATCH = 3


@pytest.fixture(autouse=True, scope="module")
def low_limits():
    with scaled_down(BATCH):
        yield


def files(photos, place=ARRAYS):
    with Store(photos.status().collection).transaction() as db:
        return live_files(db, place)


def checksums(photos):
    return sorted((stored.kind, stored.checksum) for stored in files(photos))


def stopping(at, times=1):
    seen = Counter()

    def progress(stage, done, total):
        seen[stage, done] += 1
        if seen[at] == times:
            raise KeyboardInterrupt

    return progress


@pytest.fixture(scope="module")
def unbroken(album, tmp_path_factory):
    with Collection.open(tmp_path_factory.mktemp("large") / "c.lode", create=True) as photos:
        photos.index(album, model="none")
        yield photos


@pytest.fixture
def work(monkeypatch):
    """How often each costly step is taken."""
    counts = Counter()

    def count(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: counts.update([name]) or real(*given))

    count(builder, "pairs_of"), count(training, "train_vocabulary"), count(ingest, "digest_of")
    return counts


def test_segments_lie_in_tiers_and_nothing_else_is_left(unbroken, query_photo):
    assert list(map(len, unbroken._reader.snapshot().segments)) == [12, 6, 2]
    assert verified(unbroken, query_photo) == scene(1) and not unbroken.verify().damaged
    home = unbroken.status().collection
    assert {home / stored.name for stored in files(unbroken)} == set(home.glob("*/*.bin"))
    with Store(home).transaction() as db:
        assert not get_setting(db, DRAFTS) and not db.table("hashed_files").count


@pytest.mark.parametrize("again", [None, {"words": 50}, {"model": "vlad"}], ids=str)
def test_the_cache_holds_one_turn_at_most(photos, album, again):
    def watch(stage, done, total):
        held.append(sum(len(stored.meta["photos"]) for stored in files(photos, CACHE)))
        assert len(list(home.glob("cache/*.bin"))) == len(files(photos, CACHE))

    held, home = [], photos.status().collection
    if again:
        photos.index(album, model="none")
    assert photos.index(album, **again or {"model": "none"}, progress=watch).described == sum(VIEWS)
    assert max(held) == descriptions.MOST_WAITING and not files(photos, CACHE)


@pytest.mark.parametrize(
    ("at", "times"),
    [(("Describing", 4), 1), (("Matching", 2), 1), (("Matching", 11), 2), (("Matching", 3), 4)],
)
def test_a_stopped_run_repeats_next_to_nothing(photos, album, unbroken, work, monkeypatch, at, times):
    monkeypatch.setattr(drafts, "CHECKPOINT_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        photos.index(album, model="none", progress=stopping(at, times))
    assert photos.status().photos == 0 and not files(photos)
    with Store(photos.status().collection).transaction() as db:
        described, hashed = db.table("photos").count, work["digest_of"]
    assert photos.index().described == sum(VIEWS) - described == work["digest_of"] - hashed
    assert work["train_vocabulary"] == 1 and work["pairs_of"] < sum(VIEWS) + BATCH
    assert checksums(photos) == checksums(unbroken)


@pytest.mark.parametrize("at", [("Training the vocabulary", 3), ("Merging", 5)])
def test_training_and_merging_go_on_where_they_were(photos, album, unbroken, monkeypatch, at):
    monkeypatch.setattr(drafts, "CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(tiers, "_SHOWN_BYTES", 0)
    with pytest.raises(KeyboardInterrupt):
        photos.index(album, model="none", progress=stopping(at))
    steps = []
    photos.index(progress=lambda stage, done, total: stage == at[0] and steps.append(done))
    assert steps[0] >= at[1] and checksums(photos) == checksums(unbroken)


def test_training_in_rounds_gives_the_words_of_one_go(photos, album, unbroken, monkeypatch):
    monkeypatch.setattr(training, "_IN_ROUNDS", ())
    photos.index(album, model="none")
    assert checksums(photos) == checksums(unbroken)


@pytest.mark.parametrize("harm", ["cache deleted", "segment cut", "photos deleted", "other words"])
def test_a_draft_that_no_longer_holds(photos, folder, query_photo, harm):
    with pytest.raises(KeyboardInterrupt):
        photos.index(folder, model="none", progress=stopping(("Describing", 15)))
    home, gone = photos.status().collection, scene(0, 2) if harm == "photos deleted" else set()
    if harm == "cache deleted":
        shutil.rmtree(home / CACHE)
    if harm == "segment cut":
        next(home.glob("arrays/segment-*")).write_bytes(b"")
    for name in gone:
        (folder / name).unlink()
    report = photos.index(words=70 if harm == "other words" else None)
    assert report.photos == sum(VIEWS) - len(gone) and (report.words == 70) == (harm == "other words")
    assert verified(photos, query_photo) == scene(1) and not photos.verify().damaged
    assert verified(photos, folder / "wall0-view3.jpg") == scene(0) - gone


def test_damage_in_a_large_draft_is_found_by_its_merge(photos, album, query_photo, monkeypatch):
    monkeypatch.setattr(drafts, "_CHECKED_BYTES", 0)
    with pytest.raises(KeyboardInterrupt):
        photos.index(album, model="none", progress=stopping(("Describing", 8)))
    [path] = photos.status().collection.glob("arrays/segment-*")
    data = bytearray(path.read_bytes())
    data[len(data) * 3 // 4] ^= 1
    path.write_bytes(data)
    with pytest.raises(FormatError, match="unfinished work, which `index` will redo"):
        photos.index()
    assert photos.index().photos == sum(VIEWS)
    assert verified(photos, query_photo) == scene(1) and not photos.verify().damaged


def test_a_stopped_addition_leaves_the_old_index_in_use(unbroken, tmp_path, query_photo):
    write_photos(tmp_path / "more", [4, 5], first_scene=10)
    with Collection.open(shutil.copytree(unbroken.status().collection, tmp_path / "c.lode")) as photos:
        with pytest.raises(KeyboardInterrupt):
            photos.index(tmp_path / "more", progress=stopping(("Describing", 8)))
        assert photos.query(query_photo) == unbroken.query(query_photo) and not photos.verify().damaged
        assert photos.index().described == 1
        assert verified(photos, tmp_path / "more/wall10-view0.jpg") == scene(10, 4)
        assert list(map(len, photos._reader.snapshot().segments)) == [26, 3]


def test_a_merge_waits_for_room_on_the_disk(photos, album, query_photo, monkeypatch):
    with monkeypatch.context() as full:
        full.setattr(tiers, "_ROOM", 1 << 60)
        photos.index(album, model="none")
    assert len(photos._reader.snapshot().segments) == 7 and verified(photos, query_photo) == scene(1)
    write_photos(folder := photos.status().collection.parent / "more", [1], first_scene=10)
    photos.index(folder)
    assert list(map(len, photos._reader.snapshot().segments)) == [20, 1]


def test_the_first_turn_samples_all_folders(monkeypatch):
    monkeypatch.setattr(descriptions, "MOST_WAITING", 160)
    paths = [f"{folder}/{n}.jpg" for folder in range(10) for n in range(160)]
    ordered = list(turns.sample_first(dict.fromkeys(paths)))
    assert sorted(ordered) == sorted(paths) and {path[0] for path in ordered[:160]} == set("0123456789")
