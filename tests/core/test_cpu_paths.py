"""The kernels on vector paths that are narrower than the host's."""

import os
import platform
import subprocess
import sys

import pytest
from paths import ROOT

from photolode.core import cpu

AVX2 = "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt,+sse4.2"
TESTS = ROOT / "tests"
KERNEL_TESTS = [
    f"{TESTS}/core/test_kernels.py",
    f"{TESTS}/pipeline/features/test_verification.py",
    f"{TESTS}/pipeline/features/test_sift.py::test_it_finds_what_opencv_finds",
    f"{TESTS}/pipeline/models/test_describe.py::test_the_transformers_layers_equal_torchs",
    f"{TESTS}/clustering/test_drvq.py::test_exact_labels_are_brute_force_and_coordinates_are_leaf_centroids",
    f"{TESTS}/clustering/test_drvq.py::test_sweeping_a_product_grid",
    f"{TESTS}/indexing/test_word_index.py::test_scores_equal_the_formulas",
    f"{TESTS}/indexing/test_codebook_features.py::test_features_equal_those_of_the_expanded_codebook",
    f"{TESTS}/indexing/test_quantizers.py::test_rough_sums_lose_little_of_a_shortlist",
    f"{TESTS}/indexing/test_vector_index.py::test_a_full_search_ranks_the_reconstructions",
    f"{TESTS}/indexing/test_asking_indexes.py::test_rabitq_estimates_without_bias",
    f"{TESTS}/indexing/test_changing_indexes.py::test_a_graph_takes_a_new_cluster_and_many_copies[QG32]",
]
FEW_KERNEL_TESTS = [  # those of the two instructions that a path may lack
    f"{TESTS}/core/test_kernels.py::test_{name}"
    for name in ("the_requested_path_runs", "nearest_bytes_are_exact", "adc_scan_of_nibbles")
]


@pytest.mark.parametrize(
    ("machine", "features", "expected"),
    [
        ("x86_64", f"{AVX2},+avx512f,+avx512bw", "avx512"),
        ("AMD64", f"{AVX2},+avx512f,-avx512bw", "avx2"),
        ("x86_64", "+avx,-avx2,+fma", "portable"),
        ("arm64", "", "neon"),
        ("ppc64le", "+vsx", "portable"),
    ],
)
def test_the_path_follows_the_features(machine, features, expected):
    assert cpu.choose(machine, features).name == expected


@pytest.mark.parametrize(
    ("features", "name", "expected"),
    [
        ("", "apple-m2", True),
        ("+neon,+crc", "neoverse-v1", True),
        ("+neon", "cortex-a76", True),
        ("+neon,+dotprod", "generic", True),
        ("+neon,-dotprod", "neoverse-n1", False),
        ("+neon", "cortex-a72", False),
        ("+neon", "generic", False),
    ],
)
def test_arms_dot_product_is_known_from_the_cpus_name(features, name, expected):
    assert bool(cpu.choose("aarch64", features, name).byte_dot) == expected


@pytest.mark.parametrize(
    ("features", "bits"),
    [
        (f"{AVX2},+avx512f,+avx512bw,+avx512vl,+avx512vnni", "512"),
        (f"{AVX2},+avx512f,+avx512bw,+avx512vl,-avx512vnni", None),
        (f"{AVX2},+avxvnni", "256"),
        (f"{AVX2},-avxvnni", None),
    ],
)
def test_bytes_are_multiplied_only_with_vnni(features, bits):
    dot = cpu.choose("x86_64", features).mixed_dot
    assert (dot and dot[-3:]) == bits


@pytest.mark.full
@pytest.mark.skipif(not cpu.PATH.mixed_dot or cpu.PATH.name != "avx512", reason="it needs AVX-512's VNNI")
def test_bytes_are_multiplied_in_narrow_registers_too():
    tests = [
        FEW_KERNEL_TESTS[1],
        f"{TESTS}/pipeline/models/test_describe.py::test_a_layer_in_bytes_keeps_the_small_channels",
    ]
    assert_pass_on("avx2", "haswell", f"{AVX2},+avx512f,+avx512vl,+avx512vnni", tests)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="the narrower paths are x86's")
@pytest.mark.parametrize(
    ("path", "name", "features", "tests"),
    [
        pytest.param("portable", "x86-64", "", FEW_KERNEL_TESTS, id="portable, a few"),
        pytest.param("portable", "x86-64", "", KERNEL_TESTS, id="portable", marks=pytest.mark.full),
        pytest.param("avx2", "haswell", AVX2, KERNEL_TESTS, id="avx2", marks=pytest.mark.full),
    ],
)
def test_kernels_on_a_narrower_path(path, name, features, tests):
    if cpu.PATH.name in (path, "portable"):
        pytest.skip("not narrower than the host's")
    assert_pass_on(path, name, features, tests)


def assert_pass_on(path, name, features, tests):
    forced = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features, "EXPECTED_PATH": path}
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *tests]
    done = subprocess.run(command, env=os.environ | forced, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout[-4000:]
