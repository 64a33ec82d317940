"""What a user does with a photo collection. Names outside `__all__` are private."""

from photolode.workflows.collection import Collection
from photolode.workflows.results import (
    Answer,
    Copy,
    Damage,
    Duplicates,
    Export,
    Hit,
    IndexReport,
    Landmark,
    Location,
    Place,
    Pose,
    PruneReport,
    Reconstruction,
    Sighting,
    Skipped,
    Status,
    VerifyReport,
    View,
    Witness,
)
from photolode.workflows.verification import verify_collection

__all__ = [
    "Answer",
    "Collection",
    "Copy",
    "Damage",
    "Duplicates",
    "Export",
    "Hit",
    "IndexReport",
    "Landmark",
    "Location",
    "Place",
    "Pose",
    "PruneReport",
    "Reconstruction",
    "Sighting",
    "Skipped",
    "Status",
    "VerifyReport",
    "View",
    "Witness",
    "verify_collection",
]
