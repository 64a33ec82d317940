#!/usr/bin/env bash
# Run tests on Windows' Python, under Wine. Without arguments: those in windows.txt. Else they are pytest's.
#
# The first run puts Python (from conda-forge), the wheels for Windows and Wine's disk into
# $PHOTOLODE_WINDOWS, by default build/windows. PHOTOLODE_WINDOWS_PYTHON chooses the version.
set -euo pipefail
cd "$(dirname "$0")/../.."

home=$(realpath -m "${PHOTOLODE_WINDOWS:-build/windows}")
version=${PHOTOLODE_WINDOWS_PYTHON:-3.11}
base=$home/python-$version venv=$home/venv-$version

lacks() {
    echo "$0: $1 is missing; $2" >&2
    exit 1
}
# Debian keeps these two off the PATH.
wine=$(PATH=$PATH:/usr/lib/wine command -v wine64 || command -v wine) || lacks wine64 "apt-get install wine64"
server=$(PATH=$PATH:/usr/lib/wine command -v wineserver64 || command -v wineserver) ||
    lacks wineserver "apt-get install wine64"
[ "$(uname -m)" = x86_64 ] || lacks "an x86-64 processor" "Wine emulates none"

export WINEPREFIX=$home/wine WINESERVER=$server WINEDEBUG=${WINEDEBUG:--all} LC_ALL=C.UTF-8
# No .NET, no browser, no entries in the desktop's menu; and Microsoft's own C runtime, which comes with Python.
export WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe=;ucrtbase,msvcp140,msvcp140_atomic_wait,vcruntime140,vcruntime140_1,vcomp140=n,b"
export WINEPATH="Z:$base;Z:$base/Library/bin"
export KMP_AFFINITY=disabled # else torch's OpenMP asks for the NUMA nodes, which Wine cannot tell
unset PYTHONPATH PYTHONUTF8 PYTHONIOENCODING

# Python under Wine needs pipes for its standard streams, and cannot use a file or a closed one.
windows() { : | "$wine" "$@" 2>&1 | cat; }

if [ ! -e "$WINEPREFIX/.ready" ]; then
    mkdir -p "$WINEPREFIX"
    windows wineboot --init
    windows winecfg -v win10
    # Extensions written in Rust get random bytes from a library that Wine 8 lacks. This one forwards the call.
    library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
    if [ ! -e "$library" ]; then
        command -v ld > /dev/null || lacks ld "apt-get install binutils"
        printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' > "$home/random.def"
        ld -m i386pep --shared --entry 0 -o "$library" "$home/random.def"
    fi
    touch "$WINEPREFIX/.ready"
fi

if [ ! -e "$venv/Scripts/python.exe" ]; then
    command -v micromamba > /dev/null || lacks micromamba "it fetches Python for Windows from conda-forge"
    rm -rf "$base"
    micromamba create --yes --quiet --prefix "$base" --platform win-64 --override-channels --channel conda-forge \
        "python=$version"
    rm -rf "$base/lib" # pip, laid out for Linux, would hide the folder Lib
    windows "$base/python.exe" -m venv --without-pip "Z:$venv"
fi

if ! cmp --silent pyproject.toml "$venv/pyproject.toml"; then
    # Unlike pip, uv chooses the dependencies as Windows would.
    python3 -m venv "$home/uv" || lacks "Python's venv" "apt-get install python3-venv"
    "$home/uv/bin/pip" install --quiet uv
    "$home/uv/bin/uv" pip install --quiet --python "$home/uv" --target "$venv/Lib/site-packages" \
        --python-platform x86_64-pc-windows-msvc --python-version "$version" --only-binary :all: \
        --requirements pyproject.toml --extra dev pip
    windows "$venv/Scripts/python.exe" -m pip --isolated install --quiet --no-index --no-deps \
        --no-build-isolation --editable . > "$home/install.log" || { cat "$home/install.log" >&2 && exit 1; }
    cp pyproject.toml "$venv"
fi

[ $# -gt 0 ] || set -- @tests/platforms/windows.txt
export NUMBA_CACHE_DIR=Z:$home/kernels HF_HUB_CACHE=Z:$home/models HF_HUB_DISABLE_SYMLINKS=1 HF_HUB_ETAG_TIMEOUT=300
windows "$venv/Scripts/python.exe" -m pytest -p no:cacheprovider "$@"
