"""A PPO step: sample replies, score them, work out each token's advantage, and learn from them in minibatches."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from sayable_training.data import Example
from sayable_training.decoding import Tokens
from sayable_training.generation import LocalModel, encode
from sayable_training.passes import passes
from sayable_training.pipeline.loop import Loop
from sayable_training.pipeline.mixed_reward import MixedReward
from sayable_training.pipeline.session import Session
from sayable_training.pipeline.stage import Notes
from sayable_training.ppo import maths
from sayable_training.ppo.policy import Policy
from sayable_training.rewards import Attempt

if TYPE_CHECKING:
    from sayable_training.stages.ppo import Ppo


@dataclass(frozen=True)
class Rollout:
    """This process's replies, as the policy saw them when it wrote them. Tensors are laid out as in `maths`."""

    rows: list[Tokens]  # prompt and reply
    lengths: list[int]  # of the replies
    mask: Tensor
    log_probs: Tensor
    values: Tensor
    advantages: Tensor
    returns: Tensor


class Trainer:
    def __init__(self, stage: "Ppo", session: Session, examples: Sequence[Example]) -> None:
        self._stage, self._examples, self._tokenizer = stage, examples, session.tokenizer
        self._policy = Policy(session.model, stage.temperature)
        self._sampler = LocalModel(session.model, session.tokenizer)
        self._reward = MixedReward(stage.reward, session.job)
        self.loop = Loop(stage, session.job, self._policy, len(examples))

    def step(self, batch: list[int]) -> Notes:
        stage, chance = self._stage, self.loop.chance()
        # Each reply's prompt, as its place in the batch.
        places = [place for place in self.loop.share(range(len(batch))) for _ in range(stage.generations)]
        rollout, figures = self._roll_out([self._examples[batch[place]] for place in places], chance.getrandbits(32))
        updates = []
        minibatches = min(stage.minibatches, len(batch))
        for _ in range(stage.reuses):
            order = chance.sample(range(len(batch)), len(batch))
            for prompts in (set(order[start::minibatches]) for start in range(minibatches)):
                updates.append(self._learn(rollout, [reply for reply, place in enumerate(places) if place in prompts]))
        return self.loop.mean(figures) | {label: fmean(update[label] for update in updates) for label in updates[0]}

    @torch.no_grad()
    def _roll_out(self, examples: list[Example], seed: int) -> tuple[Rollout, Notes]:
        stage = self._stage
        replies = self._sampler.generate(
            [e.prompt for e in examples], temperature=stage.temperature, max_tokens=stage.max_tokens, seed=seed
        )
        turns = list(zip(examples, replies, strict=True))
        scores, figures = self._reward(
            [Attempt(r.text, e.prompt, e.completion or e.chosen, r.cut_off) for e, r in turns]
        )

        rows = [(*encode(self._tokenizer, example.prompt), *reply.tokens) for example, reply in turns]
        lengths = [len(reply.tokens) for reply in replies]
        log_probs, values = self._read(rows, lengths)
        with self._policy.model.disable_adapter():
            base_log_probs, _ = self._read(rows, lengths)
        mask = pad_sequence([log_probs.new_ones(length) for length in lengths], batch_first=True).bool()

        relative_scores = maths.against_siblings(log_probs.new_tensor(scores), stage.generations)
        rewards = maths.token_rewards(relative_scores, log_probs - base_log_probs, mask, stage.beta)
        advantages, returns = maths.gae(rewards, values, mask, stage.gamma, stage.lam)
        advantages = maths.whiten(advantages, advantages.new_tensor(self.loop.gather(advantages[mask].tolist())))
        kl = float((log_probs - base_log_probs)[mask].sum()) / len(rows)
        rollout = Rollout(rows, lengths, mask, log_probs, values, advantages, returns)
        return rollout, {"reward": fmean(scores), "kl": kl, **figures}

    def _read(self, rows: list[Tokens], lengths: list[int]) -> tuple[Tensor, Tensor]:
        """The log-probabilities and values of all replies, padded."""
        parts = [
            self._policy([rows[index] for index in taken], [lengths[index] for index in taken])
            for taken in passes(range(len(rows)), rows, self._stage.pass_tokens)
        ]
        log_probs, values = (torch.cat(flat).split(lengths) for flat in zip(*parts, strict=True))
        return pad_sequence(log_probs, batch_first=True), pad_sequence(values, batch_first=True)

    def _learn(self, rollout: Rollout, replies: list[int]) -> Notes:
        """One update, in which every token of the minibatch counts the same, whichever process or pass it is in."""
        stage = self._stage
        tokens = sum(self.loop.gather([rollout.lengths[reply] for reply in replies]))
        sums = dict.fromkeys(("loss", "value_loss", "clipped"), 0.0)
        for taken in passes(replies, rollout.rows, stage.pass_tokens):
            log_probs, values = self._policy([rollout.rows[i] for i in taken], [rollout.lengths[i] for i in taken])
            old_log_probs, old_values, advantages, returns = (
                padded[taken][rollout.mask[taken]]
                for padded in (rollout.log_probs, rollout.values, rollout.advantages, rollout.returns)
            )
            policy_loss = maths.policy_loss(log_probs, old_log_probs, advantages, stage.clip).sum() / tokens
            value_loss = maths.value_loss(values, old_values, returns, stage.value_clip).sum() / tokens
            loss = policy_loss + stage.value_weight * value_loss
            loss.backward()
            sums["loss"] += loss.item()
            sums["value_loss"] += value_loss.item()
            sums["clipped"] += int(((log_probs - old_log_probs).expm1().abs() > stage.clip).sum()) / tokens
        everyone = self.loop.gather([sums])
        return {label: sum(each[label] for each in everyone) for label in sums} | {"grad_norm": self.loop.update()}
