"""The commands that keep a collection in order: `prune`, `relocate` and `verify`."""

from pathlib import Path

import click

from photolode.core.errors import FormatError
from photolode.workflows import verify_collection
from photolode.workflows.cli import console
from photolode.workflows.collection import Collection
from photolode.workflows.results import VerifyReport


@click.command(epilog="Example: photolode prune --dry-run -c pictures.lode")
@console.collection_option
@click.option(
    "--forget",
    metavar="DIR",
    type=console.PATH,
    multiple=True,
    help="Also drop this indexed folder, even if it is offline.",
)
@click.option("--dry-run", is_flag=True, help="Only show what would be dropped.")
@console.json_option
def prune(collection: Path, forget: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Drop the photos that are gone, however many, and free their space.

    The photos of an offline folder stay. No photo file is touched.
    """
    with Collection.open(collection) as photos, console.progress_bars() as progress:
        report = photos.prune(forget=forget, dry_run=dry_run, progress=progress)
    if as_json:
        console.print_json(report)
    else:
        console.print_status(report, ("to drop" if dry_run else "dropped now", f"{report.dropped:,}"))
        console.print_some([(path,) for path in report.gone], ("gone",))


@click.command(epilog="Example: photolode relocate /media/old/photos /media/new/photos -c pictures.lode")
@click.argument("old", type=console.PATH)
@click.argument("new", type=console.PATH)
@console.collection_option
@console.json_option
def relocate(old: str, new: str, collection: Path, as_json: bool) -> None:
    """Follow photos that have moved from OLD to NEW.

    OLD is an indexed folder, or one above some.
    """
    with Collection.open(collection) as photos:
        state = photos.relocate(old, new)
    (console.print_json if as_json else console.print_status)(state)


@click.command(epilog="Example: photolode verify --repair -c pictures.lode")
@console.collection_option
@click.option("--repair", is_flag=True, help="Restore or rebuild what is damaged.")
@click.option("--photos", is_flag=True, help="Also check each photo against its recorded hash.")
@console.json_option
def verify(collection: Path, repair: bool, photos: bool, as_json: bool) -> None:
    """Check the database and every stored file, and name what is damaged."""
    with console.progress_bars() as progress:
        report = verify_collection(collection, repair=repair, photos=photos, progress=progress)
    (console.print_json if as_json else _print_damage)(report)
    if left := [damage.path for damage in report.damaged if not damage.repaired]:
        own = any(path.is_relative_to(report.collection) for path in left)
        advice = "`photolode verify --repair` rebuilds that" if own else "restore from your backup"
        others = f" and {len(left) - 1:,} more are" if len(left) > 1 else " is"
        raise FormatError(f"{left[0]}{others} damaged; {advice}")


def _print_damage(report: VerifyReport) -> None:
    click.echo(f"{report.checked:,} files checked, {len(report.damaged) or 'none'} damaged.")
    rows = [(found.path, found.reason, "yes" if found.repaired else "no") for found in report.damaged]
    console.print_some(rows, ("damaged", "reason", "repaired"))
