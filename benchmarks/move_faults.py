"""A kill, a full disk and an I/O error at each write step of moving spare files and of undoing that.

After each fault every file must be whole in one of its two places, and the collection must verify. Then the
job is finished or reversed in one of three ways, in turn. In the end the photo folder must be as it was:
names, bytes, times, modes and extended attributes. So must the collection's files, landmarks and names.

"across disks" moves to /dev/shm. File systems that cannot rename without replacing, as NFS, or that cannot
link either, are imitated. Only the first job of each direction also meets faults in the collection. It needs
Linux.
"""

import argparse
import errno
import hashlib
import os
import random
import shutil
import tempfile
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

from faults import CRASHED, DONE, REFUSED, Job, at_random, at_steps
from PIL import Image
from sample import write_photos
from write_steps import Step, watch, watch_files

from photolode.core import PhotolodeError
from photolode.pipeline.storage.store import Store
from photolode.workflows import MoveReport, undo_moves
from photolode.workflows.clearing import transfer
from photolode.workflows.explorer import Explorer

DISKS = "", " across disks", " without a safe rename", " across disks without links"
JOBS = tuple(way + disks for way in ("move", "undo") for disks in DISKS)


def tree(folder: Path) -> dict[str, tuple[Any, ...]]:
    """All that is kept of each file."""
    return {
        str(path.relative_to(folder)): (
            hashlib.sha256(path.read_bytes()).hexdigest(),
            path.stat().st_mtime_ns,
            path.stat().st_mode,
            {name: os.getxattr(path, name) for name in os.listxattr(path)}
            if hasattr(os, "listxattr")
            else {},
        )
        for path in folder.rglob("*")
        if path.is_file()
    }


@contextmanager
def lacking(*features: str) -> Iterator[None]:
    """Any of "rename", as that which never replaces, and "link"."""
    with ExitStack() as patches:
        if "rename" in features:
            refusal = OSError(errno.EINVAL, "")
            patches.enter_context(mock.patch.object(transfer, "_rename_exclusively", side_effect=refusal))
        if "link" in features:
            patches.enter_context(mock.patch.object(os, "link", side_effect=OSError(errno.EPERM, "")))
        yield


class Moving(Job):
    """An exact copy with a sidecar, and a smaller copy that is in a named landmark."""

    required = frozenset({"create", "sync", "remove"})

    def __init__(self, name: str, work: Path, other_disk: Path) -> None:
        self.name, self.is_undo, self.turn = name, name.startswith("undo"), 0
        self.photos, self.path, self.start = work / "photos", work / "c.lode", work / "start"
        self.spare = (other_disk if "across" in name else work) / "spare"
        assert "across" not in name or work.stat().st_dev != other_disk.stat().st_dev
        [views] = write_photos(self.photos, [3])
        (copies := self.photos / "copies").mkdir()
        views[0].with_suffix(".xmp").write_text('<x:xmpmeta xmlns:x="adobe:ns:meta/"/>')
        for suffix in (".jpg", ".xmp"):
            shutil.copy2(views[0].with_suffix(suffix), copies / f"wall0-view0 copy{suffix}")
        Image.open(views[1]).resize((320, 240), Image.LANCZOS).save(copies / "small.jpg", quality=70)
        (copies / "small.jpg").chmod(0o640)
        with suppress(OSError):
            os.setxattr(copies / "small.jpg", "user.origin", b"a messenger")
        with Explorer.open(self.path, create=True) as photos:
            photos.index(self.photos, model="none")
            photos.name_landmark(photos.mine()[0].id, "The wall")
            groups = photos.duplicates()
        self.pairs = [(spare.path, group.copies[0].path) for group in groups for spare in group.copies[1:]]
        assert len(self.pairs) == 2
        # One for all the checks, whose decoding processes take long to start.
        self.opened, self.whole, self.known = Explorer.open(self.path), tree(self.photos), self.state()
        self.keep()
        assert len(self.move(self.opened).moved) == 3
        self.cleared = tree(self.photos)
        if self.is_undo:
            self.keep()

    def keep(self) -> None:
        shutil.rmtree(self.start, ignore_errors=True)
        for folder in filter(Path.exists, (self.photos, self.path, self.spare)):
            shutil.copytree(folder, self.start / folder.name)

    def reset(self) -> None:
        for folder in (self.photos, self.path, self.spare):
            shutil.rmtree(folder, ignore_errors=True)
            if (self.start / folder.name).exists():
                shutil.copytree(self.start / folder.name, folder)

    def move(self, photos: Explorer) -> MoveReport:
        """As the web app does it, with a list that was made before."""
        with self.disks():
            return photos.review.move(self.pairs, photos.review.basis(), self.spare, lambda *_: None)[0]

    def disks(self) -> Any:
        return lacking(*["rename"] * ("without" in self.name), *["link"] * ("links" in self.name))

    def state(self) -> Any:
        with Store(self.path).transaction() as db:
            queries = (
                "SELECT path, size, mtime_ns, sha256, reason FROM files LEFT JOIN photos ON id = photo",
                "SELECT landmark, sha256, rank, view FROM landmark_photos JOIN photos ON id = photo",
                "SELECT id, name, sha256, rank, vouched FROM named_photos JOIN landmarks ON id = landmark",
            )
            return [set(db.execute(query)) for query in queries]

    def fork(self, step: Step | None = None) -> int:
        self.reset()
        if child := os.fork():
            return child
        try:
            warnings.simplefilter("ignore")
            if is_wide := step and self.name in ("move", "undo"):
                watch(self.path, step)
            if step:
                watch_files([self.photos, self.spare], step, syncs=not is_wide)
            with Explorer.open(self.path) as photos, self.disks():
                done = photos.undo_moves() if self.is_undo else self.move(photos)
        except (PhotolodeError, OSError):
            os._exit(REFUSED)
        except BaseException:
            traceback.print_exc()
            os._exit(CRASHED)
        os._exit(REFUSED if done.stayed else DONE)

    def check(self, status: int) -> str:
        assert status != CRASHED, "the job ended in an error that users would see as a traceback"
        here, there = tree(self.photos), tree(self.spare)
        assert self.cleared.items() <= here.items(), "a file that is not spare was touched"
        for name in self.whole.keys() - self.cleared.keys():
            # Its bytes are those of the kept file, so they count only near its own names.
            near = [facts[0] for path, facts in (here | there).items() if "copies/" in path]
            assert self.whole[name][0] in near, f"{name} is lost"
        assert status != DONE or here == (self.whole if self.is_undo else self.cleared)
        assert not (damaged := self.opened.verify().damaged), damaged
        self.turn += 1
        with self.disks(), warnings.catch_warnings(action="ignore"):
            if self.turn % 3 == 1:  # the collection is in use meanwhile, and is away at the undo
                self.opened.index()
                assert not self.spare.exists() or not undo_moves(self.spare).stayed
                assert tree(self.photos) == self.whole
                self.opened.index()
            elif self.turn % 3 == 2 and not self.is_undo:
                assert not self.opened.move_duplicates(self.spare).stayed
                assert tree(self.photos) == self.cleared
            assert not self.opened.undo_moves(self.spare if self.spare.exists() else None).stayed
        assert tree(self.photos) == self.whole
        assert not tree(self.spare).keys() - {".photolode-lock"}, tree(self.spare)
        assert self.turn % 3 == 1 or self.state() == self.known
        assert self.state()[0] == self.known[0]
        return "all at home" if here == self.whole else "all moved" if here == self.cleared else "in between"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=JOBS, help=f"any of: {', '.join(JOBS)}")
    parser.add_argument("--every", type=int, default=1, help="take every n-th step")
    parser.add_argument("--kills", type=int, default=10, help="at random times, for each job")
    parser.add_argument("--turn", type=int, default=0, help="1 and 2 give each fault the other ways")
    options = parser.parse_args()
    for name in options.jobs:
        with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory(dir="/dev/shm") as other:
            job = Moving(name, Path(work).resolve(), Path(other).resolve())
            job.turn = options.turn
            with job.opened:
                at_steps(job, options.every)
                at_random(job, options.kills, random.Random(0))


if __name__ == "__main__":
    main()
