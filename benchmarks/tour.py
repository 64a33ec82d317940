"""`make run`: index, query and mine the folder in PHOTOS, or a sample, and list its duplicates."""

import hashlib
import os
import shlex
import subprocess
import sys
from pathlib import Path

from sample import photo, write_photos
from tour_photos import write_sample

from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.store import Store

WORK = Path("build")
COMMAND = Path(sys.executable).with_name("photolode")


def run(*arguments: object) -> None:
    words = [str(argument) for argument in arguments]
    print(f"\n$ photolode {shlex.join(words)}", flush=True)
    if code := subprocess.call([COMMAND, *words]):
        sys.exit(code)


def sample() -> tuple[Path, Path]:
    """Write the best sample that can be had and say what it is; return its folder of photos and its query."""
    folder = WORK / "sample"
    if sources := write_sample(folder):
        print(
            f"PHOTOS is not set, so this runs on {len(sources)} real photos from installed packages, "
            f"named *-photo.jpg; see {folder / 'credits.txt'}.\n"
            "The files *-view*.jpg and the query are no further photos: each is derived from one of those, "
            "by a crop, a tilt and other light.\n"
            "The folder `uploads` holds two copies. Dates and positions are made up."
        )
        return folder / "photos", folder / "tower.jpg"
    print("PHOTOS is not set and no package has the photos, so this runs on a synthetic sample: drawn walls.")
    write_photos(WORK / "walls", [6, 5, 4, 3, 1, 1])
    photo(scene=1, view=99).save(query := WORK / "wall.jpg")
    return WORK / "walls", query


def any_photo(collection: str, folder: Path) -> str | None:
    with Store(collection).transaction() as db:
        paths = [path for path, entry in catalog.entries(db).items() if entry.photo]
    return min((path for path in paths if Path(path).is_relative_to(folder)), default=None)


def main() -> None:
    photos, query, model, collection = map(os.environ.get, ("PHOTOS", "QUERY", "MODEL", "COLLECTION"))
    if not photos:
        photos, own_query = map(str, sample())
        query = query or own_query
    folder = Path(photos).expanduser().resolve()
    if not collection:  # one for each folder and model, so that runs do not mix
        name = hashlib.sha256(os.fsencode(f"{folder}\0{model or ''}")).hexdigest()[:8]
        collection = str(WORK / f"{folder.name}-{name}.lode")
    run("index", folder, "-c", collection, *(["--model", model] if model else []))
    if query := query or any_photo(collection, folder):
        run("query", query, "-k", 10, "-c", collection)
    run("mine", "-c", collection)
    run("duplicates", "-c", collection)
    serve = shlex.join([str(COMMAND), "serve", "--open", "-c", collection])
    print(f"\nTo see the result in your browser, run:\n\n    {serve}")


if __name__ == "__main__":
    main()
