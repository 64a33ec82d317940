"""A photo collection: index it, query it, mine it.

The stages are imported where they are used, since numba, OpenCV and torch take seconds to load and
`status` needs none of them.
"""

import math
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self

from photolode.core.checks import as_count
from photolode.core.errors import InputError, NotFoundError
from photolode.core.types import Progress, StrPath, silent
from photolode.pipeline import catalog, options, weights
from photolode.pipeline.decode import Box, UnreadablePhoto
from photolode.pipeline.decoder import Decoder
from photolode.pipeline.exclusions import as_patterns
from photolode.pipeline.extras import EXTRAS
from photolode.pipeline.landmarks import name_landmark, replace_landmarks
from photolode.pipeline.scan import failure
from photolode.pipeline.store import ARRAYS, Damaged, Store, Stored, get_setting, live_files
from photolode.workflows.results import Hit, IndexReport, Landmark, PruneReport, Status, VerifyReport
from photolode.workflows.status import read_status
from photolode.workflows.verification import verify_collection

if TYPE_CHECKING:
    from photolode.pipeline.corpus import Corpus
    from photolode.pipeline.describe import Describer, Description
    from photolode.workflows.revision import Revision


class Collection:
    """A folder that holds the index of some photos. The photos themselves are only ever read.

    Many threads may query one at once, also while another process indexes it.
    """

    def __init__(self, store: Store) -> None:
        """Private: use `Collection.open`."""
        self._store = store
        self._decoder, self._writer_decoder = Decoder(), Decoder()  # a stopped run kills its own only
        self._lock = threading.Lock()
        self._loaded: tuple[list[Stored], Corpus | None] = [], None
        self._describer: Describer | None = None

    @classmethod
    def open(cls, path: StrPath, create: bool = False) -> Self:
        """Open the collection at `path`. With `create`, make an empty one if there is none."""
        return cls(Store.open(path, create))

    def close(self) -> None:
        """Stop the decoding processes, and let go of the network and the mapped files."""
        self._decoder.close()
        self._writer_decoder.close()
        self._loaded, self._describer = ([], None), None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def index(
        self,
        *folders: StrPath,
        model: StrPath | None = None,
        global_index: str | None = None,
        vocabulary: StrPath | None = None,
        words: int | str | None = None,
        exclude: StrPath | Iterable[StrPath] = (),
        include: StrPath | Iterable[StrPath] = (),
        progress: Progress = silent,
    ) -> IndexReport:
        """Take up what is new, changed or gone in `folders`, or without any in the folders indexed before.

        Args:
            model: "dinov2-small" (the default), "resnet18", "resnet50", a folder with such weights, or
                "none" for local features alone. A collection keeps its model.
            global_index: "scan", "lopq", or "auto" (the default), which goes by the collection's size.
            vocabulary: the clustering method, "akm" by default, or a file from `export_vocabulary`.
            words: the vocabulary's size, or "auto" (the default). These three choices are remembered.
            exclude: patterns of files and folders to pass over from now on, such as "*.png" or "2019/scans".
            include: such patterns to take back.
            progress: called as `progress(stage, done, total)`; the total is 0 where it is not known.
        """
        from photolode.workflows.update import update

        name = None if model is None else weights.canonical(os.fspath(model))
        chosen = options.choose(global_index, vocabulary, words)
        with self._revision(progress) as run:
            counts = update(run, folders, name, chosen, as_patterns(exclude), as_patterns(include))
        return IndexReport(**vars(self.status()), **counts)

    def prune(
        self, *, forget: StrPath | Iterable[StrPath] = (), dry_run: bool = False, progress: Progress = silent
    ) -> PruneReport:
        """Drop the photos that are gone, however many, and free their space. Offline ones stay.

        `forget` names indexed folders to drop as well. `dry_run` reports, and changes nothing.
        """
        from photolode.workflows.upkeep import prune

        with self._revision(progress) as run:
            found = prune(run, [forget] if isinstance(forget, str | os.PathLike) else list(forget), dry_run)
        return PruneReport(**vars(self.status()), **found)

    def relocate(self, old: StrPath, new: StrPath) -> Status:
        """Follow photos that have moved. `old` is an indexed folder, or one above some."""
        from photolode.workflows.upkeep import relocate

        with self._revision(silent) as run:
            relocate(run, old, new)
        return self.status()

    def verify(
        self, *, repair: bool = False, photos: bool = False, progress: Progress = silent
    ) -> VerifyReport:
        """`verify_collection`, for this one."""
        return verify_collection(self._store.folder, repair=repair, photos=photos, progress=progress)

    def query(self, image: StrPath, box: Sequence[float] | None = None, k: int = 20) -> list[Hit]:
        """Up to `k` photos that show what the file `image` shows, best first.

        `box` is (x1, y1, x2, y2) in pixels of the image as displayed.
        """
        k = as_count(k, "k")
        return self._search(self._describe(image, box), k)

    def mine(
        self, min_size: int = 3, *, method: str = "graph", progress: Progress = silent
    ) -> list[Landmark]:
        """The landmarks of at least `min_size` photos, largest first. A landmark has two or more.

        `method` is "graph", or "iqmeans" to cluster the global vectors alone: quicker, but less exact.
        """
        if method == "graph":
            from photolode.pipeline.mine import find_landmarks
        elif method == "iqmeans":
            from photolode.pipeline.mine_vectors import find_landmarks
        else:
            raise InputError(f"method must be graph or iqmeans, got {method!r}")
        min_size = as_count(min_size, "min_size")
        with self._store.writing():
            corpus = self._corpus()
            groups = (
                [corpus.ids[rows].tolist() for rows in find_landmarks(corpus, progress)] if corpus else []
            )
            groups.sort(key=len, reverse=True)
            with self._store.commit() as db:
                named = replace_landmarks(db, groups)
                paths = catalog.paths_of(db, (photo for group in groups for photo in group))
        return [
            Landmark(*landmark, paths[group[0]][0], [paths[photo][0] for photo in group])
            for landmark, group in zip(named, groups, strict=True)
            if len(group) >= min_size
        ]

    def name_landmark(self, landmark: int, name: str | None) -> None:
        """Name the landmark with this id; None takes its name away. Names outlast mining and retraining."""
        with self._store.writing(), self._store.commit() as db:
            name_landmark(db, as_count(landmark, "the landmark's id"), name)

    def status(self) -> Status:
        """What the collection holds."""
        return read_status(self._store)

    def export_vocabulary(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Save the visual words, for another collection's `index(vocabulary=path)`."""
        if not (corpus := self._corpus()):
            raise InputError("this collection has no vocabulary yet; index some photos first")
        if not overwrite and os.path.lexists(os.path.expanduser(path)):
            raise InputError(
                f"{os.fspath(path)} exists; choose another name, or overwrite it with --overwrite"
            )
        corpus.vocabulary.save(path)

    @contextmanager
    def _revision(self, progress: Progress) -> Iterator["Revision"]:
        from photolode.workflows.revision import Revision

        with self._store.writing():
            yield Revision(self._store, self._writer_decoder, progress)

    def _describe(self, image: StrPath, box: Sequence[float] | None) -> "Description":
        from photolode.pipeline.describe import Describer, DescriberSettings

        region = None if box is None else _as_box(box)
        path = Path(os.path.expanduser(image)).absolute()
        if not path.is_file():
            raise NotFoundError(
                f"the query photo {path} {'is not a file' if path.exists() else 'does not exist'}"
            )
        with self._lock, self._store.transaction() as db:
            recorded = get_setting(db, "describer") if db.execute("SELECT 1 FROM photos").fetchone() else None
            # An empty collection finds nothing, so it needs no network to say so.
            settings = (
                DescriberSettings.from_json(recorded) if recorded else DescriberSettings(weights.NO_MODEL)
            )
            if not self._describer or self._describer.settings != settings:
                self._describer = Describer(settings, self._decoder)
            describer = self._describer
        try:
            return describer(str(path), region)
        except (UnreadablePhoto, PermissionError, ChildProcessError) as error:
            reason = failure(error) if isinstance(error, OSError) else error
            cure = "".join(
                f"; pip install {extra.package}" for extra in EXTRAS if extra.reason == str(reason)
            )
            raise InputError(f"cannot read the query photo {path}: {reason}{cure}") from None

    def _search(self, description: "Description", k: int) -> list[Hit]:
        from photolode.pipeline.search import rank
        from photolode.pipeline.verify import VERIFIED

        corpus = self._corpus()
        if not corpus:
            return []
        ranking = rank(corpus, description.local, description.vector, min(k, len(corpus.live)))
        photos = corpus.ids[ranking.rows].tolist()
        with self._store.transaction() as db:
            paths = catalog.paths_of(db, photos)
        return [
            Hit(
                photo,
                paths[photo][0],
                paths[photo],
                score,
                inliers,
                inliers >= VERIFIED,
                not os.path.exists(paths[photo][0]),
            )
            for photo, score, inliers in zip(
                photos, ranking.scores.tolist(), ranking.inliers.tolist(), strict=True
            )
            if photo in paths  # a writer may have dropped it since
        ]

    def _corpus(self) -> "Corpus | None":
        """The state of the last commit."""
        from photolode.pipeline.corpus import Corpus

        with self._lock:
            while (files := self._search_files()) != self._loaded[0]:
                try:
                    self._loaded = files, Corpus.read(self._store, files)
                except Damaged:
                    if files == self._search_files():  # else a writer replaced the file: take the list again
                        raise
            return self._loaded[1]

    def _search_files(self) -> list[Stored]:
        with self._store.transaction() as db:
            return live_files(db, ARRAYS)


def _as_box(box: Sequence[float]) -> Box:
    try:
        x1, y1, x2, y2 = map(float, box)
    except (TypeError, ValueError):
        raise InputError(f"a box is four numbers, x1,y1,x2,y2; got {box!r}") from None
    if not (-math.inf < x1 < x2 < math.inf and -math.inf < y1 < y2 < math.inf):
        raise InputError(f"the box {x1:g},{y1:g},{x2:g},{y2:g} is empty: it needs x1 < x2 and y1 < y2")
    return x1, y1, x2, y2
