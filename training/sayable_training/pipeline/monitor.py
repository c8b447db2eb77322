"""Watches a trainer at work."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import transformers
from accelerate.utils import broadcast_object_list

from sayable.errors import SayableError
from sayable_training.pipeline import processes
from sayable_training.pipeline.record import CHECKPOINT, write_record
from sayable_training.pipeline.stage import Job, Notes
from sayable_training.progress import Progress, say

RECENT_STEPS = 8


class Monitor:
    """Shows progress, asks for checkpoints by the clock, and stops a run whose numbers have blown up."""

    def __init__(self, job: Job, shown: dict[str, str], checkpoint_seconds: float) -> None:
        self._job, self._shown, self._checkpoint_seconds = job, shown, checkpoint_seconds
        self._last_checkpoint = time.monotonic()
        self._progress = Progress(None, 0)
        self.recent: Notes = {}

    def begin(self, done: int, steps: int) -> None:
        if done:
            say(f"{self._job.name}: resuming after step {done}")
        self._progress = Progress(self._job.name, steps, done).__enter__()

    def stepped(self, history: Sequence[Notes]) -> None:
        """`history` ends with the step's figures."""
        if not math.isfinite(history[-1]["loss"] + history[-1].get("grad_norm", 0)):
            raise SayableError(f"training diverged. Run again with a lower --set {self._job.name}.learning_rate=RATE.")
        steps = [step for step in history[-RECENT_STEPS:] if "loss" in step]  # and no checks
        self.recent = {label: sum(step[key] for step in steps) / len(steps) for label, key in self._shown.items()}
        self._progress.advance(note=", ".join(f"{label} {value:.3g}" for label, value in self.recent.items()))

    def wants_checkpoint(self, step: int, steps: int) -> bool:
        is_due = time.monotonic() - self._last_checkpoint >= self._checkpoint_seconds
        # Saving involves every process, so they all follow the first one's clock.
        return broadcast_object_list([is_due])[0] and step < steps

    def checkpoint_folder(self, step: int) -> Path:
        return self._job.folder / f"{CHECKPOINT}{step}"

    def saved(self, step: int) -> None:
        processes.wait_for_all()
        if processes.is_first():
            write_record(self.checkpoint_folder(step))
        self._last_checkpoint = time.monotonic()

    def close(self) -> None:
        self._progress.close()


class MonitorCallback(transformers.TrainerCallback):
    """Lets a monitor watch one of TRL's trainers."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._monitor.begin(state.global_step, state.max_steps)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_save = self._monitor.wants_checkpoint(state.global_step, state.max_steps)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._monitor.saved(state.global_step)

    def on_log(self, args: Any, state: Any, control: Any, **details: Any) -> None:
        if "loss" in details["logs"]:
            self._monitor.stepped(state.log_history)
