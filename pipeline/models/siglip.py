"""SigLIP (Zhai et al. 2023; Tschannen et al. 2025), which puts pictures near their captions."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from PIL import Image

from photolode.core.cpu import PATH
from photolode.core.types import F32, U8
from photolode.pipeline.models import siglip_kernels
from photolode.pipeline.models.embedder import Embedder
from photolode.pipeline.models.weights import Weights


class Siglip(Embedder):
    evidence_share = 0.12  # it knows what kind of thing it sees better than which
    takes_any_size = False
    mean = deviation = np.full(3, 0.5, np.float32)
    _run: Callable[[F32], F32]

    @staticmethod
    def recognises(tensors: Mapping[str, str], config: Mapping[str, Any]) -> bool:
        return siglip_kernels.suits(tensors, config)

    def load(self, weights: Weights, device: str | None) -> None:
        config, path = weights.config(), weights.locate()
        own = siglip_kernels.tower_of(config, "vision")
        self.stride, self._side = own["patch_size"], own["image_size"]
        self._filter = weights.config("preprocessor_config.json").get("resample", Image.Resampling.BICUBIC)
        if not device and PATH.pair_dot:
            self._run, self.uses_torch = siglip_kernels.ImageTower(path, config), False
            return
        from photolode.pipeline.compute.accelerator import in_torch
        from photolode.pipeline.models.pretrained import from_transformers

        tower = from_transformers(weights)[0].vision_model.to(device)
        self._run = in_torch(lambda images: tower(images).pooler_output, device)

    def resized(self, pixels: U8, area: int | None = None) -> U8:
        """It was trained on squares of one size, whatever a picture's shape."""
        return np.asarray(Image.fromarray(pixels).resize((self._side, self._side), self._filter))

    def forward(self, images: F32) -> F32:
        return self._run(images)
