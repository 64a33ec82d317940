"""Tell pages, forms and screenshots from photos, by a linear probe on the default network's vector.

`benchmarks/train_verdict.py` learns it, and writes `documents.json`.
"""

import json
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from photolode.core.types import F32, F64
from photolode.pipeline.models.presets import DescriberSettings


def document_odds(embedder: DescriberSettings, vectors: F32) -> F64:
    """The logarithm of the odds, for each row. Under other weights, nothing is a document."""
    if not embedder.has_default_weights:
        return np.full(len(vectors), -np.inf)
    return np.einsum("ij,j->i", vectors, probe()["direction"]).astype(float) + probe()["offset"]


@cache
def probe() -> dict[str, Any]:
    stored = json.loads((files(__package__) / "documents.json").read_bytes())
    return stored | {"direction": np.array(stored["direction"], np.float32)}
