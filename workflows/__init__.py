"""What a user does with a photo collection. Names outside `__all__` are private."""

from photolode.workflows.collection import Collection
from photolode.workflows.results import Hit, IndexReport, Landmark, Skipped, Status

__all__ = ["Collection", "Hit", "IndexReport", "Landmark", "Skipped", "Status"]
