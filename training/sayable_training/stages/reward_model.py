"""Learns a reward from preference pairs. Later stages use it under this stage's name."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from sayable.errors import SayableError
from sayable_training.adapter_folder import LABELS, content_hashes
from sayable_training.data import Split, split, stable_order
from sayable_training.model_names import model_identity
from sayable_training.pipeline import processes
from sayable_training.pipeline.lora_stage import LoraStage
from sayable_training.pipeline.stage import KEPT, Folder, Job, ModelName, Notes
from sayable_training.progress import say
from sayable_training.reward_model.saved import ABOUT, FILES, LearnedReward, find_reward_model, read_about


class RewardModel(LoraStage):
    reuse: Folder | None = None  # an earlier run's output; its reward model is taken, and nothing is trained
    model: ModelName | None = None  # when not set, the recipe's own
    layers: PositiveInt | None = None  # use only this many of the model's first layers
    learning_rate: PositiveFloat = 5e-4
    epochs: PositiveFloat = 3
    held_out: float = Field(default=0.1, gt=0, lt=1)
    checks_an_epoch: PositiveInt = 4
    patience: PositiveInt = 3  # checks in a row with no better held-out loss, after which it stops
    max_reply_tokens: PositiveInt = 1024
    pass_tokens: PositiveInt = 2048  # the most that go through the model at once; it changes only memory and speed
    cut_off_penalty: NonNegativeFloat = 1.0

    makes_adapter: ClassVar[bool] = False
    makes_reward: ClassVar[bool] = True

    def check(self, job: Job) -> None:
        if self.reuse:
            read_about(find_reward_model(self.reuse))
            return
        if job.has_final_examples:
            self.split(job)
        if self.model:
            model_identity(self.model)

    def fingerprint(self) -> object:
        return super().fingerprint(), content_hashes(find_reward_model(self.reuse), FILES) if self.reuse else []

    def run(self, job: Job) -> Notes:
        folder = job.folder / KEPT
        if not self.reuse:
            self._train(job, folder)
        if not processes.is_first():
            return {}
        if self.reuse:
            folder.mkdir(parents=True, exist_ok=True)
            for name in FILES:
                shutil.copyfile(find_reward_model(self.reuse) / name, folder / name)
        about = read_about(folder)
        say(f"{job.name}: {about}")
        if about.accuracy <= about.shorter_wins:
            say(f"{job.name}: it may have learned only length. Bring more pairs, or mix it with the speech reward.")
        (job.folder / LABELS).write_text(str(about), encoding="utf-8")
        use = f"It can't be served. To train against it, give a recipe `--set {job.name}.reuse=DIR`."
        card = f"# A reward model on `{about.shape.model}`\n\n{about}\n\n{use}\n"
        (folder / "README.md").write_text(card, encoding="utf-8")
        return {
            f"held-out accuracy on labels by {about.labellers}": about.accuracy,
            "shorter wins": about.shorter_wins,
            "best step": about.best_step,
        }

    def hand_over(self, job: Job) -> Job:
        reward = LearnedReward(job.folder / KEPT, self.cut_off_penalty)
        return replace(job, rewards={**job.rewards, job.name: reward})

    def _train(self, job: Job, folder: Path) -> None:
        pairs = self.split(job)
        from sayable_training.reward_model.trainer import Trainer

        trainer = Trainer(self, job, pairs)
        about = trainer.train()
        if (steps := len(trainer.loop.history)) < trainer.loop.steps:
            say(f"{job.name}: stopped early after step {steps}, and kept the weights of step {about.best_step}")
        if processes.is_first():
            trainer.scorer.save(folder)
            (folder / ABOUT).write_text(about.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def split(self, job: Job) -> Split:
        pairs = stable_order(example for example in job.examples if example.rejected)[: self.max_examples]
        if len({pair.conversation for pair in pairs}) > 1:
            # As a count: the conversations that a share would pick are the ones that the recipe has already set aside.
            parts = split(pairs, max(1, round(self.held_out * len(pairs))))
            if parts.train:
                return parts
        raise SayableError(
            f"{job.name} needs rows with chosen and rejected, on two prompts or more. "
            "Add a study's export to `data`, or put a `sample` stage before it."
        )


STAGE = RewardModel
