"""Batches of token rows for the trainers that call a model themselves."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch

from sayable_training.decoding import Tokens
from sayable_training.models import Model
from sayable_training.packing import can_pack, pack


def passes(indexes: Iterable[int], rows: Sequence[Tokens], most_tokens: int) -> Iterator[list[int]]:
    """The indexes in order, as many at a time as one pass through the model may hold."""
    taken: list[int] = []
    width = 0
    for index in indexes:
        if taken and (len(taken) + 1) * max(width, len(rows[index])) > most_tokens:
            yield taken
            taken, width = [], 0
        taken.append(index)
        width = max(width, len(rows[index]))
    if taken:
        yield taken


def lay_out(model: Model, rows: Sequence[Tokens], counts: Sequence[int]) -> tuple[dict[str, Any], torch.Tensor]:
    """The model's inputs, and where each row's last `count` tokens lie in its flattened output, row after row."""
    if can_pack(model):
        packing = pack(rows, model.device)
        inputs, places = packing.inputs(), packing.rows
    else:
        # The padding is on the right, where no real token looks.
        width = max(map(len, rows))
        tokens = torch.tensor([[*row, *[0] * (width - len(row))] for row in rows], device=model.device)
        inputs = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
        places = torch.arange(tokens.numel(), device=model.device).view_as(tokens)
    ends = [places[i, len(row) - count : len(row)] for i, (row, count) in enumerate(zip(rows, counts, strict=True))]
    return {**inputs, "use_cache": False}, torch.cat(ends)


def head_input(states: torch.Tensor) -> torch.Tensor:
    """Hidden states at one scale whatever the model, so that one learning rate suits a new head on any of them."""
    return torch.nn.functional.layer_norm(states.float(), states.shape[-1:])


def new_head(model: Model) -> torch.nn.Linear:
    """A scalar output that starts at zero, so that it sends no noise into the model before it has learned anything."""
    head = torch.nn.Linear(model.config.get_text_config().hidden_size, 1, device=model.device)
    torch.nn.init.zeros_(head.weight)
    torch.nn.init.zeros_(head.bias)
    return head
