"""Corrections show at once, outlast whatever happens to the index, and can be undone."""

import random
import shutil

import pytest
from conftest import names, photolode, photolode_json, scene
from PIL import Image
from sample import photo

from photolode.core import InputError, NotFoundError
from photolode.pipeline.storage.store import Store
from photolode.workflows import Collection

WALLS = [scene(n) for n in range(4)]


def layout(landmarks):
    return {frozenset(names(mark.paths)) for mark in landmarks}


def as_layout(*groups):
    return set(map(frozenset, groups))


def of_wall(photos, name):
    return next((mark for mark in photos.landmarks(2) if name in names(mark.paths)), None)


def wall(photos, number):
    return of_wall(photos, f"wall{number}-view0.jpg")


def holds(photos, *groups):
    """At once, and after mining."""
    assert layout(photos.landmarks(2)) == as_layout(*groups)
    assert layout(photos.mine(2)) == as_layout(*groups)


@pytest.fixture
def mined(filled):
    assert layout(filled.mine(2)) == as_layout(*WALLS)
    return filled


@pytest.fixture
def corrected(mined, folder):
    """One of each kind, and the layout that they give."""
    first, second, third, fourth = (wall(mined, n).id for n in range(4))
    part = {"wall0-view4.jpg", "wall0-view5.jpg"}
    mined.name_landmark(second, "Second")
    mined.split_landmark(first, [folder / name for name in part])
    mined.merge_landmarks([third, second])
    mined.remove_from_landmark(second, folder / "wall1-view4.jpg")
    mined.add_to_landmark(first, folder / "wall4-view0.jpg")
    mined.choose_cover(first, folder / "wall0-view3.jpg")
    mined.dismiss_landmark(fourth)
    return part, scene(0, 4) | {"wall4-view0.jpg"}, scene(1, 4) | scene(2)


def obeys(photos, corrected):
    marks = {frozenset(names(mark.paths)): mark for mark in photos.mine(2)}
    assert set(marks) == as_layout(*corrected)
    assert marks[frozenset(corrected[1])].iconic.name == "wall0-view3.jpg"
    assert marks[frozenset(corrected[2])].name == "Second" and not photos.status().waiting_names


def test_they_outlast_retraining_moves_and_prune(mined, corrected, folder, tmp_path):
    obeys(mined, corrected)
    mined.index(words=300)
    obeys(mined, corrected)
    away = folder.rename(tmp_path / "away")
    folder.mkdir()
    photo(9, 0).save(folder / "other.jpg")
    assert mined.prune().dropped == 20 and not mined.mine(2)
    away.rename(folder / "elsewhere")
    mined.index()
    obeys(mined, corrected)


@pytest.mark.parametrize("change", [{}, pytest.param({"quality": "fast"}, marks=pytest.mark.full)])
def test_they_outlast_a_change_of_model(mined, corrected, tiny_model, change):
    mined.index(model=tiny_model, **change)
    found = layout(mined.mine(2))
    homes = [next(group for group in found if own <= group) for own in corrected]
    assert homes[0] != homes[1] and "wall1-view4.jpg" not in homes[2]
    assert all(group.isdisjoint(scene(3)) for group in found)


@pytest.mark.parametrize("pruned", [False, True])
def test_they_follow_pictures_into_other_files(mined, corrected, folder, tmp_path, pruned):
    if pruned:
        old = folder.rename(tmp_path / "away")
        folder.mkdir()
        photo(9, 0).save(folder / "other.jpg")
        mined.prune()
    for path in (old if pruned else folder).glob("wall*.jpg"):
        Image.open(path).save(folder / path.name, quality=80)
    assert mined.index().added == 20 + pruned
    obeys(mined, corrected)


def test_they_steer_new_photos(mined, corrected, folder):
    for number in (1, 2, 3, 4):
        photo(number, 20).save(folder / f"new{number}.jpg")
    mined.index()
    part, rest, merged = corrected
    obeys(mined, [part, rest | {"new4.jpg"}, merged | {"new1.jpg", "new2.jpg"}])


def test_new_photos_follow_those_that_were_split_off_or_removed(filled, folder):
    def beside(number, shift):
        """That wall, in the corner of a photo of another."""
        picture = photo(number + 10, 0)
        picture.paste(photo(number, 30).crop((100, 50, 260, 250)), (0, 50))
        picture.crop((shift, shift, 400, 300)).save(
            path := folder / f"beside{number}-{shift}.jpg", quality=95
        )
        return path

    part, stray = [beside(0, 0), beside(0, 5)], beside(1, 0)
    filled.index(), filled.mine()
    filled.split_landmark(wall(filled, 0).id, part)
    assert filled.remove_from_landmark(wall(filled, 1).id, stray).summary.startswith("Removed")
    part.append(beside(0, 10)), beside(1, 5)
    for number in (0, 1):
        photo(number, 20).save(folder / f"new{number}.jpg")
    filled.index()
    expected = as_layout(WALLS[0] | {"new0.jpg"}, names(part), WALLS[1] | {"new1.jpg"}, *WALLS[2:])
    assert layout(filled.mine(2)) == expected


def test_an_added_photo_does_not_bring_a_whole_landmark_along(mined, folder):
    mined.add_to_landmark(wall(mined, 0).id, [folder / "wall4-view0.jpg", folder / "wall1-view0.jpg"])
    for view in range(1, 7):
        photo(4, view).save(folder / f"wall4-view{view}.jpg")
    mined.index()
    moved = {"wall4-view0.jpg", "wall1-view0.jpg"}
    assert layout(mined.mine(2)) == as_layout(
        WALLS[0] | moved, WALLS[1] - moved, scene(4, 7) - moved, *WALLS[2:]
    )


def test_the_latest_wins_and_an_undo_restores_the_earlier(mined, folder):
    first, second, third = (wall(mined, n).id for n in range(3))
    lone = folder / "wall4-view0.jpg"
    mined.keep_landmarks_apart([first, second])
    mined.add_to_landmark(third, lone)
    merge, move = mined.merge_landmarks([second, first]), mined.add_to_landmark(second, lone)
    assert merge.landmark == move.landmark == second
    holds(mined, WALLS[0] | WALLS[1] | {lone.name}, *WALLS[2:])
    assert [own.kind for own in mined.corrections()] == ["add", "merge", "add", "apart"]
    mined.undo_correction(merge.id)  # though a later one has listed both as one landmark
    holds(mined, WALLS[0], WALLS[1] | {lone.name}, *WALLS[2:])
    assert (wall(mined, 0).id, wall(mined, 1).id) == (first, second)
    assert mined.undo_correction().id == move.id
    holds(mined, *WALLS[:2], WALLS[2] | {lone.name}, WALLS[3])


def test_a_split_is_undone_though_both_parts_were_corrected_since(mined, folder):
    split = mined.split_landmark(first := wall(mined, 0).id, [folder / name for name in scene(0, 2)])
    mined.choose_cover(first, folder / "wall0-view4.jpg")
    mined.choose_cover(split.landmark, folder / "wall0-view1.jpg")
    mined.undo_correction(split.id)
    holds(mined, *WALLS)
    assert (wall(mined, 0).id, wall(mined, 0).iconic.name) == (first, "wall0-view1.jpg")


def test_a_cover_that_is_moved_is_no_cover_there(mined, folder):
    first, second, cover = wall(mined, 0), wall(mined, 1), folder / "wall0-view5.jpg"
    mined.choose_cover(first.id, cover)
    mined.add_to_landmark(second.id, cover)
    assert wall(mined, 1).iconic == second.iconic


def test_no_name_is_lost(mined):
    ids = [wall(mined, n).id for n in range(4)]
    for landmark, name in zip(ids[1:], "BCD", strict=True):
        mined.name_landmark(landmark, name)
    before = [(mark.id, mark.name, mark.paths) for mark in mined.mine()]
    merge, dismissal = mined.merge_landmarks([ids[0], ids[2], ids[1]]), mined.dismiss_landmark(ids[3])
    assert merge.summary == f'Merged "B" and landmark {ids[0]} into "C"'
    assert [(mark.id, mark.name) for mark in mined.mine()] == [(ids[2], "C")]
    assert not mined.status().waiting_names
    mined.undo_correction(merge.id), mined.undo_correction(dismissal.id)
    for marks in (mined.landmarks(), mined.mine()):
        assert [(mark.id, mark.name, mark.paths) for mark in marks] == before


def test_the_name_and_the_id_stay_with_the_smaller_part_if_that_stays(mined, folder):
    mined.name_landmark(first := wall(mined, 0).id, "First")
    new = mined.split_landmark(first, [folder / name for name in scene(0, 4)]).landmark
    mined.name_landmark(new, "Other")
    found = {mark.id: (mark.name, names(mark.paths)) for mark in mined.mine(2)}
    assert (found[first], found[new]) == (("First", scene(0) - scene(0, 4)), ("Other", scene(0, 4)))


def test_a_name_stays_with_two_photos_that_only_a_correction_has_joined(mined, folder):
    mined.name_landmark((first := wall(mined, 0)).id, "First")
    mined.add_to_landmark(first.id, folder / "wall3-view2.jpg")
    mined.remove_from_landmark(first.id, first.paths[:-1])
    assert [len(mark.paths) for mark in mined.mine(2) if mark.name] == [2]
    mined.undo_correction(), mined.undo_correction()
    assert [names(mark.paths) for mark in mined.mine() if mark.name] == [WALLS[0]]


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.full) for n in range(1, 8))])
def test_any_sequence_does_what_it_says_and_undoes_to_the_start(mined, folder, seed):
    rng, everything, states = random.Random(seed), sorted(folder.iterdir()), []
    for mark in mined.landmarks()[: seed % 3]:
        mined.name_landmark(mark.id, f"Name {mark.id}")
    while len(states) < 14 and (marks := mined.landmarks(2)):
        groups, (mark, other) = {m.id: set(m.paths) for m in marks}, rng.choices(marks, k=2)
        some, any_photos = set(rng.sample(mark.paths, rng.choice([1, 2]))), set(rng.sample(everything, 2))
        kind = rng.choice(
            ["merge", "split", "split", "add", "add", "remove", "cover", "apart", "dismiss"][: 8 + seed % 2]
        )
        try:
            if kind == "merge":
                mined.merge_landmarks([mark.id, other.id])
                groups[mark.id] |= groups.pop(other.id)
            elif kind == "split":
                mined.split_landmark(mark.id, some)
                groups |= {mark.id: groups[mark.id] - some, 0: some}
            elif kind == "add":
                mined.add_to_landmark(mark.id, any_photos)
                groups = {
                    n: own | any_photos if n == mark.id else own - any_photos for n, own in groups.items()
                }
            elif kind == "remove":
                mined.remove_from_landmark(mark.id, some)
                groups[mark.id] -= some
            elif kind == "cover":
                assert mined.choose_cover(mark.id, min(some)).landmark == mark.id
                assert of_wall(mined, min(some).name).iconic == min(some)
            elif kind == "apart":
                mined.keep_landmarks_apart([mark.id, other.id])
            else:
                mined.dismiss_landmark(mark.id)
                del groups[mark.id]
        except InputError:
            assert mined.landmarks(2) == marks
            continue
        states.append(layout(marks))
        holds(mined, *(names(own) for own in groups.values() if len(own) > 1))
    for state in reversed(states):
        mined.undo_correction()
        assert layout(mined.landmarks(2)) == state
    holds(mined, *WALLS)
    assert len([mark for mark in mined.landmarks() if mark.name]) == seed % 3


def test_it_works_while_another_run_writes(mined):
    with Store.open(mined.status().collection).writing():
        mined.dismiss_landmark(wall(mined, 3).id)
    holds(mined, *WALLS[:3])


def test_mistakes_are_named_and_change_nothing(mined, folder, query_photo):
    first, view = wall(mined, 0).id, folder / "wall0-view0.jpg"
    for error, words, attempt in [
        (InputError, "two or more different", lambda: mined.merge_landmarks([first, first])),
        (NotFoundError, "no landmark 99", lambda: mined.merge_landmarks([first, 99])),
        (NotFoundError, "no landmark", lambda: mined.dismiss_landmark(2**70)),
        (InputError, "needs two photos", lambda: mined.split_landmark(first, view)),
        (
            InputError,
            "does not have wall1",
            lambda: mined.split_landmark(first, [view, folder / "wall1-view0.jpg"]),
        ),
        (InputError, "dismiss it", lambda: mined.remove_from_landmark(first, folder.glob("wall0-*"))),
        (InputError, "already", lambda: mined.add_to_landmark(first, view)),
        (InputError, "at least one", lambda: mined.add_to_landmark(first, [])),
        (InputError, "is a folder", lambda: mined.add_to_landmark(first, folder)),
        (NotFoundError, "not one of the collection's", lambda: mined.add_to_landmark(first, query_photo)),
        (NotFoundError, "does not exist", lambda: mined.choose_cover(first, "nowhere.jpg")),
        (NotFoundError, "no photo 999", lambda: mined.choose_cover(first, 999)),
        (InputError, "two or more files", lambda: mined.not_duplicates([view, view])),
        (NotFoundError, "no correction to undo", mined.undo_correction),
    ]:
        with pytest.raises(error, match=words):
            attempt()
    assert not mined.corrections()


def test_files_that_are_not_duplicates(filled, folder):
    def groups():
        return {
            frozenset(names(own.path for own in group.copies + group.versions))
            for group in filled.duplicates()
        }

    original, twin = folder / "wall0-view0.jpg", folder / "wall1-view0.jpg"
    shutil.copy(twin, folder / "twin.jpg")
    for name, size in (("half.jpg", (300, 225)), ("small.jpg", (240, 180))):
        Image.open(original).resize(size, Image.LANCZOS).save(folder / name, quality=85)
    filled.index()
    before = groups()
    assert before == as_layout({twin.name, "twin.jpg"}, {original.name, "half.jpg", "small.jpg"})
    filled.not_duplicates([twin, folder / "twin.jpg"])
    filled.not_duplicates([original, folder / "small.jpg"])
    (folder / "small.jpg").rename(folder / "moved.jpg")
    filled.index()
    [left] = groups()  # nor do they come together through the third
    assert "half.jpg" in left and len(left) == 2
    filled.undo_correction(), filled.undo_correction()
    assert sorted(map(len, groups())) == sorted(map(len, before))


def test_suggestions_end_with_their_answers(mined, folder):
    mined.name_landmark(wall(mined, 2).id, "Tower"), mined.name_landmark(wall(mined, 3).id, "tower")
    [same_name, *_] = mined.suggest_merges()
    assert (same_name.larger.name, same_name.smaller.name, same_name.score) == ("Tower", "tower", 1)
    mined.keep_landmarks_apart([same_name.larger.landmark, same_name.smaller.landmark])
    photo(1, 20).save(folder / "new.jpg")
    mined.index()
    with pytest.warns(match="changed since they were mined"):
        [best, *_] = mined.suggest_merges()
        assert (best.larger.landmark, best.smaller.paths) == (wall(mined, 1).id, [folder / "new.jpg"])
        mined.remove_from_landmark(best.larger.landmark, best.smaller.paths)
    assert layout(mined.mine(2)) == as_layout(*WALLS)
    assert all(own.score < 0.5 for own in mined.suggest_merges())


@pytest.mark.parametrize("indexed_first", [True, False])
def test_a_rebuilt_collection_imports_them(mined, corrected, folder, tmp_path, indexed_first):
    file = tmp_path / "mine.json"
    assert mined.export_corrections(file).count == 7
    assert str(folder) not in file.read_text()
    file.write_text(file.read_text().replace("\n", "\r\n"), "utf-16")
    with Collection.open(tmp_path / "rebuilt.lode", create=True) as rebuilt:
        if indexed_first:
            rebuilt.index(folder, model="none"), rebuilt.mine()
        report = rebuilt.import_corrections(file)
        assert (report.names, report.corrections, report.photos_found) == (1, 6, 19 * indexed_first)
        assert not indexed_first or layout(rebuilt.landmarks(2)) == as_layout(*corrected)
        rebuilt.index(folder, model="none")
        obeys(rebuilt, corrected)
        assert rebuilt.import_corrections(file).known == 7
        assert [own.summary for own in rebuilt.corrections()] == [own.summary for own in mined.corrections()]
        for _ in range(6):
            rebuilt.undo_correction()
        holds(rebuilt, *WALLS)
        assert wall(rebuilt, 1).name == "Second"


def test_an_import_keeps_the_names_that_are_here(mined, tmp_path):
    mined.name_landmark(wall(mined, 3).id, "Theirs")
    mined.merge_landmarks([wall(mined, 0).id, wall(mined, 1).id])
    mined.export_corrections(file := tmp_path / "theirs.json")
    mined.undo_correction()
    for number, name in ((0, "A"), (1, "B"), (3, "Ours")):
        mined.name_landmark(wall(mined, number).id, name)
    assert mined.import_corrections(file).left_out == ["Theirs"]
    holds(mined, WALLS[0] | WALLS[1], *WALLS[2:])
    assert [name.name for name in mined.status().waiting_names] == ["B"]
    mined.undo_correction()
    assert [mark.name for mark in mined.mine()] == ["A", "B", None, "Ours"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:-20], "is no JSON file"),
        (lambda text: "[" * 100_000, "is no JSON file"),
        (lambda text: "{}", "is not from `photolode export corrections`"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer Photolode"),
        (lambda text: text.replace('"dismiss"', '"drop"'), "damaged at corrections.0.kind"),
        (lambda text: text.replace('"made": "20', '"made": "00'), "damaged at corrections.0.made"),
    ],
)
def test_a_bad_file_imports_nothing(mined, tmp_path, change, words):
    mined.dismiss_landmark(wall(mined, 0).id)
    mined.export_corrections(file := tmp_path / "mine.json")
    mined.undo_correction()
    file.write_text(change(file.read_text()))
    with pytest.raises(InputError, match=words):
        mined.import_corrections(file)
    assert not mined.corrections()


def test_the_commands(mined, folder, tmp_path):
    def correct(*words):
        return photolode_json("correct", *words, "-c", collection, cwd=folder)

    collection, (first, second, third, fourth) = (
        mined.status().collection,
        (wall(mined, n).id for n in range(4)),
    )
    part = correct("split", first, "wall0-view4.jpg", "wall0-view5.jpg")["landmark"]
    correct("merge", second, third), correct("apart", first, second), correct("dismiss", fourth)
    correct("add", part, "wall4-view0.jpg"), correct("remove", first, "wall0-view0.jpg")
    (
        correct("cover", second, "wall2-view1.jpg"),
        correct("not-duplicates", "wall0-view1.jpg", "wall0-view2.jpg"),
    )
    assert [len(mark.paths) for mark in mined.landmarks()] == [9, 3, 3]
    assert isinstance(correct("suggest"), list)
    assert photolode_json("export", "corrections", tmp_path / "c.json", "-c", collection)["count"] == 8
    assert correct("undo")["kind"] == "not-duplicates" and len(correct("list")) == 7
    assert photolode_json("import", "corrections", tmp_path / "c.json", "-c", collection)["corrections"] == 1
    assert (
        f"Removed wall0-view0.jpg from landmark {first}"
        in photolode("correct", "list", "-c", collection).stdout
    )


@pytest.mark.parametrize("kind", ["remove", "add"])
def test_a_copy_that_was_put_elsewhere_stays_there_when_its_original_leaves(mined, folder, tmp_path, kind):
    original, small = folder / "wall0-view1.jpg", folder / "small.jpg"
    Image.open(original).resize((320, 240), Image.LANCZOS).save(small)
    mined.index()
    mined.mine(2)
    mined.name_landmark(wall(mined, 0).id, "First")
    if kind == "remove":
        mined.remove_from_landmark(wall(mined, 0).id, small)
    else:
        mined.add_to_landmark(wall(mined, 1).id, small)
    mined.choose_cover(wall(mined, 0).id, folder / "wall0-view2.jpg")
    second = WALLS[1] | {"small.jpg"} if kind == "add" else WALLS[1]
    original.rename(tmp_path / "away.jpg")
    mined.prune()
    holds(mined, WALLS[0] - {original.name}, second, *WALLS[2:])
    (tmp_path / "away.jpg").rename(original)
    mined.index()
    assert layout(mined.mine(2)) == as_layout(WALLS[0], second, *WALLS[2:])
