"""Rows that lie in many parts, such as mapped files, for kernels that go through them all in one call.

A call for each part would hold the GIL for longer than the work takes.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numba.typed import List

from photolode.core.jit import kernel
from photolode.core.types import I64, AnyArray, Ints


class SegmentedArray:
    def __init__(self, parts: Sequence[tuple[AnyArray, ...]], sizes: Sequence[int]) -> None:
        """There is at least one part, and all have arrays of the same types. `sizes` count their rows."""
        self._parts, self.firsts = parts, np.cumsum([0, *sizes])

    def __getstate__(self) -> dict[str, Any]:
        return {"_parts": self._parts, "firsts": self.firsts}

    @cached_property
    def parts(self) -> Any:
        """As a kernel takes them."""
        first, *others = (tuple(map(np.ascontiguousarray, part)) for part in self._parts)
        listed = _begin(first)
        for part in others:
            _append(listed, part)
        return listed

    def locate(self, rows: Ints) -> tuple[I64, I64]:
        """The part of each row, and its row within that."""
        holders = np.searchsorted(self.firsts[1:], rows, "right")
        return holders, rows - self.firsts[holders]

    def take(self, rows: Ints) -> AnyArray:
        """Of the parts' first arrays, which are matrices."""
        like = self._parts[0][0]
        _take(self.parts, *self.locate(rows), found := np.empty((len(rows), like.shape[1]), like.dtype))
        return found


@kernel
def _begin(part: tuple[AnyArray, ...]) -> Any:
    listed = List()
    listed.append(part)
    return listed


@kernel
def _append(out: Any, part: tuple[AnyArray, ...]) -> None:
    out.append(part)


@kernel
def _take(parts: Any, holders: I64, rows: I64, out: AnyArray) -> None:
    for i in range(len(rows)):
        source, target = parts[holders[i]][0][rows[i]], out[i]
        for column in range(len(target)):
            target[column] = source[column]
