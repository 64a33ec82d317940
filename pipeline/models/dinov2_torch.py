"""`dinov2`'s pass in plain torch, for GPUs and Arm. Importing transformers would add seconds more."""

import math
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


class TorchDinov2:
    def __init__(self, weights: dict[str, Tensor], config: dict[str, Any]) -> None:
        self._weights = weights
        self._heads: int = config["num_attention_heads"]
        self._layers: int = config["num_hidden_layers"]
        self._eps: float = config["layer_norm_eps"]
        self.stride: int = config["patch_size"]
        self._positions = lru_cache(32)(self._resized_positions)

    def __call__(self, image: Tensor) -> Tensor:
        """(n, 3, h, w), both sides multiples of `stride`, to (n, 1 + patches, width)."""
        x = self._embed(image)
        for layer in range(self._layers):
            at = f"encoder.layer.{layer}"
            context = self._norm(x, f"{at}.norm1")
            if layer == self._layers - 1:  # of the patches, only the values are read
                x = x[:, :1]
            attended, values = self._attend(context[:, : x.shape[1]], context, f"{at}.attention")
            x = torch.addcmul(x, attended, self._weights[f"{at}.layer_scale1.lambda1"])
            hidden = F.gelu(self._linear(self._norm(x, f"{at}.norm2"), f"{at}.mlp.fc1"))
            update = self._linear(hidden, f"{at}.mlp.fc2")
            x = torch.addcmul(x, update, self._weights[f"{at}.layer_scale2.lambda1"])
        return torch.cat([self._norm(x, "layernorm"), values[:, 1:]], dim=1)

    def _embed(self, image: Tensor) -> Tensor:
        """A product, not a convolution: cuDNN would round to TF32, and plan anew for each shape."""
        weight, bias = self._affine("embeddings.patch_embeddings.projection")
        cut = image.unfold(2, self.stride, self.stride).unfold(3, self.stride, self.stride)
        patches = F.linear(cut.permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2), weight.flatten(1), bias)
        first = self._weights["embeddings.cls_token"].expand(len(image), -1, -1)
        return torch.cat([first, patches], dim=1) + self._positions(*cut.shape[2:4])

    def _resized_positions(self, rows: int, columns: int) -> Tensor:
        stored = self._weights["embeddings.position_embeddings"]
        positions = stored.cpu()  # older builds of torch have no bicubic resize for MPS
        side = math.isqrt(positions.shape[1] - 1)
        grid = positions[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        resized = F.interpolate(grid, (rows, columns), mode="bicubic").flatten(2).transpose(1, 2)
        return torch.cat([positions[:, :1], resized], dim=1).to(stored.device)

    def _attend(self, askers: Tensor, context: Tensor, at: str) -> tuple[Tensor, Tensor]:
        """The layer's output, and its values."""
        query, key, value = (
            self._linear(tokens, f"{at}.attention.{name}").unflatten(2, (self._heads, -1)).transpose(1, 2)
            for tokens, name in ((askers, "query"), (context, "key"), (context, "value"))
        )
        mixed = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        return self._linear(mixed, f"{at}.output.dense"), value.transpose(1, 2).flatten(2)

    def _affine(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _linear(self, x: Tensor, name: str) -> Tensor:
        return F.linear(x, *self._affine(name))

    def _norm(self, x: Tensor, name: str) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], *self._affine(name), self._eps)
