"""The vectors' instructions, held equal to their definitions in NumPy."""

import os
import platform
import subprocess
import sys

import numba
import numpy as np
import pytest

from shapes_env.engine.kernels.lanes import (
    above,
    bits_as_exponent,
    filled,
    has_bits,
    larger,
    load,
    load_padded,
    smaller,
    spliced,
    store,
    sum_of,
    transposed,
)


def every_operation(numbers, codes, results):
    one, other = load(numbers, 1, 16), load(numbers, 19, 16)
    store(results, 0, (one + 2) * other - 3 / (one * one + 1))
    store(results, 16, larger(one, other) - smaller(one, 0.25))
    store(results, 32, above(one, other) + filled(2, 16))
    store(results, 48, spliced(one, other, 5) + spliced(one, 0, -1) + spliced(other, 0, 40))
    store(results, 64, has_bits(load_padded(codes, 0, 16), 6, 4))
    store(results, 80, bits_as_exponent(load_padded(codes, 0, 16) + np.float32(2**23 + 120)))
    store(results, 96, filled(sum_of(one), 16))
    columns = transposed((load(numbers, 0, 4), load(numbers, 7, 4), load(numbers, 14, 4), load(numbers, 21, 4)))
    for column in range(4):
        store(results, 112 + 4 * column, columns[column])


def test_each_operation_does_what_its_definition_does():
    numbers, codes = np.random.default_rng(0).normal(size=40).astype(np.float32), np.arange(16, dtype=np.uint8)
    compiled, plain = np.full((2, 8, 16), np.nan, np.float32)
    numba.njit(every_operation)(numbers, codes, compiled)
    every_operation(numbers, codes, plain)
    np.testing.assert_allclose(compiled, plain, rtol=1e-5, atol=1e-6, equal_nan=False)


@numba.njit
def read_from(numbers, at, result):
    store(result, 0, load_padded(numbers, at, 32))


@pytest.mark.parametrize("dtype", [np.float32, np.uint16, np.uint8])
@pytest.mark.parametrize("left", [0, 1, 31, 32, 33])
def test_a_padded_load_reads_nothing_past_the_array(dtype, left):
    numbers, result = np.empty(120, dtype), np.empty(32, np.float32)
    numbers[:] = np.arange(130, 250)  # whose highest bit would be a byte's sign
    read_from(numbers[:70], 70 - left, result)
    assert result.tolist() == [*numbers[70 - left : 70], *[0] * 32][:32]


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names an x86 processor")
def test_the_kernels_agree_with_their_plain_forms_without_wide_registers(tmp_path, pytestconfig):
    """Tiles are narrower there, and LLVM splits each vector. So the tests of the forms are run again."""
    narrow = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "", "SHAPES_CACHE_DIR": str(tmp_path)}
    tests = [
        "tests/env/engine/test_lanes.py",
        "tests/agents/network/test_forward.py",
        "tests/training/sb3/test_gradient_step.py",
        "tests/env/exact/test_short_cuts.py",
    ]
    check = "from shapes_env.engine.kernels.lanes import has_wide_registers; assert not has_wide_registers()"
    for arguments in (["-c", check], ["-m", "pytest", "-q", "-p", "no:cacheprovider", *tests]):
        done = subprocess.run(
            [sys.executable, *arguments], cwd=pytestconfig.rootpath, env=os.environ | narrow, capture_output=True
        )
        assert done.returncode == 0, done.stdout.decode() + done.stderr.decode()
