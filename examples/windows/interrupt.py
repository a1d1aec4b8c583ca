"""interrupt.py FILE COMMAND... presses Ctrl-C once the command has made the file, and exits with its status.

Ctrl-C reaches every process of a console, so start this in a console of its own.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time

assert sys.platform == "win32"

if __name__ == "__main__":
    # A CI service may have switched Ctrl-C off for its children.
    ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
    signal.signal(signal.SIGINT, lambda *_: None)
    command = subprocess.Popen(sys.argv[2:])
    while command.poll() is None and not os.path.exists(sys.argv[1]):
        time.sleep(0.01)
    os.kill(0, signal.CTRL_C_EVENT)
    sys.exit(command.wait())
