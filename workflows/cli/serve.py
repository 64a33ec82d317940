"""The command `serve`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import click

from photolode.workflows.cli import console
from photolode.workflows.preflight import check_serve
from photolode.workflows.reports.text import printable
from photolode.workflows.web import TILES


@click.command(epilog="Example: photolode serve ~/Pictures --open -c pictures.lode")
@console.paths_argument("folders", "[DIR]...")
@console.collection_option
@click.option(
    "--port",
    metavar="N",
    type=click.IntRange(0, 65_535),
    default=8765,
    show_default=True,
    help="0 takes any that is free.",
)
@click.option(
    "--host",
    metavar="ADDRESS",
    default="127.0.0.1",
    show_default=True,
    help="Where to listen. 0.0.0.0 lets other machines in, if they have the token.",
)
@click.option(
    "--allow-host", metavar="NAME", multiple=True, help="Another name to answer to, as for a proxy."
)
@click.option("--tiles", metavar="URL", default=TILES, help="Map tiles, with {z}, {x} and {y}.")
@click.option("--open", "show", is_flag=True, help="Open it in your browser.")
@click.option(
    "--follow/--no-follow",
    default=True,
    help="Index what changes in the collection's folders, at the start and as it happens. On by default.",
)
@click.option(
    "--move-to", metavar="DIR", type=console.PATH, help="Let the app move spare copies into this folder."
)
@click.option("--write-sidecars", is_flag=True, help="Let the app write XMP sidecars beside the photos.")
@console.model_option
@console.quality_option
def serve(
    folders: tuple[str, ...],
    collection: Path,
    port: int,
    host: str,
    allow_host: tuple[str, ...],
    tiles: str,
    show: bool,
    follow: bool,
    move_to: str | None,
    write_sidecars: bool,
    model: str | None,
    quality: str | None,
) -> None:
    """Search and explore the collection in a browser. Each DIR is indexed in the background.

    Every request needs the token that is in the printed address. The collection keeps it in the file `token`;
    PHOTOLODE_TOKEN sets another.
    """
    from photolode.workflows.web import handover
    from photolode.workflows.web.order import Order
    from photolode.workflows.web.permits import Permits
    from photolode.workflows.web.server import run

    if (model or quality) and not folders:
        raise click.UsageError("--model and --quality are for indexing; name a folder of photos")
    order = Order("index", *check_serve(collection, folders, model), quality)

    @contextmanager
    def announce(address: str, token_file: Path | None) -> Iterator[None]:
        click.echo(
            f"Photolode is at {address if handover.is_output_private() else address.partition('?')[0]}"
        )
        if token_file:
            click.echo(f"Its token is kept in {printable(token_file)}", err=True)
        click.echo("Press Ctrl-C to stop.", err=True)
        with handover.browser_at(address) if show else nullcontext():
            yield

    permits = Permits(None if move_to is None else Path(move_to).expanduser().resolve(), write_sidecars)
    run(collection, order if folders else None, follow, host, port, allow_host, tiles, permits, announce)
