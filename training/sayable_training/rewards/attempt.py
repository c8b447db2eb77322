"""What a reward is given."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import sayable
from sayable_training.data import Message


@dataclass(frozen=True)
class Attempt:
    """One reply, with what is known about the turn that it answers."""

    text: str
    prompt: Sequence[Message] = field(default_factory=list)
    reference: str | None = None
    cut_off: bool = False

    @functools.cached_property
    def score(self) -> sayable.Score:
        return sayable.score(self.text)

    @functools.cached_property
    def reference_score(self) -> sayable.Score | None:
        return sayable.score(self.reference) if self.reference else None

    @property
    def question(self) -> str:
        return self.prompt[-1]["content"] if self.prompt else ""


Reward = Callable[[Sequence[Attempt]], list[float]]


def similarities_to(attempts: Sequence[Attempt], targets: Sequence[str | None]) -> list[float]:
    """Each reply's MiniLM cosine to its target, or 0 where it has none."""
    from sayable_training.similarity import similarities  # loads torch, which the other terms don't need

    pairs = [(attempt.text, target) for attempt, target in zip(attempts, targets, strict=True) if target]
    cosines = iter(similarities([text for text, _ in pairs], [target for _, target in pairs]))
    return [next(cosines) if target else 0.0 for target in targets]
