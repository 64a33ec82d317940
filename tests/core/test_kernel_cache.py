"""numba's cache of compiled kernels heals itself."""

import errno
import importlib.util
import sys

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from photolode.core.jit import kernel

HARMS = {
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeros": lambda content: bytes(len(content)),
    "hole": lambda content: content[:300] + bytes(200) + content[500:],
}


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Call a kernel that adds `amount`, as a new process would; also tell whether it was compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    compiled, compile_ = [], numba.core.compiler.compile_extra
    monkeypatch.setattr(
        numba.core.compiler, "compile_extra", lambda *a, **k: compiled.append(1) or compile_(*a, **k)
    )

    def call(x, amount=1):
        source, text = tmp_path / "adding.py", f"def add(x):\n    return x + {amount}\n"
        if not source.exists() or source.read_text() != text:
            source.write_text(text)
        module = importlib.util.module_from_spec(
            spec := importlib.util.spec_from_file_location("adding", source)
        )
        monkeypatch.setitem(sys.modules, "adding", module)
        spec.loader.exec_module(module)
        compiled.clear()
        return kernel(module.add)(x), bool(compiled)

    return call


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_file_is_written_again(call, tmp_path, ending, harm):
    assert [call(1), call(1)] == [(2, True), (2, False)]
    [file] = tmp_path.rglob(f"*.{ending}")
    file.write_bytes(HARMS[harm](file.read_bytes()))
    assert [call(1), call(1)] == [(2, True), (2, False)]


def test_a_disk_that_fills_between_index_and_code_leaves_no_old_code_in_use(call, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert call(1) == (2, True)
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", full)
        assert call(1, amount=100) == (101, True)
    assert [call(1, amount=100), call(1, amount=100)] == [(101, True), (101, False)]
