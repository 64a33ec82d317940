"""Models that are kept in an array file: in one of their own, or as a part of another's.

A model says what it holds, and how it is rebuilt from that. `save` and `load` do so with a whole file.
`contents_of` and `restore` serve code that writes the file itself, as a collection or a classifier does.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, Self, TypeVar

from photolode.core import arrayfile
from photolode.core.types import StrPath
from photolode.indexing.nested import Contents, undamaged


class Savable(ABC):
    _KIND: ClassVar[str]  # of its file

    def save(self, path: StrPath) -> None:
        """Write the settings and all that was learnt or added to `path`, atomically and without pickle.

        Raises:
            InputError: it is a vector index, an NBNN or `CodebookFeatures`, and has yet to be fitted.
            NotFoundError: the folder of `path` is not there.
        """
        arrayfile.write(path, self._KIND, *contents_of(self))

    @abstractmethod
    def _contents(self) -> Contents: ...


class Loadable(Savable):
    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Check the file that `save` wrote to `path`, and return its model, memory-mapped.

        Raises:
            NotFoundError: there is no such file.
            FormatError: it is damaged, holds another kind of model, or comes from a newer version.
        """
        return restore(cls, arrayfile.read(path, cls._KIND))

    @classmethod
    @abstractmethod
    def _restore(cls, file: arrayfile.ArrayFile) -> Self: ...


L = TypeVar("L", bound=Loadable)


def contents_of(model: Savable) -> Contents:
    """Its arrays and settings, in dicts to which the caller may add."""
    arrays, settings = model._contents()
    return dict(arrays), dict(settings)


def restore(kind: type[L], file: arrayfile.ArrayFile) -> L:
    """The model whose contents `file` holds. What is missing or does not fit is reported as damage."""
    with undamaged(file):
        return kind._restore(file)
