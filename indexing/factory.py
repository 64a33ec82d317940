"""Indexes from their specs, in Faiss's spelling where it has one."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from photolode.core import arrayfile
from photolode.core.checks import as_count
from photolode.core.errors import FormatError, InputError
from photolode.core.types import StrPath
from photolode.indexing import binary
from photolode.indexing.exhaustive import ExhaustivePQ
from photolode.indexing.flat import VQ, Flat
from photolode.indexing.ivf import PlainIVF, ResidualIVF
from photolode.indexing.lopq import Coding
from photolode.indexing.method import Method, Traits
from photolode.indexing.multiindex import MultiIndex
from photolode.indexing.opq import Rotation
from photolode.indexing.stages import Projected, Refined, Reranked
from photolode.indexing.vectorindex import FILE_KIND, VectorIndex

_EXACT_UP_TO = 20_000  # vectors
MAX_DIM = 32_768
MAX_BITS = 4096  # of a binary code
MAX_CELLS = 1 << 24
MAX_SIDE_BITS = 14  # 2**28 cells, whose offsets take 1 GB; the paper used as many for a billion vectors
METRICS = ("l2", "cosine")

_COUNT = r"[1-9]\d{0,9}"
_PRODUCT = (
    rf"(?P<kind>PQ|OPQ|CKM|LOPQ|LOR[+]PQ)(?P<m>{_COUNT})(?P<parametric>p)?(?:x(?P<bits>\d{{1,3}}))?"
    rf"(?P<scan>fsr?)?(?:np)?(?:[+](?P<second>{_COUNT}))?"
)
_CHOICES = (
    "a spec is [PCA64,] index [,RFlat], and an index is Flat, IVF1024,Flat, VQ4096, LSH64, SH64, ITQ64, "
    "OKM64, or [OPQ8,] [IVF1024, | IMI2x8,] before PQ8, PQ32x4, PQ8+8, OPQ8, CKM8, LOPQ8 or LOR+PQ8"
)
_BINARY: dict[str, Callable[[int, int], Method]] = {
    "SH": binary.SpectralHashing,
    "ITQ": binary.ITQ,
    "OKM": binary.OKMeans,
}


def default_spec(count: int, dim: int) -> str:
    """Exact search for few vectors; else about √count lists of 4-bit residuals, with an exact re-rank."""
    if count <= _EXACT_UP_TO:
        return "Flat"
    return f"IVF{2 ** round(math.log2(count) / 2)},PQ{dim if dim % 2 else dim // 2}x4fsr,RFlat"


def create_index(spec: str, dim: int, *, seed: int = 0, metric: str = "l2") -> VectorIndex:
    """An unfitted, empty index, such as `create_index("IMI2x8,LOPQ16", 128)`.

    Args:
        spec: the method and its sizes, in Faiss's spelling where it has one. "Flat" is exact search.
        dim: the columns of the vectors, up to 32,768.
        seed: of the training. One seed gives one index at any thread count.
        metric: "l2" for squared Euclidean distance, or "cosine" for one minus the cosine.

    Raises:
        InputError: an argument is not valid, or `spec` does not suit `dim`. The message lists the choices.
    """
    dim, parts = as_count(dim, "dim"), [part.strip() for part in str(spec).split(",")]
    if dim > MAX_DIM:
        raise InputError(f"dim is {dim:,}, above the limit of {MAX_DIM:,}")
    if str(metric).lower() not in METRICS:
        raise InputError(f"metric must be {' or '.join(METRICS)}, got {metric!r}")
    spec = ",".join(parts)
    try:
        method = _method(_Parts(parts if spec else []), dim)
    except InputError as error:
        raise InputError(f"in the index spec {spec!r}, {error}") from None
    return VectorIndex(spec, method, metric.lower(), as_count(seed, "seed", least=0))


def traits_of(spec: str, dim: int) -> Traits:
    """What an index of a valid `spec` needs for training, and which search options it takes."""
    return _method(_Parts([part.strip() for part in spec.split(",")]), dim).traits


def load_index(path: StrPath) -> VectorIndex:
    """Check the file that `VectorIndex.save` wrote to `path`, and return its index, memory-mapped.

    Raises:
        NotFoundError: there is no such file.
        FormatError: it is damaged, holds no vector index, or comes from a newer version.
    """
    return restore_index(arrayfile.read(path, FILE_KIND))


def restore_index(file: arrayfile.ArrayFile) -> VectorIndex:
    try:
        meta = file.meta
        index = create_index(meta["spec"], meta["dim"], seed=meta["seed"], metric=meta["metric"])
        sound = index._restore(file)
    except InputError as error:
        raise FormatError(f"{file.path} holds an index that this Photolode does not know: {error}") from None
    except (KeyError, TypeError, ValueError):
        sound = False
    if not sound:
        raise FormatError(f"{file.path} is damaged: its arrays do not suit its spec")
    return index


@dataclass
class _Parts:
    """What is left of a spec."""

    left: list[str]

    def take(self, pattern: str, place: int = 0) -> re.Match[str] | None:
        match = re.fullmatch(pattern, self.left[place], re.IGNORECASE) if self.left else None
        if match:
            del self.left[place]
        return match

    def take_rotation(self) -> re.Match[str] | None:
        """The last part is the codes, even if it names OPQ."""
        return self.take(f"OPQ({_COUNT})(p)?") if len(self.left) > 1 else None

    def fault(self) -> InputError:
        cause = f"{self.left[0] or ','!r} is not valid there" if self.left else "the codes are missing"
        return InputError(f"{cause}; {_CHOICES}")


def _method(parts: _Parts, dim: int) -> Method:
    exact = parts.take(r"RFlat|Refine\(Flat\)", -1)
    pca = parts.take(f"PCA({_COUNT})")
    method = _codes(parts, int(pca[1]) if pca else dim)
    if parts.left:
        raise parts.fault()
    method = Projected(dim, method) if pca else method
    return Reranked(method) if exact else method


def _codes(parts: _Parts, dim: int) -> Method:
    if plain := parts.take(f"VQ({_COUNT})"):
        return VQ(dim, _at_most(plain, MAX_CELLS))
    if code := parts.take(f"LSH({_COUNT})(c)?"):
        return binary.LSH(dim, _at_most(code, MAX_BITS), centred=bool(code[2]))
    for name, method in _BINARY.items():
        if code := parts.take(f"{name}({_COUNT})"):
            if name == "ITQ":
                parts.take("LSH")  # as Faiss spells it
            return method(dim, _at_most(code, MAX_BITS))
    opq = parts.take_rotation()
    ivf = parts.take(f"IVF({_COUNT})")
    grid = None if ivf else parts.take(r"IMI2x(\d{1,9})")
    opq = opq or parts.take_rotation()
    if not opq and not grid and parts.take("Flat"):
        return PlainIVF(_at_most(ivf, MAX_CELLS), Flat(dim)) if ivf else Flat(dim)
    if not (code := parts.take(_PRODUCT)):
        raise parts.fault()
    coding = _coding(code, opq)
    inner: Method
    if grid:
        inner = MultiIndex(dim, _at_most(grid, MAX_SIDE_BITS), coding)
    elif ivf and (code["scan"] or "").lower() != "fs":
        inner = ResidualIVF(dim, _at_most(ivf, MAX_CELLS), coding)
    elif coding.local_rotations:
        raise InputError(
            f"{code[0]!r} learns from the residuals of cells: put IVF1024 or IMI2x8 before it, and no fs"
        )
    else:
        scanned = ExhaustivePQ(dim, coding.m, coding.bits, coding.rotation)
        inner = PlainIVF(_at_most(ivf, MAX_CELLS), scanned) if ivf else scanned
    return (
        Refined(inner, int(code["second"]), bool(ivf) and coding.local_codebooks) if code["second"] else inner
    )


def _coding(code: re.Match[str], opq: re.Match[str] | None) -> Coding:
    kind, m, bits = code["kind"].upper(), int(code["m"]), int(code["bits"] or 8)
    if bits not in (4, 8) or (code["scan"] and bits != 4):
        raise InputError(f"{code[0]!r} has blocks of {bits} bits; a block takes 4 or 8 bits, and 4 with fs")
    if code["parametric"] and kind != "OPQ":
        raise InputError(f"{code[0]!r} has a p, which only OPQ takes")
    if opq and kind != "PQ":
        raise InputError(f"{code[0]!r} has a rotation of its own, so {opq[0]!r} cannot go before it")
    if opq and int(opq[1]) != m:
        raise InputError(f"{opq[0]!r} and {code[0]!r} must have the same number of blocks")
    if kind in ("LOPQ", "LOR+PQ"):
        return Coding(m, bits, local_rotations=True, local_codebooks=kind == "LOPQ")
    parametric = opq[2] if opq else code["parametric"]
    rotation: Rotation = "parametric" if parametric else "learnt" if opq or kind != "PQ" else "none"
    return Coding(m, bits, rotation)


def _at_most(part: re.Match[str], limit: int) -> int:
    if int(part[1]) > limit:
        raise InputError(f"{part[0]!r} is too large; the limit is {part[0][: part.start(1)]}{limit}")
    return int(part[1])
