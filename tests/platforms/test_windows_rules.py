"""Windows' rules for files, paths and processes. Where Linux can be held to one, it is tested there too."""

import errno
import gc
import os
import shutil
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
from conftest import VIEWS, names, photolode, photolode_json, scene, verified
from sample import write_photos
from systems import IS_WINDOWS, posix_only, windows_only

from photolode.core import InputError, arrayfile, windows
from photolode.core.atomic import replacing
from photolode.core.errors import in_plain_words
from photolode.core.types import silent
from photolode.indexing import create_index, load_index
from photolode.pipeline.media.exclusions import Exclusions
from photolode.pipeline.media.scan import scan
from photolode.pipeline.media.spellings import as_recorded
from photolode.pipeline.storage import pages
from photolode.pipeline.storage.frozen import connect_immutable, uri_of
from photolode.pipeline.storage.store import Store, live_files
from photolode.workflows import Collection, compare, verify_collection
from photolode.workflows.clearing import transfer
from photolode.workflows.reports import outputs


def is_held(path):
    """Whether this process has it open or mapped, on Linux."""
    held = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            held.add(os.readlink(descriptor))
    return os.path.abspath(path) in held


@pytest.fixture
def guarded(monkeypatch):
    """No file that is open or mapped can be replaced, renamed or deleted."""
    if IS_WINDOWS:
        return
    if sys.platform != "linux":
        pytest.skip("needs /proc")

    def guarding(call):
        def guarded_call(*paths, **options):
            folder = (
                "" if options.get("dir_fd") is None else os.readlink(f"/proc/self/fd/{options['dir_fd']}")
            )
            if any(is_held(os.path.join(folder, path)) for path in paths):
                raise PermissionError(errno.EACCES, "Access is denied", os.fspath(paths[0]))
            return call(*paths, **options)

        return guarded_call

    monkeypatch.setattr(windows, "GUARDS_OPEN_FILES", True)
    for name in ("replace", "rename", "unlink", "remove"):
        monkeypatch.setattr(os, name, guarding(getattr(os, name)))


def left_over(collection):
    with Store(collection).transaction() as db:
        live = {stored.name for stored in live_files(db)}
    return {path.relative_to(collection).as_posix() for path in collection.glob("*/*.bin")} - live


def test_a_run_waits_for_a_reader_of_the_copy_and_clears_up_after_one_of_the_arrays(
    guarded, filled, folder, query_photo
):
    collection = filled.status().collection
    with Collection.open(collection) as reader:
        assert verified(reader, query_photo) == scene(1)
        threading.Timer(0.5, (collection / "collection.copy").open("rb").close).start()
        write_photos(folder, [2], first_scene=9)
        assert filled.index().added == 2 and left_over(collection)
        assert verified(reader, folder / "wall9-view0.jpg") == scene(9, 2)
    gc.collect()  # compiling a kernel may leave its arguments in a cycle
    write_photos(folder, [1], first_scene=10)
    assert filled.index().added == 1 and not left_over(collection)
    assert verified(filled, query_photo) == scene(1) and not filled.verify().damaged
    filled.close()
    shutil.rmtree(collection)


def test_a_loaded_index_can_be_saved_in_its_own_place(guarded, tmp_path):
    vectors, path = np.eye(8, dtype=np.float32), tmp_path / "vectors.index"
    index = create_index("Flat", 8)
    index.fit(vectors)
    index.add(vectors)
    index.save(path)
    (loaded := load_index(path)).save(path)
    assert len(loaded) == len(load_index(path)) == 8
    for array in arrayfile.read(path, "vector index").arrays.values():
        assert not array.size or (array.ctypes.data % 64 == 0 and not array.flags.writeable)


def test_a_file_that_stays_open_is_kept_and_the_cause_is_named(guarded, tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "PATIENCE", 0.1)
    (path := tmp_path / "table.csv").write_text("old")
    with path.open() as _, pytest.raises(PermissionError) as refusal, replacing(path) as partial:
        partial.write_text("new")
    assert in_plain_words(refusal.value).endswith("table.csv, or another program has it open")
    assert path.read_text() == "old" and os.listdir(tmp_path) == ["table.csv"]


def test_an_open_thumbnail_does_not_stop_prune(guarded, filled, folder):
    collection = filled.status().collection
    for name in scene(4):
        (folder / name).unlink()
    before = list(collection.glob("cache/thumbnails/*/*"))
    held = [path.open("rb") for path in before]
    assert filled.prune().dropped == 1
    for file in held:
        file.close()
    filled.prune()
    assert len(list(collection.glob("cache/thumbnails/*/*"))) == len(before) - 1


def test_a_damaged_collection_is_repaired(guarded, filled, query_photo):
    collection = filled.status().collection
    filled.close()
    for path in (collection / "collection.db", *collection.glob("arrays/segment-*")):
        os.truncate(path, 4096)
    assert all(own.repaired for own in verify_collection(collection, repair=True).damaged)
    with Collection.open(collection) as repaired:
        assert verified(repaired, query_photo) == scene(1) and not repaired.verify().damaged


def test_a_spare_file_that_is_open_stays_and_a_later_move_is_undone(
    guarded, filled, folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(transfer, "_library", object)  # so that it moves by the calls which are guarded
    shutil.copy(folder / "wall4-view0.jpg", folder / "wall4-view0 copy.jpg")
    filled.index()
    [group] = filled.duplicates()
    spare, before = group.copies[1].path, sorted(os.listdir(folder))
    with spare.open("rb"):
        [stayed] = filled.move_duplicates(tmp_path / "spare").stayed
    assert stayed.reason.endswith("or another program has it open.") and sorted(os.listdir(folder)) == before
    assert len(filled.move_duplicates(tmp_path / "spare").moved) == 1 and not spare.exists()
    filled.undo_moves(tmp_path / "spare")
    assert sorted(os.listdir(folder)) == before


def test_a_sidecar_that_is_open_costs_only_itself(guarded, filled, folder, monkeypatch):
    monkeypatch.setattr(windows, "PATIENCE", 0.1)
    filled.name_landmark(landmark := filled.mine()[0].id, "Tower")
    filled.export_xmp(write=True)
    filled.name_landmark(landmark, "Gate")
    with (folder / "wall0-view0.jpg.xmp").open("rb"):
        done = filled.export_xmp(write=True)
    assert (done.failed, len(done.changes)) == (1, VIEWS[0] - 1) and not list(folder.glob(".*"))
    assert b"Tower" in (folder / "wall0-view0.jpg.xmp").read_bytes()


def test_compare_removes_its_temporary_collection(guarded, album, query_photo, tmp_path, monkeypatch):
    (theirs := tmp_path / "theirs").mkdir()
    for name in scene(1, 2):
        shutil.copy(album / name, theirs)
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    assert [own.verdict for own in compare(query_photo.parent, theirs, model="none")] == ["same_thing"]
    assert not os.listdir(temporary)


@pytest.mark.parametrize(("beside", "is_ours"), [("collection.copy", True), ("notes.txt", False)])
def test_a_collection_is_known_without_its_lock(tmp_path, beside, is_ours):
    (tmp_path / "inner").mkdir()
    for name in ("collection.db", beside):
        (tmp_path / "inner" / name).touch()
    assert (not scan([str(tmp_path)], [str(tmp_path)], {}, (), Exclusions(), silent)) == is_ours


def test_a_database_on_a_share_has_no_host_in_its_uri(indexed):
    assert not uri_of(PureWindowsPath(r"\\server\share\c.lode\collection.db")).startswith("file://")
    with closing(connect_immutable(indexed / "collection.db")) as db:
        assert db.execute("SELECT count(*) FROM photos").fetchone() == (sum(VIEWS),)


def test_the_bytes_that_sqlite_locks_are_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "_LOCKS", range(1 << 20, (1 << 20) + 512))
    (path := tmp_path / "pages").write_bytes(b"x" * (3 << 20))
    first, second = list(pages.Pages(path, 2 << 20, start=64))
    assert first == b"x" * (1 << 20) and second == bytes(512).ljust(1 << 20, b"x")


def test_links_are_hard_ones_where_symbolic_ones_need_a_privilege(folder, tmp_path, monkeypatch):
    def refuse(*_):
        (error := OSError(errno.EINVAL, "A required privilege is not held by the client")).winerror = 1314
        raise error

    monkeypatch.setattr(Path, "symlink_to", refuse)
    photo, links = folder / "wall0-view0.jpg", tmp_path / "links"
    outputs.write_links(links, {"1 Tower": [photo]})
    assert (links / "1 Tower" / "1 wall0-view0.jpg").samefile(photo)
    if IS_WINDOWS:
        outputs.write_links(links, {"1 Gate": [photo]})
        photo.unlink()  # so the link is all that is left of it
        with pytest.raises(InputError, match="holds more than links"):
            outputs.write_links(links, {})


def test_a_helper_leaves_its_standard_input_to_the_libraries_that_it_loads():
    """On Windows, loading scipy waits for any read of it to end."""
    script = """if True:
        import os, sys, time
        from photolode.workflows.web.children import Parent

        def work(server):
            time.sleep(0.2)
            assert sys.stdin.buffer.raw.read(1) == b""
            import scipy.linalg
            server.tell("loaded", True)
            while True:
                time.sleep(0.05)

        Parent().run(work)
    """
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as child:
        (limit := threading.Timer(90, child.kill)).start()
        try:
            print("null", file=child.stdin, flush=True)
            assert "loaded" in child.stdout.readline()
            child.stdin.close()
            assert child.wait() == 130
        finally:
            limit.cancel()


@posix_only("low limit of open files")
def test_more_files_can_be_mapped_than_macos_lets_a_process_open(tmp_path):
    arrayfile.write(tmp_path / "a.bin", "test", {"a": np.arange(3)})
    script = """if True:
        import resource, sys
        from photolode.core import arrayfile

        resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        files = [arrayfile.read(sys.argv[1], "test") for _ in range(900)]
    """
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.bin"], check=True)


def test_a_photo_at_a_long_path_is_indexed(filled, folder):
    [[path]] = write_photos(folder.joinpath(*["a long name " * 5 + "x"] * 5), [1], first_scene=9)
    assert len(str(path)) > 300 and filled.index().added == 1
    assert filled.query(path)[0].path == path


@windows_only("a limit on paths")
def test_long_paths_need_no_administrator():
    script = """if True:
        import ctypes

        block = ctypes.WinDLL("ntdll").RtlGetCurrentPeb
        block.restype = ctypes.POINTER(ctypes.c_uint8)
        block()[3] &= 0x7F  # as where no administrator has allowed them
        import photolode.pipeline.media.decode

        assert block()[3] & 0x80
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@windows_only("these spellings")
def test_a_folder_is_one_root_however_it_is_typed(filled, folder):
    for typed in (str(folder).swapcase(), folder.as_posix(), f"\\\\?\\{folder}"):
        report = filled.index(typed)
        assert (report.folders, report.files) == ([folder], sum(VIEWS))
    moved = folder.rename(folder.with_name("moved"))
    assert filled.relocate(str(folder).upper(), moved).folders == [moved]


@pytest.mark.parametrize("root", ["/home/me/photos", "D:\\Photos"])
def test_a_collection_of_another_system_is_relocated(filled, folder, query_photo, root):
    with (store := Store(filled.status().collection)).writing(), store.commit() as db:
        db.execute("UPDATE roots SET path = ?", [root])
    [shown] = filled.status().folders
    assert filled.relocate(shown, folder).folders == [folder]
    assert filled.index().removed == 0 and verified(filled, query_photo) == scene(1)


def test_a_root_keeps_its_spelling_only_where_both_lead_to_one_folder(tmp_path, monkeypatch):
    (root := tmp_path / "Photos").mkdir()
    typed = tmp_path / "PHOTOS"
    assert as_recorded(str(typed / "Trip"), [str(root)]) == str((root if typed.exists() else typed) / "Trip")
    monkeypatch.setattr(Path, "samefile", lambda one, other: str(one).lower() == str(other).lower())
    assert as_recorded(str(typed / "Trip"), [str(root)]) == str(root / "Trip")


@windows_only("shares and drives")
@pytest.mark.parametrize(
    ("typed", "roots", "recorded"),
    [
        (r"\\nas\photos", [], "\\\\nas\\photos\\"),
        (r"\\?\UNC\NAS\Photos\2019", ["\\\\nas\\photos\\"], r"\\nas\photos\2019"),
        (r"q:\photos", [r"Q:\Photos\2019", r"R:\photos"], r"Q:\Photos"),
    ],
)
def test_shares_and_drives_are_spelt_as_they_were_recorded(typed, roots, recorded):
    assert as_recorded(typed, roots) == recorded


@windows_only("shells that leave wildcards to the program")
def test_wildcards_stand_for_files_but_a_pattern_stays_as_typed(filled, folder):
    here = "-c", filled.status().collection
    answers = photolode_json("query", "wall4-*", "wall5-view?.jpg", *here, cwd=folder)
    assert names(answer["query"] for answer in answers) == scene(4) | scene(5)
    assert photolode("query", "wall[45]-*", *here, cwd=folder).returncode == 1
    assert photolode_json("index", "--exclude", "wall5*", *here, cwd=folder)["excluded"] == ["wall5*"]


@windows_only("an attribute for that")
def test_a_hidden_folder_is_passed_over(filled, folder):
    import ctypes

    write_photos(folder / "AppData", [1], first_scene=9)
    assert ctypes.windll.kernel32.SetFileAttributesW(str(folder / "AppData"), 2)
    assert filled.index().added == 0
