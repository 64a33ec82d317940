"""A photo collection: index it, query it, mine it.

The stages are imported where they are used, since numba, OpenCV and torch take seconds to load and
`status` needs none of them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self, Unpack

from numpy.typing import ArrayLike
from PIL import Image

from photolode.core.checks import as_count, as_paths
from photolode.core.errors import InputError, PhotolodeError
from photolode.core.types import Progress, StrPath, StrPaths, silent
from photolode.pipeline.build.settings import IndexSettings
from photolode.pipeline.compute import openmp
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.storage.store import Store
from photolode.workflows.choices import EVALUATED_QUERIES, PAIRS_A_PHOTO, RECONSTRUCTED_PHOTOS
from photolode.workflows.clearing.methods import ClearingMethods
from photolode.workflows.corrections.methods import CorrectionMethods
from photolode.workflows.evaluation.evaluate import Evaluation, evaluate
from photolode.workflows.export import exports
from photolode.workflows.export.pairs import export_pairs
from photolode.workflows.filters import Filter, Filters
from photolode.workflows.inputs import Box, Example, Picture, as_box, as_examples, as_words
from photolode.workflows.landmarks import mining
from photolode.workflows.places.methods import PlaceMethods
from photolode.workflows.reading.reader import Reader
from photolode.workflows.reading.status import read_status, warn_of_first_pass
from photolode.workflows.reports import outputs
from photolode.workflows.results import (
    Answer,
    DuplicateGroup,
    ExportReport,
    Hit,
    ImportReport,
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
from photolode.workflows.tags.methods import TagMethods
from photolode.workflows.writing.integrity import verify_collection

if TYPE_CHECKING:
    from photolode.pipeline.models.function import Function
    from photolode.workflows.writing.write_session import WriteSession

Embed = Callable[[Image.Image], Any]


class Collection(CorrectionMethods, TagMethods, PlaceMethods, ClearingMethods):
    """A folder that holds the index of some photos. It never changes or deletes a photo.

    Many threads may query one at once, also while another process indexes it. These mean the same everywhere:

    Args:
        image: a photo's file, in or outside the collection; or a PIL image, an RGB array or a file's bytes.
        filters: the keywords of `Filters`, such as `folder`, `since`, `place` and `landmark`.
        box: the part of it to look for: (x1, y1, x2, y2), in pixels of the photo as displayed.
        landmark: an id from `mine`.
        min_size: the fewest photos of a landmark that counts. Every landmark has two or more.
        path: the collection's folder, or what an export writes; an export returns an `ExportReport`.
        overwrite: replace an output that exists.
        progress: called as `progress(stage, done, total)`; the total is 0 where it is not known.

    Raises:
        InputError: an argument is wrong, `image` is no readable photo, or an output exists.
        NotFoundError: a file, folder or landmark is not there.
        FormatError: the collection is damaged, which `verify` repairs, or is from a newer Photolode.
        BusyError: the method writes to the collection, and another run is doing so.
        OSError: it writes, and the disk is full or read-only or permission is lacking.
    """

    def __init__(self, path: StrPath, *, create: bool = False, model: Embed | None = None) -> None:
        """The same as `open`."""
        self._store = Store.open(path, create)
        self._reader = Reader(self._store)
        self._writer_decoder = Decoder()  # a stopped run kills its own only
        self._functions: list[Function] = []
        if model is not None:
            self._offer(model)

    @classmethod
    def open(cls, path: StrPath, *, create: bool = False, model: Embed | None = None) -> Self:
        """Return the collection at `path`. Close it, or use it in a `with` block.

        Args:
            create: make an empty one if there is none. Otherwise that raises `NotFoundError`.
            model: the function that it was indexed with, if its model is one.
        """
        return cls(path, create=create, model=model)

    def close(self) -> None:
        """Stop the decoding processes, and let go of the network and the mapped files."""
        self._reader.close()
        self._writer_decoder.close()
        self._functions.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def index(
        self,
        *folders: StrPaths,
        model: StrPath | Embed | None = None,
        quality: str | None = None,
        text: bool | None = None,
        text_model: StrPath | None = None,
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

        The collection remembers every choice but `device` and `scheduler`. With another `model` or `quality`
        than before, all photos are described again. Until that is done, searches use the old state.

        Args:
            model: "dinov2-small" (the default), "resnet18", "resnet50" or "siglip2-base"; the Hugging Face id
                or the folder of an image model; a function from a PIL image to a vector; "vlad" or "fisher",
                which need no weights; or "none" for local features alone.
            quality: "standard" (the default); "high", for more features and pixels; or "fast", which leaves
                local features until a query needs them.
            text: also describe the photos for `query_text`, which downloads 1.5 GB once. False drops that.
            text_model: for that, "siglip2-base" (the default), or the id or folder of another such model.
            global_index: "scan", "lopq", or "auto" (the default), which goes by the collection's size.
            vocabulary: the clustering method, "akm" by default, or a file from `export_vocabulary`.
            words: the vocabulary's size, or "auto" (the default).
            scoring: of the words: "asmk-star" (the default), "asmk", "he" or "bow".
            exclude: patterns of files and folders to pass over from now on, such as "*.png" or "2019/scans".
            unexclude: such patterns to take back.
            device: "cpu", "cuda", "mps", or "auto" for a GPU if there is one.
            scheduler: the address of a Dask scheduler, whose workers then do the work.

        Returns:
            The status afterwards, with the files that were skipped, and what this run changed.

        Raises:
            InputError: the model cannot be loaded.
            PhotolodeError: a large part of a folder's photos is gone; `prune` accepts that.
        """
        from photolode.workflows.writing.thumbnails import make_thumbnails
        from photolode.workflows.writing.update import describe_for_words, update

        settings = IndexSettings.of(
            *folders,
            model=self._offer(model) if callable(model) else model,
            quality=quality,
            text=text,
            text_model=text_model,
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
        make_thumbnails(self._store, self._writer_decoder, progress, coarse=True)
        describe_for_words(self._store, self._writer_decoder, settings, progress)
        return IndexReport(**vars(self.status()), **counts)

    def prune(
        self, *, forget: StrPaths = (), dry_run: bool = False, progress: Progress = silent
    ) -> PruneReport:
        """Drop the photos that are gone, however many, and free their space. Offline ones stay.

        Args:
            forget: indexed folders to drop as well, even if they are offline.
            dry_run: only report, and change nothing.

        Returns:
            The status afterwards, and what was dropped.
        """
        from photolode.workflows.writing.upkeep import prune

        with self._session(progress, writing=not dry_run) as run:
            found = prune(run, as_paths(forget), dry_run)
        return PruneReport(**vars(self.status()), **found)

    def relocate(self, old: StrPath, new: StrPath) -> Status:
        """Follow photos that have moved, and return the status afterwards.

        Args:
            old: an indexed folder, or one above some.
            new: where that lies now. If the photos are not there, it raises `InputError`.
        """
        from photolode.workflows.writing.upkeep import relocate

        with self._session(silent) as run:
            relocate(run, old, new)
        return self.status()

    def verify(
        self, *, repair: bool = False, photos: bool = False, progress: Progress = silent
    ) -> VerifyReport:
        """Check the database and every stored file against its checksum. Damage is reported, not raised.

        For a collection that is too damaged to open, use the function `verify_collection`.

        Args:
            repair: restore the database from its copy, and rebuild the other damaged files.
            photos: also read the photos, and name those whose content changed while size and time did not.

        Returns:
            How many files were checked, and each that is damaged.

        Raises:
            BusyError: another run is writing to the collection.
            OSError: `repair` cannot write there.
            FormatError: the collection comes from a newer Photolode, or is beyond repair.
        """
        return verify_collection(self._store.folder, repair=repair, photos=photos, progress=progress)

    def query(
        self,
        image: Example | Iterable[Example],
        box: Sequence[float] | None = None,
        *,
        k: int = 20,
        unlike: Example | Iterable[Example] = (),
        text: str | None = None,
        **filters: Unpack[Filters],
    ) -> list[Hit]:
        """Return up to `k` photos that show what `image` shows, best first. Some may be only similar.

        A hit's `confidence` is the chance, from 0 to 1, that it shows the same thing. It is `verified` if
        that is 0.9 or more and geometry bears it out.

        Args:
            image: one example, or a list of up to 32 that make one query. Each may be a pair `(image, box)`.
            box: the part of `image` to look for, as (left, top, right, bottom) in pixels from the top left
                corner of the photo as displayed. By default all of it.
            unlike: examples of what is not wanted. Photos that are more like those move down.
            text: words. Among the photos that the examples find, those that fit them move up.

        Raises:
            NotFoundError: `image` is not there, or is not a file.
            InputError: it is no readable photo, `k` is below 1, or `box` is not four numbers, is empty or
                reaches outside the photo.
        """
        like = as_examples(image, "a query")
        if not like or (box is not None and (like[1:] or like[0][1])):
            raise InputError(
                "`box` goes with one example; give each as (image, box)" if like else "there is no example"
            )
        like = like if box is None else [(like[0][0], as_box(box))]
        warn_of_first_pass(self._store)
        return self._ask(like, unlike, None if text is None else as_words(text), k, Filter.of(**filters))

    def query_text(
        self, text: str, *, k: int = 20, unlike: Example | Iterable[Example] = (), **filters: Unpack[Filters]
    ) -> list[Hit]:
        """Return up to `k` photos that fit the words, best first; none if nothing does.

        The names of landmarks, files and folders always count. What a photo shows counts after
        `index(text=True)`. A hit's `matched_by` says which it was. `unlike` is as for `query`.
        """
        return self._ask([], unlike, as_words(text), k, Filter.of(**filters))

    def query_vector(
        self, vector: ArrayLike, *, k: int = 20, vectors: str | None = None, **filters: Unpack[Filters]
    ) -> list[Hit]:
        """Return the `k` photos whose vectors have the largest cosine with this one, which is their `score`.

        Args:
            vectors: a name from `import_vectors`, or "main" for those of `export_vectors`. By default it is
                the set whose vectors have this length.
        """
        from photolode.workflows.reading.asking import nearest

        k, scope = as_count(k, "k"), self._reader.scope_or_warning(Filter.of(**filters))
        return PicturedList(nearest(self._reader, vector, vectors, scope, k))

    def query_many(
        self, images: StrPaths, *, k: int = 20, progress: Progress = silent, **filters: Unpack[Filters]
    ) -> list[Answer]:
        """Return an answer of up to `k` hits for each of `images`, which are files or folders of them.

        A file that is no photo gets an answer with an `error`.
        """
        k, scope = as_count(k, "k"), self._reader.scope_or_warning(Filter.of(**filters))
        warn_of_first_pass(self._store)
        return PicturedList(self._reader.answers(images, k, scope, progress))

    def import_vectors(
        self,
        vectors: StrPath | ArrayLike,
        paths: StrPaths | None = None,
        *,
        name: str = "imported",
        overwrite: bool = False,
    ) -> ImportReport:
        """Keep vectors that were made elsewhere of the indexed photos, for `query_vector`.

        Args:
            vectors: an array with a row for each photo, a .npy file of one, or a Parquet file with a column
                of paths and a column of vectors.
            paths: each row's photo: a list, or a text or CSV file. By default that beside the .npy file.
            name: of the set. These vectors join those that it has, unless `overwrite` replaces them all.
        """
        from photolode.workflows.importing import import_vectors

        return import_vectors(self._reader, vectors, paths, name, overwrite)

    def identify(
        self,
        image: Picture,
        box: Sequence[float] | None = None,
        *,
        min_size: int = 3,
        progress: Progress = silent,
    ) -> Sighting | None:
        """Return the landmark that `image` surely or probably shows, or None if that is not known.

        A collection that was never mined is mined first. `box` and the errors are those of `query`.

        Args:
            min_size: the fewest photos of a landmark that is considered.
        """
        from photolode.workflows.landmarks import recognition

        min_size = as_count(min_size, "min_size")
        return recognition.identify(
            self._reader, recognition.ranked(self._reader, image, box), min_size, progress
        )

    def locate(self, image: Picture, *, pose: bool = False, progress: Progress = silent) -> Location | None:
        """Return where `image` was taken, going by matching photos with GPS and never by its own; or None.

        Args:
            pose: also find the camera in its landmark's 3D model, which is built if need be. Without
                pycolmap, that raises `PhotolodeError`.
        """
        from photolode.workflows.landmarks import recognition

        if pose:
            _require_colmap()
        hits = recognition.ranked(self._reader, image, None)
        near = recognition.locate(self._reader, image, hits)
        if not pose:
            return near
        from photolode.workflows.landmarks.reconstruction import with_pose

        return with_pose(self._reader, image, hits, near, progress)

    def reconstruct(
        self,
        landmark: int,
        *,
        output: StrPath | None = None,
        max_photos: int = RECONSTRUCTED_PHOTOS,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> Reconstruction:
        """Build a landmark's 3D model, keep it for `locate`, and return its figures.

        Args:
            output: a folder that also gets the model, in COLMAP's format.
            max_photos: how many of the landmark's photos to use, the most central first.

        Raises:
            PhotolodeError: pycolmap is missing, or the photos give no model.
        """
        _require_colmap()
        from photolode.workflows.landmarks.reconstruction import reconstruct

        folder = (
            None if output is None else outputs.target(output, overwrite, self._store.folder, folder=True)
        )
        most = as_count(max_photos, "max_photos", 2)
        return reconstruct(self._reader, as_count(landmark, "the landmark's id"), folder, most, progress)

    def duplicates(self, *, progress: Progress = silent, **filters: Unpack[Filters]) -> list[DuplicateGroup]:
        """Return the groups of files that hold one shot, most bytes to spare first. Nothing is deleted.

        The first of a group's `copies` can replace the others. Its `versions` have to stay. With
        `filters`, only the files that pass them are compared.
        """
        from photolode.workflows.landmarks.duplicates import find_duplicates

        return PicturedList(
            find_duplicates(self._reader, self._reader.scope_or_warning(Filter.of(**filters)), progress)
        )

    def mine(
        self, min_size: int = 3, *, method: str | None = None, progress: Progress = silent
    ) -> list[Landmark]:
        """Group the photos into landmarks, store those, and return them, largest first.

        Args:
            method: "graph", or "iqmeans" to cluster the global vectors alone: quicker, but less exact.
                By default it is "graph" where that is possible.

        Raises:
            InputError: `method` is unknown, or is "graph" in a collection of the quality "fast" that lacks
                the default network's patches.
            BusyError: another run is writing to the collection.
            OSError: the landmarks cannot be stored, since the disk is full or may not be written.
        """
        return PicturedList(mining.mine(self._reader, method, as_count(min_size, "min_size"), progress))

    def name_landmark(self, landmark: int, name: str | None) -> str | None:
        """Give a landmark a `name`, and return that as stored. None, or a blank one, takes the name away.

        A name stays with the landmark's pictures, whatever becomes of their files. While it has no landmark,
        `status` lists it. Naming works while another run writes.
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
        sample: int = EVALUATED_QUERIES,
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

        Returns:
            The mean scores, each query's, and what of the truth could not be used.

        Raises:
            NotFoundError: `truth` or `query_photos` is not there.
            InputError: the collection is empty; neither or both of `truth` and `naming` are given; the truth
                is malformed or has no query with a positive in the collection; `sample` is 0 with a `plot`
                or with a truth that has no groups; or `plot` exists and `overwrite` is not set.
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
        """Return what the collection holds."""
        return read_status(self._store)

    def export_landmarks(
        self,
        path: StrPath,
        *,
        format: str | None = None,
        min_size: int = 3,
        overwrite: bool = False,
        progress: Progress = silent,
        **filters: Unpack[Filters],
    ) -> ExportReport:
        """Write the landmarks as last mined, each with those of its photos that pass the `filters`.

        Args:
            format: "csv", "geojson", or "links" for a folder of links for each. By default `path` decides.
        """
        return exports.landmarks(
            self._reader,
            path,
            format,
            as_count(min_size, "min_size"),
            Filter.of(**filters),
            overwrite,
            progress,
        )

    def export_vectors(
        self, path: StrPath, *, overwrite: bool = False, **filters: Unpack[Filters]
    ) -> ExportReport:
        """Write the global vectors as a .npy file: (photos, dimension) float32.

        A .csv file beside it names each row's photo. With the model "none", it raises `InputError`.
        """
        return exports.vectors(self._reader, path, Filter.of(**filters), overwrite)

    def export_graph(
        self, path: StrPath, *, overwrite: bool = False, **filters: Unpack[Filters]
    ) -> ExportReport:
        """Write the match graph's edges as CSV: source, target, weight, inliers and verified."""
        return exports.graph(self._reader, path, Filter.of(**filters), overwrite)

    def export_pairs(
        self,
        path: StrPath,
        *,
        root: StrPath | None = None,
        queries: StrPath | None = None,
        per_photo: int = PAIRS_A_PHOTO,
        overwrite: bool = False,
        progress: Progress = silent,
        **filters: Unpack[Filters],
    ) -> ExportReport:
        """Write the pairs of photos that are worth matching, as COLMAP and hloc read them.

        Those take no name with a space. If there is one, a folder of links with other names is written too,
        as the second of the report's `paths`, and the pairs name its files.

        Args:
            root: only the photos in this folder, named from there; by default the one that holds them all.
            queries: a folder of photos. The pairs are then those of each with its best hits.
            per_photo: how many of each photo's best pairs.
        """
        per_photo, wanted = as_count(per_photo, "per_photo"), Filter.of(**filters)
        return export_pairs(self._reader, path, root, queries, per_photo, wanted, overwrite, progress)

    def export_vocabulary(self, path: StrPath, *, overwrite: bool = False) -> ExportReport:
        """Write the visual words, for another collection's `index(vocabulary=path)`.

        The quality "fast" has none, and raises `InputError`.
        """
        return exports.vocabulary(self._reader, path, overwrite)

    def _ask(
        self,
        like: Sequence[tuple[Picture, Box | None]],
        unlike: Example | Iterable[Example],
        text: str | None,
        k: int,
        wanted: Filter,
    ) -> list[Hit]:
        if like:
            self._reader.decoder.prepare()
        from photolode.workflows.reading.asking import ask

        return PicturedList(
            ask(self._reader, like, as_examples(unlike, "unlike"), text, wanted, as_count(k, "k"))
        )

    def _offer(self, model: Embed) -> "Function":
        """For as long as this is open, a collection that was made with the function can use it."""
        from photolode.pipeline.models.function import Function

        if not callable(model):
            raise InputError(
                f"`open` takes only a function as its model, not {model!r}; `index` takes the others"
            )
        self._functions.append(offered := Function(model))
        return offered

    @contextmanager
    def _session(self, progress: Progress, writing: bool = True) -> Iterator["WriteSession"]:
        from photolode.workflows.writing.write_session import WriteSession

        with self._store.writing() if writing else nullcontext():
            yield WriteSession(self._store, self._writer_decoder, progress)


def _require_colmap() -> None:
    if not find_spec("pycolmap"):
        raise PhotolodeError("3D models and poses need COLMAP: pip install pycolmap")
    openmp.allow_another()
