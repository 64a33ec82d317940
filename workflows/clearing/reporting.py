"""Say what was moved, and why a file stayed."""

import errno
from collections.abc import Iterable
from pathlib import Path

from photolode.core.errors import WRITE_FAULTS, failure, refusal
from photolode.workflows.clearing.journal import Record
from photolode.workflows.clearing.results import MovedFile, MoveReport, StayingFile


class Stays(Exception):
    """A file is not to be moved. The message is the reason, as a sentence."""


def staying(path: Path, error: Stays | OSError) -> StayingFile:
    if isinstance(error, Stays):
        return StayingFile(path=path, reason=str(error))
    causes = WRITE_FAULTS | dict.fromkeys([errno.EACCES, errno.EPERM], refusal("for that"))
    causes[errno.EEXIST] = "the name of the file, or of its folder, is taken there"
    return StayingFile(
        path=path, reason=f"It could not be moved: {causes.get(error.errno or 0) or failure(error)}."
    )


def report(moved: Iterable[Record], stayed: list[StayingFile], dry_run: bool) -> MoveReport:
    files = [
        MovedFile(
            path=record.home,
            moved_to=record.away,
            kept=Path(record.kept),
            bytes=record.facts.size,
            companion_of=None if record.is_photo else Path(record.root, record.photo),
        )
        for record in moved
    ]
    return MoveReport(moved=files, stayed=stayed, bytes=sum(file.bytes for file in files), dry_run=dry_run)
