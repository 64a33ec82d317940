"""Who does the work of a run. Here that is this machine; `dask_executor` has the same for many."""

from collections.abc import Callable, Generator, Iterable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from photolode.core.threads import imap
from photolode.core.types import U8
from photolode.pipeline.compute import devices

if TYPE_CHECKING:
    from photolode.clustering.lloyd import Spread

J = TypeVar("J")
T = TypeVar("T")


class Executor:
    """What it is given may be copied to another process, so it should change nothing and return all."""

    def __init__(self, device: str) -> None:
        """`device` is one of `devices.DEVICES`. Whoever does the work resolves it."""
        self.device = device

    def gpu(self) -> str | None:
        """torch's name for a device that all of its workers have, if any."""
        return devices.resolve(self.device)

    def stream(
        self, job: Callable[[Iterable[J]], Generator[T, None, None]], items: Iterable[J], shard: int
    ) -> Generator[T, None, None]:
        """The results of `job`, in order. It may be given the `items` in parts of `shard`."""
        return job(items)

    def map(self, work: Callable[[J], T], items: Iterable[J], shard: int) -> Generator[T, None, None]:
        return self.stream(partial(imap, work), items, shard)

    def spread(self) -> "Spread | None":
        """How training shares out its rows, if it should."""
        return None

    def hold(self, array: U8) -> U8:
        """For an array that many jobs will read."""
        return array

    def failed_to_open(self, path: str) -> None:
        """Raise if that is the executor's fault, and not the file's."""

    def close(self) -> None:
        """Let go of what it holds."""
