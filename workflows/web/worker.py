"""A background job's process."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from photolode.core.errors import BusyError, PhotolodeError
from photolode.workflows.explorer import Explorer, LargeLossError
from photolode.workflows.web.children import Parent
from photolode.workflows.web.order import Order


class _Work:
    def __init__(self, photos: Explorer, server: Parent) -> None:
        self._photos, self._tell, self._progress = photos, server.tell, server.progress
        self._outcome: Counter[str] = Counter()

    def do(self, order: Order) -> None:
        photos = self._photos
        with nullcontext() if order.asked else photos.unasked():
            if order.task != "mine":
                self._when_free(partial(self._index, order))
            if order.task == "prune":
                had = photos.status().photos
                self._when_free(partial(photos.prune, forget=order.forget, progress=self._progress))
                self._count(removed=had - photos.status().photos)
            if (order.task == "mine" or photos.is_mining_due()) and photos.is_indexed():
                self._when_free(lambda: self._count(landmarks=len(photos.mine(progress=self._progress))))
        photos.make_thumbnails(self._progress)
        photos.describe_for_words(self._progress)

    def _index(self, order: Order) -> None:
        try:
            self._photos.index_in_rounds(
                order.folders,
                order.model,
                order.quality,
                order.task == "words" or None,
                order.deleted,
                self._progress,
                partial(self._tell, "arrived"),
                lambda added, removed, skipped: self._count(added=added, removed=removed, skipped=skipped),
            )
        except LargeLossError as error:
            self._tell("losses", error.losses)
            raise PhotolodeError(error.cause) from None
        self._tell("losses", [])

    def _count(self, **counts: int) -> None:
        self._outcome.update(counts)
        self._tell("outcome", self._outcome)

    def _when_free(self, step: Callable[[], object]) -> None:
        while True:
            try:
                step()
                return
            except BusyError:
                self._progress("Waiting for another run", 0, 0)
                time.sleep(1)


def _work(server: Parent) -> None:
    collection, order = server.order
    with Explorer.open(collection) as photos:
        _Work(photos, server).do(Order(**order))


if __name__ == "__main__":
    Parent().run(_work)
