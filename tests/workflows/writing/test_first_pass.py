"""A large first run makes all photos searchable in the quality fast, before it describes them in full."""

import shutil

import pytest
from conftest import VIEWS, names, photolode, scene, verified
from miniature import scaled_down
from playwright.sync_api import expect
from sample import photo
from serving import serving
from serving_here import serving_here

from photolode.core import PhotolodeError
from photolode.pipeline.storage.store import ARRAYS, Store, live_files
from photolode.workflows import Collection
from photolode.workflows.choices import DETAILING
from photolode.workflows.explorer import Explorer
from photolode.workflows.writing import first_pass, rounds

PHOTOS = sum(VIEWS)


@pytest.fixture(autouse=True)
def low_limits():
    with scaled_down(4):
        yield


def at(step, act):
    return lambda stage, done, total: (stage, done) == step and act()


def stop():
    raise KeyboardInterrupt


def state(photos):
    status = photos.status()
    return status.photos, status.quality, status.first_pass, status.changed_photos


def checksums(photos):
    with Store(photos.status().collection).transaction() as db:
        return sorted(stored.checksum for stored in live_files(db, ARRAYS))


@pytest.fixture
def halfway(photos, folder, tiny_model):
    with pytest.raises(KeyboardInterrupt):
        photos.index(folder, model=tiny_model, words=300, progress=at((DETAILING, 11), stop))
    return photos


def test_it_ends_with_the_index_of_a_single_pass(photos, album, tiny_model, tmp_path, monkeypatch):
    seen = []
    report = photos.index(
        album, model=tiny_model, progress=at((DETAILING, 1), lambda: seen.append(state(photos)[:3]))
    )
    assert seen == [(PHOTOS, "fast", True)] and state(photos) == (PHOTOS, "standard", False, 0)
    assert (report.described, report.added, report.changing_to) == (PHOTOS, PHOTOS, None)
    assert len(list(report.collection.glob("cache/thumbnails/*/*"))) == PHOTOS and not photos.verify().damaged
    monkeypatch.setattr(first_pass, "LEAST_FILES", PHOTOS + 1)
    with Collection.open(tmp_path / "single.lode", create=True) as single:
        single.index(album, model=tiny_model, progress=at((DETAILING, 1), pytest.fail))
        assert checksums(single) == checksums(photos)


def test_meanwhile_it_searches_but_has_no_landmarks(halfway, folder, query_photo):
    assert state(halfway) == (PHOTOS, "fast", True, 11)
    with pytest.warns(match="has not ended"):
        assert verified(halfway, query_photo) == scene(1)
    with pytest.warns(match="has not ended"):
        assert halfway.duplicates() == []
    with pytest.raises(PhotolodeError, match="comes with the second pass"):
        halfway.export_vocabulary(folder.parent / "words")
    for needs_landmarks in (halfway.mine, lambda: halfway.identify(query_photo)):
        with pytest.raises(PhotolodeError, match="landmarks wait for the second pass"):
            needs_landmarks()
    said = photolode("status", "-c", home := halfway.status().collection).stdout
    assert "fast, as a first pass" in said and f"quality standard; 11 of {PHOTOS} photos so far" in said
    with serving_here(home) as server:
        assert server.get("/activity")["first_pass"] == {"photos": PHOTOS, "detailed": 11}
    photo(1, 50).save(folder / "new.jpg")
    assert list(home.glob("cache/features/*/*"))
    report = halfway.index()
    assert not (home / "cache" / "features").exists()
    assert (report.described, report.words, report.first_pass) == (PHOTOS + 1 - 11, 300, False)
    assert scene(1) | {"new.jpg"} in [names(landmark.paths) for landmark in halfway.mine()]


def test_a_stop_in_the_first_pass_keeps_the_choices(photos, album, tiny_model):
    with pytest.raises(KeyboardInterrupt):
        photos.index(album, model=tiny_model, scoring="he", progress=at(("Describing", 11), stop))
    report = photos.index(words=200)
    assert (report.photos, report.quality, report.scoring, report.words) == (PHOTOS, "standard", "he", 200)


def test_the_first_pass_can_be_kept(halfway):
    assert halfway.index(quality="fast").described == 0 and state(halfway) == (PHOTOS, "fast", False, 0)
    home = halfway.status().collection
    with Store(home).transaction() as db:
        assert set(home.glob("*/*.bin")) == {home / stored.name for stored in live_files(db)}
    assert halfway.mine(2)


def test_files_that_change_between_the_passes_hold_nothing_up(photos, folder, tiny_model, query_photo):
    def change():
        (folder / "wall5-view0.jpg").write_bytes(b"\xff\xd8\xff")
        (folder / "wall4-view0.jpg").unlink()
        photo(1, 50).save(folder / "wall3-view2.jpg")

    report = photos.index(folder, model=tiny_model, progress=at(("Describing", PHOTOS), change))
    assert state(photos) == (PHOTOS - 2, "standard", False, 0) and not photos.verify().damaged
    assert names(file.path for file in report.skipped) == {"wall5-view0.jpg"}
    assert verified(photos, query_photo) == scene(1) | {"wall3-view2.jpg"}


def test_it_waits_for_an_offline_folder(halfway, folder, tmp_path):
    away = folder.rename(tmp_path / "away")
    with (
        pytest.warns(match="missing or empty"),
        pytest.warns(match="stays in the quality fast until 9 more files can be read; bring .* back"),
    ):
        halfway.index()
    assert state(halfway) == (PHOTOS, "fast", True, 11)
    shutil.move(away, folder)
    assert halfway.index().described == 9 and state(halfway) == (PHOTOS, "standard", False, 0)


def test_a_folder_that_is_gone_for_good_is_given_up_as_advised(photos, folder, tiny_model, tmp_path):
    (usb := tmp_path / "usb").mkdir()
    photo(7, 0).save(usb / "one.jpg")
    unplug = at(("Describing", PHOTOS + 1), lambda: usb.exists() and usb.rename(tmp_path / "away"))
    with pytest.warns(match="1 more file can be read; bring .*usb back, or .*prune --forget"):
        photos.index([folder, usb], model=tiny_model, progress=unplug)
    photos.prune(forget=usb)
    assert photos.index().described == 0 and state(photos) == (PHOTOS, "standard", False, 0)


def test_it_waits_for_photos_that_have_gone_to_the_cloud(halfway, folder, tmp_path):
    shutil.copytree(folder, tmp_path / "cloud")
    for path in list(folder.glob("*.jpg")):
        path.unlink()
        path.with_name(f".{path.name}.icloud").write_bytes(b"bplist00")
    with pytest.warns(match="until 9 more files can be read; .*jpg is only in the cloud"):
        assert halfway.index().removed == 0
    assert state(halfway) == (PHOTOS, "fast", True, 11)
    shutil.rmtree(folder)
    shutil.move(tmp_path / "cloud", folder)
    assert halfway.index().described == 9 and state(halfway) == (PHOTOS, "standard", False, 0)


def test_the_web_app_says_that_it_has_not_ended_and_mines_nothing(halfway, visit):
    with serving("-c", halfway.status().collection, "--no-follow") as server:
        for path in ("/search?photo=1", "/duplicates", "/landmarks"):
            expect(main := visit(server, path).locator("main")).to_contain_text(
                "first indexing has not ended"
            )
            if path == "/landmarks":
                expect(main).to_contain_text("Landmarks are on their way")
            main.page.close()
        assert server.get("/activity")["job"] is None


def test_the_web_app_takes_its_rounds_in_the_first_pass(album, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(rounds, "_FIRST_ROUND", 3)
    seen = []
    with Explorer.open(tmp_path / "c.lode", create=True) as photos:

        def committed(*counts):
            seen.append(state(photos)[:3])

        photos.index_in_rounds([str(album)], str(tiny_model), None, None, {}, lambda *_: None, id, committed)
    assert seen == [(3, "fast", True), (PHOTOS, "fast", True), (PHOTOS, "standard", False)]
