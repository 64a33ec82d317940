#!/usr/bin/env bash
# Run the kernels' tests on an emulated 64-bit Arm CPU, from Linux on x86-64.
#
#     tests/platforms/arm.sh [pytest's arguments; by default the tests in arm.txt]
#
# It needs micromamba, and qemu-aarch64-static from the package qemu-user-static. The first run puts Python
# for Arm and its packages into $ARM_HOME, by default build/arm. $ARM_CPU chooses the CPU.
set -euo pipefail
cd "$(dirname "$0")/../.."
home=$(realpath -m "${ARM_HOME:-build/arm}")

case "${ARM_CPU:=neoverse-n1}" in
    neoverse-n1) export EXPECTED_BYTE_DOT=1 ;; # Graviton 2's
    cortex-a72) export EXPECTED_BYTE_DOT= ;;   # a Raspberry Pi 4's, without the dot product of bytes
    *) echo "ARM_CPU must be neoverse-n1 or cortex-a72" >&2 && exit 2 ;;
esac
for program in micromamba qemu-aarch64-static; do
    command -v $program >/dev/null || { echo "$program is not installed" >&2 && exit 2; }
done

if ! cmp --silent pyproject.toml "$home/installed.toml"; then
    rm -rf "$home/tools" "$home/python" "$home/links"
    micromamba create --quiet --yes --prefix "$home/tools" --channel conda-forge uv python=3.11
    micromamba create --quiet --yes --prefix "$home/python" --channel conda-forge --platform linux-aarch64 \
        python=3.11 libstdcxx sysroot_linux-aarch64=2.28
    # The newer builds of torch for Arm bring gigabytes of CUDA.
    "$home/tools/bin/uv" pip install --quiet --python "$home/tools" --python-platform aarch64-manylinux_2_28 \
        --only-binary :all: --target "$home/python/lib/python3.11/site-packages" --requirements pyproject.toml \
        'torch<2.10' axe-playwright-python hypothesis pillow-heif playwright psutil pytest
    # Python takes this script for its own program, so its subprocesses are emulated too.
    cat >"$home/python/bin/emulated" <<'END'
#!/bin/sh
top=$(dirname "$(dirname "$0")")
exec qemu-aarch64-static -L "$top/aarch64-conda-linux-gnu/sysroot" -0 "$0" "$top/bin/python3.11" "$@"
END
    chmod +x "$home/python/bin/emulated"
    "$home/tools/bin/python" -m compileall -qq "$home/python/lib/python3.11" || true # some are for Python 2
    cp pyproject.toml "$home/installed.toml"
fi
mkdir -p "$home/links/photolode"
ln -sfn -t "$home/links/photolode" "$PWD"/{core,clustering,indexing,pipeline,workflows}

[ $# -gt 0 ] || set -- @tests/platforms/arm.txt
# LLVM would read the host's /proc/cpuinfo, and OpenBLAS may have been told of the host's CPU.
export QEMU_CPU=$ARM_CPU NUMBA_CPU_NAME=$ARM_CPU NUMBA_CPU_FEATURES=+neon EXPECTED_PATH=neon
export NUMBA_CACHE_DIR=$home/kernels PYTHONPATH=$home/links
unset OPENBLAS_CORETYPE
exec "$home/python/bin/emulated" -m pytest -p no:cacheprovider "$@"
