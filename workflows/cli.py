"""The `photolode` command. Each subcommand parses, calls `Collection` and prints."""

import re
import signal
import sys
import warnings
from pathlib import Path
from typing import Any, NoReturn

import click

from photolode.core.errors import PhotolodeError
from photolode.core.types import silent
from photolode.pipeline import options, weights
from photolode.pipeline.exclusions import as_patterns
from photolode.pipeline.scan import resolve_folders
from photolode.pipeline.store import Store
from photolode.workflows import (
    classify_cli,
    console,
    evaluate_cli,
    export_cli,
    groups_cli,
    search_cli,
    serve_cli,
    upkeep_cli,
    vectors_cli,
)
from photolode.workflows.collection import Collection


def _parse_words(context: click.Context, option: click.Parameter, text: str | None) -> int | str | None:
    if text is None or text.lower() == "auto":
        return text and "auto"
    if not re.fullmatch(r"\d+([,_]\d{3})*", text):
        raise click.BadParameter(f"expected a whole number or auto, got {text!r}")
    return int(text.replace(",", ""))


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="photolode")
def photolode() -> None:
    """Index your photos, find every photo of a thing, and discover their landmarks."""


@photolode.command(epilog="Example: photolode index ~/Pictures -c pictures.lode")
@click.argument("folders", metavar="[DIR]...", nargs=-1)
@console.collection_option
@console.model_option
@console.quality_option
@click.option(
    "--global-index",
    type=click.Choice(options.GLOBAL_INDEXES, case_sensitive=False),
    help="How global vectors are searched. auto scans a small collection and gives a large one "
    "multi-LOPQ; lopq forces that. The choice is remembered.",
)
@click.option(
    "--vocabulary",
    metavar="NAME",
    help=f"How the visual words are learnt: {', '.join(options.VOCABULARIES)}; or a file from "
    "`export vocabulary`. By default akm. The choice is remembered.",
)
@click.option(
    "--words", metavar="N", callback=_parse_words, help="The vocabulary's size, or auto. It is remembered."
)
@click.option(
    "--scoring",
    type=click.Choice(options.SCORINGS, case_sensitive=False),
    help="How shared words are scored: by ASMK* (the default), full ASMK, Hamming embedding or a plain "
    "bag of words. The choice is remembered.",
)
@click.option(
    "--exclude",
    metavar="PATTERN",
    multiple=True,
    help="Pass over files and folders such as '*.png', Scans or 2019/raw, now and in later runs.",
)
@click.option("--include", metavar="PATTERN", multiple=True, help="Take back an earlier --exclude.")
@click.option(
    "--device",
    type=click.Choice(options.DEVICES, case_sensitive=False),
    default="auto",
    help="Where the network and large assignments run. auto takes a GPU if there is one.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Let the workers of this Dask scheduler do the work.")
@console.json_option
def index(
    folders: tuple[str, ...],
    collection: Path,
    model: str | None,
    quality: str | None,
    exclude: tuple[str, ...],
    include: tuple[str, ...],
    device: str,
    scheduler: str | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Take up the photos in each DIR.

    Only new photos are described. Without DIR, the folders indexed before are read again.
    """
    if not Store(collection).exists():  # a mistake should leave no empty collection behind
        from photolode.workflows.update import hire

        resolve_folders(folders)
        as_patterns(exclude)
        chosen = options.choose(**choices)
        options.check_together(chosen, options.Options(**chosen), model and weights.canonical(model), quality)
        hire(Store(collection), device, scheduler, silent).close()
    with Collection.open(collection, create=bool(folders)) as photos, console.progress_bars() as progress:
        report = photos.index(
            *folders,
            model=model,
            quality=quality,
            exclude=exclude,
            include=include,
            device=device,
            scheduler=scheduler,
            progress=progress,
            **choices,
        )
    if as_json:
        console.print_json(report)
    else:
        news = f"{report.added:,} added, {report.removed:,} removed, {report.described:,} described"
        console.print_status(report, ("this run", news))


@photolode.command(epilog="Example: photolode status -c pictures.lode")
@console.collection_option
@console.json_option
def status(collection: Path, as_json: bool) -> None:
    """Show what the collection holds, and the files that were skipped."""
    with Collection.open(collection) as photos:
        state = photos.status()
    if as_json:
        console.print_json(state)
    else:
        console.print_status(state)


for command in (
    *(search_cli.query, search_cli.identify, search_cli.locate),
    *(groups_cli.mine, groups_cli.name, groups_cli.reconstruct, groups_cli.duplicates),
    *(upkeep_cli.prune, upkeep_cli.relocate, upkeep_cli.verify),
    *(classify_cli.classify, evaluate_cli.evaluate),
    *(serve_cli.serve, export_cli.commands, vectors_cli.commands),
):
    photolode.add_command(command)


def main() -> None:
    """Run a command; a job that cannot be done ends in one line on stderr."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {console.printable(message)}\n"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a shutdown saves the work as Ctrl-C does
    try:
        photolode(standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted; nothing that was stored is lost, and `index` resumes where it stopped", 130)
    except MemoryError as error:
        _fail(f"out of memory: {error}", 1)
    except (PhotolodeError, OSError) as error:
        _fail(str(error), 1)


def _fail(cause: str, code: int) -> NoReturn:
    click.echo(f"Error: {console.printable(cause)}", err=True)
    sys.exit(code)
