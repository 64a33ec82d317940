"""Where a network's weights come from: Hugging Face, once, or a local folder."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from safetensors import safe_open

from photolode.core.errors import WRITE_FAULTS, NotFoundError, UnwritableError

WEIGHTS, CONFIG = "model.safetensors", "config.json"


@dataclass(frozen=True)
class Weights:
    source: str  # a folder; or, with a `revision`, a repository
    revision: str | None = None

    def locate(self, name: str = WEIGHTS) -> Path:
        """The path of one of the model's files, which is downloaded unless it is cached."""
        if not self.revision:
            if not (path := Path(self.source, name)).is_file():
                raise NotFoundError(f"the model folder {self.source} has no {name}")
            return path

        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

        if isinstance(cached := try_to_load_from_cache(self.source, name, revision=self.revision), str):
            return Path(cached)
        try:
            # This fails at once offline, where a download would retry.
            get_hf_file_metadata(hf_hub_url(self.source, name, revision=self.revision))
            return Path(hf_hub_download(self.source, name, revision=self.revision))
        except Exception as error:  # the client's errors share no base class
            if isinstance(error, OSError) and error.errno in WRITE_FAULTS:
                raise UnwritableError.at(error.filename or "Hugging Face's cache", error.errno) from error
            raise NotFoundError(
                f"could not download {self.source} from huggingface.co ({type(error).__name__}); index with "
                f"--model vlad or --model none, which need no download, or with --model FOLDER, a local "
                f"folder that holds its {WEIGHTS} and {CONFIG}"
            ) from error

    def digest(self) -> str:
        """Their SHA-256, by which a collection knows them under any name."""
        with self.locate().open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def tensors(self) -> dict[str, str]:
        """Each tensor's type, such as "F32", by its name."""
        with safe_open(self.locate(), "numpy") as file:
            return {name: file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118
