"""One unit vector for a whole picture, from a neural network."""

import json
import math
from typing import Protocol

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file

from photolode.core.errors import InputError
from photolode.core.types import Array
from photolode.pipeline.dinov2 import Dinov2
from photolode.pipeline.weights import CONFIG, WEIGHTS, locate

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)


class _Backbone(Protocol):
    stride: int
    weight: float

    def __call__(self, image: torch.Tensor) -> torch.Tensor: ...


class Network:
    def __init__(self, model: str, area: int) -> None:
        """`model` is a name or folder; pictures are resized to about `area` pixels, keeping their aspect."""
        self._area = area
        try:
            self._backbone = _load(model)
            self(np.zeros((1, 1, 3), np.uint8))  # missing or misshapen weights show only in use
        except (SafetensorError, KeyError, RuntimeError, json.JSONDecodeError) as error:
            raise InputError(
                f"{model} does not hold whole DINOv2, ResNet-18 or ResNet-50 weights ({type(error).__name__})"
            ) from error

    @property
    def weight(self) -> float:
        """The share of the evidence that its vectors deserve."""
        return self._backbone.weight

    def __call__(self, pixels: Array) -> Array:
        """(h, w, 3) uint8 RGB to a float32 unit vector."""
        stride = self._backbone.stride
        cells, aspect = self._area / stride**2, pixels.shape[1] / pixels.shape[0]
        aspect = min(max(aspect, 1 / cells), cells)
        size = round(math.sqrt(cells * aspect)) * stride, round(math.sqrt(cells / aspect)) * stride
        resized = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC), np.float32)
        image = torch.from_numpy((resized / 255 - _IMAGENET_MEAN) / _IMAGENET_STD)
        with torch.inference_mode():
            return torch.nn.functional.normalize(self._backbone(image.permute(2, 0, 1)[None]))[0].numpy()


def _load(model: str) -> _Backbone:
    weights = {name: value.float() for name, value in load_file(locate(model, WEIGHTS)).items()}
    if "conv1.weight" in weights:
        from photolode.pipeline.resnet import ResNetGem  # torchvision takes a second to import

        return ResNetGem(weights)
    if "embeddings.register_tokens" in weights:
        raise InputError(f"{model} holds DINOv2 with registers; only the plain models are supported")
    return Dinov2(weights, json.loads(locate(model, CONFIG).read_bytes()))
