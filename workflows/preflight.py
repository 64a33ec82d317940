"""What a command checks before it opens a collection, so that a mistake leaves no empty one behind."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from photolode.core.errors import NotFoundError
from photolode.pipeline.build.settings import IndexSettings
from photolode.pipeline.media.scan import resolve_folders
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.store import Store


def folder_of(collection: Path) -> Path:
    """Where it would lie, whether or not it exists."""
    return Store(collection).folder


def check_index(collection: Path, folders: Sequence[str], **choices: Any) -> None:
    """If there is no collection yet, raise what `Collection.index` would with these arguments."""
    if not (store := Store(collection)).exists():
        from photolode.workflows.writing.update import check_first_run

        check_first_run(store, IndexSettings.of(*folders, **choices))


def check_serve(collection: Path, folders: Sequence[str], model: str | None) -> tuple[list[str], str | None]:
    """Return the folders and the model as a collection records them. A known folder may be offline."""
    roots = []
    if (store := Store(collection)).exists():
        with Store.open(collection).transaction() as db:
            roots = catalog.roots(db)
    elif not folders:
        raise NotFoundError(
            f"there is no collection at {store.folder}; name a folder of photos to make one, "
            "as in `photolode serve ~/Pictures`"
        )
    return resolve_folders(folders, roots), IndexSettings.of(model=model or None).model
