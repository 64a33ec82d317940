"""A job for another machine that shares our storage: a small pickle whose arrays stay in files.

An array that is mapped from a file travels as its place in that file. The others are written to one new
file. The pickle itself is sent through the scheduler and never stored.
"""

import io
import pickle
import threading
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from photolode.core import arrayfile
from photolode.core.types import AnyArray
from photolode.pipeline.compute.decoder import Decoder

KIND = "job"
_SMALL = 1024  # bytes that are not worth a reference


@cache
def _own_decoder() -> Decoder:
    """One for all the jobs of a process, since each of its workers takes a while to start."""
    return Decoder()


_MADE_THERE: dict[type, Callable[[], object]] = {
    type(threading.Lock()): threading.Lock,
    type(threading.RLock()): threading.RLock,
    Decoder: _own_decoder,
}


class _Packer(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.loose: dict[str, AnyArray] = {}

    def reducer_override(self, value: Any) -> Any:
        return (made, ()) if (made := _MADE_THERE.get(type(value))) else super().reducer_override(value)

    def persistent_id(self, value: Any) -> Any:
        if type(value) is not np.ndarray or value.nbytes < _SMALL or value.dtype.kind not in "biuf":
            return None
        owner: Any = value
        while isinstance(owner, np.ndarray | memoryview) and not isinstance(owner, np.memmap):
            owner = owner.obj if isinstance(owner, memoryview) else owner.base
        if isinstance(owner, np.memmap) and value.flags.c_contiguous:
            start = owner.offset + value.ctypes.data - owner.ctypes.data
            return str(owner.filename), start, value.dtype.str, value.shape
        self.loose[name := str(id(value))] = value
        return name


def pack(job: object, path: Path, like: Path | None = None) -> bytes:
    """The file at `path` belongs to the pickle, and is the caller's to remove. It is as private as `like`."""
    (packer := _Packer(file := io.BytesIO())).dump(job)
    arrayfile.write(path, KIND, packer.loose, like=like, synced=False)  # it does not outlast the run
    return file.getvalue()


def unpack(packed: bytes, path: Path) -> Any:
    loose = arrayfile.read(path, KIND, lasting=True).arrays
    mapped = cache(partial(np.memmap, dtype=np.uint8, mode="r"))

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, place: Any) -> AnyArray:
            if isinstance(place, str):
                return loose[place]
            name, start, dtype, shape = place
            return np.ndarray(shape, dtype, mapped(name), start)

    return Unpacker(io.BytesIO(packed)).load()
