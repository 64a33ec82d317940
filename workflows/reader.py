"""What every reader does: take the last commit's corpus, describe a picture, and search for it."""

import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from sqlite_utils import Database

from photolode.core.errors import InputError, NotFoundError
from photolode.core.threads import imap
from photolode.core.types import Progress, StrPath
from photolode.pipeline import catalog, weights
from photolode.pipeline.catalog import Photo
from photolode.pipeline.decode import Box, UnreadablePhoto
from photolode.pipeline.decoder import Decoder
from photolode.pipeline.exclusions import Exclusions
from photolode.pipeline.extras import EXTRAS
from photolode.pipeline.previews import Previews
from photolode.pipeline.scan import failure, scan
from photolode.pipeline.store import ARRAYS, Damaged, Store, Stored, get_setting, live_files
from photolode.workflows.results import Answer, Hit

if TYPE_CHECKING:
    from photolode.pipeline.corpus import Corpus
    from photolode.pipeline.describe import Describer, Description
    from photolode.pipeline.search import Found
    from photolode.pipeline.sift import LocalFeatures


class Reader:
    """Many threads may use one."""

    def __init__(self, store: Store) -> None:
        self.store, self.decoder = store, Decoder()
        self._lock = threading.Lock()
        self._loaded: tuple[list[Stored], Corpus | None] = [], None
        self._describer: Describer | None = None

    def close(self) -> None:
        self.decoder.close()
        self._loaded, self._describer = ([], None), None

    def corpus(self) -> "Corpus | None":
        """The state of the last commit."""
        with self.store.reading() as db:
            return self._current(db)

    def photos(self, ids: Sequence[int]) -> dict[int, Photo]:
        """Without those that a writer has dropped since."""
        with self.store.transaction() as db:
            return catalog.photos(db, ids)

    def describe(self, image: StrPath, box: Sequence[float] | None = None) -> "Description":
        region = None if box is None else as_box(box)
        with query_file(image) as path:
            return self.describer()(path, region)

    def search(self, description: "Description", k: int) -> list[Hit]:
        from photolode.pipeline.search import rank

        with self.store.reading() as db:
            if not (corpus := self._current(db)):
                return []
            k, corpus = min(k, len(corpus.live)), self.detailed(corpus, description)
            ranking = rank(corpus, description.local, description.vector, description.extent[0], k)
            ids = corpus.ids[[found.row for found in ranking]].tolist()
            with db.atomic():
                photos = catalog.photos(db, ids)
        return [
            as_hit(photos[photo], found, description.extent)
            for photo, found in zip(ids, ranking, strict=True)
            if photo in photos
        ]

    def detailed(self, corpus: "Corpus", description: "Description", also: Sequence[int] = ()) -> "Corpus":
        """With local features for the rows that are most like the description, and `also` for these."""
        if not corpus.has_vectors_only:
            return corpus
        from photolode.pipeline.deferred import DETAILED, Detailed
        from photolode.pipeline.search import rank_by_vector

        rows = [*rank_by_vector(corpus, description.vector, DETAILED).tolist(), *also]
        photos = self.photos(corpus.ids[rows].tolist())
        known = {row: photo for row in rows if (photo := photos.get(corpus.ids[row]))}
        features = dict(zip(known, imap(self.deferred_features, known.values()), strict=True))
        if not any(len(local.frames) for local in features.values()):
            return corpus
        return Detailed(corpus, features, self.describer().settings.network_weight)

    def deferred_features(self, photo: Photo) -> "LocalFeatures":
        from photolode.pipeline.deferred import features_of

        files = Previews(self.store, self.decoder)
        return features_of(self.store, photo, lambda: self.describer().features(str(files.source(photo))))

    def answers(self, images: Sequence[StrPath], k: int, progress: Progress) -> list[Answer]:
        def answer(path: Path) -> Answer:
            try:
                description = self.describe(path)
            except (InputError, OSError) as error:
                return Answer(path, [], str(error))
            return Answer(path, self.search(description, k), None)

        paths, found = [path for image in images for path in files_of(image, progress)], []
        with self.describer().one_thread_each():
            for result in imap(answer, paths):
                found.append(result)
                progress("Searching", len(found), len(paths))
        return found

    def describer(self) -> "Describer":
        from photolode.pipeline.describe import Describer, DescriberSettings

        with self._lock, self.store.transaction() as db:
            recorded = get_setting(db, "describer") if db.execute("SELECT 1 FROM photos").fetchone() else None
            # An empty collection finds nothing, so it needs no network to say so.
            settings = (
                DescriberSettings.from_json(recorded) if recorded else DescriberSettings(weights.NO_MODEL)
            )
            if not self._describer or self._describer.settings != settings:
                self._describer = Describer(settings, self.decoder)
            return self._describer

    def _current(self, db: Database) -> "Corpus | None":
        from photolode.pipeline.corpus import Corpus

        with self._lock:
            while (files := live_files(db, ARRAYS)) != self._loaded[0]:
                try:
                    self._loaded = files, Corpus.read(self.store, files)
                except Damaged:
                    if files == live_files(
                        db, ARRAYS
                    ):  # else a writer replaced the file: take the list again
                        raise
            return self._loaded[1]


@contextmanager
def query_file(image: StrPath) -> Iterator[str]:
    """Its absolute path, for a block that decodes it; what goes wrong is put in the user's terms."""
    path = Path(os.path.expanduser(image)).absolute()
    if not path.is_file():
        raise NotFoundError(
            f"the query photo {path} {'is not a file' if path.exists() else 'does not exist'}"
        )
    try:
        yield str(path)
    except (UnreadablePhoto, PermissionError, ChildProcessError) as error:
        raise unreadable(path, error) from None


def unreadable(name: object, error: Exception) -> InputError:
    reason = failure(error) if isinstance(error, OSError) else error
    cure = "".join(f"; pip install {extra.package}" for extra in EXTRAS if extra.reason == str(reason))
    return InputError(f"cannot read the query photo {name}: {reason}{cure}")


def files_of(image: StrPath, progress: Progress) -> list[Path]:
    path = os.path.abspath(os.path.expanduser(image))
    if not os.fspath(image) or not os.path.exists(path):
        raise NotFoundError(
            f"the query photo or folder {path if os.fspath(image) else repr('')} does not exist"
        )
    if not os.path.isdir(path):
        return [Path(path)]
    if not (files := scan([path], [path], {}, (), Exclusions(()), progress)):
        raise NotFoundError(f"the query folder {path} holds no file")
    return sorted(map(Path, files))


def as_hit(photo: Photo, found: "Found", extent: tuple[float, float]) -> Hit:
    region = outline = None
    if found.verified:
        side, (width, height) = max(photo.width, photo.height), extent
        points = side * found.match.points[:, 2:]
        (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        edges = math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
        region = tuple(map(min, edges, (photo.width, photo.height) * 2))
        corners = found.match.carry(np.array([(0, 0), (width, 0), (width, height), (0, height)]))
        outline = [(round(x), round(y)) for x, y in (side * corners).tolist()]
    offline = not os.path.exists(photo.paths[0])
    return Hit(
        photo.id,
        photo.paths[0],
        photo.paths,
        found.score,
        len(found.match),
        found.verified,
        offline,
        region,
        outline,
    )


def as_box(box: Sequence[float] | str) -> Box:
    try:
        x1, y1, x2, y2 = map(float, box.split(",") if isinstance(box, str) else box)
    except (TypeError, ValueError):
        raise InputError(f"a box is four numbers, x1,y1,x2,y2; got {box!r}") from None
    if not (-math.inf < x1 < x2 < math.inf and -math.inf < y1 < y2 < math.inf):
        raise InputError(f"the box {x1:g},{y1:g},{x2:g},{y2:g} is empty: it needs x1 < x2 and y1 < y2")
    return x1, y1, x2, y2
