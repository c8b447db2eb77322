"""The formulas of PPO (Schulman et al., 2017) and of generalised advantage estimation (Schulman et al., 2016).

A batch has one row a reply and one column a token, padded on the right. `mask` is true at the real tokens.
"""

import torch
from torch import Tensor


def token_rewards(scores: Tensor, log_ratios: Tensor, mask: Tensor, beta: float) -> Tensor:
    """Each token pays for how much likelier it is than under the base, and a reply's last token earns its score."""
    rewards = torch.where(mask, -beta * log_ratios, 0.0)
    return rewards.scatter_add(1, mask.sum(1, keepdim=True) - 1, scores[:, None])


def gae(rewards: Tensor, values: Tensor, mask: Tensor, gamma: float, lam: float) -> tuple[Tensor, Tensor]:
    """Each token's advantage, and the return that the value head should have foreseen. Nothing follows a reply."""
    rewards, values = torch.where(mask, rewards, 0.0), torch.where(mask, values, 0.0)
    next_values = torch.nn.functional.pad(values[:, 1:], (0, 1))
    advantages = rewards + gamma * next_values - values
    for position in reversed(range(mask.shape[1] - 1)):
        advantages[:, position] += gamma * lam * advantages[:, position + 1]
    return advantages, advantages + values


def against_siblings(scores: Tensor, generations: int) -> Tensor:
    """Each score less the mean of the other replies to its prompt, which lie next to it.

    How well a prompt can be answered is most of a score's spread, and a value head needs far more data to learn it.
    A reply is left out of its own baseline, so the gradient stays unbiased.
    """
    if generations == 1:
        return scores
    groups = scores.view(-1, generations)
    return (groups - (groups.sum(1, keepdim=True) - groups) / (generations - 1)).flatten()


def whiten(advantages: Tensor, population: Tensor) -> Tensor:
    """Rescale so that `population`, the real tokens' advantages on all processes, has mean 0 and variance 1."""
    return (advantages - population.mean()) / (population.std(correction=0) + 1e-6)


def policy_loss(log_probs: Tensor, old_log_probs: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """For each token. Once its probability has moved the right way by the share `clip`, it earns no more."""
    ratios = (log_probs - old_log_probs).exp()
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)


def value_loss(values: Tensor, old_values: Tensor, returns: Tensor, clip: float) -> Tensor:
    """For each token. Once its value has moved by `clip` towards the return, it earns no more."""
    clipped = old_values + (values - old_values).clamp(-clip, clip)
    return 0.5 * torch.maximum((values - returns) ** 2, (clipped - returns) ** 2)
