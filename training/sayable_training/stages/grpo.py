"""Group relative policy optimisation: sample several replies to each prompt, and move towards the better ones."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from sayable_training.data import Message
from sayable_training.pipeline.lora_stage import LoraStage, RewardWeights, check_rewards
from sayable_training.pipeline.mixed_reward import MixedReward
from sayable_training.pipeline.stage import Job, Notes
from sayable_training.rewards import Attempt

if TYPE_CHECKING:
    from sayable_training.pipeline.session import Session


class Grpo(LoraStage):
    learning_rate: PositiveFloat = 2e-4
    reward: RewardWeights = Field(default={"speech": 1.0})
    generations: int = Field(default=4, ge=2)
    temperature: PositiveFloat = 0.7
    max_tokens: PositiveInt = 128
    beta: NonNegativeFloat = 0.0  # the weight of the KL penalty against the model that this stage starts from
    loss: Literal["dapo", "grpo", "dr_grpo"] = "dapo"

    def check(self, job: Job) -> None:
        check_rewards(self.reward, job)

    def run(self, job: Job) -> Notes:
        from trl import GRPOConfig, GRPOTrainer

        from sayable_training.pipeline.session import Session

        session = Session(self, job)
        # What the agent really said holds the facts, so it comes before what a teacher made of it.
        rows = [{"prompt": e.prompt, "reference": e.completion or e.chosen or ""} for e in session.select(job.examples)]
        prompts_a_step = session.examples_a_process * session.processes
        if 0 < len(rows) < prompts_a_step:  # TRL drops a batch that isn't full
            rows = (rows * prompts_a_step)[:prompts_a_step]
        arguments = session.arguments(replies=self.generations, reply_tokens=self.max_tokens)
        arguments["per_device_train_batch_size"] *= self.generations
        config = GRPOConfig(
            **arguments,
            num_generations=self.generations,
            temperature=self.temperature,
            max_completion_length=self.max_tokens,
            beta=self.beta,
            loss_type=self.loss,
        )
        trainer = GRPOTrainer(
            session.model,
            reward_funcs=[self._reward_function(job)],
            args=config,
            train_dataset=session.dataset(rows),
            processing_class=session.tokenizer,
            rollout_func=functools.partial(self._sample, session),
        )
        shown = {name: name for name in ("reward", "lists", "words", "ease", "entropy")}
        return session.train(trainer, shown | ({"kl": "kl"} if self.beta else {}))

    def _sample(self, session: "Session", prompts: list[list[Message]], trainer: Any) -> dict[str, Any]:
        from sayable_training.generation import LocalModel, encode

        seed = hash((trainer.args.seed, trainer.state.global_step, trainer.args.process_index))
        replies = LocalModel(session.model, session.tokenizer).generate(
            prompts, temperature=self.temperature, max_tokens=self.max_tokens, seed=seed
        )
        return {
            "prompt_ids": [list(encode(session.tokenizer, prompt)) for prompt in prompts],
            "completion_ids": [reply.tokens for reply in replies],
            "logprobs": None,
            "text": [reply.text for reply in replies],
            "cut_off": [reply.cut_off for reply in replies],
        }

    def _reward_function(self, job: Job) -> Callable[..., list[float | None]]:
        reward = MixedReward(self.reward, job)

        def weighted(log_metric: Callable[[str, float], None], **columns: Any) -> list[float | None]:
            rows = zip(*(columns[key] for key in ("text", "prompts", "reference", "cut_off")), strict=True)
            attempts = [Attempt(text, prompt, reference or None, cut_off) for text, prompt, reference, cut_off in rows]
            totals, figures = reward(attempts)
            for label, value in figures.items():
                log_metric(label, value)
            return list(totals)

        return weighted


STAGE = Grpo
