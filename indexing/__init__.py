"""Indexes of vectors and of visual words, and classifiers on them. Names outside `__all__` are private."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
