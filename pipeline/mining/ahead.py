"""Where the index holds no local features, take the layouts of named photos ahead, while their files last."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from sqlite_utils import Database

from photolode.pipeline.storage import photos
from photolode.pipeline.storage.names import lacking_layouts
from photolode.pipeline.storage.store import Store

if TYPE_CHECKING:
    from photolode.pipeline.models.describe import Describer

Commit = Callable[[], AbstractContextManager[Database]]


def take_layouts(store: Store, describer: Callable[[], "Describer"], commit: Commit) -> None:
    with store.transaction() as db:
        settings = photos.describer(db)
        wanted = lacking_layouts(db) if settings and settings.preset.defers_features else {}
    if wanted:
        from photolode.pipeline.mining.following import layouts_from_files  # numba is slow to import

        if (found := layouts_from_files(store, describer(), wanted)).signatures:
            with commit() as db:
                found.record(db)
