"""One stage's training: the model, prompts that fit, settings for this machine, checkpoints and the result."""

import logging
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import datasets
import psutil
import torch
import transformers
from accelerate import PartialState
from peft import LoraConfig, get_peft_model
from peft.tuners.lora import LoraLayer

from sayable.errors import SayableError
from sayable_training.data import Example, stable_order
from sayable_training.generation import encode
from sayable_training.models import Model, load_model, load_tokenizer, without_input_casts
from sayable_training.pipeline.lora_stage import LoraStage
from sayable_training.pipeline.monitor import Monitor, latest_checkpoint
from sayable_training.pipeline.packed_loss import packs_loss, use_packed_loss
from sayable_training.pipeline.stage import ADAPTER, Job, Notes
from sayable_training.progress import say

WARMUP_SHARE = 0.05


class Session:
    def __init__(self, stage: LoraStage, job: Job) -> None:
        self.stage, self.job = stage, job
        self.tokenizer = load_tokenizer(job.recipe.model)
        transformers.set_seed(job.recipe.seed)
        self.model = self._load_model()
        self.processes: int = PartialState(cpu=self._is_on_cpu).num_processes
        self.examples_a_process = math.ceil(stage.batch_size / self.processes)
        self._prompt_lengths: list[int] = []
        datasets.disable_progress_bars()

    @property
    def _is_on_cpu(self) -> bool:
        return bool(self.model.device.type == "cpu")

    def _load_model(self) -> Model:
        recipe = self.job.recipe
        model = load_model(recipe.model, self.job.adapter, trainable=True)
        if self.job.adapter:
            return model
        lora = recipe.lora
        config = LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules=lora.modules, task_type="CAUSAL_LM")
        try:
            return without_input_casts(get_peft_model(model, config))
        except ValueError as error:
            raise SayableError(f"lora.modules doesn't fit {recipe.model}: {error}") from error

    def select(self, examples: Sequence[Example]) -> list[Example]:
        """A fair sample of `max_examples`. Long prompts lose their oldest turns, where TRL would cut off the reply."""
        fitted = [self._fitted(example) for example in stable_order(examples)[: self.stage.max_examples]]
        if too_long := fitted.count(None):
            say(f"{self.job.name}: left out {too_long} examples whose last turn doesn't fit max_prompt_tokens")
        return [example for example in fitted if example]

    def _fitted(self, example: Example) -> Example | None:
        system = [message for message in example.prompt if message["role"] == "system"]
        turns = example.prompt[len(system) :]
        while (length := len(encode(self.tokenizer, system + turns))) > self.stage.max_prompt_tokens:
            if len(turns) <= 2:
                return None
            turns = turns[2 * max(1, len(turns) // 16) :]
        self._prompt_lengths.append(length)
        return replace(example, prompt=system + turns)

    def longest(self, replies: Iterable[str | None]) -> int:
        return max((len(self.tokenizer.encode(reply)) for reply in replies if reply), default=0)

    def dataset(self, rows: list[dict[str, Any]]) -> datasets.Dataset:
        if not rows:
            raise SayableError(f"{self.job.name} has no example to train on. Bring more, or raise max_prompt_tokens.")
        return datasets.Dataset.from_list(rows)

    def arguments(self, replies: int, reply_tokens: int) -> dict[str, Any]:
        """What TRL's configs share, for examples that have that many replies of up to that many tokens."""
        stage = self.stage
        return {
            "output_dir": str(self.job.folder),
            "seed": self.job.recipe.seed,
            "learning_rate": stage.learning_rate,
            "lr_scheduler_type": stage.schedule,
            "warmup_steps": WARMUP_SHARE,
            "num_train_epochs": stage.epochs,
            "max_steps": stage.max_steps or -1,
            "per_device_train_batch_size": self.examples_a_process,
            "use_cpu": self._is_on_cpu,
            "bf16": self.model.dtype == torch.bfloat16,
            _RECOMPUTE: self._is_short_of_memory(replies, reply_tokens),
            "pad_to_multiple_of": None,
            "ddp_find_unused_parameters": False,
            "dataloader_pin_memory": False,
            "logging_steps": 1,
            "logging_nan_inf_filter": False,
            "save_strategy": "no",
            "save_total_limit": 2,
            "disable_tqdm": True,
            "report_to": "none",
        }

    def early_stopping(self, check_steps: int, figure: str) -> dict[str, Any]:
        """Arguments for a trainer with an `EarlyStoppingCallback`. It keeps the first check where `figure` peaks."""
        return {
            "eval_strategy": "steps",
            "eval_steps": check_steps,
            "per_device_eval_batch_size": self.examples_a_process,
            "prediction_loss_only": True,
            "metric_for_best_model": figure,
            "greater_is_better": True,
            "save_strategy": "best",
            "load_best_model_at_end": True,
            "restore_callback_states_from_checkpoint": True,
        }

    def add_dropout(self, share: float) -> None:
        """To the adapter's inputs. It is no part of the adapter's config, so one that was loaded can get it too."""
        for layer in self.model.modules():
            if isinstance(layer, LoraLayer):
                layer.lora_dropout["default"] = torch.nn.Dropout(share)

    def _is_short_of_memory(self, replies: int, reply_tokens: int) -> bool:
        """Recomputing activations costs a third more time, so it is on only where the largest batch may not fit."""
        config = self.model.config.get_text_config()
        prompt_tokens = max(self._prompt_lengths, default=0)
        # Packed replies share their prompt except in attention, which is about a third of what a token keeps.
        prompts = (2 + replies) / 3 if packs_loss(self.model) else replies
        tokens = self.examples_a_process * (prompts * prompt_tokens + replies * reply_tokens)
        needed = tokens * config.num_hidden_layers * 24 * config.hidden_size * self.model.dtype.itemsize
        if self._is_on_cpu:
            available = _free_memory() / int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        else:
            available = torch.cuda.mem_get_info(self.model.device)[0]
        return bool(needed > 0.7 * available)

    def train(self, trainer: transformers.Trainer, shown: dict[str, str]) -> Notes:
        """Run a TRL trainer, from its last checkpoint if it has one. `shown` labels the logged figures to show."""
        if packs_loss(self.model):
            use_packed_loss(self.model, getattr(trainer, "temperature", 1.0))
        monitor = Monitor(self.job.name, shown, self.stage.checkpoint_seconds)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.add_callback(monitor)
        logging.getLogger("transformers.trainer").setLevel(logging.ERROR)
        try:
            trainer.train(resume_from_checkpoint=latest_checkpoint(self.job.folder))
        except torch.OutOfMemoryError as error:
            raise SayableError(f"out of memory. Run again with a lower --set {self.job.name}.batch_size=N.") from error
        finally:
            monitor.progress.close()
        if PartialState().is_main_process:
            self.model.save_pretrained(self.job.folder / ADAPTER, selected_adapters=["default"])
        return {"examples": trainer.train_dataset.num_rows, "steps": trainer.state.global_step, **monitor.recent}  # type: ignore[union-attr]


_RECOMPUTE = (  # transformers renamed it
    "activation_checkpointing"
    if hasattr(transformers.TrainingArguments, "activation_checkpointing")
    else "gradient_checkpointing"
)


def _free_memory() -> float:
    """What the machine has free, and what this process holds for reuse, within its container's limit."""
    free = psutil.virtual_memory().available + psutil.Process().memory_info().rss / 2
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    return min(free, int(text)) if text.isdigit() else free
