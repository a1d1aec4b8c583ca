"""Just enough of the CUDA driver API for the examples, so that they need no compiler and no framework.

As a program: cuda_driver.py MIB SECONDS [CARDS] fills that much of each card, holds it and checks it.
"""

import ctypes
import sys
import time

SKIPPED = 77
MIB = 1 << 20


def _call(function: str, *arguments: object) -> None:
    driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    status = getattr(driver, function)(*arguments)
    if status != 0:
        name = ctypes.c_char_p()
        driver.cuGetErrorName(status, ctypes.byref(name))
        raise RuntimeError(f"{function}: {name.value.decode() if name.value else status}")


def card_count() -> int:
    count = ctypes.c_int()
    _call("cuInit", 0)
    _call("cuDeviceGetCount", ctypes.byref(count))
    return count.value


class Buffer:
    """Memory on one card."""

    def __init__(self, mib: int, card: int = 0) -> None:
        device, self._context, self._address = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_uint64()
        _call("cuInit", 0)
        _call("cuDeviceGet", ctypes.byref(device), card)
        _call("cuDevicePrimaryCtxRetain", ctypes.byref(self._context), device)
        _call("cuCtxSetCurrent", self._context)
        _call("cuMemAlloc_v2", ctypes.byref(self._address), ctypes.c_size_t(mib * MIB))

    def write(self, data: bytes) -> None:
        _call("cuCtxSetCurrent", self._context)
        _call("cuMemcpyHtoD_v2", self._address, data, ctypes.c_size_t(len(data)))

    def read(self, length: int) -> bytes:
        data = ctypes.create_string_buffer(length)
        _call("cuCtxSetCurrent", self._context)
        _call("cuMemcpyDtoH_v2", data, self._address, ctypes.c_size_t(length))
        return data.raw

    def free(self) -> None:
        _call("cuCtxSetCurrent", self._context)
        _call("cuMemFree_v2", self._address)


def round_trip(data: bytes, mib: int, seconds: float, cards: int = 1) -> list[bytes]:
    """Returns what each card gives back of data, after holding mib MiB on all of them for a while."""
    buffers = [Buffer(mib, card) for card in range(cards)]
    for buffer in buffers:
        buffer.write(data)
    time.sleep(seconds)
    copies = [buffer.read(len(data)) for buffer in buffers]
    for buffer in buffers:
        buffer.free()
    return copies


def main(mib: str, seconds: str, cards: str = "1") -> int:
    if card_count() < int(cards):
        print(f"needs {cards} cards")
        return SKIPPED
    copies = round_trip(b"gpuci", int(mib), float(seconds), int(cards))
    print(f"{copies.count(b'gpuci')} of {cards} cards kept the data")
    return 0 if set(copies) == {b"gpuci"} else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
