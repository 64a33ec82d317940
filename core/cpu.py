"""The vector widths and instructions for the CPU that numba compiles for.

`NUMBA_CPU_NAME` and `NUMBA_CPU_FEATURES` select a narrower path than the host's.
"""

import platform
import re
from dataclasses import dataclass

from llvmlite import binding
from numba.core import codegen, config

# LLVM knows their dot product from the name. It lists few of an Arm host's features, and none of a Mac's.
_WITH_BYTE_DOT = re.compile(
    r"apple-(m\d+|a1[3-9])|neoverse-\w+|cortex-(a55|a7[5-8]|a[357]\d\d|x\d+)|ampere1\w?"
)


@dataclass(frozen=True)
class Path:
    name: str
    floats: int  # float32 values in a register
    tile: int  # registers of points per centroid; six such rows and their operands must fit the register file
    shuffle: str | None  # the LLVM intrinsic that looks bytes up in a 16-entry table
    pair_dot: str | None = None  # and the one that multiplies int16s and adds neighbours
    long_product: str | None = None  # or else the one that multiplies int16s into int32s
    byte_dot: str | None = None  # the one that multiplies unsigned bytes and adds them in fours
    mixed_dot: str | None = None  # and the one that does so for unsigned bytes by signed ones


def choose(machine: str, features: str, name: str = "") -> Path:
    """The widest path that LLVM's comma-separated `features` and its `name` for the CPU allow."""
    present = set(features.split(","))
    has_vnni = {"+avx512vnni", "+avx512vl"} <= present
    if {"+avx512f", "+avx512bw"} <= present:
        dot = "llvm.x86.avx512.vpdpbusd.512" if has_vnni else None
        shuffle, pairs = "llvm.x86.avx512.pshuf.b.512", "llvm.x86.avx512.pmaddw.d.512"
        return Path("avx512", 16, 4, shuffle, pairs, mixed_dot=dot)
    if {"+avx2", "+fma"} <= present:
        dot = "llvm.x86.avx512.vpdpbusd.256" if has_vnni or "+avxvnni" in present else None
        return Path("avx2", 8, 2, "llvm.x86.avx2.pshuf.b", "llvm.x86.avx2.pmadd.wd", mixed_dot=dot)
    if machine.lower() in ("arm64", "aarch64"):  # NEON is part of the architecture
        has_dot = "+dotprod" in present or (_WITH_BYTE_DOT.fullmatch(name) and "-dotprod" not in present)
        dot = "llvm.aarch64.neon.udot.v4i32.v16i8" if has_dot else None
        return Path("neon", 4, 4, "llvm.aarch64.neon.tbl1.v16i8", None, "llvm.aarch64.neon.smull.v4i32", dot)
    return Path("portable", 4, 2, None)


PATH = choose(
    platform.machine(),
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES,
    binding.get_host_cpu_name() if config.CPU_NAME is None else config.CPU_NAME,
)
