"""Pictures of a collection's photos. Thumbnails are cached, and so outlast an unplugged disk."""

from contextlib import suppress
from pathlib import Path

from photolode.core.atomic import replacing
from photolode.core.errors import NotFoundError
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.media.decode import UnreadablePhoto, fingerprint, preview
from photolode.pipeline.media.scan import as_found
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.catalog import Photo
from photolode.pipeline.storage.store import Store

THUMBNAIL, LARGE = 480, 1920  # pixels on the longer side; a panorama gets up to six times as many


class Previews:
    def __init__(self, store: Store, decoder: Decoder) -> None:
        self._store, self._decoder = store, decoder

    def source(self, photo: Photo) -> Path:
        """A file that still holds the photo. What has taken its place since is not the collection's."""
        with self._store.transaction() as db:
            entries = catalog.entries(db, photo.id)
        for path, entry in entries.items():
            with suppress(UnreadablePhoto, OSError):
                if Path(path).is_file() and (
                    as_found(path, entry) == entry or self._decoder.run(fingerprint, path) == photo.sha256
                ):
                    return Path(path)
        raise NotFoundError(f"{photo.paths[0]} is offline, or has changed since it was indexed")

    def cached(self, photo: Photo) -> bytes | None:
        with suppress(OSError):
            return self._store.thumbnail(photo.sha256).read_bytes()
        return None

    def thumbnail(self, photo: Photo) -> bytes:
        if found := self.cached(photo):
            return found
        made, path = self._render(photo, THUMBNAIL), self._store.thumbnail(photo.sha256)
        with suppress(OSError):  # a full disk only costs the time to make it again
            self._store.make_folder(path.parent)
            with replacing(path, like=self._store.database) as partial:
                partial.write_bytes(made)
        return made

    def large(self, photo: Photo) -> bytes:
        return self._render(photo, LARGE)

    def _render(self, photo: Photo, side: int) -> bytes:
        path = self.source(photo)
        try:
            return self._decoder.run(preview, str(path), side).jpeg
        except (UnreadablePhoto, OSError) as error:
            raise NotFoundError(f"{path} cannot be read now: {error}") from None
