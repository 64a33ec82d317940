"""Put a trial's questions to its collection, below `Collection`, where the clues can be seen."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np
from labelled import Question

from photolode.core.threads import imap
from photolode.pipeline.index.graph import Graph
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.models.describe import Description
from photolode.pipeline.search.query import Query
from photolode.workflows import Collection

T = TypeVar("T")
RIGHT, WRONG, IGNORED = 1, 0, -1

_described: dict[tuple[Path, object], Description] = {}


@dataclass(frozen=True)
class Asked:
    question: Question
    snapshot: Snapshot  # without the question's hidden photos
    query: Query
    labels: np.ndarray  # of each row
    names: np.ndarray

    @property
    def positives(self) -> int:
        return int(np.count_nonzero((self.labels == RIGHT) & self.snapshot.live))


def names_of(photos: Collection) -> np.ndarray:
    """Of each row's file."""
    ids = photos._reader.snapshot().ids.tolist()
    known = photos._reader.photos(ids)
    return np.array([known[photo].paths[0].name for photo in ids])


def ask(photos: Collection, questions: Iterable[Question], k: int, work: Callable[[Asked], T]) -> list[T]:
    whole, names = photos._reader.snapshot(), names_of(photos)

    @cache
    def without(hidden: frozenset[str]) -> Snapshot:
        live = whole.live & ~np.isin(names, list(hidden))
        return replace(whole, vectors=replace(whole.vectors, live=live), graph=Graph.of(whole.pairs, live))

    def one(question: Question) -> T:
        if (key := (question.image, question.box)) not in _described:
            _described[key] = photos._reader.describe(*key)
        snapshot = without(question.hidden) if question.hidden else whole
        snapshot = photos._reader.detailed(snapshot, _described[key])
        ignored = np.where(np.isin(names, list(question.ignore)), IGNORED, WRONG)
        labels = np.where(np.isin(names, list(question.positives)), RIGHT, ignored)
        query = Query.of(snapshot, _described[key], min(k, len(names)))
        return work(Asked(question, snapshot, query, labels, names))

    return list(imap(one, questions))
