"""Work on a torch device, in batches that shrink when its memory runs out."""

import re
import threading
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from photolode.core.types import Array

MOST_IMAGES = 64  # in a batch
_MOST_DISTANCES = 1 << 28


class Batches:
    """Many threads may call one. On a device they take turns, so one batch's memory is enough."""

    def __init__(self, size: int, device: str | None) -> None:
        self.size, self._device = size, device
        self._turn = threading.Lock() if device else nullcontext()

    def __call__(self, work: Callable[[Tensor], Tensor], rows: Array) -> Array:
        done = 0
        parts: list[Array] = []
        while done < len(rows):
            with self._turn, torch.inference_mode():
                batch = rows[done : done + self.size]
                try:
                    parts.append(work(torch.tensor(batch, device=self._device)).cpu().numpy())
                    done += len(batch)
                except RuntimeError as error:  # only CUDA's has a type of its own
                    if not re.search("out of memory|allocate memory|ALLOC_FAILED", str(error)):
                        raise
                    if len(batch) <= 1:
                        raise MemoryError(f"the {self._device or 'cpu'} device has too little") from None
                    self.size = len(batch) // 2
        return np.concatenate(parts)


def load_weights(path: Path, device: str | None) -> dict[str, Tensor]:
    return {name: value.to(device, torch.float32) for name, value in load_file(path).items()}


def in_torch(model: Callable[[Tensor], Tensor], device: str | None) -> Callable[[Array], Array]:
    """A `network.Backbone`, of a `model` that takes (n, 3, h, w)."""
    batches = Batches(MOST_IMAGES, device)
    return lambda images: batches(lambda batch: model(batch.permute(0, 3, 1, 2)), images)


class DeviceCenters:
    """Exact nearest centres, as `core.assign.Centers` finds them."""

    def __init__(self, centers: Array, device: str) -> None:
        values = torch.tensor(centers, dtype=torch.float32, device=device)
        self._origin = values.median(dim=0).values  # far from it, the distances would cancel
        self._moved = values - self._origin
        self._norms = self._moved.square().sum(dim=1)
        self._batches = Batches(max(_MOST_DISTANCES // len(centers), 1), device)

    def nearest(self, x: Array, k: int) -> Array:
        """(n, k) int32, nearest first; fewer columns if there are fewer centres."""
        k = min(k, len(self._norms))

        def work(rows: Tensor) -> Tensor:
            scores = torch.addmm(self._norms, rows.float() - self._origin, self._moved.T, alpha=-2)
            return scores.topk(k, largest=False).indices.int()

        return self._batches(work, x) if len(x) else np.empty((0, k), np.int32)
