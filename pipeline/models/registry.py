"""The models that `--model` names, and the embedder that runs each of them or a user's folder."""

import os
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from safetensors import SafetensorError

from photolode.core.errors import InputError, PhotolodeError
from photolode.pipeline.models.weights import Weights

if TYPE_CHECKING:
    from photolode.pipeline.models.embedder import Embedder


class Model(NamedTuple):
    title: str
    embedder: str  # "file:Class" in this folder, which is imported only when it is needed
    repository: str  # on Hugging Face
    revision: str  # one alone, since a collection takes no other weights than its own


MODELS = {
    "dinov2-small": Model(
        "DINOv2", "dinov2:Dinov2", "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
    ),
    "resnet18": Model(
        "ResNet-18", "resnet:ResNet", "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"
    ),
    "resnet50": Model(
        "ResNet-50", "resnet:ResNet", "timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"
    ),
}
DEFAULT_MODEL, NO_MODEL = "dinov2-small", "none"
DEFAULT_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"  # of its weights
AGGREGATED = ("vlad", "fisher")  # their vectors come from the local features
WITHOUT_WEIGHTS = (*AGGREGATED, NO_MODEL)


def canonical(model: str) -> str:
    """A model's name as a collection records it: a known name, or a folder's absolute path."""
    names = [*MODELS, *WITHOUT_WEIGHTS]
    if model.lower() in names:
        return model.lower()
    folder = Path(os.path.expanduser(model))
    if not model or not folder.is_dir():
        raise InputError(f"unknown model {model!r}; choose {', '.join(names)} or a folder")
    return str(folder.resolve())


def weights_of(model: str) -> Weights:
    known = MODELS.get(model)
    return Weights(known.repository, known.revision) if known else Weights(model)


def embedder_of(model: str) -> type["Embedder"]:
    """A folder gets the first one that recognises its tensors."""
    kinds = (
        pkgutil.resolve_name(f"{__package__}.{known.embedder}")
        for known in ([MODELS[model]] if model in MODELS else MODELS.values())
    )
    with _explaining(model):
        tensors = weights_of(model).tensors()
        for kind in kinds:
            if kind.recognises(tensors):
                return kind
        raise KeyError(model)


def load(model: str, area: int, device: str | None = None) -> "Embedder":
    """`model` is `canonical`, and has weights. The other arguments are an `Embedder`'s."""
    with _explaining(model, device):
        return embedder_of(model)(weights_of(model), area, device)


@contextmanager
def _explaining(model: str, device: str | None = None) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (SafetensorError, KeyError, RuntimeError, ValueError) as error:
        if device and isinstance(error, RuntimeError):
            cause = str(error).splitlines()[0]
            raise PhotolodeError(f"{model} does not run on {device} ({cause}); try --device cpu") from error
        *titles, last = dict.fromkeys(known.title for known in MODELS.values())
        raise InputError(
            f"{model} does not hold whole {', '.join(titles)} or {last} weights ({type(error).__name__})"
        ) from error
