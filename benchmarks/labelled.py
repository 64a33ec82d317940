"""Collections and queries with known answers, for `verdicts.py` and `train_verdict.py`.

They are made from the sets in PHOTOLODE_DATA, and from the distractors in PHOTOLODE_DISTRACTORS: any folder
with a sub-folder for each kind of thing. docs/benchmarks.md says where to get both.
"""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import edits
import numpy as np
import pages
from PIL import Image, ImageOps
from sets import data_folder, read_groups, read_truths

from photolode.pipeline.geo.places import on_globe
from photolode.pipeline.media.decode import decode
from photolode.workflows import Collection

IN_SIGHT = 150  # metres within which a street photo that is no positive may still show the same houses
# Caltech's photos of these are often of the very same face, print or street.
SAME_THINGS = {
    *("Faces", "Faces_easy", "BACKGROUND_Google", "car_side", "Leopards", "dollar_bill", "stop_sign"),
    *("garfield", "snoopy", "yin_yang", "pyramid", "soccer_ball", "minaret", "pagoda"),
}
COPY_INLIERS = 20  # two distractors with so many are most likely copies of one picture
CHURCHES = "n03028079"


@dataclass(frozen=True)
class Question:
    image: Path
    box: tuple[float, ...] | None = None
    positives: frozenset[str] = frozenset()
    ignore: frozenset[str] = frozenset()
    position: tuple[float, float] | None = None
    hidden: frozenset[str] = frozenset()  # photos that count as taken out of the collection


@dataclass(frozen=True)
class Trial:
    name: str
    origin: str  # the set that its questions come from, which is left out as a whole
    photos: Sequence[Path]
    questions: Sequence[Question]
    groups: Sequence[Sequence[str]] = field(default_factory=list)
    collection: str = ""  # the name of the trial whose collection it shares


def name_of(path: Path) -> str:
    """Unique among all sets, since the distractors' folders number their files alike."""
    return f"{path.parent.name}-{path.name}" if path.name.startswith("image_") else path.name


class Sets:
    def __init__(self, out: Path, most_distractors: int | None = None, quality: str = "standard") -> None:
        self.data, self.out, self._most, self._quality = data_folder("oxford"), out, most_distractors, quality

    def photos(self, name: str) -> list[Path]:
        return sorted((self.data / name / "photos").iterdir())

    def has(self, name: str) -> bool:
        return (self.data / name).is_dir()

    def questions(self, name: str, truth: str) -> list[Question]:
        return [
            Question(image, box, frozenset(positives), frozenset(ignore))
            for (image, box), positives, ignore in read_truths(self.data / name)[truth]
        ]

    def groups(self, name: str) -> list[list[str]]:
        return list(read_groups(self.data / name).values())

    @cached_property
    def showing(self) -> list[frozenset[str]]:
        """For each of Oxford's groups, also the photos that show its building from afar or from behind."""
        oxford = self.oxford()
        return [
            _union(
                [group, *(q.positives for q in oxford.questions if len(q.positives & group) > len(group) / 2)]
            )
            for group in map(frozenset, oxford.groups)
        ]

    @cached_property
    def kinds(self) -> dict[str, list[Path]]:
        """The distractors, shuffled, by their folder's name."""
        folder, found = os.environ.get("PHOTOLODE_DISTRACTORS"), defaultdict(list)
        paths = sorted(Path(folder).rglob("*.[jJ][pP]*[gG]")) if folder else []
        for n in np.random.default_rng(0).permutation(len(paths)):
            found[paths[n].parent.name].append(paths[n])
        return dict(sorted(found.items()))

    @cached_property
    def distractors(self) -> list[Path]:
        """If only some are wanted, a third of them are churches, which are hardest to tell from a college."""
        paths = [path for own in self.kinds.values() for path in own]
        if self._most is None:
            return paths
        churches = self.kinds.get(CHURCHES, [])[: self._most // 3]
        others = [path for path in paths if path.parent.name != CHURCHES]
        return churches + _some(others, self._most - len(churches), 0)

    def indexed(self, trial: Trial) -> Collection:
        """One from an earlier run is used again."""
        folder = self.out / (trial.collection or trial.name)
        (folder / "photos").mkdir(parents=True, exist_ok=True)
        for path in trial.photos:
            if not (copy := folder / "photos" / name_of(path)).exists():
                shutil.copy(path, copy)
        photos = Collection.open(folder / "collection.lode", create=True)
        photos.index(folder / "photos", quality=self._quality)
        return photos

    def edited(self, path: Path, edit: edits.Edit, label: str, seed: int = 0) -> Path:
        if not (target := self.out / "edited" / label / name_of(path)).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            edit(Image.open(path).convert("RGB"), np.random.default_rng(seed)).save(
                target, "JPEG", quality=90
            )
        return target

    def oxford(self) -> Trial:
        questions = self.questions("oxford", "revisited-medium")
        return Trial("oxford", "oxford", self.photos("oxford"), questions, self.groups("oxford"))

    def crowd(self) -> Trial:
        """Oxford among the distractors."""
        return replace(self.oxford(), name="crowd", photos=[*self.photos("oxford"), *self.distractors])

    def sparse(self, each: int, seed: int) -> Trial:
        """So many photos of each of Oxford's landmarks, and no others."""
        groups = [_some(group, each, seed) for group in self.groups("oxford")]
        photos = [self.data / "oxford" / "photos" / name for group in groups for name in group]
        return replace(self.oxford(), name=f"sparse-{each}-{seed}", photos=photos, groups=groups)

    def without_landmark(self, trial: Trial) -> Trial:
        """Each query with all photos of its building taken out."""
        questions = [replace(q, hidden=q.positives | q.ignore) for q in trial.questions]
        return replace(trial, name=f"{trial.name}, absent", questions=questions, collection=trial.name)

    def mirrored(self) -> Trial:
        def mirror(q: Question) -> Question:
            def edit(photo: Image.Image, _: object) -> Image.Image:
                return ImageOps.mirror(photo.crop(q.box))

            return replace(q, image=self.edited(q.image, edit, "mirrored"), box=None)

        questions = list(map(mirror, self.oxford().questions))
        return replace(self.oxford(), name="mirrored", questions=questions, collection="oxford")

    def foreign(self, trial: Trial, name: str, count: int) -> Trial:
        """With queries from another set."""
        questions = [Question(path) for path in _some(self.photos(name), count, 0)]
        return Trial(f"{trial.name}, {name}", name, trial.photos, questions, collection=trial.name)

    def grouped(self, name: str) -> Trial:
        """Holidays or UKBench, whose queries are photos of the collection."""
        groups, folder = self.groups(name), self.data / name / "photos"
        questions = [
            Question(folder / own, None, frozenset(group) - {own}, hidden=frozenset([own]))
            for group in groups
            for own in group[:2]
        ]
        return Trial(name, name, self.photos(name), questions, groups)

    def london(self) -> Trial:
        photos, asked = (
            self.photos("london"),
            json.loads((self.data / "london" / "queries.json").read_bytes()),
        )
        tags = [decode(str(path), 16).metadata for path in photos]
        places, questions = on_globe(np.array([(own.latitude, own.longitude) for own in tags])), []
        for question, entry in zip(self.questions("london", "queries"), asked, strict=True):
            near = np.linalg.norm(places - on_globe(np.array(entry["position"])), axis=1) < IN_SIGHT
            ignore = frozenset(photos[n].name for n in np.flatnonzero(near)) - question.positives
            questions.append(replace(question, ignore=ignore, position=tuple(entry["position"])))
        return Trial("london", "london", photos, questions)

    def gardens(self) -> Trial:
        """Frames up to ten from the query are in sight, and so are ignored."""
        asked = self.questions("gardens", "night")

        def in_sight(own: Question) -> frozenset[str]:
            near = _union(q.positives for q in asked if q.positives & own.positives)
            return _union(q.positives for q in asked if q.positives & near) - own.positives

        questions = [replace(question, ignore=in_sight(question)) for question in asked]
        return Trial("gardens", "gardens", self.photos("gardens"), questions)

    def of_a_kind(self, kinds: int, each: int, seed: int) -> Trial:
        """Dogs, aeroplanes and the like, asked for by others of their kind."""
        names = [name for name, own in self.kinds.items() if name not in SAME_THINGS and len(own) > each + 4]
        chosen = [self.kinds[name][::-1] for name in _some(names, kinds, seed)]
        questions = [Question(path) for own in chosen for path in own[:4]]
        photos = [path for own in chosen for path in own[4 : 4 + each]]
        return Trial(f"kinds-{kinds}-{each}-{seed}", "kinds", photos, questions)

    def by_its_own(self, trial: Trial, count: int) -> Trial:
        """With its own distractors for queries, each as if it were not there."""
        own = [path for path in trial.photos if path.parent.name in self.kinds.keys() - SAME_THINGS]
        questions = [Question(path, hidden=frozenset([name_of(path)])) for path in _some(own, count, 0)]
        return Trial(f"{trial.name}, its own", "kinds", trial.photos, questions, collection=trial.name)

    def mixed(self, seed: int) -> Trial:
        """As a library might be: a few of Oxford's landmarks, some scenes and objects, and kinds of things.

        Each landmark has photos kept out as queries, and so have two that are not there.
        """

        def alongside(name: str) -> frozenset[str]:
            return _union(own for own in self.showing if name in own)

        rng, groups, photos = np.random.default_rng(seed), [], []
        landmarks, count = _some(self.groups("oxford"), 9, seed), rng.choice([1, 1, 1, 2, 2, 3, 5])
        chosen = {
            "oxford": [_some(own, int(rng.choice([4, 7, 12, 20, 30])), seed) for own in landmarks[:count]]
        }
        for name in filter(self.has, ("holidays", "ukbench")):
            chosen[name] = _some(self.groups(name), rng.integers(7), seed)
        for name, own in chosen.items():
            groups += own
            photos += [self.data / name / "photos" / photo for group in own for photo in group]
        things = self.of_a_kind(rng.integers(3), int(rng.choice([4, 8, 20])), seed)
        questions = [
            Question(
                self.data / "oxford" / "photos" / name, None, frozenset(group), alongside(name) - set(group)
            )
            for group in landmarks[: count + 2]
            for name in _some(sorted(set(group) - _union(groups)), 3, seed)
        ]
        return Trial(
            f"mixed-{seed}", "mixed", [*photos, *things.photos], [*questions, *things.questions], groups
        )

    def marked(self) -> Trial:
        """Holidays, with each of five marks on one or two photos, and on the queries."""
        whole, marks = self.grouped("holidays"), edits.MARKS
        photos = list(whole.photos[::2])
        for n, place in enumerate(_some(range(len(photos)), 8, 0)):
            photos[place] = self.edited(photos[place], marks[n % len(marks)], "marked", n)
        questions = [
            replace(q, image=self.edited(q.image, marks[n % len(marks)], "marked queries", n))
            for n, q in enumerate(whole.questions[::2])
        ]
        return Trial("marked", "holidays", photos, questions)

    def documents(self, looks: int) -> Trial:
        """Three pages of each look. One of them is asked for by a photo of it, and so is a fourth."""

        def saved(look: int, text: int, is_photo: bool = False) -> Path:
            if not (
                path := self.out / "pages" / f"{'photo' if is_photo else 'page'}-{look}-{text}.jpg"
            ).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                page = pages.document(look, text)
                (pages.photographed(page, np.random.default_rng(look)) if is_photo else page).save(
                    path, quality=90
                )
            return path

        photos = [saved(look, text) for look in range(looks) for text in range(3)]
        questions = [
            Question(saved(look, 0, True), None, frozenset([saved(look, 0).name])) for look in range(looks)
        ]
        questions += [Question(saved(look, 3)) for look in range(looks)]
        return Trial("documents", "documents", photos + self.photos("holidays")[::10], questions)

    def altered(self, trial: Trial, count: int) -> Trial:
        """Crops and poor copies of its own photos. Only the original and unrelated groups are labelled."""
        kinds, questions = list(edits.QUERY_EDITS.values()), []
        grouped, paths = _union(trial.groups), {path.name: path for path in trial.photos}
        for n, name in enumerate(_some(sorted(grouped), count, 0)):
            [group] = (own for own in trial.groups if name in own)
            image = self.edited(paths[name], kinds[n % len(kinds)], "altered", n)
            questions.append(Question(image, None, frozenset([name]), frozenset(group) - {name}))
        return replace(trial, name=f"{trial.name}, altered", questions=questions, collection=trial.name)


def _some(items: Sequence, count: int, seed: int) -> list:
    return [items[n] for n in np.random.default_rng(seed).permutation(len(items))[:count]]


def _union(parts: Iterable[Iterable[str]]) -> frozenset[str]:
    return frozenset().union(*parts)
