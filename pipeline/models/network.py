"""One unit vector for a whole picture, from a neural network."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
from PIL import Image
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from photolode.core.cpu import PATH
from photolode.core.errors import InputError, PhotolodeError
from photolode.core.types import Array
from photolode.pipeline.models.dinov2_kernels import Dinov2
from photolode.pipeline.models.weights import CONFIG, WEIGHTS, locate

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)
_RESNET_STRIDE = 32

Backbone: TypeAlias = Callable[[Array], Array]
"""From (n, h, w, 3) float32 images, whose sides are multiples of its stride, to (n, d)."""


class Network:
    def __init__(self, model: str, area: int, device: str | None = None) -> None:
        """`model` is a name or folder; pictures are resized to about `area` pixels, keeping their aspect.

        `device` is torch's. Without one it runs on the CPU, and on our own kernels where they are faster.
        """
        self._area = area
        with _checking(model, device):
            self._backbone, self._stride = _load(model, device)
            self(np.zeros((1, 1, 3), np.uint8), 1)  # missing or misshapen weights show only in use
        self.uses_torch = not isinstance(self._backbone, Dinov2)

    def __call__(self, pixels: Array, area: int | None = None) -> Array:
        """(h, w, 3) uint8 RGB to a float32 unit vector."""
        return self.vectors([self.resized(pixels, area)])[0]

    def resized(self, pixels: Array, area: int | None = None) -> Array:
        cells, aspect = max((area or self._area) / self._stride**2, 1), pixels.shape[1] / pixels.shape[0]
        aspect = min(max(aspect, 1 / cells), cells)
        width, height = (round(math.sqrt(cells * ratio)) * self._stride for ratio in (aspect, 1 / aspect))
        return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))

    def vectors(self, pictures: Sequence[Array]) -> list[Array]:
        """Of `resized` pictures. Those of one shape make a batch."""
        alike = defaultdict(list)
        found: dict[int, Array] = {}
        for n, picture in enumerate(pictures):
            alike[picture.shape].append(n)
        for batch in alike.values():
            images = np.array([pictures[n] for n in batch], np.float32)
            tokens = self._backbone((images / 255 - _IMAGENET_MEAN) / _IMAGENET_STD)
            tokens /= np.maximum(np.linalg.norm(tokens, axis=1, keepdims=True), 1e-12)
            found.update(zip(batch, tokens, strict=True))
        return [found[n] for n in range(len(pictures))]


def share_of(model: str) -> float:
    """Of the evidence, for its vectors. A ResNet, trained on classes, knows a church but hardly which."""
    with _checking(model):
        return 0.12 if "conv1.weight" in _types(model) else 0.4


@contextmanager
def _checking(model: str, device: str | None = None) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (SafetensorError, KeyError, RuntimeError, ValueError) as error:
        if device and isinstance(error, RuntimeError):
            cause = str(error).splitlines()[0]
            raise PhotolodeError(f"{model} does not run on {device} ({cause}); try --device cpu") from error
        raise InputError(
            f"{model} does not hold whole DINOv2, ResNet-18 or ResNet-50 weights ({type(error).__name__})"
        ) from error


def _types(model: str) -> dict[str, str]:
    with safe_open(locate(model, WEIGHTS), "numpy") as file:
        return {name: file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118


def _load(model: str, device: str | None) -> tuple[Backbone, int]:
    """It and its stride. torch takes seconds to import, and torchvision another."""
    types, path = _types(model), locate(model, WEIGHTS)
    if "embeddings.register_tokens" in types:
        raise InputError(f"{model} holds DINOv2 with registers; only the plain models are supported")
    if "conv1.weight" in types:
        from photolode.pipeline.compute.accelerator import in_torch, load_weights
        from photolode.pipeline.models.resnet import ResNetGem

        return in_torch(ResNetGem(load_weights(path, device)), device), _RESNET_STRIDE
    config = json.loads(locate(model, CONFIG).read_bytes())
    if not device and PATH.pair_dot and Dinov2.suits(config) and {"F32", "F16"}.issuperset(types.values()):
        return Dinov2(load_file(path), config), config["patch_size"]
    from photolode.pipeline.compute.accelerator import in_torch, load_weights
    from photolode.pipeline.models.dinov2_torch import TorchDinov2

    return in_torch(TorchDinov2(load_weights(path, device), config), device), config["patch_size"]
