"""Tests that allocate through real CUDA clients. The number that ends a name is what it holds, in MiB."""

# mypy: disable-error-code="import-not-found"

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

MIB = 1 << 20

# Beside other tests, gpuci reads a test's memory from the process list, which it polls slowly.
HOLD_SECONDS = 1.0


def checked(result: tuple[Any, ...]) -> object:
    """Returns the value of a cuda-bindings call, which comes after its status."""
    status, *values = result
    assert status == 0, status
    return values[0] if values else None


@contextmanager
def device_memory(size: int) -> Iterator[Any]:
    from cuda.bindings import driver

    checked(driver.cuInit(0))
    context = checked(driver.cuDevicePrimaryCtxRetain(checked(driver.cuDeviceGet(0))))
    checked(driver.cuCtxPushCurrent(context))
    address = checked(driver.cuMemAlloc(size))
    try:
        yield address
        time.sleep(HOLD_SECONDS)
    finally:
        checked(driver.cuMemFree(address))
        checked(driver.cuCtxPopCurrent())


def test_cuda_bindings_1536() -> None:
    from cuda.bindings import driver

    values = np.zeros(1024, dtype=np.uint32)
    with device_memory(1536 * MIB) as address:
        checked(driver.cuMemsetD32(address, 7, values.size))
        checked(driver.cuMemcpyDtoH(values, address, values.nbytes))
    assert (values == 7).all()


def test_nvidia_ml_py_2560() -> None:
    import pynvml

    pynvml.nvmlInit()
    cards = [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
    with device_memory(2560 * MIB):
        processes = [process for card in cards for process in pynvml.nvmlDeviceGetComputeRunningProcesses(card)]
    assert sum(process.usedGpuMemory for process in processes if process.pid == os.getpid()) >= 2560 * MIB


def test_numba_768() -> None:
    from numba import cuda

    values = np.arange(256, dtype=np.uint8)
    array = cuda.device_array(768 * MIB, dtype=np.uint8)
    array[-256:].copy_to_device(values)
    np.testing.assert_array_equal(array[-256:].copy_to_host(), values)
    time.sleep(HOLD_SECONDS)
    # Numba puts off freeing, which would add this array to a warm worker's next test.
    del array
    cuda.current_context().deallocations.clear()
