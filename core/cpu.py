"""The vector widths and instructions for the CPU that numba compiles for.

`NUMBA_CPU_NAME` and `NUMBA_CPU_FEATURES` select a narrower path than the host's.
"""

import platform
from dataclasses import dataclass

from numba.core import codegen, config


@dataclass(frozen=True)
class Path:
    name: str
    floats: int  # float32 values in a register
    tile: int  # registers of points per centroid; six such rows and their operands must fit the register file
    shuffle: str | None  # the LLVM intrinsic that looks bytes up in a 16-entry table
    pair_dot: str | None = None  # and the one that multiplies int16s and adds neighbours


def choose(machine: str, features: str) -> Path:
    """The widest path that LLVM's comma-separated `features` allow."""
    present = set(features.split(","))
    if {"+avx512f", "+avx512bw"} <= present:
        return Path("avx512", 16, 4, "llvm.x86.avx512.pshuf.b.512", "llvm.x86.avx512.pmaddw.d.512")
    if {"+avx2", "+fma"} <= present:
        return Path("avx2", 8, 2, "llvm.x86.avx2.pshuf.b", "llvm.x86.avx2.pmadd.wd")
    if machine.lower() in ("arm64", "aarch64"):  # NEON is part of the architecture
        return Path("neon", 4, 4, "llvm.aarch64.neon.tbl1.v16i8")
    return Path("portable", 4, 2, None)


PATH = choose(
    platform.machine(),
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES,
)
