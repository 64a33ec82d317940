"""PQ and OPQ as indexes: every code is scanned, by asymmetric distance."""

from typing import Literal

import numpy as np

from photolode.core import adc, fastscan
from photolode.core.distance import matmul
from photolode.core.types import Array
from photolode.indexing.opq import fit_opq, parametric_rotation
from photolode.indexing.pq import POINTS_PER_CENTROID, ProductQuantizer, sample
from photolode.indexing.vectorindex import Method


class ExhaustivePQ(Method):
    def __init__(self, m: int, bits: int, rotation: Literal["none", "parametric", "learnt"]) -> None:
        self.blocks = self.dim_multiple = m
        self.least_points = 2**bits
        self._bits, self._rotation = bits, rotation

    def fit(self, x: Array, rng: np.random.Generator) -> dict[str, Array]:
        x = sample(x, POINTS_PER_CENTROID << self._bits, rng)
        if self._rotation == "learnt":
            rotation, quantizer = fit_opq(x, self.blocks, self._bits, rng)
            return {"rotation": rotation, "codebooks": quantizer.codebooks}
        model = {"rotation": parametric_rotation(x, self.blocks)} if self._rotation == "parametric" else {}
        quantizer = ProductQuantizer.fit(_rotated(model, x), self.blocks, self._bits, rng)
        return model | {"codebooks": quantizer.codebooks}

    def encode(self, model: dict[str, Array], x: Array) -> dict[str, Array]:
        return {"codes": ProductQuantizer(model["codebooks"]).encode(_rotated(model, x))}

    def store(self, model: dict[str, Array], rows: dict[str, Array]) -> dict[str, Array]:
        return rows if self._bits == 8 else rows | {"codes": fastscan.interleave(rows["codes"])}

    def rows(self, stored: dict[str, Array]) -> dict[str, Array]:
        if self._bits == 8:
            return stored
        return stored | {"codes": fastscan.deinterleave(stored["codes"], len(stored["ids"]))}

    def decode(self, model: dict[str, Array], rows: dict[str, Array]) -> Array:
        x = ProductQuantizer(model["codebooks"]).decode(rows["codes"])
        return matmul(x, model["rotation"].T) if "rotation" in model else x

    def search(
        self, model: dict[str, Array], stored: dict[str, Array], queries: Array, k: int, **options: int
    ) -> tuple[Array, Array]:
        queries = _rotated(model, queries)
        if self._bits == 8:
            return adc.search(queries, model["codebooks"], stored["codes"], k)
        return fastscan.search(queries, model["codebooks"], stored["codes"], len(stored["ids"]), k)


def _rotated(model: dict[str, Array], x: Array) -> Array:
    return matmul(x, model["rotation"]) if "rotation" in model else x
