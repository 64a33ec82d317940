"""The file of a fitted clusterer. Its names are a stored format, and do not follow those of attributes.

The header holds `method`, the public name of the class; `params`, its constructor's arguments but for an
array `init`; `inertia`; and `n_iter`. The arrays are `centers`, `labels`, perhaps `init`, and those that
the class's `_learnt` names.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photolode.core.arrayfile import ArrayFile
from photolode.core.errors import FormatError
from photolode.core.types import S

FILE_KIND = "clusterer"


@dataclass(frozen=True)
class Stored:
    """Hands out a file's contents only as they are expected, since kernels take them on trust."""

    file: ArrayFile

    def value(self, name: str, kind: type) -> Any:
        found = self.file.meta.get(name) if isinstance(self.file.meta, dict) else None
        if not isinstance(found, kind):
            raise self._damaged(f"its header has no valid {name!r}")
        return found

    def array(self, name: str, dtype: type[S], *shape: int | None) -> NDArray[S]:
        """Finite values. An axis given as None may have any length."""
        if (found := self.file.arrays.get(name)) is None:
            raise self._damaged(f"it lacks the array {name!r}")
        fits = found.ndim == len(shape) and all(
            n in (None, m) for n, m in zip(shape, found.shape, strict=True)
        )
        if found.dtype != dtype or not fits:
            wanted = f"{np.dtype(dtype)} of shape {str(shape).replace('None', 'any')}"
            raise self._damaged(f"its array {name!r} is {found.dtype} of shape {found.shape}, not {wanted}")
        self.check(name, np.isfinite([found.min(initial=0), found.max(initial=0)]))
        return found

    def indices(
        self, name: str, dtype: type[S], *shape: int | None, below: Any, least: Any = 0
    ) -> NDArray[S]:
        """The bounds are numbers, or arrays that broadcast."""
        found = self.array(name, dtype, *shape)
        self.check(name, found >= least, found < below)
        return found

    def check(self, name: str, *conditions: Any) -> None:
        if not all(map(np.all, conditions)):
            raise self._damaged(f"the values of its array {name!r} are not valid")

    def newer(self, what: str) -> FormatError:
        return FormatError(f"{self.file.path} holds {what}, which this Photolode does not know; upgrade it")

    def _damaged(self, cause: str) -> FormatError:
        return FormatError(f"{self.file.path} is damaged: {cause}")
