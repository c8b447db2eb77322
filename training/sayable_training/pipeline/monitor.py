"""Watches a trainer at work."""

import math
import time
from pathlib import Path
from typing import Any

import transformers
from accelerate import PartialState
from accelerate.utils import broadcast_object_list

from sayable.errors import SayableError
from sayable_training.pipeline.stage import Notes
from sayable_training.progress import Progress, say

WHOLE = "whole"  # marks a checkpoint that was written to its end


def latest_checkpoint(folder: Path) -> str | None:
    whole = [str(marker.parent) for marker in folder.glob(f"checkpoint-*/{WHOLE}")]
    return max(whole, key=lambda path: int(path.rpartition("-")[2]), default=None)


class Monitor(transformers.TrainerCallback):
    """Shows progress, asks for checkpoints by the clock, and stops a run whose numbers have blown up."""

    RECENT_STEPS = 8

    def __init__(self, name: str, shown: dict[str, str], checkpoint_seconds: float) -> None:
        self._name, self._shown, self._checkpoint_seconds = name, shown, checkpoint_seconds
        self._last_checkpoint = time.monotonic()
        self.progress = Progress(None, 0)
        self.recent: Notes = {}

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step:
            say(f"{self._name}: resuming after step {state.global_step}")
        self.progress = Progress(self._name, state.max_steps, state.global_step).__enter__()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        is_due = time.monotonic() - self._last_checkpoint >= self._checkpoint_seconds
        # Saving involves every process, so they all follow the first one's clock.
        control.should_save = broadcast_object_list([is_due])[0] and state.global_step < state.max_steps

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        PartialState().wait_for_everyone()
        (Path(args.output_dir) / f"checkpoint-{state.global_step}" / WHOLE).touch()
        self._last_checkpoint = time.monotonic()

    def on_log(self, args: Any, state: Any, control: Any, **details: Any) -> None:
        if "loss" not in (logs := details["logs"]):
            return
        if not math.isfinite(logs["loss"] + logs.get("grad_norm", 0)):
            raise SayableError(f"training diverged. Run again with a lower --set {self._name}.learning_rate=RATE.")
        steps = [step for step in state.log_history[-self.RECENT_STEPS :] if "loss" in step]  # and no checks
        self.recent = {label: sum(step[key] for step in steps) / len(steps) for label, key in self._shown.items()}
        self.progress.advance(note=", ".join(f"{label} {value:.3g}" for label, value in self.recent.items()))
