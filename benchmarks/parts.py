"""The command line of a benchmark that has several parts."""

import argparse
from collections.abc import Collection


def parser_of(description: str | None, names: Collection[str]) -> argparse.ArgumentParser:
    """Its `parts` are the names that were given, or else all."""

    def known(name: str) -> str:
        if name not in names:
            raise argparse.ArgumentTypeError(f"there is no {name!r}; choose from {', '.join(names)}")
        return name

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "parts", nargs="*", type=known, default=list(names), help=f"any of {', '.join(names)}; all by default"
    )
    return parser
