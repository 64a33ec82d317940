"""Where a network's weights come from: Hugging Face, once, or a local folder."""

import hashlib
import os
from pathlib import Path

from photolode.core.errors import WRITE_FAULTS, InputError, NotFoundError, UnwritableError

NO_MODEL = "none"
AGGREGATED = ("vlad", "fisher")  # their vectors come from the local features
WITHOUT_WEIGHTS = (*AGGREGATED, NO_MODEL)
DEFAULT_MODEL = "dinov2-small"
REPOSITORIES = {  # at one revision each, since a collection takes no other weights than its own
    "dinov2-small": ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
    "resnet18": ("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    "resnet50": ("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
}
WEIGHTS, CONFIG = "model.safetensors", "config.json"


def canonical(model: str) -> str:
    """A model's name as a collection records it: a known name, or a folder's absolute path."""
    if model.lower() in (*REPOSITORIES, *WITHOUT_WEIGHTS):
        return model.lower()
    folder = Path(os.path.expanduser(model))
    if not model or not folder.is_dir():
        names = ", ".join([*REPOSITORIES, *WITHOUT_WEIGHTS])
        raise InputError(f"unknown model {model!r}; choose {names} or a folder")
    return str(folder.resolve())


def locate(model: str, name: str) -> Path:
    """The path of a model's file, which is downloaded unless it is cached."""
    if model not in REPOSITORIES:
        if not (path := Path(model, name)).is_file():
            raise NotFoundError(f"the model folder {model} has no {name}")
        return path

    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    repository, revision = REPOSITORIES[model]
    if isinstance(cached := try_to_load_from_cache(repository, name, revision=revision), str):
        return Path(cached)
    try:
        # This fails at once offline, where a download would retry.
        get_hf_file_metadata(hf_hub_url(repository, name, revision=revision))
        return Path(hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # the client's errors share no base class
        if isinstance(error, OSError) and error.errno in WRITE_FAULTS:
            raise UnwritableError.at(error.filename or "Hugging Face's cache", error.errno) from error
        raise NotFoundError(
            f"could not download {repository} from huggingface.co ({type(error).__name__}); index with "
            f"--model vlad or --model none, which need no download, or with --model FOLDER, a local "
            f"folder that holds its {WEIGHTS} and {CONFIG}"
        ) from error


def digest(model: str) -> str:
    """The SHA-256 of a model's weights."""
    with locate(model, WEIGHTS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
