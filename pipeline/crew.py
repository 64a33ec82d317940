"""Who does the work of a run. Here that is this machine; `cluster` has the same for many."""

from collections.abc import Callable, Generator, Iterable
from functools import partial
from typing import TypeVar

from photolode.core.threads import imap
from photolode.core.types import Array
from photolode.pipeline import devices

J = TypeVar("J")
T = TypeVar("T")


class Crew:
    """What it is given may be copied to another process, so it should change nothing and return all."""

    def __init__(self, device: str = "auto") -> None:
        """`device` is one of `options.DEVICES`. Whoever does the work resolves it."""
        self.device = device

    def gpu(self) -> str | None:
        """torch's name for a device that all of the crew have, if any."""
        return devices.resolve(self.device)

    def stream(
        self, job: Callable[[Iterable[J]], Generator[T, None, None]], items: Iterable[J], shard: int
    ) -> Generator[T, None, None]:
        """The results of `job`, in order. It may be given the `items` in parts of `shard`."""
        return job(items)

    def map(self, work: Callable[[J], T], items: Iterable[J], shard: int) -> Generator[T, None, None]:
        return self.stream(partial(imap, work), items, shard)

    def spread(self, work: Callable[[slice], T], rows: int) -> Iterable[T]:
        """A `lloyd.Spread`."""
        return [work(slice(0, rows))]

    def hold(self, array: Array) -> Array:
        """For an array that many jobs will read."""
        return array

    def require(self, folders: Iterable[str]) -> None:
        """The jobs will read photos in these."""

    def close(self) -> None:
        """Let go of what it holds."""
