"""Type names that all packages share."""

import os
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Float32: TypeAlias = Any  # a scalar in a kernel; Python's float would be 64 bits there
StrPath: TypeAlias = str | os.PathLike[str]
StrPaths: TypeAlias = StrPath | Iterable[StrPath]  # one or several

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called as `progress(stage, done, total)`, from the thread that started the work."""


def silent(stage: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""
