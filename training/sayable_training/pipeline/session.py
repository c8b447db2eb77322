"""One stage's training: the model, prompts that fit, settings for this machine, checkpoints and the result."""

import logging
import math
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import datasets
import torch
import transformers
from accelerate import PartialState
from peft.tuners.lora import LoraLayer

from sayable.errors import SayableError
from sayable_training.data import Example, stable_order
from sayable_training.device import free_memory, if_out_of_memory
from sayable_training.generation import shortened
from sayable_training.models import Model, load_model, load_tokenizer, new_adapter
from sayable_training.pipeline.lora_stage import LoraStage
from sayable_training.pipeline.monitor import Monitor, MonitorCallback
from sayable_training.pipeline.packed_loss import packs_loss, use_packed_loss
from sayable_training.pipeline.record import latest_checkpoint
from sayable_training.pipeline.stage import ADAPTER, Job, Notes
from sayable_training.progress import say

WARMUP_SHARE = 0.05
# transformers renamed this argument. vLLM pins a release from before that.
_IS_RENAMED = hasattr(transformers.TrainingArguments, "activation_checkpointing")
_RECOMPUTE = "activation_checkpointing" if _IS_RENAMED else "gradient_checkpointing"


class Session:
    def __init__(self, stage: LoraStage, job: Job) -> None:
        self.stage, self.job = stage, job
        self.tokenizer = load_tokenizer(job.recipe.model)
        transformers.set_seed(job.recipe.seed)
        self.model = self._load_model()
        self.processes: int = PartialState(cpu=self._is_on_cpu).num_processes
        self.examples_a_process = math.ceil(stage.batch_size / self.processes)
        self._longest_prompt = 0
        datasets.disable_progress_bars()

    @property
    def _is_on_cpu(self) -> bool:
        return bool(self.model.device.type == "cpu")

    def _load_model(self) -> Model:
        model, lora = load_model(self.job.recipe.model, self.job.adapter, trainable=True), self.job.recipe.lora
        return model if self.job.adapter else new_adapter(model, lora.rank, lora.alpha, lora.modules)

    def select(self, examples: Sequence[Example]) -> list[Example]:
        """A fair sample of `max_examples`. Long prompts lose their oldest turns, where TRL would cut off the reply."""
        sample, selected = stable_order(examples)[: self.stage.max_examples], []
        for example in sample:
            if fitted := shortened(self.tokenizer, example.prompt, self.stage.max_prompt_tokens):
                prompt, length = fitted
                selected.append(replace(example, prompt=prompt))
                self._longest_prompt = max(self._longest_prompt, length)
        if too_long := len(sample) - len(selected):
            say(f"{self.job.name}: left out {too_long} examples whose last turn doesn't fit max_prompt_tokens")
        return selected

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
        # Packed replies share their prompt except in attention, which is about a third of what a token keeps.
        prompts = (2 + replies) / 3 if packs_loss(self.model) else replies
        tokens = self.examples_a_process * (prompts * self._longest_prompt + replies * reply_tokens)
        needed = tokens * config.num_hidden_layers * 24 * config.hidden_size * self.model.dtype.itemsize
        return bool(needed > 0.7 * free_memory(self.model.device))

    def train(self, trainer: transformers.Trainer, shown: dict[str, str]) -> Notes:
        """Run a TRL trainer, from its last checkpoint if it has one. `shown` labels the logged figures to show."""
        if packs_loss(self.model):
            use_packed_loss(self.model, getattr(trainer, "temperature", 1.0))
        monitor = Monitor(self.job, shown, self.stage.checkpoint_seconds)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.add_callback(MonitorCallback(monitor))
        logging.getLogger("transformers.trainer").setLevel(logging.ERROR)
        checkpoint = latest_checkpoint(self.job.folder)
        with closing(monitor), if_out_of_memory(f"Run again with a lower --set {self.job.name}.batch_size=N."):
            trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
        if PartialState().is_main_process:
            self.model.save_pretrained(self.job.folder / ADAPTER, selected_adapters=["default"])
        return {"examples": trainer.train_dataset.num_rows, "steps": trainer.state.global_step, **monitor.recent}  # type: ignore[union-attr]
