"""A background job's process. It reads an `Order`, writes news as JSON lines, and ends with its input."""

import json
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from photolode.core.errors import BusyError, PhotolodeError, in_plain_words
from photolode.core.types import Progress
from photolode.workflows.explorer import Explorer
from photolode.workflows.web.jobs import THUMBNAILS, Order


def work(photos: Explorer, order: Order, progress: Progress) -> None:
    def when_free(step: Callable[[], object]) -> None:
        while True:
            try:
                step()
                return
            except BusyError:
                progress("Waiting for another run", 0, 0)
                time.sleep(1)

    if order.task == "index":
        when_free(partial(photos.index_in_rounds, order.folders, order.model, order.quality, progress))
    if (order.task == "mine" or photos.mining_state() == "never") and photos.is_indexed():
        when_free(partial(photos.mine, 2, progress=progress))
    if order.task == "index":
        photos.make_thumbnails(partial(progress, THUMBNAILS))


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
        with Explorer.open(sys.argv[1]) as photos:
            work(photos, order, progress)
    except KeyboardInterrupt:
        sys.exit(130)
    except MemoryError as error:
        tell(error=f"out of memory: {error}")
    except (PhotolodeError, OSError) as error:
        tell(error=in_plain_words(error))


if __name__ == "__main__":
    _main()
