"""Runs a batch as one row of its distinct tokens, so that padding and shared openings cost nothing.

Replies to one prompt share that prompt, and prompts share their system message. In a causal model equal openings have
equal states, so each is computed once. Only attention needs the rows, and gets them back through an index.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.cache_utils import DynamicCache, DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

ATTENTION = "sayable_packed"
# Families in which tokens meet only through causal attention, and whose layers pass extra arguments on to it.
FAMILIES = {"granite", "llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3"}
# Up to this length, two matrix products beat torch's fused CPU kernel by far, and their scores take little memory.
MAX_PLAIN_ATTENTION = 384


@dataclass(frozen=True)
class Packing:
    tokens: torch.Tensor
    rows: torch.Tensor  # the batch, padded on the right, as indexes into `tokens`
    origins: torch.Tensor  # for each token, its first place in the flattened `rows`

    def inputs(self) -> dict[str, Any]:
        return {
            "input_ids": self.tokens[None],
            "position_ids": self.origins[None] % self.rows.shape[1],
            # Without a mask, transformers would build one of its own from the positions.
            "attention_mask": torch.ones_like(self.tokens[None]),
            "packing": self,
        }


def pack(rows: Sequence[Sequence[int]], device: torch.device) -> Packing:
    width = max(map(len, rows))
    shared: dict[tuple[int, int], int] = {}
    tokens: list[int] = []
    origins: list[int] = []
    indexes = []
    for number, row in enumerate(rows):
        path = [-1]
        for position, token in enumerate(row):
            index = shared.setdefault((path[-1], token), len(tokens))
            if index == len(tokens):
                tokens.append(token)
                origins.append(number * width + position)
            path.append(index)
        indexes.append(path[1:] + [0] * (width - len(row)))
    return Packing(*(torch.tensor(values, device=device) for values in (tokens, indexes, origins)))


def enable_packing(model: PreTrainedModel) -> None:
    """Switch to an attention that understands packed rows, if the model can take it. Others run padded."""
    config = model.config
    has_full_attention = all(type(layer) is DynamicLayer for layer in DynamicCache(config=config).layers)
    if config.model_type in FAMILIES and has_full_attention:
        model.set_attn_implementation(ATTENTION)


def can_pack(model: PreTrainedModel) -> bool:
    return bool(model.config._attn_implementation == ATTENTION)


def _attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    packing: Packing | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    if packing is not None:
        query, key, value = (unpack(states, packing.rows) for states in (query, key, value))
        attention_mask = None
    if query.is_cpu and query.shape[2] <= MAX_PLAIN_ATTENTION:
        output = _plain_attention(query * options["scaling"], key, value, attention_mask)
    else:
        output, _ = sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    return (output if packing is None else output.flatten(0, 1).index_select(0, packing.origins)[None]), None


def _plain_attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, visible: torch.Tensor | None
) -> torch.Tensor:
    rows, heads, length, width = query.shape
    shared_heads, key_length = key.shape[1:3]
    if visible is None:
        visible = torch.ones(length, key_length, dtype=torch.bool).tril(key_length - length)
    scores = query.reshape(rows, shared_heads, -1, width) @ key.transpose(2, 3)
    bias = torch.zeros_like(visible, dtype=scores.dtype).masked_fill_(~visible, torch.finfo(scores.dtype).min / 2)
    weights = (scores.view(rows, heads, length, key_length) + bias).softmax(-1)
    return (weights.view_as(scores) @ value).view(rows, heads, length, -1).transpose(1, 2)


def unpack(states: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """From (1, heads, tokens, width) to (rows, heads, positions, width)."""
    unpacked: torch.Tensor = (
        states[0].transpose(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape).transpose(1, 2)
    )
    return unpacked


AttentionInterface.register(ATTENTION, _attention)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)
