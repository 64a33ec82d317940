"""An index's encoded vectors, laid out for searching. They never change, so threads share them freely."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from photolode.core import fastscan
from photolode.core.types import I64, AnyArray

Rows: TypeAlias = dict[str, AnyArray]
"""Arrays with a row for each vector: "ids", an inverted index's "cells", "codes", and whatever re-ranks."""


@dataclass(frozen=True)
class Layout:
    cells: int = 0  # of an inverted index
    interleaved: bool = False  # whether "codes" lie as `fastscan` reads them


@dataclass(frozen=True)
class Entries:
    """With cells, they are sorted by cell, and "offsets" takes the place of "cells"."""

    layout: Layout
    arrays: dict[str, AnyArray]

    def __len__(self) -> int:
        return len(self.arrays["ids"])

    def __getitem__(self, name: str) -> AnyArray:
        return self.arrays[name]

    @classmethod
    def of(cls, layout: Layout, parts: Sequence[Rows]) -> Self:
        ends = np.cumsum([len(part["ids"]) for part in parts])
        arrays: dict[str, AnyArray] = {}
        places = np.arange(ends[-1])
        if layout.cells:
            cells = np.concatenate([part["cells"] for part in parts])
            places[np.argsort(cells, kind="stable")] = places.copy()
            used, counts = np.unique(cells, return_counts=True)
            offsets = np.zeros(layout.cells + 1, np.uint32)
            offsets[used + 1] = counts
            arrays["offsets"] = offsets.cumsum(out=offsets)
        for name in sorted(parts[0].keys() - {"cells"}):
            # Vectors stay bytes for as long as all of them are.
            used_types = {part[name].dtype for part in parts if len(part[name])}
            dtype = np.result_type(*used_types or [parts[0][name]])
            arrays[name] = np.empty((len(places), *parts[0][name].shape[1:]), dtype)
            for part, own in zip(parts, np.split(places, ends[:-1]), strict=True):
                arrays[name][own] = part[name]
        if layout.interleaved:
            arrays["codes"] = fastscan.interleave(arrays["codes"])
        return cls(layout, arrays)

    def rows(self, positions: I64 | None = None) -> Rows:
        """What `of` took, for the entries at `positions` or for all."""
        wanted = np.arange(len(self)) if positions is None else positions
        rows: Rows = {}
        for name, array in self.arrays.items():
            if name == "offsets":
                rows["cells"] = (array.searchsorted(wanted.astype(np.uint32), "right") - 1).astype(np.int32)
            elif name == "codes" and self.layout.interleaved:
                rows[name] = fastscan.codes_at(array, wanted)
            else:
                rows[name] = array if positions is None else array[positions]
        return rows

    def find(self, ids: I64) -> I64:
        """The position of an entry with each id, or -1."""
        if not len(self):
            return np.full(len(ids), -1)
        positions = self._by_id[self["ids"].searchsorted(ids, sorter=self._by_id).clip(max=len(self) - 1)]
        return np.where(self["ids"][positions] == ids, positions, -1)

    def is_like(self, empty: Self) -> bool:
        """Whether entries from a file have the types, shapes and ranges that the kernels take on trust."""
        if self.arrays.keys() != empty.arrays.keys():
            return False
        for name, array in self.arrays.items():
            grouped = name == "codes" and self.layout.interleaved
            length = (
                self.layout.cells + 1
                if name == "offsets"
                else -(-len(self) // (fastscan.GROUP if grouped else 1))
            )
            types = (np.uint8, np.float32) if empty[name].dtype == np.float32 else (empty[name].dtype,)
            if array.dtype not in types or array.shape != (length, *empty[name].shape[1:]):
                return False
        offsets = self.arrays.get("offsets", np.array([0, len(self)]))
        return bool(offsets[0] == 0 and offsets[-1] == len(self) and (offsets[:-1] <= offsets[1:]).all())

    @cached_property
    def _by_id(self) -> I64:
        return np.argsort(self["ids"], kind="stable")
