"""`dinov2`'s pass for x86 CPUs, on our own kernels: twice as fast as torch's, and quicker to import."""

import math
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from photolode.core.checks import floats
from photolode.core.distance import matmul, new_block
from photolode.core.threads import imap
from photolode.core.types import F32, F64, Floats
from photolode.pipeline.models.attention import HEAD, attend
from photolode.pipeline.models.transformer import GELU, Dense, layer_norm, suits_bytes

_PATCHES = "embeddings.patch_embeddings.projection"


class KernelDinov2:
    def __init__(self, weights: Mapping[str, Floats], config: dict[str, Any]) -> None:
        self.stride: int = config["patch_size"]
        self._epsilon: float = config["layer_norm_eps"]
        width = HEAD * config["num_attention_heads"]
        dense = partial(Dense, in_bytes=suits_bytes(width))

        def take(name: str, *shape: int) -> F32:
            return floats(weights[name]).reshape(shape)  # kernels check no shape, so this must

        def affine(name: str, *shape: int) -> tuple[F32, F32]:
            return take(f"{name}.weight", *shape), take(f"{name}.bias", shape[0])

        def layer(number: int) -> tuple[Any, ...]:
            at, hidden = f"encoder.layer.{number}", width * config["mlp_ratio"]
            parts = [affine(f"{at}.attention.attention.{n}", width, width) for n in ("query", "key", "value")]
            first, second = (take(f"{at}.layer_scale{n}.lambda1", width) for n in (1, 2))
            return (
                affine(f"{at}.norm1", width),
                dense(*map(np.concatenate, zip(*parts, strict=True))),
                dense(*affine(f"{at}.attention.output.dense", width, width), first),
                affine(f"{at}.norm2", width),
                dense(*affine(f"{at}.mlp.fc1", hidden, width)),
                dense(*affine(f"{at}.mlp.fc2", width, hidden), second),
            )

        self._layers = list(imap(layer, range(config["num_hidden_layers"])))
        self._embedding = Dense(*affine(_PATCHES, width, 3 * self.stride**2))
        self._last_norm = affine("layernorm", width)
        positions = take("embeddings.position_embeddings", -1, width)
        self._first, self._grid = take("embeddings.cls_token", 1, width) + positions[0], positions[1:].copy()
        self._positions = lru_cache(16)(self._resized_grid)

    @staticmethod
    def suits(config: dict[str, Any]) -> bool:
        """Every published size does."""
        whole = isinstance(config["mlp_ratio"], int)
        return whole and config["hidden_size"] == HEAD * config["num_attention_heads"]

    def __call__(self, images: F32) -> F32:
        return np.stack([self._tokens(image) for image in images])

    def _tokens(self, image: F32) -> F32:
        rows, columns = (side // self.stride for side in image.shape[:2])
        patches = image.reshape(rows, self.stride, columns, self.stride, 3).transpose(0, 2, 4, 1, 3)
        x = np.concatenate(
            [self._first, self._positions(rows, columns)], out=new_block(rows * columns + 1, self._first.size)
        )
        self._embedding.add_to(x[1:], floats(patches.reshape(rows * columns, -1)))
        for number, (norm1, mix, merge, norm2, widen, narrow) in enumerate(self._layers, 1):
            mixed = mix(layer_norm(x, norm1, self._epsilon))
            if number == len(self._layers):  # of the patches, only the values are read
                x = x[:1]
            merge.add_to(x, attend(mixed, len(x)))
            narrow.add_to(x, widen(layer_norm(x, norm2, self._epsilon), GELU))
        return np.concatenate([layer_norm(x, self._last_norm, self._epsilon), mixed[1:, -x.shape[1] :]])

    def _resized_grid(self, rows: int, columns: int) -> F32:
        side = math.isqrt(len(self._grid))
        lower = matmul(_bicubic(side, rows), self._grid.reshape(side, -1)).reshape(rows, side, -1)
        return np.concatenate([matmul(_bicubic(side, columns), row) for row in lower])


def _bicubic(old: int, new: int) -> F64:
    """The (new, old) matrix of torch's `interpolate`, which the published model resizes its grid with."""
    places = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(places).astype(int) + np.arange(-1, 3)
    t, matrix = np.abs(places - taps), np.zeros((new, old))
    shares = np.where(t <= 1, (1.25 * t - 2.25) * t * t + 1, -0.75 * (t - 1) * (t - 2) ** 2)
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), shares)
    return matrix
