"""What a worker can do about its own use of a GPU. It never imports a framework itself."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import sys

# The CUDA errors after which every call in the process fails, such as an illegal address (700).
STICKY_ERRORS = {214, 700, 702, 710, 714, 715, 716, 717, 718, 719}


def return_cached_memory() -> None:
    """Gives the driver back what finished tests have left in garbage and in frameworks' pools."""
    # pytest keeps the last failure's frames, and so its tensors, for post-mortem debugging.
    for name in ("last_type", "last_value", "last_traceback", "last_exc"):
        vars(sys).pop(name, None)
    gc.collect()
    # A framework that fails here keeps its memory, and the engine then replaces the worker.
    if torch := sys.modules.get("torch"):
        with contextlib.suppress(Exception):
            torch.cuda.empty_cache()
    if cupy := sys.modules.get("cupy"):
        with contextlib.suppress(Exception):
            cupy.get_default_memory_pool().free_all_blocks()
    if paddle := sys.modules.get("paddle"):
        with contextlib.suppress(Exception):
            paddle.device.cuda.empty_cache()


def context_is_broken() -> bool:
    """Reports whether a kernel's fault has left this process unable to use CUDA again."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        return driver.cuStreamQuery(None) in STICKY_ERRORS
    except (OSError, AttributeError):
        return False
