"""The weighted sum of rewards that GRPO and PPO train on."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from statistics import fmean

from sayable.errors import SayableError
from sayable_training.pipeline.lora_stage import find_reward
from sayable_training.pipeline.stage import Job, Notes
from sayable_training.rewards import Attempt


class MixedReward:
    def __init__(self, weights: Mapping[str, float], job: Job) -> None:
        self._parts = [(name, find_reward(name, job), weight) for name, weight in weights.items()]

    def __call__(self, attempts: Sequence[Attempt]) -> tuple[list[float], Notes]:
        """Each attempt's reward, and the batch's means: of each part, and of what shows whether replies improve."""
        figures = {
            "lists": fmean(attempt.score.has_list for attempt in attempts),
            "words": fmean(attempt.score.words for attempt in attempts),
            "ease": fmean(attempt.score.reading_ease or 0 for attempt in attempts),
            "cut_off": fmean(attempt.cut_off for attempt in attempts),
        }
        totals = [0.0] * len(attempts)
        for name, reward, weight in self._parts:
            values = _numbers(name, reward(attempts), len(attempts))
            totals = [total + weight * value for total, value in zip(totals, values, strict=True)]
            figures[f"reward/{name}"] = fmean(values)
        return totals, figures


def _numbers(name: str, values: Sequence[float], count: int) -> list[float]:
    """A user's reward can return anything, and TRL would silently take NaN for a reply with no reward."""
    with suppress(TypeError, ValueError):
        numbers = [float(value) for value in values]
        if len(numbers) == count and all(map(math.isfinite, numbers)):
            return numbers
    raise SayableError(f"the reward {name} must return a list with one finite number for each attempt.")
