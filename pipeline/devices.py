"""Which device describes and assigns."""

import ctypes.util
import sys
import warnings
from functools import cache

from photolode.core.errors import PhotolodeError


@cache
def resolve(choice: str) -> str | None:
    """torch's name for one of `options.DEVICES`, or None for the CPU."""
    # torch takes seconds to import, which a machine without a driver can spare.
    hopeless = choice == "auto" and sys.platform == "linux" and not ctypes.util.find_library("cuda")
    if choice == "cpu" or hopeless:
        return None
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    found = next((name for name in present if present[name] and choice in (name, "auto")), None)
    if not found and choice != "auto":
        raise PhotolodeError(
            f"torch {torch.__version__} finds no {choice} device on this machine; leave --device out, or "
            "install a driver and a build of torch for it"
        )
    try:
        torch.ones(2, device=found).sum().item()  # the card may be full, or too old for this build
    except RuntimeError as error:
        cause = f"the {found} device does not work ({str(error).splitlines()[0]})"
        if choice != "auto":
            raise PhotolodeError(cause) from error
        warnings.warn(f"{cause}; using the CPU", stacklevel=2)
        return None
    return found
