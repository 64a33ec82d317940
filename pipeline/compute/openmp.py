"""On macOS, the wheels of torch, scikit-learn, pycolmap and Faiss each bring an OpenMP runtime of their own.

The loader joins some functions of a later runtime to those of the first, and the later one then crashes once
it has threads. So torch gets none if it came late, and we call nothing of scikit-learn's that has any.
"""

import os
import sys

_WITH_A_RUNTIME = "torch", "sklearn", "pycolmap", "faiss"


def comes_late(package: str) -> bool:
    """Whether this is macOS, and another runtime was loaded before that of the `package`."""
    loaded = (name.partition(".")[0] for name in list(sys.modules))  # in the order of their imports
    first = next((name for name in loaded if name in _WITH_A_RUNTIME), package)
    return sys.platform == "darwin" and first != package


def allow_another() -> None:
    """Or else a second runtime ends the process. Importing scikit-learn has the same effect."""
    if sys.platform == "darwin":
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")
