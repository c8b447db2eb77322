"""Starts the servers that a benchmark measures, on loopback, and stops them afterwards."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

START_SECONDS = 600
_KEYS = {"SAYABLE_ADMIN_KEY": secrets.token_hex()}


@dataclass(frozen=True)
class Running:
    url: str
    process: psutil.Process

    def cpu_seconds(self) -> float:
        family = [self.process, *self.process.children(recursive=True)]
        return sum(sum(member.cpu_times()[:2]) for member in family)

    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6

    def push(self, name: str, folder: Path, *flags: str) -> None:
        command = [sys.executable, "-m", "sayable", "adapters", "push", name, str(folder), "--url", self.url, *flags]
        pushed = subprocess.run(command, env=os.environ | _KEYS, capture_output=True, text=True)
        if pushed.returncode:
            sys.exit(pushed.stderr)


@contextmanager
def running(command: Sequence[str], ready_path: str, env: Mapping[str, str] | None = None) -> Iterator[Running]:
    """Run a command with `--port` added, from when `ready_path` answers."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SAYABLE_")}
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [*command, "--port", str(port)], env={**inherited, **(env or {})}, stdout=log, stderr=log
        )
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _answers(url + ready_path):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    sys.exit(f"{' '.join(command)} did not start:\n{log.read()[-3000:]}")
                time.sleep(0.2)
            yield Running(url, psutil.Process(process.pid))
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def sayable(*flags: str, env: Mapping[str, str] | None = None) -> Iterator[Running]:
    with tempfile.TemporaryDirectory() as data_dir:
        command = [sys.executable, "-m", "sayable", "serve", "--data-dir", data_dir, *flags]
        with running(command, "/readyz", {**_KEYS, **(env or {})}) as server:
            yield server


def paced_engine(replies: Path | None, *flags: str) -> AbstractContextManager[Running]:
    source = ["--replies", str(replies)] if replies else []
    return running([sys.executable, "-m", "loadtest.paced_engine", *source, *flags], "/health")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _answers(url: str) -> bool:
    try:
        with urllib.request.urlopen(url, timeout=5):
            return True
    except OSError:
        return False
