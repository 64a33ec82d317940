"""The list of commands, and how a failed one ends."""

import atexit
import gc
import signal
import sys
import warnings
from typing import NoReturn

import click

from photolode.core.errors import PhotolodeError, in_plain_words
from photolode.workflows.cli import (
    classify,
    compare,
    corrections,
    duplicates,
    evaluate,
    export,
    importing,
    index,
    landmarks,
    places,
    query,
    search,
    serve,
    tags,
    upkeep,
    vectors,
)
from photolode.workflows.cli.console import Advice
from photolode.workflows.cli.terminal import accept_any_text
from photolode.workflows.reports.text import printable


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="photolode")
def photolode() -> None:
    """Index your photos, find every photo of a thing, and discover their landmarks."""


for command in (
    *(index.index, index.status),
    *(query.query, search.identify, search.locate),
    *(landmarks.mine, landmarks.name, landmarks.reconstruct, duplicates.duplicates, compare.compare),
    *(*corrections.COMMANDS, *places.COMMANDS, *tags.COMMANDS),
    *(upkeep.prune, upkeep.relocate, upkeep.verify),
    *(classify.classify, evaluate.evaluate),
    *(serve.serve, export.commands, importing.commands, vectors.commands),
):
    photolode.add_command(command)


def main() -> None:
    """Run a command; a job that cannot be done ends in one line on stderr."""
    _collect_seldom()
    accept_any_text()
    advice = Advice()
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {printable(advice(message))}\n"
    # A shutdown saves the work as Ctrl-C does. So does Ctrl-Break, as Windows never sends SIGTERM.
    signal.signal(getattr(signal, "SIGBREAK", signal.SIGTERM), signal.default_int_handler)
    try:
        photolode(standalone_mode=False, windows_expand_args=False, obj=advice)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort as error:
        if isinstance(error.__cause__, EOFError):  # click takes that for Ctrl-D at a prompt, and we have none
            _fail(f"a file or stream ended too early: {error.__cause__}", 1)
        _fail(
            "interrupted; nothing that was stored is lost, and the same `index` resumes where it stopped", 130
        )
    except MemoryError as error:
        _fail(f"out of memory: {error}", 1)
    except (PhotolodeError, OSError) as error:
        _fail(advice(in_plain_words(error)), 1)


def _collect_seldom() -> None:
    """Imports leave many lasting objects, and looking through them for garbage is much of a short command."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _fail(cause: str, code: int) -> NoReturn:
    click.echo(f"Error: {printable(cause)}", err=True)
    sys.exit(code)
