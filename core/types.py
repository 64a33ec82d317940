"""Type names that all packages share."""

import os
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

F32: TypeAlias = NDArray[np.float32]
F64: TypeAlias = NDArray[np.float64]
I8: TypeAlias = NDArray[np.int8]
I16: TypeAlias = NDArray[np.int16]
I32: TypeAlias = NDArray[np.int32]
I64: TypeAlias = NDArray[np.int64]
U8: TypeAlias = NDArray[np.uint8]
U16: TypeAlias = NDArray[np.uint16]
U32: TypeAlias = NDArray[np.uint32]
U64: TypeAlias = NDArray[np.uint64]
Bools: TypeAlias = NDArray[np.bool_]
Ints: TypeAlias = NDArray[np.integer[Any]]  # of any width
Floats: TypeAlias = NDArray[np.floating[Any]]  # likewise
Direct: TypeAlias = NDArray[np.uint8 | np.float32]  # the two that distance kernels read as they lie
Reals: TypeAlias = NDArray[np.floating[Any] | np.integer[Any] | np.bool_]  # as `checks.as_vectors` lets pass
AnyArray: TypeAlias = NDArray[Any]  # only where the dtype is itself data, as among a file's arrays
S = TypeVar("S", bound=np.generic)  # for `NDArray[S]`, where a result has the dtype of an argument
Float32: TypeAlias = Any  # a scalar in a kernel; Python's float would be 64 bits there
StrPath: TypeAlias = str | os.PathLike[str]
StrPaths: TypeAlias = StrPath | Iterable[StrPath]  # one or several

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called as `progress(stage, done, total)`, from the thread that started the work."""


def silent(stage: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""
