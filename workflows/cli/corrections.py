"""The `photolode correct` commands, and the export and import of corrections."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from photolode.workflows.cli import console, export, importing
from photolode.workflows.collection import Collection
from photolode.workflows.corrections.results import Candidate, Correction
from photolode.workflows.reports.text import printable

_ID = click.IntRange(min=1)
_landmark = click.argument("landmark", type=_ID)
_landmarks = click.argument("landmarks", metavar="LANDMARK...", type=_ID, nargs=-1, required=True)
_photos = console.paths_argument("photos", "PHOTO...", required=True)


@click.group("correct")
def commands() -> None:
    """Correct the landmarks and duplicates. Corrections last until you undo them."""


COMMANDS: list[click.Command] = [commands]


def _command(name: str, example: str) -> Callable[[Callable[..., None]], click.Command]:
    def declare(function: Callable[..., None]) -> click.Command:
        epilog = " ".join(f"Example: photolode correct {name} {example} -c pictures.lode".split())
        return commands.command(name, epilog=epilog)(console.collection_option(console.json_option(function)))

    return declare


def _correct(method: Callable[..., Correction], *arguments: Any, collection: Path, as_json: bool) -> None:
    with Collection.open(collection) as photos:
        done = method(photos, *arguments)
    if as_json:
        return console.print_json(done)
    new = f", as landmark {done.landmark}" if done.kind == "split" else ""
    click.echo(f"{printable(done.summary)}{new}. This is correction {done.id}.")


@_command("merge", "3 7")
@_landmarks
def merge(landmarks: tuple[int, ...], **options: Any) -> None:
    """Make one landmark of several. It keeps the first name among them."""
    _correct(Collection.merge_landmarks, landmarks, **options)


@_command("split", "3 chapel1.jpg chapel2.jpg")
@_landmark
@_photos
def split(landmark: int, photos: tuple[str, ...], **options: Any) -> None:
    """Make a new landmark of some of a LANDMARK's photos."""
    _correct(Collection.split_landmark, landmark, photos, **options)


@_command("add", "3 night.jpg")
@_landmark
@_photos
def add(landmark: int, photos: tuple[str, ...], **options: Any) -> None:
    """Put photos into a LANDMARK. They leave any other."""
    _correct(Collection.add_to_landmark, landmark, photos, **options)


@_command("remove", "3 street.jpg")
@_landmark
@_photos
def remove(landmark: int, photos: tuple[str, ...], **options: Any) -> None:
    """Take photos out of a LANDMARK, or keep them out. No file is touched."""
    _correct(Collection.remove_from_landmark, landmark, photos, **options)


@_command("cover", "3 sunset.jpg")
@_landmark
@click.argument("photo", type=console.PATH)
def cover(landmark: int, photo: str, **options: Any) -> None:
    """Make one of a LANDMARK's photos its iconic one."""
    _correct(Collection.choose_cover, landmark, photo, **options)


@_command("dismiss", "3")
@_landmark
def dismiss(landmark: int, **options: Any) -> None:
    """Say that a LANDMARK is none. No file is touched."""
    _correct(Collection.dismiss_landmark, landmark, **options)


@_command("apart", "3 7")
@_landmarks
def apart(landmarks: tuple[int, ...], **options: Any) -> None:
    """Say that landmarks differ, so that they are never joined or suggested."""
    _correct(Collection.keep_landmarks_apart, landmarks, **options)


@_command("not-duplicates", "a.jpg b.jpg")
@_photos
def not_duplicates(photos: tuple[str, ...], **options: Any) -> None:
    """Say that these files are not duplicates of each other."""
    _correct(Collection.not_duplicates, photos, **options)


@_command("suggest", "-k 5")
@click.option("-k", metavar="N", type=_ID, default=10, show_default=True, help="How many.")
def suggest(k: int, collection: Path, as_json: bool) -> None:
    """List what may belong to a larger landmark, the best first.

    Answer with merge or apart; for a single photo, with add or remove.
    """
    with Collection.open(collection) as photos, console.progress_bars() as progress:
        found = photos.suggest_merges(k, progress=progress)
    if as_json:
        return console.print_json(found)
    rows = [
        (
            f"{own.score:.2f}",
            _label(own.larger),
            _label(own.smaller),
            own.larger.paths[0],
            own.smaller.paths[0],
        )
        for own in found
    ]
    console.table(
        rows, ("score", "landmark", "may take in", "compare", "with"), 1, "There is nothing to suggest."
    )


def _label(side: Candidate) -> str:
    if side.landmark is None:
        return "a photo"
    return f"{side.landmark}{f' {side.name}' if side.name else ''} ({side.photos:,} photos)"


@_command("list", "")
def listing(collection: Path, as_json: bool) -> None:
    """List the corrections and the accepted positions, the latest first."""
    with Collection.open(collection) as photos:
        found = photos.corrections()
    if as_json:
        return console.print_json(found)
    rows = [(own.id, own.made[:16].replace("T", " "), own.summary) for own in found]
    console.table(rows, ("correction", "made, in UTC", "what"), 1, "There are no corrections.")


@_command("undo", "4")
@click.argument("correction", type=_ID, required=False)
def undo(correction: int | None, collection: Path, as_json: bool) -> None:
    """Take a CORRECTION back, by its number from `correct list`. By default the latest."""
    with Collection.open(collection) as photos:
        done = photos.undo_correction(correction)
    if as_json:
        return console.print_json(done)
    click.echo(f"Undid correction {done.id}: {printable(done.summary)}.")


@export.commands.command(
    "corrections", epilog="Example: photolode export corrections mine.json -c pictures.lode"
)
@click.argument("path", type=console.PATH)
@console.collection_option
@console.overwrite_option
@console.json_option
def export_corrections(path: str, collection: Path, overwrite: bool, as_json: bool) -> None:
    """Your names, corrections and accepted positions as JSON: all that the photos cannot rebuild."""
    with Collection.open(collection) as photos:
        done = photos.export_corrections(path, overwrite=overwrite)
    if as_json:
        return console.print_json(done)
    click.echo(f"Wrote {done.count:,} names and corrections to {printable(done.paths[0])}")


@importing.commands.command(
    "corrections", epilog="Example: photolode import corrections mine.json -c pictures.lode"
)
@click.argument("file", type=console.PATH)
@console.collection_option
@console.json_option
def import_corrections(file: str, collection: Path, as_json: bool) -> None:
    """The names, corrections and accepted positions in a FILE from `export corrections`."""
    with Collection.open(collection) as photos:
        done = photos.import_corrections(file)
    if as_json:
        return console.print_json(done)
    rows = [
        ("new names", f"{done.names:,}"),
        ("new corrections", f"{done.corrections:,}"),
        ("known already", f"{done.known:,}"),
        ("photos found", f"{done.photos_found:,} of {done.photos:,}"),
        *(("left out", f"{name}: its photos have another name here") for name in done.left_out),
    ]
    console.table(rows, ())
