"""What a collection learns from its own descriptors, and keeps in one file: words, scoring, aggregation."""

from dataclasses import dataclass, replace
from typing import Any, Self

from photolode.core.arrayfile import ArrayFile
from photolode.core.types import F32
from photolode.indexing.aggregation import VLAD, Aggregator, FisherVector
from photolode.indexing.matchkernel import MatchKernel
from photolode.indexing.storable import contents_of, restore
from photolode.indexing.vocabulary import FILE_KIND
from photolode.pipeline.features.sift import LocalFeatures
from photolode.pipeline.storage.store import Store, Stored

AGGREGATORS: dict[str, type[Aggregator]] = {"vlad": VLAD, "fisher": FisherVector}
_PREFIX = "aggregator/"


@dataclass(frozen=True)
class Encoding:
    kernel: MatchKernel  # with the vocabulary
    aggregator: Aggregator | None = None  # for the models that make the global vector from local features

    def vector(self, local: LocalFeatures, described: F32) -> F32:
        """A picture's global vector. Only a network's is known when the picture is `described`."""
        if self.aggregator is None or len(described):
            return described
        return self.aggregator.encode([local.descriptors])[0]

    def write(self, store: Store, meta: dict[str, Any]) -> Stored:
        arrays, own = self.kernel.contents()
        meta = meta | own | {"words": len(self.kernel.vocabulary), "aggregator": None}
        if self.aggregator:
            learnt, settings = contents_of(self.aggregator)
            arrays |= {_PREFIX + name: array for name, array in learnt.items()}
            [name] = (name for name, kind in AGGREGATORS.items() if isinstance(self.aggregator, kind))
            meta["aggregator"] = {"model": name, "settings": settings}
        return store.write(FILE_KIND, arrays, meta)

    @classmethod
    def restore(cls, file: ArrayFile) -> Self:
        if not (about := file.meta["aggregator"]):
            return cls(MatchKernel.restore(file))
        own = {name.removeprefix(_PREFIX): a for name, a in file.arrays.items() if name.startswith(_PREFIX)}
        aggregator = restore(AGGREGATORS[about["model"]], replace(file, arrays=own, meta=about["settings"]))
        return cls(MatchKernel.restore(file), aggregator)
