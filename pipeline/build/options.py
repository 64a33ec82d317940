"""The choices for `index` that a collection remembers, and that can change without describing anew."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from photolode.core import arrayfile
from photolode.core.checks import as_count
from photolode.core.errors import InputError
from photolode.core.types import StrPath
from photolode.pipeline.models.weights import NO_MODEL, WITHOUT_WEIGHTS

QUALITIES = ("fast", "standard", "high")
DEVICES = ("auto", "cpu", "cuda", "mps")
GLOBAL_INDEXES = ("auto", "scan", "lopq")
SCORINGS = ("asmk-star", "asmk", "he", "bow")
CLUSTERERS = {  # the classes of `photolode.clustering`, by the names that the commands take
    "kmeans": "KMeans",
    "akm": "AKM",
    "rakm": "RAKM",
    "hkm": "HKM",
    "agm": "AGM",
    "egm": "EGM",
    "drvq": "DRVQ",
    "ranked": "RankedRetrieval",
    "iqmeans": "IQMeans",
    "dynamic-iqmeans": "DynamicIQMeans",
    "cellkm": "CellKMeans",
}
MAX_WORDS = 1 << 20


@dataclass(frozen=True)
class Options:
    global_index: str = "auto"
    vocabulary: str = "akm"  # a method, or the absolute path of a saved vocabulary
    vocabulary_checksum: int | None = None  # of that file
    words: int | None = None  # None follows the collection's size
    scoring: str = "asmk-star"

    @property
    def vocabulary_choice(self) -> dict[str, Any]:
        """What a stored vocabulary records, to tell whether it is still the one that is asked for."""
        words = self.words if self.vocabulary_checksum is None else None
        return {"vocabulary": self.vocabulary, "checksum": self.vocabulary_checksum, "words": words}


def choose(
    global_index: str | None, vocabulary: StrPath | None, words: int | str | None, scoring: str | None
) -> dict[str, Any]:
    """Check a caller's arguments; return the fields of `Options` that they set."""
    chosen: dict[str, Any] = {}
    for name, value, known in (
        ("global_index", global_index, GLOBAL_INDEXES),
        ("scoring", scoring, SCORINGS),
    ):
        if value is not None:
            if value not in known:
                raise InputError(f"{name} must be one of {', '.join(known)}, got {value!r}")
            chosen[name] = value
    if words is not None:
        chosen["words"] = None if words == "auto" else as_count(words, "words")
        if (chosen["words"] or 0) > MAX_WORDS:
            raise InputError(f"a vocabulary has at most {MAX_WORDS:,} words, not {words:,}")
    if isinstance(vocabulary, str) and vocabulary.lower() in CLUSTERERS:
        chosen |= {"vocabulary": vocabulary.lower(), "vocabulary_checksum": None}
    elif vocabulary is not None:
        chosen |= _saved_vocabulary(os.path.realpath(os.path.expanduser(vocabulary)), os.fspath(vocabulary))
    return chosen


def check_together(
    chosen: Mapping[str, Any], options: Options, model: str | None, quality: str | None
) -> None:
    """`options` are the collection's, with those `chosen` now."""
    if quality == "fast" and model in WITHOUT_WEIGHTS:
        raise InputError(f"--quality fast needs a network, and --model {model} has none")
    if quality == "fast" and chosen.keys() & {"vocabulary", "words", "scoring"}:
        raise InputError(
            "a collection of the quality fast has no vocabulary; leave --vocabulary, --words and "
            "--scoring out"
        )
    if chosen.get("global_index") == "lopq" and model == NO_MODEL:
        raise InputError("multi-LOPQ indexes global vectors, and --model none makes none")
    if chosen.get("words") and options.vocabulary_checksum is not None:
        raise InputError(
            f"the vocabulary {options.vocabulary} has its own size; to set --words, name a method"
        )


def _saved_vocabulary(path: str, typed: str) -> dict[str, Any]:
    if not os.path.isfile(path):
        raise InputError(f"unknown vocabulary {typed!r}; choose {', '.join(CLUSTERERS)} or a saved file")
    file = arrayfile.read(path, "vocabulary")
    words, dim = file.arrays["centers"].shape
    if dim != 128 or words > MAX_WORDS:
        raise InputError(
            f"{path} has {words:,} words of {dim} dimensions; SIFT needs 128, and at most {MAX_WORDS:,} words"
        )
    return {"vocabulary": path, "vocabulary_checksum": file.checksum}
