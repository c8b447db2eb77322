"""The captures on disk: private JSON Lines files, of which the oldest go first.

Each process writes files of its own, so several gateways can share the folder and its size limit. A file's name
has the time of its first row and how long it is kept, so that a restart with other settings deletes nothing early.
"""

import errno
import math
import os
import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

from sayable_server.access import private

_NAME = re.compile(r"capture-\d{16}-[1-9]\d*s-\w+\.jsonl")
_FILES = 16  # The limits free a file at a time, so at most this share of the captures goes early.


class CaptureFiles:
    def __init__(self, folder: Path, max_bytes: float, max_seconds: float) -> None:
        self.folder = folder
        self._max_bytes = max_bytes
        self._max_seconds = max_seconds
        self._current: Path | None = None

    def append(self, row: bytes) -> None:
        """A write that fails leaves no half row."""
        if self._current is None or not self._has_room(self._current, len(row)):
            self.prune()
            self.folder.mkdir(parents=True, exist_ok=True)
            self.folder.chmod(0o700)
            times = f"{time.time_ns() // 1000}-{math.ceil(self._max_seconds)}s"
            self._current = self.folder / f"capture-{times}-{secrets.token_hex(4)}.jsonl"
        with open(self._current, "ab", buffering=0, opener=private) as file:
            size = file.tell()
            if file.write(row) < len(row):
                file.truncate(size)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _has_room(self, file: Path, size: int) -> bool:
        with suppress(FileNotFoundError):
            return _life_spent(file) < 1 / _FILES and file.stat().st_size + size <= self._max_bytes / _FILES
        return False

    def prune(self) -> None:
        """Delete what is too old, and then the oldest of what is too much."""
        total = 0
        for file in sorted((file for file in self.folder.glob("*") if _NAME.fullmatch(file.name)), reverse=True):
            with suppress(FileNotFoundError):  # Another gateway was quicker.
                total += file.stat().st_size
                if total > self._max_bytes or _life_spent(file) >= 1:
                    file.unlink()


def _life_spent(file: Path) -> float:
    _, microsecond, seconds, _ = file.name.split("-")
    return (time.time() - int(microsecond) / 1e6) / int(seconds.removesuffix("s"))
