"""Pictures of a collection's photos. Thumbnails are cached, and so outlast an unplugged disk."""

import os
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from photolode.core.atomic import replacing
from photolode.core.errors import NotFoundError
from photolode.core.windows import discard
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.media.decode import LARGE, THUMBNAIL, UnreadablePhoto, preview
from photolode.pipeline.storage.catalog import Photo
from photolode.pipeline.storage.sources import sources
from photolode.pipeline.storage.store import THUMBNAILS, Store

_END = b"\xff\xd9"  # of a JPEG


class Previews:
    def __init__(self, store: Store, decoder: Decoder) -> None:
        self._store, self._decoder = store, decoder

    def source(self, photo: Photo) -> Path:
        """A file that still holds the photo."""
        [found] = sources(self._store, self._decoder, [photo])
        if isinstance(found, NotFoundError):
            raise found
        return found

    def cached(self, digest: str, coarse: bool = False) -> bytes | None:
        """They are not synced, so a power cut may leave one cut short."""
        with suppress(OSError):
            if (found := self._store.thumbnail(digest, coarse).read_bytes()).endswith(_END):
                return found
        return None

    def keep(self, digest: str, jpeg: bytes, coarse: bool = False) -> None:
        path = self._store.thumbnail(digest, coarse)
        with suppress(OSError):  # a full disk only costs the time to make it again
            self._store.make_folder(path.parent)
            with replacing(path, like=self._store.database, synced=False) as partial:
                partial.write_bytes(jpeg)
            if not coarse:
                self._store.thumbnail(digest, coarse=True).unlink(missing_ok=True)

    def thumbnail(self, photo: Photo) -> bytes:
        """One of the full size."""
        if not (found := self.cached(photo.sha256)):
            self.keep(photo.sha256, found := self._render(photo, THUMBNAIL))
        return found

    def best_thumbnail(self, photo: Photo) -> bytes:
        """Of a photo that cannot be read now, it may be a coarse one."""
        try:
            return self.thumbnail(photo)
        except NotFoundError:
            if found := self.cached(photo.sha256, coarse=True):
                return found
            raise

    def large(self, photo: Photo) -> bytes:
        return self._render(photo, LARGE)

    def digests(self, coarse: bool) -> set[str]:
        """Of the photos that have a thumbnail. A `coarse` one may count."""
        names = (
            name.partition(".") for _, _, own in os.walk(self._store.folder / THUMBNAILS) for name in own
        )
        return {digest for digest, _, ending in names if coarse or ending == "jpg"}

    def sweep(self, known: Container[str]) -> None:
        """Remove those of other photos, which a run that was killed may have left."""
        for path in (self._store.folder / THUMBNAILS).glob("*/*"):
            if path.name.partition(".")[0] not in known:
                discard(path)

    def _render(self, photo: Photo, side: int) -> bytes:
        path = self.source(photo)
        try:
            return self._decoder.run(preview, photo.within(path), side).jpeg
        except (UnreadablePhoto, OSError) as error:
            raise NotFoundError(f"{path} cannot be read now: {error}") from None
