"""The search for duplicates, which outlasts a request: it runs on, and is asked how far it is."""

import threading
from concurrent.futures import CancelledError

from photolode.core.errors import PhotolodeError
from photolode.workflows.explorer import Explorer
from photolode.workflows.web.schemas import DuplicateGroups


class DuplicateFinder:
    def __init__(self, photos: Explorer) -> None:
        self._photos, self._lock, self._closed = photos, threading.Lock(), False
        self._files: int | None = None
        self._state, self._thread = DuplicateGroups(ready=True), threading.Thread()

    def state(self, again: bool = False) -> DuplicateGroups:
        """Of the search among the collection's present files, which is begun if there has been none."""
        files = self._photos.listing().files_digest
        with self._lock:
            if self._state.ready and (again or files != self._files):
                self._files, self._state = files, DuplicateGroups()
                self._thread = threading.Thread(target=self._find, args=[self._state])
                self._thread.start()
            return self._state.model_copy()

    def close(self) -> None:
        self._closed = True
        if self._thread.is_alive():
            self._thread.join()

    def _find(self, state: DuplicateGroups) -> None:
        def progress(stage: str, done: int, steps: int) -> None:
            if self._closed:
                raise CancelledError
            state.stage, state.done, state.steps = stage, done, steps

        try:
            state.groups = self._photos.duplicates_with_warnings(progress, state.warnings.append)
            state.total, state.spare_bytes = len(state.groups), sum(g.spare_bytes for g in state.groups)
        except Exception as error:
            state.error = str(error) or type(error).__name__
            if not isinstance(error, PhotolodeError | OSError | CancelledError):
                raise
        finally:
            state.ready = True
