"""What a search method gives `VectorIndex`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from photolode.core.errors import InputError
from photolode.core.topk import Nearest
from photolode.core.types import F32, AnyArray, Progress, Reals
from photolode.indexing.entries import Entries, Layout, Rows

Model: TypeAlias = dict[str, AnyArray]
Options: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Traits:
    layout: Layout = field(default_factory=Layout)
    options: Options = field(default_factory=dict)  # what `search` takes, with the defaults
    blocks: int = 1  # the parts into which it first cuts a vector
    least_points: int = 1  # to train on
    most_points: int = 1  # that still improve the model


class Method(ABC):
    """A way to encode and search vectors of one length. It sees checked arrays only, and keeps no state."""

    dim: int
    traits: Traits

    @abstractmethod
    def fit(self, x: Reals, rng: np.random.Generator, progress: Progress) -> Model: ...

    @abstractmethod
    def is_sound(self, model: Model) -> bool:
        """Whether a model from a file has the types, shapes and ranges that the kernels take on trust."""

    @abstractmethod
    def encode(self, model: Model, x: Reals) -> Rows: ...

    def decode(self, model: Model, rows: Rows) -> F32:
        raise InputError("these codes do not reconstruct vectors; end the spec with ',RFlat' to keep them")

    @abstractmethod
    def search(self, model: Model, entries: Entries, queries: Reals, k: int, options: Options) -> Nearest:
        """Distances and positions among the entries.

        The option "rough" says that they will be ranked again.
        """

    def is_euclidean(self, options: Options) -> bool:
        """Whether the distances are squared L2 between vectors."""
        return True

    def local_share(self, model: Model) -> float | None:
        return None


def is_floats(array: AnyArray, *shape: int) -> bool:
    return array.dtype == np.float32 and array.shape == shape


def check_blocks(m: int, dim: int) -> None:
    if dim % m:
        raise InputError(
            f"it cuts vectors into {m} blocks, which does not divide {dim} dimensions; "
            "choose a divisor, or a PCA prefix"
        )
