"""What a run of `index` is asked for, and which of those choices a collection remembers."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from photolode.core import arrayfile
from photolode.core.checks import as_count, as_paths
from photolode.core.errors import InputError
from photolode.core.types import StrPath, StrPaths
from photolode.pipeline.compute.devices import DEVICES
from photolode.pipeline.media.exclusions import as_patterns
from photolode.pipeline.models import registry
from photolode.pipeline.models.presets import PRESETS, DescriberSettings
from photolode.pipeline.models.weights import CONFIG

if TYPE_CHECKING:
    from photolode.pipeline.models.function import Function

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
    """The choices that are remembered, and can change without describing the photos anew."""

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

    def suited(self, describer: DescriberSettings) -> "Options":
        """The quality fast has no vocabulary to choose."""
        return Options(self.global_index) if describer.preset.defers_features else self


@dataclass(frozen=True)
class IndexSettings:
    """The arguments of `Collection.index`, checked. What is left out stays as the collection has it."""

    folders: Sequence[StrPath] = ()
    model: str | None = None
    quality: str | None = None
    chosen: Mapping[str, Any] = field(default_factory=dict)  # fields of `Options`
    exclude: Sequence[str] = ()
    unexclude: Sequence[str] = ()
    device: str = "auto"
    scheduler: str | None = None
    text: bool | None = None  # whether to keep vectors for words
    text_model: str | None = None
    fingerprint: str = ""  # of a `model` that is a Python function

    @classmethod
    def of(
        cls,
        *folders: StrPaths,
        model: "StrPath | Function | None" = None,
        quality: str | None = None,
        global_index: str | None = None,
        vocabulary: StrPath | None = None,
        words: int | str | None = None,
        scoring: str | None = None,
        exclude: StrPaths = (),
        unexclude: StrPaths = (),
        device: str = "auto",
        scheduler: str | None = None,
        text: bool | None = None,
        text_model: StrPath | None = None,
    ) -> Self:
        name, fingerprint = _model(model)
        if fingerprint and scheduler is not None:
            raise InputError("a model that is a Python function cannot be sent to a scheduler's workers")
        if text not in (None, True, False):
            raise InputError(f"text must be True or False, got {text!r}; a model goes in text_model")
        text_name = _model(text_model)[0]
        if text_name and (text is False or text_name in registry.WITHOUT_WEIGHTS):
            raise InputError(
                "--text-model takes a model of both text and images, and does not go with --no-text"
            )
        _check("quality", quality, PRESETS)
        _check("global_index", global_index, GLOBAL_INDEXES)
        _check("scoring", scoring, SCORINGS)
        _check("device", device or "", DEVICES)
        chosen = {
            key: value for key, value in (("global_index", global_index), ("scoring", scoring)) if value
        }
        if scheduler is not None and not (
            scheduler := scheduler.strip()
        ):  # Dask would start a cluster itself
            raise InputError("the scheduler's address is empty")
        return cls(
            [folder for given in folders for folder in as_paths(given)],
            name,
            quality,
            chosen | _words(words) | _vocabulary(vocabulary),
            as_patterns(exclude),
            as_patterns(unexclude),
            device,
            scheduler,
            True if text_name else text,
            text_name,
            fingerprint,
        )

    def applied(self, options: Options, describer: DescriberSettings) -> Options:
        """A collection's `options` with these choices, if those suit each other and its `describer`."""
        options, model, quality = replace(options, **self.chosen), describer.model, describer.quality
        if describer.preset.defers_features and not describer.has_weights:
            raise InputError(f"--quality {quality} needs a network, and --model {model} has none")
        if describer.preset.defers_features and self.chosen.keys() & {"vocabulary", "words", "scoring"}:
            raise InputError(
                f"a collection of the quality {quality} has no vocabulary; leave --vocabulary, --words and "
                "--scoring out"
            )
        if self.chosen.get("global_index") == "lopq" and model == registry.NO_MODEL:
            raise InputError("multi-LOPQ indexes global vectors, and --model none makes none")
        if self.chosen.get("words") and options.vocabulary_checksum is not None:
            raise InputError(
                f"the vocabulary {options.vocabulary} has its own size; to set --words, name a method"
            )
        return options

    def describer(self, recorded: DescriberSettings) -> DescriberSettings:
        """What the photos are to be described under, where it has been the `recorded` so far."""
        quality = self.quality or recorded.quality
        if self.model and not recorded.is_of_model(self.model, self.fingerprint):
            return DescriberSettings.of(self.model, quality, self.fingerprint)
        if quality != recorded.quality:
            return DescriberSettings.of(self.model or recorded.model, quality, recorded.fingerprint)
        return replace(recorded, model=self.model or recorded.model)


def _model(given: "StrPath | Function | None") -> tuple[str | None, str]:
    """Its name, and a function's fingerprint."""
    if given is None:
        return None, ""
    if isinstance(given, str | os.PathLike):
        if (name := registry.canonical(os.fspath(given))) not in (
            *registry.MODELS,
            *registry.WITHOUT_WEIGHTS,
        ):
            registry.weights_of(name).find(CONFIG)  # a mistyped id fails here, before anything is recorded
        return name, ""
    if not hasattr(given, "fingerprint"):
        raise InputError(f"a model is a name, a folder or an id on Hugging Face, not {type(given).__name__}")
    return given.name, given.fingerprint


def _check(name: str, value: str | None, known: Iterable[str]) -> None:
    if value not in (None, *known):
        raise InputError(f"{name} must be one of {', '.join(known)}, got {value!r}")


def _words(words: int | str | None) -> dict[str, Any]:
    if words is None:
        return {}
    count = None if words == "auto" else as_count(words, "words")
    if (count or 0) > MAX_WORDS:
        raise InputError(f"a vocabulary has at most {MAX_WORDS:,} words, not {words:,}")
    return {"words": count}


def _vocabulary(given: StrPath | None) -> dict[str, Any]:
    if given is None:
        return {}
    if isinstance(given, str) and given.lower() in CLUSTERERS:
        return {"vocabulary": given.lower(), "vocabulary_checksum": None}
    path, typed = os.path.realpath(os.path.expanduser(given)), os.fspath(given)
    if not os.path.isfile(path):
        raise InputError(f"unknown vocabulary {typed!r}; choose {', '.join(CLUSTERERS)} or a saved file")
    file = arrayfile.read(path, "vocabulary")
    words, dim = file.arrays["centers"].shape
    if dim != 128 or words > MAX_WORDS:
        raise InputError(
            f"{path} has {words:,} words of {dim} dimensions; SIFT needs 128, and at most {MAX_WORDS:,} words"
        )
    return {"vocabulary": path, "vocabulary_checksum": file.checksum}
