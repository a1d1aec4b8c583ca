"""Tests of Numba's device arrays. They launch no kernel, so they also run on the simulated driver."""

# mypy: disable-error-code="import-not-found"

import numpy as np
import pytest
from numba import cuda
from numba.cuda.cudadrv.driver import driver

pytestmark = pytest.mark.skipif(not driver.is_available, reason="Numba finds no GPU")


def test_round_trip() -> None:
    values = np.arange(1 << 20, dtype=np.float32)
    np.testing.assert_array_equal(cuda.to_device(values).copy_to_host(), values)


def test_end_of_large_array() -> None:
    values = np.arange(256, dtype=np.uint8)
    end = cuda.device_array(1 << 30, dtype=np.uint8)[-256:]
    end.copy_to_device(values)
    np.testing.assert_array_equal(end.copy_to_host(), values)
