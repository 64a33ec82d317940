"""Files that are only in the cloud are never opened, and a photo that goes there stays indexed."""

import builtins
import os
import shutil
from types import SimpleNamespace

import pytest
from conftest import VIEWS, names, photolode, photolode_json, scene, verified
from sample import write_photos
from xmp_samples import packet

from photolode.core import NotFoundError, PhotolodeWarning
from photolode.core.types import silent
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.media.cloud import IN_CLOUD, is_placeholder
from photolode.pipeline.media.exclusions import Exclusions
from photolode.pipeline.media.scan import Entry, scan
from photolode.workflows import compare
from photolode.workflows.explorer import Explorer

pytestmark = pytest.mark.filterwarnings("ignore::photolode.core.PhotolodeWarning")

RATED = packet('xmp:Rating="5"')


class Dataless:
    st_flags = 0x40000000

    def __init__(self, status):
        self._status = status

    def __getattr__(self, name):
        return getattr(self._status, name)


@pytest.fixture
def cloud(monkeypatch):
    """Files with the `names` are as macOS 14 shows placeholders. The test fails if one is `opened`."""
    state = SimpleNamespace(names=set(), opened=set())
    real_stat, real_open, real_run = os.stat, builtins.open, Decoder.run

    def name_of(path):
        return os.path.basename(path) if isinstance(path, str | os.PathLike) else None

    def stat(path, **options):
        return (Dataless if name_of(path) in state.names else lambda own: own)(real_stat(path, **options))

    def noting(call):
        def noted(*arguments, **options):
            state.opened |= state.names.intersection(map(name_of, arguments))
            return call(*arguments, **options)

        return noted

    monkeypatch.setattr(os, "stat", stat)
    monkeypatch.setattr(builtins, "open", noting(real_open))
    monkeypatch.setattr("io.open", noting(real_open))
    monkeypatch.setattr(Decoder, "run", noting(real_run))
    yield state
    assert not state.opened


@pytest.mark.parametrize(
    ("attributes", "in_listing", "by_handle"),
    [
        (0x400020, True, True),  # OneDrive's "online only"
        (0x1000, True, True),
        (0x40000, True, False),  # by a handle, it has extended attributes
        (0x80420, False, False),  # "always keep on this device"
        (0x100020, False, False),  # unpinned, but still here
    ],
)
def test_windows_attributes(attributes, in_listing, by_handle):
    status = SimpleNamespace(st_file_attributes=attributes)
    assert (is_placeholder(status, is_listed=True), is_placeholder(status)) == (in_listing, by_handle)


def test_new_placeholders_are_counted_and_taken_up_once_they_are_here(filled, folder, cloud):
    write_photos(folder, [2], first_scene=9)
    (folder / "wall0-view0.xmp").write_bytes(RATED)
    cloud.names = {*scene(9, 2), "wall0-view0.xmp"}
    with pytest.warns(PhotolodeWarning, match="3 files are only in the cloud.*on this device"):
        report = filled.index()
    assert (report.added, report.in_cloud, report.skipped) == (0, 3, [])
    assert "cloud files" in photolode("status", "-c", report.collection).stdout
    changes = [(str(folder / name), False) for name in cloud.names]
    with Explorer.open(report.collection) as photos:
        assert not photos.folders_with_news(changes)
        cloud.names = set()
        assert photos.folders_with_news(changes) == {str(folder)}
    report = filled.index()
    assert (report.added, report.in_cloud) == (2, 0) and filled.query(folder / "wall0-view1.jpg", rating=5)


def test_they_are_downloaded_on_request(filled, folder, cloud, monkeypatch):
    write_photos(folder, [1], first_scene=9)
    cloud.names = scene(9, 1)
    monkeypatch.setenv("PHOTOLODE_CLOUD", "download")
    assert filled.index().added == 1 and cloud.opened == cloud.names
    cloud.opened = set()


def test_an_evicted_photo_stays_indexed_and_is_left_in_the_cloud(filled, folder, query_photo, cloud):
    collection, cloud.names = filled.status().collection, scene(0) | scene(1)
    (folder / "trip").mkdir()
    (folder / "wall1-view0.jpg").rename(folder / "trip" / "wall1-view0.jpg")
    os.utime(folder / "wall1-view1.jpg", (0, 0))  # as by an edit on another device
    shutil.rmtree(collection / "cache")
    report = filled.index(scoring="he")  # which would describe all of them again
    assert (report.photos, report.removed, report.in_cloud) == (sum(VIEWS), 0, 0)
    assert len(list(collection.glob("cache/thumbnails/*/*"))) == sum(VIEWS) - len(cloud.names)
    assert filled.prune().dropped == 0 and not filled.verify(photos=True).damaged
    assert verified(filled, query_photo) == scene(1)


def test_a_placeholder_makes_no_file_spare(filled, folder, tmp_path, cloud):
    shutil.copy(folder / "wall4-view0.jpg", folder / "wall4-view0 copy.jpg")
    filled.index()
    [group] = filled.duplicates()
    cloud.names = {group.copies[0].path.name}
    with pytest.warns(PhotolodeWarning, match="left out"):
        assert not filled.move_duplicates(tmp_path / "spare").moved


def test_the_stubs_of_older_macos_stand_for_their_files(filled, folder):
    for path in list(folder.iterdir()):
        path.unlink()
        path.with_name(f".{path.name}.icloud").write_bytes(b"bplist00")
    (folder / ".new.jpg.icloud").write_bytes(b"bplist00")
    with pytest.warns(PhotolodeWarning, match="1 file is only in the cloud"):
        report = filled.prune()
    assert (report.photos, report.dropped, report.in_cloud, report.offline) == (sum(VIEWS), 0, 1, [])


def test_a_folder_that_is_all_in_the_cloud_is_a_collection_without_photos(folder, tmp_path, cloud):
    cloud.names = set(os.listdir(folder))
    done = photolode("index", folder, "--model", "none", "-c", tmp_path / "c.lode")
    assert f"{sum(VIEWS)} files are only in the cloud and not indexed" in done.stderr
    assert photolode_json("status", "-c", tmp_path / "c.lode")["in_cloud"] == sum(VIEWS)


def test_tags_and_names_outlast_eviction_and_a_move_in_the_cloud(filled, folder, cloud):
    def rated():
        return names(hit.path for hit in filled.query(folder / "wall0-view1.jpg", rating=5))

    (folder / "wall0-view0.xmp").write_bytes(RATED)
    filled.index()
    filled.name_landmark(filled.mine()[0].id, "Tower")
    cloud.names = {"wall0-view0.jpg", "wall0-view0.xmp", "gate.jpg", "gate.xmp"}
    write_photos(folder, [1], first_scene=9)  # so the folder's sidecars are looked at again
    assert filled.index().added == 1 and rated() == {"wall0-view0.jpg"}
    for ending in ("jpg", "xmp"):
        (folder / f"wall0-view0.{ending}").rename(folder / f"gate.{ending}")
    report = filled.index()
    assert (report.removed, report.in_cloud) == (0, 0) and rated() == {"gate.jpg"}
    assert [own.name for own in filled.mine() if folder / "gate.jpg" in own.paths] == ["Tower"]
    cloud.names = set()
    assert filled.index().described == 0 and rated() == {"gate.jpg"}


@pytest.mark.parametrize(
    ("gone", "placeholders", "expected"),
    [
        ({"a/x.jpg": 1, "a/y.jpg": 2}, ["b/x.jpg", "b/y.jpg"], [1, 2]),  # a burst of equal sizes and times
        ({"a/x.jpg": 1}, ["b/x.jpg", "c/x.jpg"], [1, 1]),
        ({"a/x.jpg": 1}, ["a/z.jpg"], [1]),
        ({"a/x.jpg": 1, "a/y.jpg": 2}, ["a/z.jpg"], [None]),
        ({"a/x.jpg": 1}, ["a/y.jpg", "a/z.jpg"], [None, None]),
        ({"a/x.jpg": 1}, ["b/.x.jpg.icloud"], [1]),
        ({"a/x.jpg": 1, "c/x.jpg": 2}, ["b/.x.jpg.icloud"], [None]),
    ],
)
def test_a_moved_placeholder_is_known_only_beyond_doubt(tmp_path, cloud, gone, placeholders, expected):
    for path in (tmp_path / name for name in placeholders):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"12345")
        os.utime(path, (100, 100))
    cloud.names, root = {"x.jpg", "y.jpg", "z.jpg"}, str(tmp_path)
    known = {str(tmp_path / name): Entry(root, 5, 100_250_000_000, photo) for name, photo in gone.items()}
    found = scan([root], [root], known, (), Exclusions(), silent)
    assert [found[path].photo for path in sorted(found)] == expected


def test_reports_and_folders_of_queries_download_nothing(filled, folder, tmp_path, cloud):
    here, cloud.names = ("-c", filled.status().collection), set(os.listdir(folder)) - scene(3)
    with pytest.warns(PhotolodeWarning, match="17 files are only in the cloud and left out"):
        assert names(answer.query for answer in filled.query_many(folder)) == scene(3)
    photolode("mine", "--html", tmp_path / "report.html", *here, check=True)
    assert "wall0-view0.jpg" in (tmp_path / "report.html").read_text("utf-8")
    cloud.names |= scene(3)
    with pytest.raises(NotFoundError, match="20 files are only in the cloud"):
        filled.query_many(folder)


def test_a_photo_that_is_named_is_downloaded(filled, folder, cloud):
    cloud.names = {"wall1-view0.jpg"}
    assert verified(filled, folder / "wall1-view0.jpg") == scene(1) and cloud.opened == cloud.names
    cloud.opened = set()


def test_a_placeholder_is_no_backup(folder, tmp_path, cloud):
    for side in ("ours", "theirs"):
        (tmp_path / side).mkdir()
        (tmp_path / side / f"{side}.txt").write_text("the same")
    cloud.names = {"theirs.txt"}
    with pytest.warns(PhotolodeWarning, match="1 file is only in the cloud and not compared"):
        assert [own.verdict for own in compare(tmp_path / "ours", tmp_path / "theirs")] == ["missing"]


def test_no_sidecar_is_written_over_or_beside_a_placeholder(filled, folder, cloud):
    filled.name_landmark(filled.mine()[0].id, "Tower")
    (folder / "wall0-view1.jpg.xmp").write_bytes(RATED)
    (folder / ".wall0-view2.jpg.xmp.icloud").write_bytes(b"bplist00")
    cloud.names = {"wall0-view0.jpg", "wall0-view1.jpg.xmp"}
    done = filled.export_xmp(write=True)
    left_out = {own.path.name: own.reason for own in done.left_out}
    assert left_out == dict.fromkeys([*cloud.names, "wall0-view2.jpg.xmp"], IN_CLOUD)
    assert names(change.path for change in done.changes) == {f"wall0-view{n}.jpg.xmp" for n in (3, 4, 5)}
