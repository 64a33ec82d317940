"""What decides a photo's description: the preset of each quality, and what a collection records of it."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from photolode.core.errors import InputError
from photolode.pipeline.features.sift import SiftSettings
from photolode.pipeline.models import registry

_AGGREGATED_WEIGHT = 0.12  # as a ResNet's: they add little to the words that they are made from


@dataclass(frozen=True)
class Preset:
    network_area: int = 224 * 224  # pixels
    local: SiftSettings = field(default_factory=SiftSettings)
    defers_features: bool = (
        False  # the index holds what the network saw; local features wait until a query needs them
    )
    indexed_side: int | None = None  # the pixels that indexing decodes, if fewer than local features need


PRESETS = {
    "fast": Preset(network_area=133 * 133, defers_features=True, indexed_side=200),
    "standard": Preset(local=SiftSettings(features=1300, zoom=1.5, size_power=0.5)),
    "high": Preset(network_area=364 * 364, local=SiftSettings(side=1024, features=4000)),
}


@dataclass(frozen=True)
class DescriberSettings:
    """Descriptions under different settings are never mixed, so a preset's sizes are recorded with them."""

    model: str
    quality: str
    network_area: int
    local: SiftSettings
    weights_sha256: str | None = None  # these two are set once the weights are first used
    network_weight: float = 0.0
    fingerprint: str = ""  # in place of weights, for a Python function
    keeps_patches: bool = True  # under the quality fast, format 1 kept none

    @classmethod
    def of(
        cls, model: str = registry.DEFAULT_MODEL, quality: str = "standard", fingerprint: str = ""
    ) -> Self:
        preset = PRESETS[quality]
        return cls(model, quality, preset.network_area, preset.local, fingerprint=fingerprint)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        stored = {"keeps_patches": not PRESETS[stored["quality"]].defers_features} | stored
        return replace(cls(**stored), local=SiftSettings(**stored["local"]))

    @property
    def preset(self) -> Preset:
        return PRESETS[self.quality]

    @property
    def has_weights(self) -> bool:
        return self.model not in registry.WITHOUT_WEIGHTS

    @property
    def has_default_weights(self) -> bool:
        """Under whatever name or folder."""
        return self.weights_sha256 == registry.DEFAULT_SHA256

    @property
    def vector_weight(self) -> float:
        """The global vectors' share of the evidence, as the index is built."""
        if self.model in registry.AGGREGATED:
            return _AGGREGATED_WEIGHT
        return 1 if self.preset.defers_features else self.network_weight

    def is_of_model(self, model: str, fingerprint: str) -> bool:
        """The same weights count under any name or folder."""
        if fingerprint or self.fingerprint:
            from photolode.pipeline.models.function import are_alike

            return are_alike(fingerprint, self.fingerprint)
        is_fixed = model == self.model and model in registry.MODELS
        if is_fixed or model in registry.WITHOUT_WEIGHTS or not self.weights_sha256:
            return model == self.model
        return registry.weights_of(model).digest() == self.weights_sha256

    def with_weights(self) -> Self:
        """Check the weights against the record, or record them. They are downloaded if need be."""
        if self.fingerprint:
            from photolode.pipeline.models import function

            function.matching(self.model, self.fingerprint)
            return replace(self, network_weight=function.EVIDENCE_SHARE)
        digest = registry.weights_of(self.model).digest()
        if self.weights_sha256 not in (None, digest):
            raise InputError(
                f"the weights of {self.model} are not those that this collection was made with; "
                "index with --model FOLDER, a folder that holds those, or with another model"
            )
        share = registry.embedder_of(self.model).evidence_share
        return replace(self, weights_sha256=digest, network_weight=share)
