"""The commands `index` and `status`."""

import re
from pathlib import Path
from typing import Any

import click

from photolode.workflows import choices
from photolode.workflows.cli import console
from photolode.workflows.collection import Collection
from photolode.workflows.preflight import check_index
from photolode.workflows.results import Status


def _parse_words(context: click.Context, option: click.Parameter, text: str | None) -> int | str | None:
    if text is None or text.lower() == "auto":
        return text and "auto"
    if not re.fullmatch(r"\d+([,_]\d{3})*", text):
        raise click.BadParameter(f"expected a whole number or auto, got {text!r}")
    return int(text.replace(",", ""))


@click.command(epilog="Example: photolode index ~/Pictures -c pictures.lode")
@console.paths_argument("folders", "[DIR]...")
@console.collection_option
@console.model_option
@console.quality_option
@click.option(
    "--text/--no-text",
    default=None,
    help=f"Also describe the photos for `query --text`. That downloads {choices.TEXT_DOWNLOAD} once. The "
    "choice is remembered, and --no-text drops those descriptions.",
)
@click.option(
    "--text-model",
    metavar="NAME",
    shell_complete=console.names_or_paths([choices.TEXT_MODEL]),
    help=f"For --text: {choices.TEXT_MODEL} (the default), or the Hugging Face id or the folder of another "
    "model of both text and images.",
)
@click.option(
    "--global-index",
    type=click.Choice(choices.GLOBAL_INDEXES, case_sensitive=False),
    help="How global vectors are searched. auto scans a small collection and gives a large one "
    "multi-LOPQ; lopq forces that. The choice is remembered.",
)
@click.option(
    "--vocabulary",
    metavar="NAME",
    shell_complete=console.names_or_paths(choices.CLUSTERERS),
    help=f"How the visual words are learnt: {', '.join(choices.CLUSTERERS)}; or a file from "
    "`export vocabulary`. By default akm. The choice is remembered.",
)
@click.option(
    "--words", metavar="N", callback=_parse_words, help="The vocabulary's size, or auto. It is remembered."
)
@click.option(
    "--scoring",
    type=click.Choice(choices.SCORINGS, case_sensitive=False),
    help="How shared words are scored: by ASMK* (the default), full ASMK, Hamming embedding or a plain "
    "bag of words. The choice is remembered.",
)
@click.option(
    "--exclude",
    metavar="PATTERN",
    multiple=True,
    help="Pass over files and folders such as '*.png', Scans or 2019/raw, now and in later runs.",
)
@click.option("--unexclude", metavar="PATTERN", multiple=True, help="Take back an earlier --exclude.")
@click.option(
    "--device",
    type=click.Choice(choices.DEVICES, case_sensitive=False),
    default="auto",
    help="Where the network and large assignments run. auto takes a GPU if there is one.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Let the workers of this Dask scheduler do the work.")
@console.json_option
def index(folders: tuple[str, ...], collection: Path, as_json: bool, **options: Any) -> None:
    """Take up the photos and videos in each DIR.

    Only new photos are described. Without DIR, the folders indexed before are read again.
    """
    check_index(collection, folders, **options)
    with Collection.open(collection, create=bool(folders)) as photos, console.progress_bars() as progress:
        report = photos.index(*folders, progress=progress, **options)
    if as_json:
        console.print_json(report)
    else:
        news = f"{report.added:,} added, {report.removed:,} removed, {report.described:,} described"
        console.print_status(report, *_videos(report), ("this run", news))


@click.command(epilog="Example: photolode status -c pictures.lode")
@console.collection_option
@console.json_option
def status(collection: Path, as_json: bool) -> None:
    """Show what the collection holds, and the files that were skipped."""
    with Collection.open(collection) as photos:
        state = photos.status()
    if as_json:
        console.print_json(state)
    else:
        waiting = f"{state.unread_videos:,}; to search them: pip install av, and index again"
        in_cloud = f"{state.in_cloud:,}; to search them: keep them on this device, and index again"
        console.print_status(
            state,
            *_videos(state),
            *[("unread videos", waiting)] * bool(state.unread_videos),
            *[("cloud files", in_cloud)] * bool(state.in_cloud),
        )


def _videos(state: Status) -> list[tuple[str, str]]:
    return [("videos", f"{state.videos:,} of those, with {state.frames:,} key frames")] * bool(state.videos)
