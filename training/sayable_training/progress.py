"""Progress on standard error: a live bar on a terminal, and a line now and then in a log."""

import os
import time
from datetime import timedelta
from types import TracebackType
from typing import Self

import rich.progress
from rich.console import Console

SECONDS_BETWEEN_LOG_LINES = 20


def say(message: str) -> None:
    """Tell the user something, once however many processes share the work."""
    _console().print(message, markup=False, highlight=False, soft_wrap=True)


class Progress:
    """Counts `total` steps of one job. With no label it shows nothing."""

    def __init__(self, label: str | None, total: int, done: int = 0) -> None:
        self._label, self._total, self._done, self._done_at_start = label, total, done, done
        self._started = self._last_line = time.monotonic()
        console = _console()
        self._bar = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
            rich.progress.TextColumn("{task.fields[note]}", markup=False),
            console=console,
            refresh_per_second=2,
            disable=label is None or not console.is_terminal,
        )
        self._task = self._bar.add_task(label or "", total=total, completed=done, note="")

    def advance(self, steps: int = 1, note: str = "") -> None:
        self._done += steps
        self._bar.update(self._task, completed=self._done, note=note)
        now = time.monotonic()
        is_due = now - self._last_line >= SECONDS_BETWEEN_LOG_LINES or self._done == self._total
        if self._label and self._bar.disable and is_due and steps:
            self._last_line = now
            elapsed = now - self._started
            left = elapsed * (self._total - self._done) / (self._done - self._done_at_start)
            say(f"{self._label}: {self._done}/{self._total} in {clock(elapsed)}, {clock(left)} left  {note}".rstrip())

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _console() -> Console:
    return Console(stderr=True, quiet=os.environ.get("RANK", "0") != "0")
