"""The training loop of the stages that TRL has no trainer for, with the progress and checkpoints of those it has."""

import math
import random
import shutil
from collections.abc import Callable, Sequence
from contextlib import closing
from statistics import fmean
from typing import Any, TypeVar

import torch
import transformers
from accelerate import PartialState
from accelerate.utils import gather_object, reduce

from sayable_training.device import if_out_of_memory
from sayable_training.pipeline.lora_stage import LoraStage
from sayable_training.pipeline.monitor import Monitor
from sayable_training.pipeline.record import CHECKPOINT, latest_checkpoint
from sayable_training.pipeline.stage import Job, Notes

T = TypeVar("T")

MAX_GRADIENT_NORM = 1.0
_STATE = "state.pt"


class Loop:
    """Every process holds the same weights, works on its share of a batch, and applies the sum of all gradients.

    Chance comes only from the seed and the step's number, so a resumed run ends where an unbroken one does.
    """

    def __init__(self, stage: LoraStage, job: Job, module: torch.nn.Module, examples: int) -> None:
        self._stage, self._job, self._examples = stage, job, examples
        self._weights = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
        self._processes = PartialState(cpu=next(module.parameters()).is_cpu)
        self.batch_size = math.ceil(stage.batch_size / self._processes.num_processes) * self._processes.num_processes
        self.steps_an_epoch = math.ceil(examples / self.batch_size)
        self.steps = stage.max_steps or math.ceil(stage.epochs * self.steps_an_epoch)
        self._optimizer = torch.optim.AdamW(self._weights.values(), stage.learning_rate, weight_decay=0.0, fused=True)
        self._schedule = transformers.get_scheduler(stage.schedule, self._optimizer, 0, self.steps)
        self._order: tuple[int, list[int]] = (-1, [])
        self.history: list[Notes] = []  # each step's figures
        self.memory: dict[str, Any] = {}  # whatever else a trainer needs back after an interruption

    def run(
        self, step: Callable[[list[int]], Notes], shown: Sequence[str], is_done: Callable[[], bool] = lambda: False
    ) -> Notes:
        """Call `step` with each batch's indexes. It returns its figures, among them `loss`. Gives the recent ones."""
        self._resume()
        monitor = Monitor(self._job, {label: label for label in shown}, self._stage.checkpoint_seconds)
        monitor.begin(len(self.history), self.steps)
        with closing(monitor), if_out_of_memory(f"Run again with a lower --set {self._job.name}.pass_tokens=N."):
            while len(self.history) < self.steps and not is_done():
                self.history.append(step(self._batch()))
                self._schedule.step()
                monitor.stepped(self.history)
                if monitor.wants_checkpoint(len(self.history), self.steps):
                    self._save(monitor)
        return monitor.recent

    def update(self) -> float:
        """Apply the gradients that all processes have gathered. Returns their norm."""
        weights = list(self._weights.values())
        if self._processes.num_processes > 1:
            own = torch.cat([(torch.zeros_like(w) if w.grad is None else w.grad).flatten() for w in weights])
            for weight, gradient in zip(weights, reduce(own, "sum").split([w.numel() for w in weights]), strict=True):
                weight.grad = gradient.view_as(weight)
        norm = torch.nn.utils.clip_grad_norm_(weights, MAX_GRADIENT_NORM)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return float(norm)

    def share(self, items: Sequence[T]) -> list[T]:
        """This process's part."""
        return list(items[self._processes.process_index :: self._processes.num_processes])

    def gather(self, items: Sequence[T]) -> list[T]:
        """Every process's items."""
        return list(gather_object(list(items)))

    def mean(self, figures: Notes) -> Notes:
        """Figures over equal shares, as figures of the whole batch."""
        everyone = self.gather([figures])
        return {label: fmean(each[label] for each in everyone) for label in figures}

    def chance(self) -> random.Random:
        """This step's own random numbers, the same on every process."""
        return random.Random(f"{self._job.recipe.seed} step {len(self.history)}")

    def snapshot(self) -> dict[str, torch.Tensor]:
        return {name: weight.detach().to("cpu", copy=True) for name, weight in self._weights.items()}

    @torch.no_grad()
    def restore(self, snapshot: dict[str, torch.Tensor]) -> None:
        for name, weight in self._weights.items():
            weight.copy_(snapshot[name])

    def _batch(self) -> list[int]:
        """The next examples of an endless row of shuffles."""
        start, batch = len(self.history) * self.batch_size, []
        for epoch, place in (divmod(number, self._examples) for number in range(start, start + self.batch_size)):
            if epoch != self._order[0]:
                shuffler = random.Random(f"{self._job.recipe.seed} epoch {epoch}")
                self._order = epoch, shuffler.sample(range(self._examples), self._examples)
            batch.append(self._order[1][place])
        return batch

    def _save(self, monitor: Monitor) -> None:
        folder = monitor.checkpoint_folder(len(self.history))
        if self._processes.is_main_process:
            folder.mkdir(exist_ok=True)
            parts = (self.snapshot(), self._optimizer.state_dict(), self._schedule.state_dict())
            torch.save((*parts, self.history, self.memory), folder / _STATE)
        monitor.saved(len(self.history))
        if self._processes.is_main_process:
            for older in set(self._job.folder.glob(f"{CHECKPOINT}*")) - {folder}:
                shutil.rmtree(older)

    def _resume(self) -> None:
        if folder := latest_checkpoint(self._job.folder):
            weights, optimizer, schedule, self.history, self.memory = torch.load(folder / _STATE, "cpu")
            self.restore(weights)
            self._optimizer.load_state_dict(optimizer)
            self._schedule.load_state_dict(schedule)
