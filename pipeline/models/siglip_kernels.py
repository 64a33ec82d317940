"""SigLIP's two towers on our own kernels, from weights in the layout of transformers' `SiglipModel`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from photolode.core.checks import floats
from photolode.core.threads import imap
from photolode.core.types import F32
from photolode.pipeline.models.attention import HEAD, attend
from photolode.pipeline.models.transformer import TANH_GELU, Dense, layer_norm

_USUAL = {  # what a config.json leaves out
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
    "image_size": 224,
    "patch_size": 16,
    "max_position_embeddings": 64,
}


def tower_of(config: Mapping[str, Any], side: str) -> dict[str, Any]:
    """`side` is "vision" or "text"."""
    return _USUAL | config.get(f"{side}_config", {})


def suits(tensors: Mapping[str, str], config: Mapping[str, Any]) -> bool:
    """The sizes base and large do."""
    return (
        config.get("model_type") == "siglip"
        and {*tensors.values()} in ({"F32"}, {"F16"})
        and "vision_model.head.probe" in tensors
        and all(
            own["hidden_size"] == HEAD * own["num_attention_heads"]
            and own["intermediate_size"] % HEAD == own.get("projection_size", 0) % HEAD == 0
            and own["hidden_act"] == _USUAL["hidden_act"]
            for own in (tower_of(config, "vision"), tower_of(config, "text"))
        )
    )


class _Tower:
    def __init__(self, path: Path, config: Mapping[str, Any], side: str) -> None:
        self._path, self._side, self._config = path, f"{side}_model", tower_of(config, side)
        self._width, self._epsilon = self._config["hidden_size"], self._config["layer_norm_eps"]
        self._layers = list(imap(self._layer, range(self._config["num_hidden_layers"])))

    def _take(self, name: str, *shape: int) -> F32:
        with safe_open(self._path, "numpy") as file:  # each time anew, or all that was read would stay mapped
            return floats(file.get_tensor(f"{self._side}.{name}")).reshape(shape)  # kernels check no shape

    def _affine(self, name: str, *shape: int) -> tuple[F32, F32]:
        return self._take(f"{name}.weight", *shape), self._take(f"{name}.bias", shape[0])

    def _perceptron(self, at: str) -> tuple[Dense, Dense]:
        width, hidden = self._width, self._config["intermediate_size"]
        return Dense(*self._affine(f"{at}.fc1", hidden, width)), Dense(
            *self._affine(f"{at}.fc2", width, hidden)
        )

    def _layer(self, number: int) -> tuple[Any, ...]:
        at, width = f"encoder.layers.{number}", self._width
        parts = [self._affine(f"{at}.self_attn.{name}_proj", width, width) for name in "qkv"]
        return (
            self._affine(f"{at}.layer_norm1", width),
            Dense(*map(np.concatenate, zip(*parts, strict=True))),
            Dense(*self._affine(f"{at}.self_attn.out_proj", width, width)),
            self._affine(f"{at}.layer_norm2", width),
            *self._perceptron(f"{at}.mlp"),
        )

    def _encoded(self, x: F32, kept: int) -> F32:
        """The first `kept` tokens. `x` is overwritten."""
        for number, (norm1, mix, merge, norm2, widen, narrow) in enumerate(self._layers, 1):
            mixed = mix(layer_norm(x, norm1, self._epsilon))
            x = x[:kept] if number == len(self._layers) else x
            merge.add_to(x, attend(mixed, len(x)))
            narrow.add_to(x, widen(layer_norm(x, norm2, self._epsilon), TANH_GELU))
        return x


class ImageTower(_Tower):
    def __init__(self, path: Path, config: Mapping[str, Any]) -> None:
        super().__init__(path, config, "vision")
        width, self._stride = self._width, self._config["patch_size"]
        self._grid = self._config["image_size"] // self._stride
        self._embedding = Dense(*self._affine("embeddings.patch_embedding", width, 3 * self._stride**2))
        self._positions = self._take("embeddings.position_embedding.weight", self._grid**2, width)
        self._norms = self._affine("post_layernorm", width), self._affine("head.layernorm", width)
        self._mix = Dense(
            self._take("head.attention.in_proj_weight", 3 * width, width),
            self._take("head.attention.in_proj_bias", 3 * width),
        )
        self._question = self._mix(self._take("head.probe", 1, width))[0, :width]
        self._merge = Dense(*self._affine("head.attention.out_proj", width, width))
        self._widen, self._narrow = self._perceptron("head.mlp")

    def __call__(self, images: F32) -> F32:
        return np.concatenate([self._vector(image) for image in images])

    def _vector(self, image: F32) -> F32:
        grid, stride, x = self._grid, self._stride, self._positions.copy()
        patches = image[: grid * stride, : grid * stride].reshape(grid, stride, grid, stride, 3)
        self._embedding.add_to(x, floats(patches.transpose(0, 2, 4, 1, 3).reshape(len(x), -1)))
        mixed = self._mix(layer_norm(self._encoded(x, len(x)), self._norms[0], self._epsilon))
        mixed[0, : self._width] = self._question  # a learnt one pools the tokens
        pooled = self._merge(attend(mixed, 1))
        self._narrow.add_to(pooled, self._widen(layer_norm(pooled, self._norms[1], self._epsilon), TANH_GELU))
        return pooled


class TextTower(_Tower):
    def __init__(self, path: Path, config: Mapping[str, Any]) -> None:
        super().__init__(path, config, "text")
        width, self.length = self._width, self._config["max_position_embeddings"]
        self._positions = self._take("embeddings.position_embedding.weight", self.length, width)
        self._norm = self._affine("final_layer_norm", width)
        self._head = Dense(*self._affine("head", self._config.get("projection_size", width), width))

    def __call__(self, tokens: Sequence[int]) -> F32:
        """Of `length` tokens. Only their rows of the table are read, which is half of the file."""
        with safe_open(self._path, "numpy") as file:
            table = file.get_slice("text_model.embeddings.token_embedding.weight")
            rows = {token: table[token : token + 1][0] for token in set(tokens)}
        x = floats((self._positions + [rows[token] for token in tokens])[::-1])  # the last token answers
        return self._head(layer_norm(self._encoded(x, 1), self._norm, self._epsilon))[0]
