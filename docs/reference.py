"""`make docs`: write reference.md from the commands' own help."""

from collections.abc import Iterator
from pathlib import Path

import click

from photolode.workflows.cli.main import photolode

PAGE = Path(__file__).with_suffix(".md")


def contexts(context: click.Context) -> Iterator[click.Context]:
    """Of each command that does work, by name."""
    if not isinstance(context.command, click.Group):
        yield context
        return
    for name, command in sorted(context.command.commands.items()):
        yield from contexts(click.Context(command, context, name, terminal_width=110))


def commands() -> list[click.Context]:
    return list(contexts(click.Context(photolode, info_name="photolode", help_option_names=[])))


def page() -> str:
    parts = ["# Command reference", "What `--help` prints for each command. `make docs` writes this page."]
    for context in commands():
        parts += [f"## {context.command_path.removeprefix('photolode ')}", f"```\n{context.get_help()}\n```"]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
