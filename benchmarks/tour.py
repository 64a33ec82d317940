"""`make run`: index, query and mine the folder in PHOTOS, or a synthetic sample."""

import hashlib
import os
import shlex
import subprocess
import sys
from pathlib import Path

from sample import photo, write_photos

from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.store import Store

WORK = Path("build")


def run(*arguments: object) -> None:
    words = [str(argument) for argument in arguments]
    print(f"\n$ photolode {shlex.join(words)}", flush=True)
    if code := subprocess.call([Path(sys.executable).with_name("photolode"), *words]):
        sys.exit(code)


def main() -> None:
    photos, query, model, collection = map(os.environ.get, ("PHOTOS", "QUERY", "MODEL", "COLLECTION"))
    if not photos:
        print("PHOTOS is not set, so this runs on a synthetic sample: drawn walls, not real photos.")
        photos = str(WORK / "sample")
        write_photos(Path(photos), [6, 5, 4, 3, 1, 1])
        if not query:
            query = str(WORK / "sample-query.jpg")
            photo(scene=1, view=99).save(query)
    folder = Path(photos).expanduser().resolve()
    if not collection:  # one for each folder and model, so that runs do not mix
        name = hashlib.sha256(os.fsencode(f"{folder}\0{model or ''}")).hexdigest()[:8]
        collection = str(WORK / f"{folder.name}-{name}.lode")
    run("index", folder, "-c", collection, *(["--model", model] if model else []))
    if query := query or any_photo(collection, folder):
        run("query", query, "-k", 10, "-c", collection)
    run("mine", "-c", collection)


def any_photo(collection: str, folder: Path) -> str | None:
    with Store(collection).transaction() as db:
        paths = [path for path, entry in catalog.entries(db).items() if entry.photo]
    return min((path for path in paths if Path(path).is_relative_to(folder)), default=None)


if __name__ == "__main__":
    main()
