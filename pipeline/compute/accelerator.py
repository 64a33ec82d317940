"""Work on a torch device, in batches that shrink when its memory runs out."""

import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from photolode.core.types import F32, I32, AnyArray, Direct, Reals
from photolode.pipeline.compute import openmp
from photolode.pipeline.compute.attention import ContiguousAttention

T = TypeVar("T")

MOST_IMAGES = 64  # in a batch
_MOST_DISTANCES = 1 << 26

if openmp.comes_late("torch"):  # every network in torch imports this file before it computes
    torch.set_num_threads(1)


@cache
def _thread(process: int) -> ThreadPoolExecutor:
    """Keyed by process, since a forked child inherits a pool but not its thread."""
    return ThreadPoolExecutor(1, "photolode-device")


def _run(work: Callable[[], T], device: str | None) -> T:
    """One thread does all of a device's work. One batch's memory is then enough, and one cuBLAS workspace."""

    def attempt() -> T:
        try:
            with torch.inference_mode(), ContiguousAttention() if device == "mps" else nullcontext():
                return work()
        except RuntimeError as error:  # only CUDA's has a type of its own
            if not re.search("out of memory|allocate memory|ALLOC_FAILED", str(error)):
                raise
        # Out here it does not keep the first error, whose frames hold the tensors.
        raise MemoryError(f"the {device} device has too little; try --device cpu" if device else "in torch")

    return _thread(os.getpid()).submit(attempt).result() if device else attempt()


class Batches:
    """Many threads may call one."""

    def __init__(self, size: int, device: str | None) -> None:
        self.size, self._device = size, device

    def __call__(self, work: Callable[[Tensor], Tensor], rows: Reals) -> AnyArray:
        def through(batch: Reals) -> AnyArray:
            return work(torch.tensor(batch, device=self._device)).cpu().numpy()

        done = 0
        parts: list[AnyArray] = []
        while done < len(rows):
            batch = rows[done : done + self.size]
            try:
                parts.append(_run(partial(through, batch), self._device))
                done += len(batch)
            except MemoryError:
                if len(batch) <= 1:
                    raise
                self.size = min(self.size, len(batch) // 2)
        return np.concatenate(parts)


def load_weights(path: Path, device: str | None) -> dict[str, Tensor]:
    stored = load_file(path)
    return _run(lambda: {name: value.to(device, torch.float32) for name, value in stored.items()}, device)


def in_torch(model: Callable[[Tensor], Tensor], device: str | None) -> Callable[[F32], F32]:
    """From (n, h, w, 3) images to (n, d), in batches, by a `model` that takes (n, 3, h, w)."""
    batches = Batches(MOST_IMAGES, device)
    return lambda images: batches(lambda batch: model(batch.permute(0, 3, 1, 2)), images)


class DeviceCenters:
    """Exact nearest centres, as `core.assign.Centers` finds them."""

    def __init__(self, centers: Direct, device: str) -> None:
        def prepare() -> tuple[Tensor, Tensor, Tensor]:
            values = torch.tensor(centers, device=device).float()
            origin = values.mean(dim=0).round()  # far from it, the distances would cancel
            values -= origin
            return origin, values, values.square().sum(dim=1)

        self._origin, self._moved, self._norms = _run(prepare, device)
        self._batches = Batches(max(_MOST_DISTANCES // len(centers), 1), device)

    def nearest(self, x: Direct, k: int) -> I32:
        """(n, k) int32, nearest first; fewer columns if there are fewer centres."""
        k = min(k, len(self._norms))

        def work(rows: Tensor) -> Tensor:
            scores = torch.addmm(self._norms, rows - self._origin, self._moved.T, alpha=-2)
            found = [scores.argmin(dim=1, keepdim=True)]
            while len(found) < k:
                found.append(scores.scatter_(1, found[-1], torch.inf).argmin(dim=1, keepdim=True))
            return torch.cat(found, dim=1).int()

        return self._batches(work, x) if len(x) else np.empty((0, k), np.int32)
