"""Fits a reward model to preference pairs, and stops when held-out pairs gain no more."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

import torch
import transformers
from torch import Tensor

import sayable
from sayable_training.data import Example, Split
from sayable_training.evaluation.intervals import estimate
from sayable_training.passes import passes
from sayable_training.pipeline.loop import Loop
from sayable_training.pipeline.stage import Job, Notes
from sayable_training.reward_model.saved import About, Shape
from sayable_training.reward_model.scorer import Scorer, Turn

if TYPE_CHECKING:
    from sayable_training.stages.reward_model import RewardModel

UNNAMED_LABELLER = "an unnamed judge"


def ranking_loss(chosen: Tensor, rejected: Tensor, margins: Tensor) -> Tensor:
    """For each pair. A clearer preference asks for a wider gap."""
    return -torch.nn.functional.logsigmoid(chosen - rejected - margins)


def credit(lead: float) -> float:
    """How right a judge is that puts the chosen reply this far ahead. A tie is as good as a coin."""
    return 0.5 if lead == 0 else float(lead > 0)


def shorter_wins(pairs: Sequence[Example]) -> float:
    """A reward model that does no better than this may have learned nothing but length."""
    return fmean(credit(sayable.score(p.rejected or "").words - sayable.score(p.chosen or "").words) for p in pairs)


class Trainer:
    def __init__(self, stage: "RewardModel", job: Job, pairs: Split) -> None:
        self._stage, self._pairs = stage, pairs
        self._shape = Shape(
            model=stage.model or job.recipe.model,
            layers=stage.layers,
            max_prompt_tokens=stage.max_prompt_tokens,
            max_reply_tokens=stage.max_reply_tokens,
        )
        transformers.set_seed(job.recipe.seed)
        self.scorer = Scorer.new(self._shape, job.recipe.lora.rank, job.recipe.lora.alpha)
        self.loop = Loop(stage, job, self.scorer, len(pairs.train))

    def train(self) -> About:
        """Leaves the scorer as it was at its best."""
        self.loop.run(self._step, ("loss",), lambda: self.loop.memory.get("misses", 0) >= self._stage.patience)
        best = self.loop.memory["best"]
        self.loop.restore(best["weights"])
        self.scorer.standardise([score for scores in best["scores"] for score in scores[:2]])
        accuracy = estimate([credit(chosen - rejected) for chosen, rejected, _ in best["scores"]], is_rate=True)
        return About.model_validate(
            {
                "shape": self._shape,
                "labelled_by": Counter(p.labelled_by or UNNAMED_LABELLER for part in self._pairs for p in part),
                "held_out_pairs": len(self._pairs.held_out),
                "accuracy": accuracy and accuracy.value,
                "accuracy_interval": accuracy and (accuracy.low, accuracy.high),
                "shorter_wins": shorter_wins(self._pairs.held_out),
                "best_step": best["step"],
            }
        )

    def _step(self, batch: list[int]) -> Notes:
        pairs = [self._pairs.train[index] for index in self.loop.share(batch)]
        sides = [self._sides(pair) for pair in pairs]
        total = 0.0
        for taken in passes(range(len(pairs)), [a.tokens + b.tokens for a, b in sides], self._stage.pass_tokens):
            scores = self.scorer([turn for index in taken for turn in sides[index]])
            margins = scores.new_tensor([pairs[index].margin for index in taken])
            loss = ranking_loss(scores[::2], scores[1::2], margins).sum()
            (loss / len(batch)).backward()
            total += loss.item()
        figures = self.loop.mean({"loss": total / len(pairs)}) | {"grad_norm": self.loop.update()}
        step = len(self.loop.history) + 1
        if step % math.ceil(self.loop.steps_an_epoch / self._stage.checks_an_epoch) == 0 or step == self.loop.steps:
            self._check(step)
        return figures

    def _check(self, step: int) -> None:
        pairs, memory = self.loop.share(self._pairs.held_out), self.loop.memory
        own = self.scorer.read([turn for pair in pairs for turn in self._sides(pair)])
        scores = self.loop.gather(list(zip(own[::2], own[1::2], (pair.margin for pair in pairs), strict=True)))
        loss = float(ranking_loss(*torch.tensor(scores).T).mean())
        if "best" not in memory or loss < memory["best"]["loss"]:
            memory.update(
                best={"loss": loss, "step": step, "scores": scores, "weights": self.loop.snapshot()}, misses=0
            )
        else:
            memory["misses"] += 1

    def _sides(self, pair: Example) -> tuple[Turn, Turn]:
        return self.scorer.encode(pair.prompt, pair.chosen or ""), self.scorer.encode(pair.prompt, pair.rejected or "")
