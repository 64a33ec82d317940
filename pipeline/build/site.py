"""Where, and by whom, an index is built."""

from dataclasses import dataclass

from photolode.core.types import Progress
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.models.describe import Describer
from photolode.pipeline.models.presets import DescriberSettings
from photolode.pipeline.storage import descriptions, photos
from photolode.pipeline.storage.store import CACHE, Store, Stored, live_files


@dataclass(frozen=True)
class Site:
    store: Store
    describer: Describer
    executor: Executor
    progress: Progress
    staged: bool = False  # whether the describer has yet to take over

    @property
    def settings(self) -> DescriberSettings:
        """Those under which the photos were described."""
        with self.store.transaction() as db:
            return (not self.staged and photos.describer(db)) or self.describer.settings

    @property
    def kind(self) -> str:
        """Of its descriptions."""
        return descriptions.STAGED if self.staged else descriptions.KIND

    def batches(self) -> list[Stored]:
        with self.store.transaction() as db:
            return [stored for stored in live_files(db, CACHE) if stored.kind == self.kind]
