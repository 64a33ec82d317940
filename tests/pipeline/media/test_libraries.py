"""Of a photo manager's files the originals are read, and a user's own folders are never taken for its."""

import os
import unicodedata

import pytest
from conftest import names
from sample import photo, write_photos

from photolode.core.types import silent
from photolode.pipeline.media import scan as scanning
from photolode.pipeline.media.exclusions import Exclusions
from photolode.pipeline.media.libraries import managing_app

ORIGINALS = {
    "Photos Library.photoslibrary/originals/A/a.heic": "Apple Photos",
    "Photos Library.photoslibrary/scopes/syndication/originals/1/a.jpeg": "Apple Photos",
    "Photos Library.photoslibrary/scopes/cloudsharing/data/1/2/a.jpg": "Apple Photos",
    "Old.PhotosLibrary/Masters/2016/Previews/a.jpg": "Apple Photos",
    "iPhoto Library.migratedphotolibrary/Masters/2012/a.jpg": "iPhoto",
    "iPhoto Library/Originals/2008/a.jpg": "iPhoto",
    "Work.aplibrary/Masters/2011/a.nef": "Aperture",
    "Photo Booth Library/Pictures/a.jpg": "Photo Booth",
    "Lightroom Library.lrlibrary/1f2e/originals/2020/a.dng": "Lightroom",
    "Studio.cocatalog/Originals/2021/a.cr3": "Capture One",
    "Catalog on Windows/Originals/2021/a.cr3": "Capture One",
    "immich/library/admin/2022/a.jpg": "Immich",
    "immich/upload/1/2/a.jpg": "Immich",
    "Ideas.library/images/K1.info/a.jpg": "Eagle",
    "Ideas.library/images/K2.info/b_thumbnail.png": "Eagle",
}
DERIVED = [
    "Ideas.library/images/K1.info/a_thumbnail.png",
    "Ideas.library/images/K2.info/b_thumbnail_thumbnail.png",
    "Ideas.library/images/K2.info/metadata.json",
    "card/PRIVATE/M4ROOT/THMBNL/C0001T01.JPG",
    "card/DCIM/100CANON/MVI_0001.THM",
    "Photos Library.photoslibrary/resources/derivatives/masters/A/a_4_5005_c.jpeg",
    "Photos Library.photoslibrary/resources/renders/A/a_1_201_a.jpeg",
    "Photos Library.photoslibrary/scopes/syndication/resources/derivatives/a.jpeg",
    "Photos Library.photoslibrary/database/Photos.sqlite",
    "iPhoto Library.migratedphotolibrary/Thumbnails/2012/a.jpg",
    "iPhoto Library/Data.noindex/2008/a.jpg",
    "iPhoto Library/Library6.iPhoto",
    "Work.aplibrary/Previews/2011/a.jpg",
    "Photo Booth Library/Recents.plist",
    "Lightroom Library.lrlibrary/1f2e/previews/a",
    "Lightroom Library.lrlibrary/1f2e/Managed Catalog.mcat",
    "Lightroom Library.lrlibrary/settings",
    "Lightroom/Catalog Smart Previews.lrdata/0/a.dng",
    "Lightroom/Catalog.lrcat",
    "Studio.cocatalog/Cache/Previews/a.cop",
    "Catalog on Windows/Cache/Thumbnails/a.cot",
    "Catalog on Windows/Catalog.cocatalogdb",
    "Session/Capture/CaptureOne/Cache/Proxies/a.cop",
    "Session/Capture/CaptureOne/Settings153/a.cos",
    "Luminar Neo Catalog/PreviewCache/a.jpg",
    "Mylio/Generated Images.bundle/0a/a.jpg",
    "shotwell/thumbs/thumbs360/thumb01.jpg",
    "immich/thumbs/.immich",
    "immich/thumbs/1/2/a-preview.jpeg",
    "photoprism/.ppstorage",
    "photoprism/cache/thumbnails/0/a.jpg",
    "photoprism/sidecar/2020/a.heic.jpg",
    "nas/@eaDir/a.jpg/SYNOPHOTO_THUMB_XL.jpg",
    "nas/SYNOFILE_THUMB_M.jpg",
    "nas/.@__thumb/a.jpg",
]
OWN = [
    *(f"Mine/{name}/a.jpg" for name in ("thumbs", "Previews", "Cache", "resources", "Originals", "library")),
    "Mine/photoslibrary/resources/a.jpg",
    "Mine/CaptureOne/a.jpg",
    "Mine.library/images/a.jpg",
    "Mine.library/images/a_thumbnail.png",
    "Session/Capture/a.cr3",
    "Lightroom/Exports/a.jpg",
    "Luminar Neo Catalog/Catalog.luminarneo",
    "Mylio/2020/a.jpg",
    "photoprism/originals/a.jpg",
    "immich/my own/a.jpg",
]


@pytest.fixture
def home(tmp_path):
    for name in [*ORIGINALS, *DERIVED, *OWN]:
        (tmp_path / "home [1]" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "home [1]" / name).touch()
    return tmp_path / "home [1]"


def found(root):
    files = scanning.scan([str(root)], [str(root)], {}, (), Exclusions(), silent)
    return {os.path.relpath(path, root).replace(os.sep, "/") for path in files}


def test_a_scan_finds_the_originals_and_the_users_own(home):
    assert found(home) == {*ORIGINALS, *OWN}


def test_who_manages_a_file(home):
    assert {name: managing_app(str(home / name)) for name in [*ORIGINALS, *OWN]} == ORIGINALS | dict.fromkeys(
        OWN
    )


def test_a_bundle_as_the_root_or_behind_a_link(home, tmp_path):
    bundle = home / "Photos Library.photoslibrary"
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "Apple").symlink_to(bundle)
    assert len(found(bundle)) == len(found(tmp_path / "in")) == 3
    assert managing_app(str(tmp_path / "in/Apple/originals/A/a.heic")) == "Apple Photos"


def test_derived_pictures_are_read_when_their_folder_is_named(home):
    assert found(home / "Photos Library.photoslibrary/resources/derivatives") == {"masters/A/a_4_5005_c.jpeg"}


def test_derived_pictures_that_were_indexed_are_dropped_without_a_refusal(photos, tmp_path, monkeypatch):
    write_photos(tmp_path / "in/A.photoslibrary/originals", [1, 1])
    write_photos(tmp_path / "in/A.photoslibrary/resources", [1] * 6, first_scene=2)
    with monkeypatch.context() as patch:
        patch.setattr(scanning, "is_derived", lambda path, is_folder: False)
        assert photos.index(tmp_path / "in", model="none").photos == 8
    report = photos.index()
    assert (report.photos, report.removed, report.skipped) == (2, 6, [])


@pytest.mark.parametrize(("stored", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_patterns_match_in_any_unicode_form_and_case(photos, tmp_path, stored, typed):
    for n, name in enumerate(["Été à Zürich/a.jpg", "Straße/é.jpg", "Ete a Zurich/kept.jpg"]):
        (path := tmp_path / "in" / unicodedata.normalize(stored, name)).parent.mkdir(parents=True)
        photo(n, 0).save(path)
    patterns = [unicodedata.normalize(typed, pattern) for pattern in ("ÉTÉ*", "STRASSE/?.jpg")]
    assert photos.index(tmp_path / "in", model="none", exclude=patterns).photos == 1
    assert names(hit.path for hit in photos.query(path)) == {"kept.jpg"}
    assert photos.index(unexclude=unicodedata.normalize(stored, "été*")).photos == 2
