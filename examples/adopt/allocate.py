#!/usr/bin/env python3
"""Stands for a GPU test: `allocate.py MIB` holds that much GPU memory for a moment. 0 uses no GPU."""

import ctypes
import os
import sys
import time


def hold(mib: int) -> None:
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        status = getattr(cuda, name)(*arguments)
        if status != 0:
            sys.exit(f"{name} failed with CUDA error {status}")

    device, context, memory = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_uint64()
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuMemAlloc_v2", ctypes.byref(memory), ctypes.c_size_t(mib << 20))
    time.sleep(0.3)


if __name__ == "__main__":
    size = int(sys.argv[1])
    if size > 0:
        hold(size)
    print(f"held {size} MiB in group {os.environ.get('GPUCI_TEST_GROUP')}")
