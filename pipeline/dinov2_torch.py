"""`dinov2`'s pass in plain torch, for GPUs and Arm. Importing transformers would add seconds more."""

import math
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

    def __call__(self, image: Tensor) -> Tensor:
        """(n, 3, h, w), both sides multiples of `stride`, to (n, width)."""
        x = self._embed(image)
        for layer in range(self._layers):
            at = f"encoder.layer.{layer}"
            context = self._norm(x, f"{at}.norm1")
            if layer == self._layers - 1:  # nothing reads the last layer's patch tokens
                x = x[:, :1]
            attended = self._attend(context[:, : x.shape[1]], context, f"{at}.attention")
            x = torch.addcmul(x, attended, self._weights[f"{at}.layer_scale1.lambda1"])
            hidden = F.gelu(self._linear(self._norm(x, f"{at}.norm2"), f"{at}.mlp.fc1"))
            update = self._linear(hidden, f"{at}.mlp.fc2")
            x = torch.addcmul(x, update, self._weights[f"{at}.layer_scale2.lambda1"])
        return self._norm(x[:, 0], "layernorm")

    def _embed(self, image: Tensor) -> Tensor:
        patches = F.conv2d(image, *self._affine("embeddings.patch_embeddings.projection"), self.stride)
        positions = self._weights["embeddings.position_embeddings"]
        side = math.isqrt(positions.shape[1] - 1)
        grid = positions[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        # Older builds of torch have no bicubic resize for MPS.
        patches += F.interpolate(grid.cpu(), patches.shape[2:], mode="bicubic").to(grid.device)
        first = self._weights["embeddings.cls_token"] + positions[:, :1]
        return torch.cat([first.expand(len(image), -1, -1), patches.flatten(2).transpose(1, 2)], dim=1)

    def _attend(self, askers: Tensor, context: Tensor, at: str) -> Tensor:
        query, key, value = (
            self._linear(tokens, f"{at}.attention.{name}").unflatten(2, (self._heads, -1)).transpose(1, 2)
            for tokens, name in ((askers, "query"), (context, "key"), (context, "value"))
        )
        mixed = F.scaled_dot_product_attention(query, key, value)
        return self._linear(mixed.transpose(1, 2).flatten(2), f"{at}.output.dense")

    def _affine(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _linear(self, x: Tensor, name: str) -> Tensor:
        return F.linear(x, *self._affine(name))

    def _norm(self, x: Tensor, name: str) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], *self._affine(name), self._eps)
