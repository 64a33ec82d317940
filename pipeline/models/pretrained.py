"""Any image model that timm or transformers can load, shown its pictures as its own files prescribe.

No code from a model's repository is run.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from photolode.core.types import F32, U8
from photolode.pipeline.compute.accelerator import MOST_IMAGES, Batches
from photolode.pipeline.models.embedder import Embedder, Seen, unit
from photolode.pipeline.models.weights import CONFIG, Weights


class _Pretrained(Embedder):
    evidence_share = 0.12  # nothing is known of it, so the local features lead
    takes_any_size = False
    stride = 1
    _batches: Batches

    @abstractmethod
    def prepared(self, picture: Image.Image) -> Tensor:
        """(3, h, w), as `vectors` takes it."""

    @abstractmethod
    def vectors(self, images: Tensor) -> Tensor:
        """(n, dimension)."""

    def resized(self, pixels: U8, area: int | None = None) -> U8:
        return pixels

    def see(self, pictures: Sequence[U8]) -> list[Seen]:
        images = [self.prepared(Image.fromarray(pixels)).numpy() for pixels in pictures]
        batches = [images] if len({image.shape for image in images}) == 1 else [[own] for own in images]
        return [Seen(vector) for batch in batches for vector in unit(self.forward(np.stack(batch)))]

    def forward(self, images: F32) -> F32:
        return self._batches(self.vectors, images)


class Timm(_Pretrained):
    @staticmethod
    def recognises(tensors: Mapping[str, str], config: Mapping[str, Any]) -> bool:
        return "architecture" in config and "pretrained_cfg" in config

    def load(self, weights: Weights, device: str | None) -> None:
        import timm
        from timm.data import create_transform, resolve_model_data_config

        model = timm.create_model(f"local-dir:{_folder(weights)}", pretrained=True, num_classes=0)
        self._transform: Callable[[Image.Image], Tensor] = create_transform(
            **resolve_model_data_config(model)
        )
        self._model, self._batches = model.eval().to(device), Batches(MOST_IMAGES, device)

    def prepared(self, picture: Image.Image) -> Tensor:
        return self._transform(picture)

    def vectors(self, images: Tensor) -> Tensor:
        return self._model(images)


class Transformers(_Pretrained):
    @staticmethod
    def recognises(tensors: Mapping[str, str], config: Mapping[str, Any]) -> bool:
        return "model_type" in config

    def load(self, weights: Weights, device: str | None) -> None:
        from transformers import AutoImageProcessor

        if not (weights.find("preprocessor_config.json") or weights.find("processor_config.json")):
            raise ValueError("it has no preprocessor_config.json, which says how it takes pictures")
        with quietly():
            self._processor = AutoImageProcessor.from_pretrained(_folder(weights), trust_remote_code=False)
        model, self._has_pooler = from_transformers(weights)
        self._model, self._batches = model.to(device), Batches(MOST_IMAGES, device)
        self._has_class_token = any(name.endswith("cls_token") for name, _ in model.named_parameters())

    def prepared(self, picture: Image.Image) -> Tensor:
        return self._processor(images=picture, return_tensors="pt")["pixel_values"][0]

    def vectors(self, images: Tensor) -> Tensor:
        found = getattr(self._model, "get_image_features", self._model)(pixel_values=images)
        if self._has_pooler and (pooled := getattr(found, "pooler_output", None)) is not None:
            return pooled.flatten(1)
        if (states := found.last_hidden_state).ndim == 4:
            return states.mean(dim=(2, 3))
        return states[:, 0] if self._has_class_token else states.mean(dim=1)


def from_transformers(weights: Weights) -> tuple[Any, bool]:
    """The model; and False if it has a pooler that its files lack, which transformers fills at random."""
    from transformers import AutoModel

    unmasked = {"mask_ratio": 0.0} if "mask_ratio" in weights.config() else {}
    with quietly():
        model, report = AutoModel.from_pretrained(
            _folder(weights),
            dtype=torch.float32,
            trust_remote_code=False,
            output_loading_info=True,
            **unmasked,
        )
    learnt = dict(model.named_parameters()).keys() & report["missing_keys"]
    if lacking := sorted(name for name in learnt if "pooler" not in name and "mask_token" not in name):
        raise ValueError(f"its weights lack {lacking[0]}")
    return model.eval(), not any("pooler" in name for name in learnt)


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' bars and its report of the unused tensors."""
    from transformers.utils import logging

    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()


def _folder(weights: Weights) -> str:
    """With its tensors, downloaded if need be."""
    weights.files()
    return str(weights.locate(CONFIG).parent)
