"""A background job's process. It reads an `Order`, writes news as JSON lines, and ends with its input."""

import json
import os
import signal
import sys
import threading
import time
import warnings
import zlib
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import partial

from photolode.core.errors import BusyError, NotFoundError, PhotolodeError, in_plain_words
from photolode.core.threads import blocks, imap
from photolode.core.types import Progress
from photolode.pipeline.build.settings import IndexSettings
from photolode.pipeline.media.scan import Entry
from photolode.pipeline.storage.previews import Previews
from photolode.pipeline.storage.store import Store
from photolode.workflows.landmarks import mining
from photolode.workflows.reading.reader import Reader
from photolode.workflows.web.jobs import THUMBNAILS, Order
from photolode.workflows.web.listing import Listing

_FIRST_ROUND, _GROWTH = 64, 8


class Rounds:
    """A first indexing in growing parts, so that there is soon something to look at.

    A part is at most a quarter of what is left, so that the vocabulary is retrained for the whole.
    """

    def __init__(self) -> None:
        self.size, self.held_back = _FIRST_ROUND, False

    def __call__(self, files: Mapping[str, Entry]) -> Mapping[str, Entry]:
        self.held_back = len(files) >= 4 * self.size
        if not self.held_back:
            return files
        # Folder by folder, for photos that match; in no order, for some variety.
        paths = sorted(files, key=lambda path: (zlib.crc32(os.fsencode(os.path.dirname(path))), path))
        chosen, self.size = paths[: self.size], self.size * _GROWTH
        return {path: files[path] for path in chosen}


def work(reader: Reader, order: Order, progress: Progress) -> None:
    def when_free(step: Callable[[], object]) -> None:
        while True:
            try:
                step()
                return
            except BusyError:
                progress("Waiting for another run", 0, 0)
                time.sleep(1)

    if order.task == "index":
        when_free(partial(_index, reader, order, progress))
    with reader.store.transaction() as db:
        due = order.task == "mine" or mining.mining_state(db) == "never"
    if due and reader.snapshot():
        when_free(partial(mining.mine, reader, None, 2, progress))
    if order.task == "index":
        _make_thumbnails(reader, progress)


def _index(reader: Reader, order: Order, progress: Progress) -> None:
    from photolode.workflows.writing.update import update

    # In a collection with photos, a file that is held back might be one that has moved, and count as lost.
    rounds = None if reader.snapshot() else Rounds()
    while True:
        settings = IndexSettings(order.folders, order.model, order.quality)
        update(reader.store, reader.decoder, settings, progress, rounds or dict)
        if not (rounds and rounds.held_back):
            return


def _make_thumbnails(reader: Reader, progress: Progress) -> None:
    previews, ids = Previews(reader.store, reader.decoder), Listing(reader.store).timeline.ids.tolist()

    def make(part: slice) -> int:
        for photo in reader.photos(ids[part]).values():
            if not reader.store.thumbnail(photo.sha256).exists():
                with suppress(NotFoundError):
                    previews.thumbnail(photo)
        return part.stop

    for done in imap(make, blocks(len(ids), 8)):
        progress(THUMBNAILS, done, len(ids))


def _main() -> None:
    channel, sys.stdout = sys.stdout, sys.stderr
    order, last = Order(**json.loads(input())), ("", 0.0)

    def tell(**news: object) -> None:
        with suppress(BrokenPipeError):
            os.write(channel.fileno(), json.dumps(news).encode() + b"\n")

    def progress(stage: str, done: int, total: int) -> None:
        nonlocal last
        if stage != last[0] or time.monotonic() > last[1] + 0.2:
            last = stage, time.monotonic()
            tell(progress=(stage, done, total))

    def end_with_input() -> None:
        os.read(0, 1)
        signal.raise_signal(signal.SIGINT)

    if hasattr(os, "nice"):
        os.nice(10)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    warnings.showwarning = lambda message, *_, **__: tell(warning=str(message))
    try:
        threading.Thread(target=end_with_input, daemon=True).start()
        with closing(Reader(Store.open(sys.argv[1]))) as reader:
            work(reader, order, progress)
    except KeyboardInterrupt:
        sys.exit(130)
    except MemoryError as error:
        tell(error=f"out of memory: {error}")
    except (PhotolodeError, OSError) as error:
        tell(error=in_plain_words(error))


if __name__ == "__main__":
    _main()
