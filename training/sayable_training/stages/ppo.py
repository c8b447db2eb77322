"""Proximal policy optimisation: sample replies, and move each token by what it added to the reward."""

import csv
from pathlib import Path

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from sayable.errors import SayableError
from sayable_training.evaluation.prompts import PLAIN_SYSTEM_PROMPT, with_default_system
from sayable_training.pipeline import processes
from sayable_training.pipeline.lora_stage import LoraStage, RewardWeights, check_rewards
from sayable_training.pipeline.stage import ADAPTER, KEPT, Job, Notes


class Ppo(LoraStage):
    learning_rate: PositiveFloat = 5e-4
    batch_size: PositiveInt = 12  # prompts in one step, over all processes
    reward: RewardWeights = Field(default={"speech": 1.0})
    system_prompt: str = PLAIN_SYSTEM_PROMPT  # for prompts that have none
    generations: PositiveInt = 4  # replies to each prompt
    temperature: PositiveFloat = 0.7
    max_tokens: PositiveInt = 128
    beta: NonNegativeFloat = 0.05  # the weight of the KL penalty against the base model
    gamma: float = Field(default=1.0, gt=0, le=1)
    lam: float = Field(default=1.0, ge=0, le=1)  # lower trusts the value head more, which suits long runs
    clip: PositiveFloat = 0.2
    value_clip: PositiveFloat = 0.2
    value_weight: NonNegativeFloat = 0.1
    minibatches: PositiveInt = 3  # updates that a step's replies are split into
    reuses: PositiveInt = 1  # times that each reply is learned from
    pass_tokens: PositiveInt = 2048  # the most that go through the model at once; it changes only memory and speed

    def check(self, job: Job) -> None:
        check_rewards(self.reward, job)

    def run(self, job: Job) -> Notes:
        from sayable_training.pipeline.session import Session
        from sayable_training.ppo.trainer import Trainer

        session = Session(self, job)
        distinct = {repr(e.prompt): with_default_system(e, self.system_prompt) for e in job.examples}
        examples = session.select(list(distinct.values()))
        if not examples:
            raise SayableError(f"{job.name} has no prompt to train on. Bring more, or raise max_prompt_tokens.")
        trainer = Trainer(self, session, examples)
        recent = trainer.loop.run(trainer.step, ("reward", "kl", "lists", "words", "ease"))
        if processes.is_first():
            session.model.save_pretrained(job.folder / ADAPTER)
            _write_steps(trainer.loop.history, job.folder / KEPT / "steps.csv")
        return {"examples": len(examples), "steps": len(trainer.loop.history), **recent}


def _write_steps(history: list[Notes], path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["step", *history[0]])
        writer.writerows([number, *(f"{v:.4g}" for v in step.values())] for number, step in enumerate(history, 1))


STAGE = Ppo
