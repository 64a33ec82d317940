"""Which device describes and assigns."""

import ctypes
import sys
import warnings
from functools import cache

from photolode.core.errors import PhotolodeError

DEVICES = ("auto", "cpu", "cuda", "mps")
_LEAST_MEMORY = 256 << 20  # bytes, for the default network and one photo


@cache
def resolve(choice: str) -> str | None:
    """torch's name for one of `DEVICES`, or None for the CPU."""
    if choice == "cpu" or (choice == "auto" and _lacks_a_driver()):
        return None
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    found = next((name for name in present if present[name] and choice in (name, "auto")), None)
    if not found and choice != "auto":
        raise PhotolodeError(
            f"torch {torch.__version__} finds no {choice} device on this machine; leave --device out, or "
            "install a driver and a build of torch for it"
        )
    if not found:
        return None
    try:
        torch.ones(_LEAST_MEMORY // 4, device=found)[0].item()  # it may be full, or too old for this build
        getattr(torch, found).empty_cache()
    except RuntimeError as error:
        cause = f"the {found} device does not work ({str(error).splitlines()[0].split('. ')[0]})"
        if choice != "auto":
            raise PhotolodeError(cause) from error
        warnings.warn(f"{cause}; using the CPU", stacklevel=2)
        return None
    return found


def _lacks_a_driver() -> bool:
    """torch takes seconds to import, which such a machine can spare."""
    if sys.platform != "linux":
        return False
    try:
        ctypes.CDLL("libcuda.so.1")  # as torch does; a container's driver is often unknown to ldconfig
    except OSError:
        return True
    return False
