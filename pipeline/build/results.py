"""Keep the results of a long `map` in a draft, so that the next run works out only the rest."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import TypeVar

import numpy as np

from photolode.core.types import AnyArray
from photolode.pipeline.storage.drafts import Draft

J = TypeVar("J")
Result = tuple[AnyArray, ...]

KIND = "results"


def resumed(
    draft: Draft, stage: str, work: Callable[[Sequence[J]], Generator[Result, None, None]], jobs: Sequence[J]
) -> Iterator[Result]:
    """`work(jobs)`. The caller takes the files of this `KIND` out of the draft when the jobs change."""
    done, unsaved = 0, list[Result]()
    for stored in draft.of_kind(KIND):
        if stored.meta["stage"] == stage:
            done += len(known := _unpacked(draft.store.read(stored).arrays))
            yield from known

    with closing(work(jobs[done:])) as made:
        for result in made:
            unsaved.append(result)
            if draft.is_due:
                draft.change(files=[draft.store.write(KIND, _packed(unsaved), {"stage": stage})])
                draft.save()
                unsaved = []
            yield result


def _packed(results: Sequence[Result]) -> dict[str, AnyArray]:
    arrays = {}
    for n, column in enumerate(zip(*results, strict=True)):
        arrays[f"shapes/{n}"] = np.array([own.shape for own in column])
        arrays[f"values/{n}"] = np.concatenate([own.ravel() for own in column])
    return arrays


def _unpacked(arrays: dict[str, AnyArray]) -> list[Result]:
    """As copies, which keep no file open."""

    def column(n: int) -> list[AnyArray]:
        shapes = arrays[f"shapes/{n}"]
        values = np.split(arrays[f"values/{n}"].copy(), shapes.prod(axis=1).cumsum()[:-1])
        return [own.reshape(shape) for own, shape in zip(values, shapes, strict=True)]

    return list(zip(*map(column, range(len(arrays) // 2)), strict=True))
