"""`export xmp`: list the changes to the sidecars, and make them if that is asked for."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from photolode.core.atomic import replacing
from photolode.core.errors import failure
from photolode.core.threads import imap
from photolode.core.types import Progress
from photolode.core.windows import delete
from photolode.pipeline.media.sidecars import start_of
from photolode.pipeline.media.statements import Position
from photolode.pipeline.storage import tags
from photolode.workflows.reading.reader import Reader
from photolode.workflows.results import Skipped
from photolode.workflows.tags.planning import Planner, Step, Target
from photolode.workflows.tags.results import SidecarChange, XmpExport


def export_xmp(reader: Reader, planner: Planner, write: bool, progress: Progress) -> XmpExport:
    left_out: dict[str, str] = {}
    targets = sorted(_targets(planner, left_out))
    steps: list[tuple[Target, SidecarChange]] = []
    names, positions, unchanged = set[str](), set[tuple[int, Position]](), 0
    with closing(imap(planner.step, targets, reader.decoder.interrupt)) as planned:
        for done, step in enumerate(planned, 1):
            left_out.update([step.left_out] if step.left_out else [])
            if merged := step.merged:
                names.update(step.names)
                if merged.position:
                    positions.update((photo, merged.position) for photo in step.photos)
                steps += [(step.target, _change(step))] if merged.is_changed else []
                unchanged += bool(merged.data and not merged.is_changed)
            progress("Reading sidecars", done, len(targets))
    failed: dict[str, str] = {}
    if write:
        # First, so that whatever a run that is killed has written can be taken back.
        if positions or names - planner.exported_names:
            with reader.store.amending() as db:
                tags.note_exported(db, names, positions)
        failed = _write_all(reader, planner, steps, progress)
    return XmpExport(
        written=write,
        changes=[change for target, change in steps if target.sidecar not in failed],
        unchanged=unchanged,
        left_out=[Skipped(path=Path(path), reason=why) for path, why in sorted((left_out | failed).items())],
        failed=len(failed),
    )


def _targets(planner: Planner, left_out: dict[str, str]) -> Iterator[Target]:
    for folder in planner.folders:
        try:
            yield from planner.targets(folder)
        except OSError as error:
            if planner.has_work_in(folder):
                left_out[folder] = f"the folder cannot be read: {failure(error)}"


def _change(step: Step) -> SidecarChange:
    merged = step.merged
    assert merged
    return SidecarChange(
        path=Path(step.target.sidecar),
        photo=next(iter(step.photos), None),
        action="create" if step.old is None else "delete" if merged.data is None else "update",
        added=merged.added,
        removed=merged.removed,
        position=merged.position,
        removed_position=merged.removed_position,
    )


def _write_all(
    reader: Reader, planner: Planner, steps: list[tuple[Target, SidecarChange]], progress: Progress
) -> dict[str, str]:
    """Return why some were not written. Each is merged anew, so that none has to be kept in memory."""

    def attempt(planned: tuple[Target, SidecarChange]) -> str | None:
        step = planner.step(planned[0])
        try:
            is_written = bool(step.merged and _change(step) == planned[1]) and _write(step)
        except OSError as error:
            return f"it cannot be written: {failure(error)}"
        return None if is_written else "it or its photo has changed just now; run this again"

    failed: dict[str, str] = {}
    with closing(imap(attempt, steps, reader.decoder.interrupt)) as outcomes:
        for done, ((target, _), cause) in enumerate(zip(steps, outcomes, strict=True), 1):
            failed |= {target.sidecar: cause} if cause else {}
            progress("Writing sidecars", done, len(steps))
    return failed


def _write(step: Step) -> bool:
    """False if another program has written to the sidecar since it was read."""
    path = Path(step.target.sidecar)

    def require_as_read() -> None:
        if (start_of(str(path)) if os.path.lexists(path) else None) != step.old:
            raise _Overtaken

    assert step.merged
    try:
        if step.merged.data is None:
            require_as_read()
            delete(path)
            return True
        # A new one tells where its photo was taken, so it is open to no more people than that.
        with replacing(path, like=None if step.target.exists else Path(step.target.files[0])) as partial:
            partial.write_bytes(step.merged.data)
            require_as_read()
        if not step.target.exists:
            with suppress(OSError):  # though its photo is read-only, it is there to be edited
                path.chmod(path.stat().st_mode & 0o666 | 0o200)
    except _Overtaken:
        return False
    return True


class _Overtaken(Exception):
    pass
