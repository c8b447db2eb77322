"""The weighted sum of rewards that GRPO and PPO train on."""

from collections.abc import Mapping, Sequence
from statistics import fmean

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
            values = reward(attempts)
            totals = [total + weight * value for total, value in zip(totals, values, strict=True)]
            figures[f"reward/{name}"] = fmean(values)
        return totals, figures
