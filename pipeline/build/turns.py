"""Describing and indexing take turns, so that the cache holds a bounded number of descriptions."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from photolode.core.threads import blocks
from photolode.pipeline.build.site import Site
from photolode.pipeline.media.scan import Entry
from photolode.pipeline.storage import descriptions
from photolode.pipeline.storage.descriptions import DescriptionCache
from photolode.pipeline.storage.store import Change, Stored

if TYPE_CHECKING:
    from photolode.pipeline.build.construction import Construction
    from photolode.pipeline.build.plan import Plan

_RUN = 16  # neighbouring files, which are often one burst, and stay together


def sample_first(files: Mapping[str, Entry]) -> Mapping[str, Entry]:
    """The first turn trains the vocabulary, so its files are taken evenly from all."""
    paths, wanted = list(files), -(-descriptions.MOST_WAITING // _RUN)
    if len(runs := blocks(len(paths), _RUN)) <= wanted:
        return files
    sample = {path: files[path] for n in range(wanted) for path in paths[runs[n * len(runs) // wanted]]}
    return {**sample, **files}


def oldest_first(files: Mapping[str, Entry]) -> Mapping[str, Entry]:
    """For photos that are described again: by their ids, which is the order in which they are indexed."""
    return dict(sorted(files.items(), key=lambda file: file[1].photo or 0))


class Turns:
    """The `turn` of an `Ingest`. What it indexes goes into a draft."""

    def __init__(self, site: Site, plan: Callable[[Collection[int]], "Plan"]) -> None:
        """`plan` is given the photos that have been described, and that no file shows yet."""
        self._site, self._plan = site, plan
        self._construction: Construction | None = None

    def __call__(self) -> None:
        batches = self._site.batches()
        if len(cached := {n for own in batches for n in own.meta["photos"]}) < descriptions.MOST_WAITING:
            return
        from photolode.pipeline.build.construction import Construction

        construction = self._construction or Construction(self._site, self._plan(cached))
        plan = construction.plan
        waiting = cached.difference(plan.forgotten) if plan.rebuild else cached - plan.indexed
        waiting -= construction.done
        if len(waiting) < descriptions.MOST_WAITING or not (taken := construction.full_batches(waiting)):
            return
        described = DescriptionCache(self._site.store, batches, taken, self._site.kind)
        if not (plan.overdue or plan.ends_training(construction.vocabulary, described.feature_counts())):
            return
        self._construction = construction
        construction.add([photo for photo in taken if photo in described], described)
        construction.draft.save()
        lost = described.lost
        del described
        self._drop(batches, lost, waiting.difference(taken))

    def _drop(self, batches: list[Stored], lost: list[Stored], waiting: set[int]) -> None:
        """All descriptions but those that are still `waiting`."""
        store, sound = self._site.store, [stored for stored in batches if stored not in lost]
        change = Change.between(batches, list(descriptions.compacted(store, sound, waiting)))
        with store.commit(change):
            pass
        for stored in change.removed:
            with suppress(OSError):  # the sweep at the run's end tries again
                (store.folder / stored.name).unlink()
