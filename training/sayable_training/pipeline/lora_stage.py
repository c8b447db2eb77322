"""The settings that every stage which trains the adapter shares."""

import importlib
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from sayable.errors import SayableError
from sayable_training.pipeline.stage import Job, Stage
from sayable_training.rewards import REWARDS, Reward

# One reward's name, or several with their weights.
RewardWeights = Annotated[
    dict[str, float],
    Field(min_length=1),
    BeforeValidator(lambda value: {value: 1.0} if isinstance(value, str) else value),
]


class LoraStage(Stage):
    learning_rate: PositiveFloat
    schedule: Literal["linear", "cosine", "constant"] = "linear"
    batch_size: PositiveInt = 8  # examples in one update, over all processes
    epochs: PositiveFloat = 1
    max_steps: PositiveInt | None = None  # when set, it decides instead of `epochs`
    max_examples: PositiveInt | None = None
    max_prompt_tokens: PositiveInt = 2048
    checkpoint_seconds: NonNegativeFloat = 60

    makes_adapter: ClassVar[bool] = True
    runs_on_every_process: ClassVar[bool] = True


def check_rewards(weights: Mapping[str, float], job: Job) -> None:
    for name in weights.keys() - {name for name, stage in job.earlier_stages.items() if stage.makes_reward}:
        find_reward(name, job)


def find_reward(name: str, job: Job) -> Reward:
    """A bundled reward, one that an earlier stage handed over, or the user's own as `module:function`."""
    if name in job.rewards:
        return job.rewards[name]
    module, _, function = name.partition(":")
    remedy = f"Use {', '.join(REWARDS)}, an earlier reward-model stage, or module:function from PYTHONPATH."
    if not (function and module[:1].isidentifier()):
        raise SayableError(f"{name} is not a reward. {remedy}")
    try:
        reward: Reward = getattr(importlib.import_module(module), function)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise SayableError(f"{name} is not a reward ({error}). {remedy}") from error
    return reward
