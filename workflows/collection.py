"""A photo collection: index it, query it, mine it.

The stages are imported where they are used, since numba, OpenCV and torch take seconds to load and
`status` needs none of them.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self

from photolode.core.checks import as_count, as_paths
from photolode.core.errors import PhotolodeError
from photolode.core.types import Progress, StrPath, StrPaths, silent
from photolode.pipeline.build.settings import IndexSettings
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.storage.store import Store
from photolode.workflows.evaluation.evaluate import SAMPLE, Evaluation, evaluate
from photolode.workflows.export import exports
from photolode.workflows.landmarks import mining
from photolode.workflows.reading.reader import Reader
from photolode.workflows.reading.status import read_status
from photolode.workflows.reports import outputs
from photolode.workflows.results import (
    Answer,
    DuplicateGroup,
    ExportReport,
    Hit,
    IndexReport,
    Landmark,
    Location,
    PicturedList,
    PruneReport,
    Reconstruction,
    Sighting,
    Status,
    VerifyReport,
)
from photolode.workflows.writing.integrity import verify_collection

if TYPE_CHECKING:
    from photolode.workflows.writing.write_session import WriteSession

RECONSTRUCTED_PHOTOS = 100


class Collection:
    """A folder that holds the index of some photos. The photos themselves are only ever read.

    Many threads may query one at once, also while another process indexes it.
    """

    def __init__(self, path: StrPath, *, create: bool = False) -> None:
        """The same as `open`."""
        self._store = Store.open(path, create)
        self._reader = Reader(self._store)
        self._writer_decoder = Decoder()  # a stopped run kills its own only

    @classmethod
    def open(cls, path: StrPath, *, create: bool = False) -> Self:
        """Open the collection at `path`. With `create`, make an empty one if there is none."""
        return cls(path, create=create)

    def close(self) -> None:
        """Stop the decoding processes, and let go of the network and the mapped files."""
        self._reader.close()
        self._writer_decoder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def index(
        self,
        *folders: StrPaths,
        model: StrPath | None = None,
        quality: str | None = None,
        global_index: str | None = None,
        vocabulary: StrPath | None = None,
        words: int | str | None = None,
        scoring: str | None = None,
        exclude: StrPaths = (),
        unexclude: StrPaths = (),
        device: str = "auto",
        scheduler: str | None = None,
        progress: Progress = silent,
    ) -> IndexReport:
        """Take up what is new, changed or gone in `folders`, or without any in the folders indexed before.

        Args:
            model: "dinov2-small" (the default), "resnet18", "resnet50" or a folder with such weights;
                "vlad" or "fisher", which need none; or "none" for local features alone. It is kept.
            quality: "standard" (the default); "high", for more features and pixels; or "fast", which leaves
                local features until a query needs them. A collection keeps it.
            global_index: "scan", "lopq", or "auto" (the default), which goes by the collection's size.
            vocabulary: the clustering method, "akm" by default, or a file from `export_vocabulary`.
            words: the vocabulary's size, or "auto" (the default).
            scoring: of the words: "asmk-star" (the default), "asmk", "he" or "bow". These four
                choices are remembered.
            exclude: patterns of files and folders to pass over from now on, such as "*.png" or "2019/scans".
            unexclude: such patterns to take back.
            device: "cpu", "cuda", "mps", or "auto" for a GPU if there is one.
            scheduler: the address of a Dask scheduler, whose workers then do the work.
            progress: called as `progress(stage, done, total)`; the total is 0 where it is not known.
        """
        from photolode.workflows.writing.update import update

        settings = IndexSettings.of(
            *folders,
            model=model,
            quality=quality,
            global_index=global_index,
            vocabulary=vocabulary,
            words=words,
            scoring=scoring,
            exclude=exclude,
            unexclude=unexclude,
            device=device,
            scheduler=scheduler,
        )
        counts = update(self._store, self._writer_decoder, settings, progress)
        return IndexReport(**vars(self.status()), **counts)

    def prune(
        self, *, forget: StrPaths = (), dry_run: bool = False, progress: Progress = silent
    ) -> PruneReport:
        """Drop the photos that are gone, however many, and free their space. Offline ones stay.

        `forget` names indexed folders to drop as well. `dry_run` reports, and changes nothing.
        """
        from photolode.workflows.writing.upkeep import prune

        with self._session(progress, writing=not dry_run) as run:
            found = prune(run, as_paths(forget), dry_run)
        return PruneReport(**vars(self.status()), **found)

    def relocate(self, old: StrPath, new: StrPath) -> Status:
        """Follow photos that have moved. `old` is an indexed folder, or one above some."""
        from photolode.workflows.writing.upkeep import relocate

        with self._session(silent) as run:
            relocate(run, old, new)
        return self.status()

    def verify(
        self, *, repair: bool = False, photos: bool = False, progress: Progress = silent
    ) -> VerifyReport:
        """`verify_collection`, for this one."""
        return verify_collection(self._store.folder, repair=repair, photos=photos, progress=progress)

    def query(self, image: StrPath, box: Sequence[float] | None = None, *, k: int = 20) -> list[Hit]:
        """Up to `k` photos that show what the file `image` shows, best first.

        `box` is (x1, y1, x2, y2) in pixels of the image as displayed.
        """
        k = as_count(k, "k")
        return PicturedList(self._reader.search(self._reader.describe(image, box), k))

    def query_many(self, images: StrPaths, *, k: int = 20, progress: Progress = silent) -> list[Answer]:
        """`query` for each file, and for those in each folder. One that is no photo gets an `error`."""
        return PicturedList(self._reader.answers(as_paths(images), as_count(k, "k"), progress))

    def identify(
        self,
        image: StrPath,
        box: Sequence[float] | None = None,
        *,
        min_size: int = 3,
        progress: Progress = silent,
    ) -> Sighting | None:
        """The landmark of at least `min_size` photos that `image` shows, if any."""
        from photolode.workflows.landmarks import recognition

        min_size = as_count(min_size, "min_size")
        return recognition.identify(
            self._reader, recognition.verified_hits(self._reader, image, box), min_size, progress
        )

    def locate(self, image: StrPath, *, pose: bool = False, progress: Progress = silent) -> Location | None:
        """Where `image` was taken, going by verified photos with GPS and never by its own; None without any.

        `pose` also registers it against its landmark's 3D model, which is made first if there is none.
        """
        from photolode.workflows.landmarks import recognition

        if pose:
            _require_colmap()
        hits = recognition.verified_hits(self._reader, image, None)
        near = recognition.locate(self._reader, image, hits)
        if not pose:
            return near
        from photolode.workflows.landmarks.reconstruction import with_pose

        return with_pose(self._reader, image, hits, near, RECONSTRUCTED_PHOTOS, progress)

    def reconstruct(
        self,
        landmark: int,
        *,
        output: StrPath | None = None,
        max_photos: int = RECONSTRUCTED_PHOTOS,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> Reconstruction:
        """Build a landmark's 3D model from its most central photos, and keep it for `locate`.

        The folder `output` also gets it, in COLMAP's format.
        """
        _require_colmap()
        from photolode.workflows.landmarks.reconstruction import reconstruct

        folder = None if output is None else outputs.target(output, overwrite, self._store, folder=True)
        most = as_count(max_photos, "max_photos", 2)
        return reconstruct(self._reader, as_count(landmark, "the landmark's id"), folder, most, progress)

    def duplicates(self, *, progress: Progress = silent) -> list[DuplicateGroup]:
        """Groups of files that hold one shot. Nothing is deleted.

        The first of a group's `copies` can replace the others. Its `versions` have to stay.
        """
        from photolode.workflows.landmarks.duplicates import find_duplicates

        return PicturedList(find_duplicates(self._reader, progress))

    def mine(
        self, min_size: int = 3, *, method: str | None = None, progress: Progress = silent
    ) -> list[Landmark]:
        """The landmarks of at least `min_size` photos, largest first. A landmark has two or more.

        `method` is "graph", or "iqmeans" to cluster the global vectors alone: quicker, but less exact.
        By default it is "graph", unless the quality is "fast".
        """
        return PicturedList(mining.mine(self._reader, method, as_count(min_size, "min_size"), progress))

    def name_landmark(self, landmark: int, name: str | None) -> str | None:
        """Name the landmark with this id; None takes its name away. Return the name as stored.

        A name stays with the landmark's pictures, whatever becomes of their files. While it has no landmark,
        `status` lists it.
        """
        return mining.give_name(self._reader, as_count(landmark, "the landmark's id"), name)

    def evaluate(
        self,
        truth: StrPath | None = None,
        *,
        naming: str | None = None,
        query_photos: StrPath | None = None,
        columns: Sequence[str | int] | None = None,
        k: int | Iterable[int] | None = None,
        depth: int | None = None,
        sample: int = SAMPLE,
        seed: int = 0,
        method: str | None = None,
        plot: StrPath | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> Evaluation:
        """Score searching and mining against ground truth. Landmarks and their names stay as they are.

        Args:
            truth: a folder of class folders, a folder of Oxford's text files, JSON, or a CSV file.
            naming: instead of `truth`, "holidays" or "ukbench": the photos' names tell their groups.
            query_photos: a folder with the query photos that are not in the collection.
            columns: a CSV file's photo and label, or its query and positive; by header or number from 1.
            k: the ranks at which precision is taken; by default 1, 5 and 10, and for UKBench 1, 4 and 10.
            depth: the photos ranked for a query; by default 2,000, or more if it has very many positives.
            sample: the most queries to ask, drawn by `seed`. With 0, only mining is scored.
            method: as for `mine`.
            plot: a .png, .svg or .pdf file for precision against recall; `overwrite` lets it replace one.
        """
        return evaluate(
            self._reader,
            truth,
            naming=naming,
            query_photos=query_photos,
            columns=columns,
            k=k,
            depth=depth,
            sample=sample,
            seed=seed,
            method=method,
            plot=plot,
            overwrite=overwrite,
            progress=progress,
        )

    def status(self) -> Status:
        """What the collection holds."""
        return read_status(self._store)

    def export_landmarks(
        self,
        path: StrPath,
        *,
        format: str | None = None,
        min_size: int = 3,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> ExportReport:
        """The landmarks as last mined: "csv", "geojson", or folders of "links". By default `path` decides."""
        return exports.landmarks(
            self._reader, path, format, as_count(min_size, "min_size"), overwrite, progress
        )

    def export_vectors(self, path: StrPath, *, overwrite: bool = False) -> ExportReport:
        """The global vectors as a .npy file, and beside it a .csv file that names each row's photo."""
        return exports.vectors(self._reader, path, overwrite)

    def export_graph(self, path: StrPath, *, overwrite: bool = False) -> ExportReport:
        """The match graph's edges, as CSV."""
        return exports.graph(self._reader, path, overwrite)

    def export_pairs(
        self,
        path: StrPath,
        *,
        root: StrPath | None = None,
        landmark: int | None = None,
        per_photo: int = exports.PAIRS_A_PHOTO,
        overwrite: bool = False,
    ) -> ExportReport:
        """The pairs worth matching, for COLMAP and hloc: of the photos in `root`, named from there."""
        landmark = None if landmark is None else as_count(landmark, "the landmark's id")
        return exports.pairs(self._reader, path, root, landmark, as_count(per_photo, "per_photo"), overwrite)

    def export_vocabulary(self, path: StrPath, *, overwrite: bool = False) -> ExportReport:
        """The visual words, for another collection's `index(vocabulary=path)`."""
        return exports.vocabulary(self._reader, path, overwrite)

    @contextmanager
    def _session(self, progress: Progress, writing: bool = True) -> Iterator["WriteSession"]:
        from photolode.workflows.writing.write_session import WriteSession

        with self._store.writing() if writing else nullcontext():
            yield WriteSession(self._store, self._writer_decoder, progress)


def _require_colmap() -> None:
    if not find_spec("pycolmap"):
        raise PhotolodeError("3D models and poses need COLMAP: pip install pycolmap")
