"""Which device describes and assigns."""

import ctypes.util
import sys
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

    usable = [name for name in ("cuda", "mps") if getattr(torch, name).is_available()]
    if choice == "auto":
        return next(iter(usable), None)
    if choice not in usable:
        raise PhotolodeError(
            f"torch {torch.__version__} finds no {choice} device on this machine; leave --device out, or "
            "install a driver and a build of torch for it"
        )
    return choice
