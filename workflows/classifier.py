"""Learn from one folder per class, and label new photos."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from photolode.core import arrayfile
from photolode.core.errors import FormatError, InputError
from photolode.core.threads import batches
from photolode.core.types import U8, Floats, Progress, StrPath, StrPaths, silent
from photolode.pipeline.classify.classes import list_classes, read_photos
from photolode.workflows.inputs import files_of
from photolode.workflows.results import Skipped

if TYPE_CHECKING:
    from photolode.pipeline.classify.learners import Learner

METHODS = ("local-nbnn", "nbnn", "kmeans", "pq", "ckmeans")
FILE_KIND = "photo classifier"

_BATCH = 32  # new photos that are scored together


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """A photo's class. It has either an `error`, or all else."""

    path: Path  # of the photo
    label: str | None = None  # the likeliest class
    runner_up: str | None = None  # the next
    margin: float | None = None  # the label's lead; it compares only with others of the same classifier
    error: str | None = None  # why it has no label


class Classifier:
    """It learns from one folder of photos for each class. `progress` is as for `Collection`.

    Args:
        method: "local-nbnn" or "nbnn", which know particular things; or the codebook of a linear SVM, which
            knows kinds of things: "kmeans", "pq" or "ckmeans". Another raises `InputError`.

    Attributes:
        classes: each class's name, with the number of photos that it was learnt from.
        skipped: the files and class folders that `fit` could not use. They are not saved.
    """

    def __init__(self, method: str = METHODS[0]) -> None:
        if method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, got {method!r}")
        self.method = method
        self.classes: dict[str, int] = {}
        self.skipped: list[Skipped] = []
        self._learner: Learner | None = None

    def fit(self, folder: StrPath, *, progress: Progress = silent) -> Self:
        """Learn a class from each folder in `folder`, with the photos in it at any depth. Return self.

        Raises:
            NotFoundError: `folder` does not exist.
            InputError: fewer than two classes have a usable photo.
        """
        folders, reasons = list_classes(folder, progress)
        files = {path: own.name for own, paths in folders.items() for path in paths}
        from photolode.pipeline.classify.learners import learner_of

        kind = learner_of(self.method)
        photos: dict[Path, U8] = {}
        with closing(read_photos(files, kind.side, partial(kind.extract, photos=len(files)))) as outcomes:
            for done, (path, found) in enumerate(zip(files, outcomes, strict=True), 1):
                if isinstance(found, str):
                    reasons[path] = found
                else:
                    photos[path] = found
                progress("Reading", done, len(files))
        classes = dict(Counter(files[path] for path in photos))
        bare = [own for own in folders if own.name not in classes]
        if len(classes) < 2:
            why = next((f" ({p.name}: {r})" for p, r in reasons.items() if p.is_relative_to(bare[0])), "")
            raise InputError(f"at least two classes need a usable photo, and {bare[0]} has none{why}")
        reasons = dict.fromkeys(bare, "no usable photo, so this is no class") | reasons
        labels = np.arange(len(classes)).repeat(list(classes.values()))
        self._learner = kind.fit(self.method, list(photos.values()), labels, progress)
        self.classes = classes
        self.skipped = [Skipped(path=path, reason=reasons[path]) for path in sorted(reasons)]
        return self

    def predict(self, images: StrPaths, *, progress: Progress = silent) -> list[Prediction]:
        """Return a prediction for each of `images`, which are files or folders of them.

        One that is no photo, or is blank, gets an `error`. A path that does not exist raises
        `NotFoundError`, and a call before `fit` raises `InputError`.
        """
        learner, predictions = self._fitted("predict"), []
        paths = files_of(images, progress)
        with closing(read_photos(paths, learner.side, learner.extract)) as outcomes:
            for batch in batches(zip(paths, outcomes, strict=True), _BATCH):
                usable = [found for _, found in batch if not isinstance(found, str)]
                scores = iter(learner.scores(usable) if usable else ())
                predictions += [
                    Prediction(path=path, error=found)
                    if isinstance(found, str)
                    else self._best(path, next(scores))
                    for path, found in batch
                ]
                progress("Classifying", len(predictions), len(paths))
        return predictions

    def save(self, path: StrPath) -> None:
        """Write the file `path`, whole or not at all. A file that is there already is replaced.

        Raises:
            InputError: the classifier has yet to be fitted.
            NotFoundError: the folder of `path` is not there.
        """
        arrays, learnt = self._fitted("save").contents()
        arrayfile.write(path, FILE_KIND, arrays, learnt | {"method": self.method, "photos": self.classes})

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Return the classifier that `save` wrote to `path`, memory-mapped. It needs no training photo.

        Raises:
            NotFoundError: there is no such file.
            FormatError: it is damaged, is no classifier, or is from a newer Photolode.
        """
        file = arrayfile.read(path, FILE_KIND)
        if (method := file.meta.get("method")) not in METHODS:
            raise FormatError(f"{file.path} needs the method {method!r}; upgrade Photolode")
        from photolode.indexing.nested import undamaged
        from photolode.pipeline.classify.learners import learner_of

        own = cls(method)
        with undamaged(file):
            own.classes = dict(file.meta["photos"])
        own._learner = learner_of(method).restored(method, file, len(own.classes))
        return own

    def _best(self, path: Path, scores: Floats) -> Prediction:
        first, second = np.argsort(-scores, kind="stable")[:2]
        names, margin = list(self.classes), float(scores[first] - scores[second])
        return Prediction(path=path, label=names[first], runner_up=names[second], margin=margin)

    def _fitted(self, call: str) -> "Learner":
        if self._learner is None:
            raise InputError(f"call fit before {call}")
        return self._learner
