"""Starts the gpuci program that the wheel holds."""

import os
import signal
import subprocess
import sys

from gpuci import PROGRAM


def main() -> int:
    command = [str(PROGRAM), *sys.argv[1:]]
    if sys.platform != "win32":
        os.execv(PROGRAM, command)
    # Windows cannot replace a process. Ctrl-C reaches the program too, which ends in its own time.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main())
