"""What a user does with a photo collection. Names outside `__all__` are private."""

from photolode.workflows.collection import Collection
from photolode.workflows.results import (
    Damage,
    Hit,
    IndexReport,
    Landmark,
    PruneReport,
    Skipped,
    Status,
    VerifyReport,
)
from photolode.workflows.verification import verify_collection

__all__ = [
    "Collection",
    "Damage",
    "Hit",
    "IndexReport",
    "Landmark",
    "PruneReport",
    "Skipped",
    "Status",
    "VerifyReport",
    "verify_collection",
]
