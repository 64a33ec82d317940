"""Indexes from their specs, in Faiss's spelling where it has one."""

import re

from photolode.core import arrayfile
from photolode.core.checks import as_count
from photolode.core.errors import InputError
from photolode.core.types import StrPath
from photolode.indexing.exhaustive import ExhaustivePQ
from photolode.indexing.multilopq import MultiLOPQ
from photolode.indexing.vectorindex import FILE_KIND, Method, Recipe, VectorIndex

MAX_SIDE_BITS = 14  # 2**28 cells, whose offsets take 1 GB; the paper used as many for a billion vectors

_COUNT = r"([1-9]\d*)"
_CHOICES = (
    "PQ16, PQ32x4, 'OPQ16,PQ16', 'OPQ16p,PQ16', 'IMI2x8,LOPQ16' or 'IMI2x8,LOR+PQ16', "
    "each also after 'PCA128,'"
)


def create_index(spec: str, dim: int, seed: int = 0) -> VectorIndex:
    """An unfitted index for vectors of `dim` columns, such as `create_index("IMI2x8,LOPQ16", 128)`."""
    dim, recipe = as_count(dim, "dim"), _parse(spec)
    inner = recipe.pca_dim or dim
    if inner > dim:
        raise InputError(f"PCA{inner} asks for more than the {dim} dimensions that there are")
    if inner % recipe.method.dim_multiple:
        raise InputError(
            f"{recipe.spec} cuts vectors into {recipe.method.dim_multiple} blocks, which does not divide "
            f"{inner} dimensions; choose a divisor, or a PCA prefix"
        )
    return VectorIndex(recipe, dim, as_count(seed, "seed", least=0))


def load_index(path: StrPath) -> VectorIndex:
    """Open a saved index, memory-mapped, after checking it against its checksum."""
    return restore_index(arrayfile.read(path, FILE_KIND))


def restore_index(file: arrayfile.ArrayFile) -> VectorIndex:
    return create_index(file.meta["spec"], file.meta["dim"], file.meta["seed"])._restore(file)


def _parse(spec: str) -> Recipe:
    parts = [part.strip() for part in str(spec).split(",")]

    def take(pattern: str) -> re.Match[str] | None:
        match = re.fullmatch(pattern, parts[0], re.IGNORECASE) if parts else None
        if match:
            del parts[0]
        return match

    spec = ",".join(parts)
    pca = take(f"PCA{_COUNT}")
    grid = take(r"IMI2x(\d+)")
    opq = None if grid else take(f"OPQ{_COUNT}(p)?")
    codes = take(rf"({'LOPQ|LOR[+]PQ' if grid else 'PQ'}){_COUNT}(?:x(\d+))?(?:np)?")
    if parts or not codes:
        fault = f"{parts[0]!r} is not valid there" if parts else "the quantizer is missing"
        raise InputError(f"in the index spec {spec!r}, {fault}; specs look like {_CHOICES}")
    m, bits = int(codes[2]), int(codes[3] or 8)
    if bits not in (4, 8):
        raise InputError(f"in {codes[0]!r}, a block takes 4 or 8 bits, not {bits}")
    method: Method
    if grid:
        if int(grid[1]) > MAX_SIDE_BITS:
            raise InputError(f"{grid[0]!r} is too large a grid; the limit is IMI2x{MAX_SIDE_BITS}")
        if m % 2:
            raise InputError(f"in {codes[0]!r}, the blocks must be even in number, for the two halves")
        method = MultiLOPQ(2 ** int(grid[1]), m, bits, local_codebooks=codes[1].upper() == "LOPQ")
    elif opq and int(opq[1]) != m:
        raise InputError(f"{opq[0]!r} and {codes[0]!r} must have the same number of blocks")
    else:
        method = ExhaustivePQ(m, bits, "none" if not opq else "parametric" if opq[2] else "learnt")
    return Recipe(spec, method, int(pca[1]) if pca else None)
