"""The command `duplicates`."""

from pathlib import Path

import click

from photolode.workflows import console
from photolode.workflows.collection import Collection


@click.command(epilog="Example: photolode duplicates -c pictures.lode")
@console.collection_option
@console.json_option
def duplicates(collection: Path, as_json: bool) -> None:
    """List the files that hold one shot, with the best copy first. Nothing is deleted."""
    with Collection.open(collection) as photos, console.progress_bars() as progress:
        groups = photos.duplicates(progress=progress)
    if as_json:
        return console.print_json(groups)
    rows = [
        (n, f"{copy.bytes / 1e3:,.0f}", f"{copy.width} x {copy.height}", copy.kind, copy.path)
        for n, group in enumerate(groups, 1)
        for copy in group.copies
    ]
    console.table(rows, ("group", "KB", "pixels", "copy", "file"), numbers=3, empty="No duplicates.")
    if groups:
        click.echo(
            f"\nAll but the best copies take {sum(group.spare_bytes for group in groups) / 1e6:,.1f} MB."
        )
