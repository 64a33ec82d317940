"""The ways in which Photolode compiles a function with numba.

Kernels are serial and release the GIL; `threads` runs them side by side. numba's own
`parallel=True` kills forked children and resets torch's thread count.
"""

import hashlib
import inspect
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

P = ParamSpec("P")
R = TypeVar("R")

# Full fastmath would assume that no value is infinite, and empty heap slots are.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """Compile code that only kernels call. It is inlined, counts no references and cannot allocate.

    One that kernels in other files call belongs in `core`, whose source is part of every cache key.
    """
    return numba.njit(function, forceinline=True, _nrt=False, no_cpython_wrapper=True, **_OPTIONS)


def viewing(function: Callable[P, R]) -> Callable[P, R]:
    """As `subroutine`, for code that returns a part of an array. It becomes a part of its caller."""
    return numba.njit(function, inline="always", **_OPTIONS)


def allocating(function: Callable[P, R]) -> Callable[P, R]:
    """As `subroutine`, for code that makes arrays."""
    return numba.njit(function, no_cpython_wrapper=True, **_OPTIONS)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile an entry point on first use, and cache it on disk where there is a place to write.

    Only arrays whose parameter starts with `out` are writable. Inputs thus cannot change, and a
    read-only memory map shares its compiled code with an array in memory.
    """
    return cast(Callable[P, R], _Kernel(function))


class _Kernel(CPUDispatcher):
    """A call runs no Python, once numba has been told which code serves the types of its arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, targetoptions={"nopython": True, **_OPTIONS})
        with suppress(RuntimeError):  # numba found no writable folder
            self._cache = _Cache(function)
        self._inputs = [not name.startswith("out") for name in inspect.signature(function).parameters]
        self._aliases: set[tuple[Any, ...]] = set()

    def __reduce__(self) -> str:
        return self.__qualname__

    def _compile_for_args(self, *args: Any) -> Any:
        given = tuple(map(self.typeof_pyval, args))
        wanted = tuple(
            _read_only(own) if read else own for own, read in zip(given, self._inputs, strict=True)
        )
        with global_compiler_lock:
            code = self.compile(wanted)
            if given != wanted and given not in self._aliases:
                self._aliases.add(given)
                self._insert([own._code for own in given], code, False)
        return code


def _read_only(kind: Any) -> Any:
    if isinstance(kind, numba.types.BaseTuple):
        return numba.types.BaseTuple.from_types([_read_only(own) for own in kind])
    return kind.copy(readonly=True) if isinstance(kind, numba.types.Array) else kind


class _Cache(FunctionCache):
    """numba's own key covers a kernel's file, and would miss an edit to a subroutine in `core`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        return *super()._index_key(sig, codegen), _core_digest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first load all that it compiles with, and scipy.linalg. Running needs none of that."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs the cache, not the job
            super().save_overload(sig, data)


class _CheckedFiles(IndexDataCacheFile):
    """A damaged file counts as none, and is written again once the kernel is compiled.

    So does one with another kernel's code: numba lists a file before it writes it, and reuses their names,
    so after a full disk or a kill its index may point to what an earlier version left.
    """

    def save(self, key: Any, data: Any) -> None:
        content = self._dump((key, self._source_stamp, data))
        super().save(key, (self._version, zlib.crc32(content), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # a broken pickle may raise anything
            version, checksum, content = super().load(key)
            if (version, checksum) == (self._version, zlib.crc32(content)):
                own_key, stamp, data = pickle.loads(content)
                return data if (own_key, stamp) == (key, self._source_stamp) else None
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return super()._load_index()
        return {}


@cache
def _core_digest() -> str:
    return hashlib.sha256(
        b"".join(f.read_bytes() for f in sorted(Path(__file__).parent.glob("*.py")))
    ).hexdigest()
