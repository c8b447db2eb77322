"""Runs a command, and ends it with all its children once standard input closes.

The gateway holds the other end of that pipe, and the kernel closes it however the gateway ends, even by SIGKILL.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

GRACE_SECONDS = 10


def main(command: list[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)

    def signal_all(number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, number)

    def stop_when_abandoned() -> None:
        os.read(sys.stdin.fileno(), 1)
        signal_all(signal.SIGTERM)
        threading.Event().wait(GRACE_SECONDS)
        signal_all(signal.SIGKILL)

    # A service manager signals every process at once. Leaving now would leave the children with no keeper.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=stop_when_abandoned, daemon=True).start()
    status = child.wait()
    signal_all(signal.SIGKILL)  # vLLM's workers would keep their memory.
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
