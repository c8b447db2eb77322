"""A reward model's folder: a PEFT adapter, a head, and what it learned from. Reading about one loads no model."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pydantic
from pydantic import PositiveInt

from sayable.errors import SayableError
from sayable_training.adapter_folder import CONFIG, REWARD_MODEL, STAGES, WEIGHTS, check_weights, read_config
from sayable_training.rewards import Attempt

if TYPE_CHECKING:
    from sayable_training.reward_model.scorer import Scorer

ABOUT = REWARD_MODEL
HEAD = "head.safetensors"
FILES = (ABOUT, HEAD, CONFIG, WEIGHTS)


class Shape(pydantic.BaseModel):
    """What it takes to build the model again."""

    model: str
    layers: PositiveInt | None
    max_prompt_tokens: PositiveInt
    max_reply_tokens: PositiveInt


class About(pydantic.BaseModel):
    format: Literal[1] = 1
    shape: Shape
    labelled_by: dict[str, int]  # pairs, by who or what chose their winners
    held_out_pairs: int
    accuracy: float
    accuracy_interval: tuple[float, float]
    shorter_wins: float  # the accuracy of always picking the reply with fewer words
    best_step: int

    @property
    def labellers(self) -> str:
        return " and ".join(self.labelled_by)

    def __str__(self) -> str:
        sources = " and ".join(f"{count} pairs labelled by {name}" for name, count in self.labelled_by.items())
        low, high = self.accuracy_interval
        return (
            f"The reward model comes from {sources}. It agrees with {self.accuracy:.0%} of the {self.held_out_pairs} "
            f'held out (95% interval {low:.0%} to {high:.0%}), and "shorter wins" with {self.shorter_wins:.0%}.'
        )


def find_reward_model(folder: Path) -> Path:
    """The folder itself, or the one reward model in the output of an earlier run."""
    found = (
        [folder] if (folder / ABOUT).is_file() else sorted(path.parent for path in folder.glob(f"{STAGES}/*/{ABOUT}"))
    )
    if not found:
        raise SayableError(f"{folder} holds no reward model. Give the output of a recipe with a reward-model stage.")
    if len(found) > 1:
        raise SayableError(f"{folder} holds several reward models. Name one: {', '.join(map(str, found))}.")
    read_config(found[0])
    for name in (WEIGHTS, HEAD):
        check_weights(found[0] / name)
    return found[0]


def read_about(folder: Path) -> About:
    try:
        return About.model_validate_json((folder / ABOUT).read_text(encoding="utf-8-sig", errors="replace"))
    except pydantic.ValidationError as error:
        raise SayableError(f"{folder / ABOUT} is damaged, or from a later Sayable. Upgrade, or train again.") from error


class LearnedReward:
    """A saved reward model as a reward. Its scores have mean 0 and deviation 1 on the replies that were held out."""

    def __init__(self, folder: Path, cut_off_penalty: float = 1.0) -> None:
        self._folder, self._cut_off_penalty = folder, cut_off_penalty

    @functools.cached_property
    def _scorer(self) -> "Scorer":
        from sayable_training.reward_model.scorer import Scorer

        return Scorer.load(read_about(self._folder).shape, self._folder)

    def __call__(self, attempts: Sequence[Attempt]) -> list[float]:
        scores = self._scorer.read([self._scorer.encode(attempt.prompt, attempt.text) for attempt in attempts])
        # It has only seen whole replies, so it can't know that an unfinished one is bad.
        return [score - self._cut_off_penalty * a.cut_off for score, a in zip(scores, attempts, strict=True)]
