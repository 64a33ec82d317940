"""Where a network's files come from: Hugging Face, once, or a local folder."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import safe_open

from photolode.core.errors import WRITE_FAULTS, NotFoundError, UnwritableError

WEIGHTS, CONFIG = "model.safetensors", "config.json"

_PICKLED = "pytorch_model.bin"  # transformers and timm read only the tensors in it
_SHARDS = ".index.json"
_WITHOUT = "index with --model vlad or --model none, which need no download, or with --model FOLDER"


class Absent(NotFoundError):
    """The model is there, but has no such file."""


@dataclass(frozen=True)
class Weights:
    source: str  # a folder; or, with a `revision`, a repository
    revision: str | None = None
    instead: str = _WITHOUT  # what a user can do who cannot download it

    def locate(self, name: str = WEIGHTS) -> Path:
        """The path of one of the model's files, which is downloaded unless it is cached."""
        if not self.revision:
            if not (path := Path(self.source, name)).is_file():
                raise Absent(f"the model folder {self.source} has no {name}")
            return path

        from huggingface_hub.constants import HF_HUB_CACHE

        # Where the cache keeps a commit's files. The library's own look-up is slow to import.
        folder = Path(HF_HUB_CACHE, f"models/{self.source}".replace("/", "--"), "snapshots", self.revision)
        if os.path.isfile(folder / name):
            return folder / name
        from huggingface_hub import try_to_load_from_cache

        if isinstance(cached := try_to_load_from_cache(self.source, name, revision=self.revision), str):
            return Path(cached)
        if cached is not None:
            raise Absent(f"{self.source} has no {name}")
        return self._downloaded(name)

    def find(self, name: str) -> Path | None:
        """Likewise, for a file that it need not have."""
        with suppress(Absent):
            return self.locate(name)
        return None

    def is_at_hand(self) -> bool:
        """Whether its tensors need no download."""
        from huggingface_hub import try_to_load_from_cache

        return not self.revision or any(
            isinstance(try_to_load_from_cache(self.source, name, revision=self.revision), str)
            for name in (WEIGHTS, WEIGHTS + _SHARDS, _PICKLED, _PICKLED + _SHARDS)
        )

    def config(self, name: str = CONFIG) -> dict[str, Any]:
        """Empty if it has none."""
        return dict(json.loads(path.read_bytes())) if (path := self.find(name)) else {}

    def files(self) -> list[Path]:
        """All that hold its tensors."""
        for name in (WEIGHTS, _PICKLED):
            if whole := self.find(name):
                return [whole]
            if shards := self.config(name + _SHARDS):
                return [self.locate(shard) for shard in sorted(set(shards["weight_map"].values()))]
        return [self.locate()]

    def digest(self) -> str:
        """Their SHA-256, by which a collection knows them under any name."""
        digest = hashlib.sha256()
        for path in self.files():
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return digest.hexdigest()

    def tensors(self) -> dict[str, str]:
        """Each tensor's type, such as "F32", by its name. Empty unless they are one safetensors file."""
        if (path := self.files()[0]).name != WEIGHTS:
            return {}
        with safe_open(path, "numpy") as file:
            return {name: file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118

    def _downloaded(self, name: str) -> Path:
        from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

        try:
            with suppress(errors.RemoteEntryNotFoundError):  # the download notes that in the cache
                # This fails at once offline, where a download would retry.
                get_hf_file_metadata(hf_hub_url(self.source, name, revision=self.revision))
            return Path(hf_hub_download(self.source, name, revision=self.revision))
        except errors.RemoteEntryNotFoundError:
            raise Absent(f"{self.source} has no {name}") from None
        except Exception as error:  # the client's errors share no base class
            if isinstance(error, OSError) and error.errno in WRITE_FAULTS:
                raise UnwritableError.at(error.filename or "Hugging Face's cache", error.errno) from error
            if isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (401, 403, 404):
                raise NotFoundError(
                    f"{self.source} is no folder here, and huggingface.co has no such model or does not let "
                    "you download it; a gated one needs `hf auth login`"
                ) from error
            raise NotFoundError(
                f"could not download {self.source} from huggingface.co ({type(error).__name__}); "
                f"{self.instead}, a local folder that holds its {WEIGHTS} and {CONFIG}"
            ) from error
