"""The gpuci program and its pytest plugin. `pytest --gpuci` shares GPUs test by test."""

from __future__ import annotations

import sys
from pathlib import Path

PROGRAM = Path(__file__).parent / "bin" / ("gpuci.exe" if sys.platform == "win32" else "gpuci")


class Budget:
    """The GPU memory that the running test may use on each of its cards, its worker's context included.

    The `gpuci_budget` fixture returns one. Its values change from test to test.
    """

    def __init__(self) -> None:
        self.mib: int | None = None
        """The budget in MiB. It is None without --gpuci, and on a machine with no GPU."""
        self.fraction = 1.0
        """The budget as a part of the card's memory."""

    def __repr__(self) -> str:
        return f"Budget(mib={self.mib}, fraction={self.fraction:.3f})"
