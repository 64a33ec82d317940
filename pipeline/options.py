"""The choices for `index` that a collection remembers, and that can change without describing anew."""

from dataclasses import dataclass

from photolode.core.errors import InputError

GLOBAL_INDEXES = ("auto", "scan", "lopq")


@dataclass(frozen=True)
class Options:
    global_index: str = "auto"

    def __post_init__(self) -> None:
        if self.global_index not in GLOBAL_INDEXES:
            raise InputError(
                f"global_index must be one of {', '.join(GLOBAL_INDEXES)}, got {self.global_index!r}"
            )
