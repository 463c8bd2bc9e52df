import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

from oddsmith.kernels.elementary import NEGLIGIBLE_LOG, exp_negative, log1p, uniform


def compiled(function, values):
    each = njit(lambda values: [function(value) for value in values])
    return np.array(each(values))


def test_exp_is_right_to_the_last_digits_and_zero_far_out():
    near = -np.r_[0.0, np.geomspace(1e-18, -NEGLIGIBLE_LOG, 5000)]
    results = compiled(exp_negative, np.r_[near, -71, -1e300, -np.inf, np.nan])
    assert_allclose(results[:-4], np.exp(near), rtol=1e-15)
    assert results[-4:-1].tolist() == [0, 0, 0]
    assert np.isnan(results[-1])


def test_log1p_keeps_its_relative_accuracy_for_tiny_values():
    values = np.r_[0.0, np.geomspace(1e-30, 1e3, 5000)]
    assert_allclose(compiled(log1p, values), np.log1p(values), rtol=1e-15)


def test_row_numbers_give_evenly_spread_luck():
    counts = np.histogram(compiled(uniform, np.arange(0, 800_000, 8)), 10, (0, 1))[0]
    assert abs(counts - 10_000).max() < 400  # four standard deviations


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_products_are_right_without_wide_vectors():
    chosen = "test_products and 130 and (row_major or unsorted_sparse)"
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("test_designs.py")]
    plain = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "+sse2"}
    run = subprocess.run([*command, "-k", chosen], env=plain, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
