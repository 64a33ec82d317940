"""Moving spare files away and back, as users do it."""

import errno
import json
import os
import random
import shutil
import subprocess
import sys
import zlib
from pathlib import Path
from unittest import mock

import pytest
from conftest import photolode, photolode_json
from hardship import full_disk, small_disk
from move_faults import tree
from paths import ROOT
from PIL import Image
from sample import photo
from spares import COPY, SMALL, XMP, library_in, other_disk
from systems import needs_attributes, needs_links, posix_only

from photolode.core.errors import BusyError, FormatError, InputError, PhotolodeWarning
from photolode.pipeline.media.scan import JOURNAL
from photolode.pipeline.storage.accepted import Accepted, accept_positions, accepted_positions
from photolode.pipeline.storage.store import Store
from photolode.workflows import Collection, undo_moves
from photolode.workflows.clearing import journal
from photolode.workflows.explorer import Explorer

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="reads extended attributes"),
    pytest.mark.filterwarnings("error::photolode.core.errors.PhotolodeWarning"),
]


@pytest.fixture
def library(tmp_path, built_once):
    return library_in(tmp_path, built_once)


@pytest.fixture
def opened(library):
    with Explorer.open(library.collection) as photos:
        yield photos


def when_moving(act, at=0):
    """A `progress` that acts once all is planned, just before that file's move."""
    return lambda stage, done, total: (stage, done) == ("Moving", at) and act()


def reasons(report):
    return {own.path.name: own.reason for own in report.stayed}


def rows(library):
    with Store(library.collection).transaction() as db:
        tables = "landmark_photos", "mined_photos", "corrected_photos", "accepted_positions", "moved_rows"
        named = set(db.execute("SELECT landmark, sha256, rank, view, vouched FROM named_photos"))
        return [named, *(set(db.execute(f"SELECT * FROM {table}")) for table in tables)]


def test_the_commands_move_and_put_back_across_disks(library):
    os.setxattr(library.chat / SMALL[0], "user.origin", b"a messenger")
    (library.chat / SMALL[1]).chmod(0o400)
    before, command = tree(library.home), ("duplicates", "-c", library.collection)
    listed, known = photolode_json(*command), rows(library)
    with other_disk(library.home) as disk:
        rehearsed = photolode_json(*command, "--move-to", disk / "Spare", "--dry-run")
        assert (tree(library.home), os.listdir(disk)) == (before, [])
        done = photolode_json(*command, "--move-to", disk / "Spare")
        assert done == rehearsed | {"dry_run": False}
        spare = {own["path"] for group in listed for own in group["copies"][1:]}
        assert {own["path"] for own in done["moved"] if not own["companion_of"]} == spare and len(spare) == 6
        [sidecar] = [own for own in done["moved"] if own["companion_of"]]
        assert sidecar["moved_to"] == str((disk / "Spare/Pictures" / COPY).with_suffix(".xmp"))
        moved = {name: own for name, own in tree(disk / "Spare").items() if not name.endswith(JOURNAL)}
        assert moved | tree(library.home) == before and len(moved) == 7
        assert (disk / "Spare/Chat").stat().st_mode & 0o077 == 0
        again = photolode("index", "-c", library.collection, "--json")
        assert (again.stderr, json.loads(again.stdout)["removed"]) == ("", 0)
        assert photolode_json(*command) == []
        assert (
            "Would put back 6 spare files and 1 companion"
            in photolode(*command, "--undo", "--dry-run").stdout
        )
        assert "Put back 6 spare files and 1 companion" in photolode(*command, "--undo", check=True).stdout
        assert (tree(library.home), os.listdir(disk / "Spare")) == (before, [])
    assert (photolode_json(*command), rows(library)) == (listed, known)
    assert photolode(*command, "--undo", check=True).stdout == "There is nothing to put back.\n"
    with Explorer.open(library.collection) as photos:
        assert photos.mining_state() == "current"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--dry-run"], "goes with"),
        (["--undo", "--since", "2019"], "no filter"),
        (["--undo", "a", "--move-to", "b"], "one folder"),
        (["--undo", "nowhere"], "there is no folder"),
        (["--move-to", ""], "needs a name"),
        (["--move-to", "c.lode/cache"], "lies in the collection"),
        (["--move-to", "home/Chat/small0.jpg/below"], "is a file"),
    ],
)
def test_wrong_options_are_explained(library, options, words):
    done = photolode("duplicates", "-c", library.collection, *options, cwd=library.home.parent)
    assert done.returncode and words in done.stderr


def test_runs_add_up_in_a_folder_among_the_photos(library, opened):
    before, inner = tree(library.home), library.pictures / "copies"
    assert len(opened.move_duplicates(inner, folder=library.pictures).moved) == 2
    shutil.copy2(library.pictures / "wall1-view1.jpg", library.pictures / COPY)  # that name, with other bytes
    assert opened.index().files == 14
    second = opened.move_duplicates(inner)
    assert inner / "Pictures (2)" / COPY in [file.moved_to for file in second.moved]
    assert (opened.index().files, opened.duplicates()) == (8, [])
    with pytest.raises(InputError, match="holds spare files already"):
        opened.move_duplicates(inner / "Chat")
    rehearsed, stayed = (reasons(opened.undo_moves(dry_run=dry)) for dry in (True, False))
    assert rehearsed.keys() == stayed.keys()
    assert "has taken the name" in stayed[Path(COPY).name] and len(stayed) == 2  # its sidecar waits for it
    (library.pictures / COPY).unlink()
    assert not opened.undo_moves().stayed
    assert tree(library.home) == before


def test_a_folder_of_the_same_name_is_not_taken_over(library, opened):
    assert len(opened.move_duplicates(library.home).moved) == 7
    assert sorted(os.listdir(library.home)) == ["Chat", "Chat (2)", "Pictures", "Pictures (2)"]
    assert opened.index().files == 8


def rewrite(path):
    """Neither its size nor its time shows it."""
    status, data = path.stat(), path.read_bytes()
    path.write_bytes(data[:-3] + bytes([data[-3] ^ 1]) + data[-2:])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def relink(kept, spare, link):
    kept.unlink()
    link(spare, kept)


@pytest.mark.parametrize(
    ("meddle", "words"),
    [
        (lambda kept, spare: kept.unlink(), "The kept file"),
        (lambda kept, spare: rewrite(kept), "The kept file"),
        (lambda kept, spare: rewrite(kept.with_suffix(".xmp")), "The kept file"),
        (lambda kept, spare: rewrite(spare), "It has changed"),
        (lambda kept, spare: rewrite(spare.with_suffix(".xmp")), ".xmp has changed"),
        pytest.param(
            lambda kept, spare: os.setxattr(spare, "user.xdg.tags", b"best"),
            "It has changed",
            marks=needs_attributes,
        ),
        pytest.param(lambda kept, spare: relink(kept, spare, os.symlink), "are one file", marks=needs_links),
        (lambda kept, spare: relink(kept, spare, os.link), "are one file"),
        pytest.param(
            lambda kept, spare: relink(kept.with_suffix(".xmp"), spare.with_suffix(".xmp"), os.symlink),
            "kept file",
            marks=needs_links,
        ),
    ],
)
def test_what_changes_at_the_last_moment_keeps_a_file_in_place(library, opened, meddle, words):
    kept, spare, seen = library.pictures / "wall1-view0.jpg", library.pictures / COPY, []

    def act():
        meddle(kept, spare)
        seen.append(tree(library.home))

    report = opened.move_duplicates(library.spare, folder=library.pictures, progress=when_moving(act))
    assert not report.moved and words in reasons(report)[spare.name]
    assert ([tree(library.home)], os.listdir(library.spare)) == (seen, [])


@needs_links
def test_a_link_outside_the_filter_still_protects_its_file(library, opened):
    (library.chat / "favourite.jpg").symlink_to(library.pictures / COPY)
    opened.index()
    report = opened.move_duplicates(library.spare, folder=library.pictures)
    assert not report.moved and "favourite.jpg leads to it" in reasons(report)[Path(COPY).name]


def test_only_companions_that_no_staying_photo_uses_go_along(photos, tmp_path):
    (kept := tmp_path / "Pictures/a").mkdir(parents=True)
    takeout = json.dumps({"title": "taken.jpg", "photoTakenTime": {"timestamp": "1402135200"}})
    files = {"shared.xmp": XMP, "shared.jpg.xmp": XMP, "both.xmp": XMP, "taken.jpg.json": takeout}
    for name, text in (files | {"live.MOV": "clip", ".picasa.ini": "[live.jpg]\nstar=yes"}).items():
        (kept / name).write_text(text)
    for n, name in enumerate(["shared.jpg", "both.jpg", "both.png", "taken.jpg", "live.jpg"]):
        photo(n, 0).save(kept / name)
    copies = Path(shutil.copytree(kept, tmp_path / "Pictures/b"))
    photo(7, 0).save(copies / "shared.png")
    photo(8, 0).save(copies / "taken-edited.jpg")
    photos.index(tmp_path / "Pictures", model="none")
    before = tree(tmp_path / "Pictures")
    assert not photos.move_duplicates(tmp_path / "Spare").stayed
    left = {".picasa.ini", "shared.png", "shared.xmp", "taken-edited.jpg", "taken.jpg.json"}
    assert set(os.listdir(copies)) == left
    assert not photos.undo_moves().stayed and tree(tmp_path / "Pictures") == before


def test_the_kept_photo_takes_over_all_that_was_said_until_the_undo(library, opened):
    [first, _], small = opened.landmarks(), library.chat / SMALL[3]
    opened.choose_cover(first.id, small)
    ids = {copy.path.name: copy.id for group in opened.duplicates() for copy in group.copies}
    with Store(library.collection).amending() as db:
        accept_positions(db, {ids[small.name]: Accepted(51.7, -1.2, 20, "match")}, "Placed one")
    known, landmarks = rows(library), opened.landmarks()
    opened.move_duplicates(library.spare)
    with Store(library.collection).transaction() as db:
        assert list(accepted_positions(db)) == [ids["wall0-view3.jpg"]]
    assert opened.listing.group(first.id).photos[0] == ids["wall0-view3.jpg"]
    assert len(opened.undo_moves().moved) == 7
    assert (rows(library), opened.landmarks()) == (known, landmarks)

    opened.move_duplicates(library.spare)
    opened.prune()
    after = opened.mine()[0]
    assert (after.name, after.iconic.name, len(after.paths)) == ("First wall", "wall0-view3.jpg", 5)
    opened.undo_moves()
    assert len(opened.listing.group(first.id).photos) == len(first.paths)
    assert (opened.mine()[0].name, opened.mine()[0].iconic) == ("First wall", small)


def test_a_correction_stops_a_move_that_rests_on_an_earlier_list(library, opened):
    basis, pair = opened.review.basis(), (library.chat / SMALL[0], library.pictures / "wall0-view0.jpg")

    def correct(stage, done, total):
        if (stage, done) == ("Planning", total):
            opened.not_duplicates(pair)

    report = opened.move_duplicates(library.spare, progress=correct)
    assert len(report.stayed) == 6 and all("A correction" in own.reason for own in report.stayed)
    with pytest.raises(BusyError, match="have changed"):
        opened.review.move([pair], basis._replace(files=opened.review.basis().files), library.spare, print)
    assert pair[0] not in [file.path for file in opened.move_duplicates(library.spare).moved]


def test_ctrl_c_leaves_the_collection_true(library, opened):
    with pytest.raises(KeyboardInterrupt):
        opened.move_duplicates(
            library.spare, progress=when_moving(mock.Mock(side_effect=KeyboardInterrupt), 2)
        )
    assert opened.status().files == 12 == len(list(library.home.rglob("*.jpg")))


def test_an_undo_needs_neither_the_collection_nor_the_old_folders(library, opened):
    before = tree(library.home)
    opened.move_duplicates(library.spare)
    shutil.rmtree(library.collection)
    library.chat.rmdir()
    renamed = library.spare.rename(library.spare.with_name("Renamed"))
    assert "`--undo DIR` works without" in photolode("duplicates", "--undo", "-c", library.collection).stderr
    photolode("duplicates", "--undo", "--move-to", renamed, "-c", library.collection, check=True)
    assert tree(library.home) == before


def test_an_undo_waits_for_an_offline_folder_and_follows_one_that_has_moved(library, opened):
    before = tree(library.pictures)
    opened.move_duplicates(library.spare, folder=library.pictures)
    moved = library.home.rename(library.home.with_name("elsewhere"))
    assert all("is offline" in own.reason for own in opened.undo_moves().stayed) and not library.home.exists()
    opened.relocate(library.home, moved)
    assert len(opened.undo_moves().moved) == 2 and tree(moved / "Pictures") == before


@pytest.mark.parametrize(
    "take",
    [
        pytest.param(lambda home, away: home.symlink_to(away), marks=needs_links),
        shutil.copyfile,
        lambda home, _: home.mkdir(),
    ],
)
def test_a_name_that_is_taken_is_reported(library, opened, take):
    os.utime(home := library.chat / SMALL[0], (0, 0))
    opened.index()
    opened.move_duplicates(library.spare)
    away = library.spare / "Chat" / SMALL[0]
    take(*(away, home) if take is shutil.copyfile else (home, away))
    done = photolode("duplicates", "--undo", "-c", library.collection)
    assert done.returncode == 1 and f"stays  {away}\n       Another file has taken the name" in done.stdout
    assert sorted(os.listdir(away.parent)) == [JOURNAL, away.name]


def test_files_that_were_edited_or_deleted_in_the_folder_are_reported(library, opened):
    opened.move_duplicates(library.spare)
    (library.spare / "Chat" / SMALL[0]).unlink()
    Image.new("RGB", (64, 48)).save(library.spare / "Chat" / SMALL[1])
    with pytest.warns(PhotolodeWarning, match="has changed since it was moved"):
        assert "not there any more" in reasons(opened.undo_moves())[SMALL[0]]
    assert (Image.open(library.chat / SMALL[1]).size, os.listdir(library.spare)) == ((64, 48), [])


@needs_attributes
def test_the_journal_restores_what_the_other_disk_cannot_keep(library, opened):
    os.setxattr(library.chat / SMALL[0], "user.origin", b"a messenger")
    before, refusal = tree(library.home), mock.Mock(side_effect=OSError(errno.ENOTSUP, ""))
    with other_disk(library.home) as disk:
        with mock.patch.multiple(os, setxattr=refusal, chmod=refusal, utime=refusal):
            assert not opened.move_duplicates(disk).stayed
        assert not os.listxattr(disk / "Chat" / SMALL[0])
        opened.undo_moves()
    assert tree(library.home) == before


def test_a_disk_that_is_really_full_or_unplugged(library, opened, tmp_path):
    before = tree(library.home)
    with small_disk(tmp_path / "disk") as disk:
        filling = full_disk(disk)
        report = opened.move_duplicates(disk / "Spare", progress=when_moving(filling.__enter__, 2))
        assert len(report.stayed) == 4 and all("the disk is full" in own.reason for own in report.stayed)
        assert opened.status().files == 12
        assert not opened.undo_moves().stayed and tree(library.home) == before
    with small_disk(library.pictures / "usb") as disk:
        shutil.copy2(library.pictures / "wall1-view2.jpg", disk / "wall1-view2 again.jpg")
        opened.index()
        opened.move_duplicates(library.spare)
        assert opened.status().offline == []
    assert "is offline" in reasons(opened.undo_moves())["wall1-view2 again.jpg"] and not os.listdir(disk)


def test_damage_to_the_journal_costs_only_its_lines(library, opened, tmp_path):
    before, rng = tree(library.chat), random.Random(0)
    opened.move_duplicates(library.spare)
    start, sound = (
        shutil.copytree(library.spare / "Chat", tmp_path / "start"),
        (library.spare / "Chat" / JOURNAL).read_bytes(),
    )
    cases = [
        (sound.replace(b"\n", b"\r\n"), 0),
        (b"\xef\xbb\xbf" + sound, 0),
        (sound + sound, 0),
        (sound[:-20], 1),
        (b"", 5),
    ]
    for at in (rng.randrange(200, len(sound)) for _ in range(20)):
        cases.append((sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :], 2))
    for data, most in cases:
        shutil.rmtree(library.chat)
        shutil.copytree(start, shelf := library.spare / "Chat", dirs_exist_ok=True)
        (shelf / JOURNAL).write_bytes(data)
        library.chat.mkdir()
        stayed = {own.path.name for own in undo_moves(shelf).stayed}
        assert len(stayed) <= most and all((shelf / name).is_file() for name in stayed)
        assert tree(library.chat) == {name: own for name, own in before.items() if name not in stayed}


def test_a_line_that_leads_elsewhere_or_is_too_new_is_not_followed(library, opened):
    opened.move_duplicates(library.spare, folder=library.pictures)
    path = library.spare / "Pictures" / JOURNAL
    values = json.loads(path.read_bytes().splitlines()[1][9:])

    def write(**changes):
        path.write_bytes(b"%08x %s" % (zlib.crc32(text := json.dumps(values | changes).encode()), text))

    write()
    assert len(journal.read(library.spare)) == 1
    wrong = {
        "path": ["../a.jpg", str(library.chat / SMALL[0]), "", 5, JOURNAL],
        "root": ["here", None],
        "facts": [{}, 1],
    }
    for name, value in ((name, value) for name, own in wrong.items() for value in own):
        write(**{name: value})
        assert journal.read(library.spare) == []
    write(format=2)
    with pytest.raises(FormatError, match="newer Photolode"):
        undo_moves(library.spare)


def test_two_collections_may_share_a_folder(library, opened, tmp_path, built_once):
    other = library_in(tmp_path / "other", built_once)
    before = tree(other.home)
    opened.move_duplicates(library.spare)
    with Collection.open(other.collection) as photos:
        with journal.locked(library.spare), pytest.raises(BusyError, match="another run is moving"):
            photos.move_duplicates(library.spare)
        photos.move_duplicates(library.spare)
        assert len(photos.undo_moves().moved) == 7
    assert (tree(other.home), os.listdir(library.chat)) == (before, [])


def test_a_name_that_is_no_text(library, opened):
    os.rename(library.chat / SMALL[0], os.fsencode(library.chat) + b"/caf\xe9\n.jpg")
    opened.index()
    before = tree(library.home)
    assert (
        r"caf\udce9\n.jpg"
        in photolode("duplicates", "-c", library.collection, "--move-to", library.spare).stdout
    )
    assert not opened.undo_moves().stayed and tree(library.home) == before


@posix_only("fork")
@pytest.mark.parametrize("jobs", [["move across disks"], pytest.param([], marks=pytest.mark.full)])
def test_a_share_of_the_faults_in_moving(jobs, tmp_path):
    command = [sys.executable, ROOT / "benchmarks" / "move_faults.py", *jobs, "--kills=1"]
    with other_disk(tmp_path):
        done = subprocess.run([*command, f"--every={70 if jobs else 10}"], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count("survived") == 2 * (len(jobs) or 8), done.stderr


def spare_names(photos):
    return {copy.path.name for group in photos.duplicates() for copy in group.copies[1:]}


def test_the_only_date_of_a_shot_stays(library, opened):
    photo(7, 0).save(library.pictures / "a.jpg")
    for name in ("IMG-20190312-WA0002.jpg", "IMG-20200101-WA0001.jpg"):
        shutil.copy2(library.pictures / "a.jpg", library.chat / name)
    (library.chat / SMALL[0]).rename(library.chat / "IMG-20180101-WA0001.jpg")
    opened.index()
    assert spare_names(opened) == {"a.jpg", "IMG-20200101-WA0001.jpg", Path(COPY).name, *SMALL[1:]}
    opened.move_duplicates(library.spare)
    assert opened.tags(library.chat / "IMG-20190312-WA0002.jpg").taken.value == "2019-03-12"


def test_photolodes_own_sidecars_keep_no_file_unless_they_say_more(library, opened):
    here = Accepted(51.75, -1.25, 30, "track")
    placed = [library.chat / SMALL[0], library.chat / SMALL[1], library.pictures / "wall0-view1.jpg"]
    with Store(library.collection).amending() as db:
        accept_positions(
            db, {opened.tags(path).id: here._replace(latitude=50 + n) for n, path in enumerate(placed)}, ""
        )
    opened.export_xmp(write=True)
    assert opened.tags(placed[0]).accepted_position == (50, -1.25)
    rated = library.chat / f"{SMALL[2]}.xmp"
    rated.write_text(
        rated.read_text().replace("<rdf:Description", '<rdf:Description xmlns:a="a:" a:b="c"', 1)
    )
    opened.index()
    whole = tree(library.home)
    moved = {own.path.name for own in opened.move_duplicates(library.spare).moved if "small" in own.path.name}
    assert moved == {f"{SMALL[n]}{end}" for n in (1, 3, 4) for end in ("", ".xmp")}
    assert not opened.undo_moves().stayed and tree(library.home) == whole


def test_a_photo_waits_for_its_sidecars_name(library, opened):
    opened.move_duplicates(library.spare)
    (stranger := (library.pictures / COPY).with_suffix(".xmp")).write_text("another")
    assert len(opened.undo_moves().stayed) == 2 and not (library.pictures / COPY).exists()
    stranger.unlink()
    assert not opened.undo_moves().stayed and stranger.read_text() == XMP


def test_an_undo_that_reaches_nothing_says_where_the_files_went(library, opened):
    opened.move_duplicates(library.spare)
    renamed = library.spare.rename(library.spare.with_name("Renamed"))
    [lost] = opened.undo_moves().stayed
    assert lost.path == library.spare and "--undo" in lost.reason
    assert len(opened.undo_moves(renamed).moved) == 7 and not opened.undo_moves().stayed


def test_a_photo_that_returns_keeps_its_own_correction(library, opened):
    first, second = opened.landmarks()
    opened.add_to_landmark(second.id, library.chat / SMALL[0])
    opened.move_duplicates(library.spare)
    opened.choose_cover(first.id, library.pictures / "wall0-view2.jpg")
    opened.undo_moves()
    assert [mark.id for mark in opened.landmarks() if library.chat / SMALL[0] in mark.paths] == [second.id]
