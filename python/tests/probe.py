"""What the suites under test import: GPU memory through the driver, and a log of who ran what."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import struct
import time
from collections.abc import Iterator
from pathlib import Path


def call(function: str, *arguments: object) -> None:
    status = getattr(ctypes.CDLL("libcuda.so.1"), function)(*arguments)
    if status:
        raise RuntimeError(f"{function}: {'CUDA_ERROR_OUT_OF_MEMORY' if status == 2 else status}")


def cards() -> int:
    count = ctypes.c_int()
    call("cuInit", 0)
    call("cuDeviceGetCount", ctypes.byref(count))
    return count.value


def allocate(mib: int, card: int = 0) -> ctypes.c_uint64:
    context, address = ctypes.c_void_p(), ctypes.c_uint64()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), card)
    call("cuCtxSetCurrent", context)
    call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(mib << 20))
    return address


def free(address: ctypes.c_uint64) -> None:
    call("cuMemFree_v2", address)


@contextlib.contextmanager
def holding(mib: int, card: int = 0) -> Iterator[None]:
    address = allocate(mib, card)
    try:
        yield
    finally:
        free(address)


def use(mib: int, seconds: float = 0.25, card: int = 0) -> None:
    with holding(mib, card):
        time.sleep(seconds)


@contextlib.contextmanager
def measured(mib: int, card: int = 0) -> Iterator[None]:
    """Holds memory for the block, and then until gpuci has read a process list that shows it."""
    earlier = {numbers[0] for numbers in _process_lists()}
    with holding(mib, card):
        yield
        lines = Path(os.environ["GPUCI_SIM_STATE"], "record").read_text(encoding="utf-8").splitlines()
        held = json.loads([line for line in lines if f'"pid":{os.getpid()},' in line][-1])["held"] >> 20
        seen = False
        while not seen:
            for number, _, used, *entries in _process_lists():
                listed = dict(zip(entries[::2], entries[1::2])).get(os.getpid())
                # A driver that does not say what a process holds lists it with 0.
                seen |= number not in earlier and (listed == held or (listed == 0 and used >= held))
            time.sleep(0.01)


def reach(mib: int, card: int = 0) -> None:
    """Makes a peak that gpuci cannot miss, however busy the machine is."""
    with measured(mib, card):
        pass


def _process_lists() -> Iterator[tuple[int, ...]]:
    """Yields the latest list of each card, as internal/testrun/sample/file.go writes it."""
    for path in Path(os.environ["GPUCI_STATE_DIR"]).glob("readings-*"):
        part = path.read_bytes()[1024:]
        with contextlib.suppress(struct.error):  # It has none yet, or one is being written.
            yield struct.unpack_from(f"<{struct.unpack_from('<4xI', part)[0]}q", part, 8)


def log(what: str, **values: object) -> None:
    with open(Path(__file__).with_name("probe.log"), "a", encoding="utf-8") as out:
        out.write(json.dumps({"what": what, "pid": os.getpid(), "time": time.time(), **values}) + "\n")


def await_file(name: str) -> None:
    while not Path(__file__).with_name(name).exists():
        time.sleep(0.01)


def await_logged(what: str, times: int) -> None:
    await_file("probe.log")
    while Path(__file__).with_name("probe.log").read_text(encoding="utf-8").count(f'"what": "{what}"') < times:
        time.sleep(0.01)
