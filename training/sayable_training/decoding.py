"""Samples token ids for one batch of prompts, several times faster on a CPU than `generate`.

Prompts are read packed, finished rows leave the batch, and the cache grows in place.
"""

import inspect
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import torch
from torch.nn.functional import pad
from transformers import LlamaModel
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer

from sayable_training.models import Model, mixed_precision
from sayable_training.packing import can_pack, pack, unpack

Tokens = tuple[int, ...]

SPARE_CACHE_TOKENS = 16
# Dropping rows copies the whole cache, so it waits until this share of them has finished.
DROP_SHARE = 1 / 16
# transformers renamed this argument, and warns about the old name. vLLM pins a release from before that.
CACHE_ARGUMENT = "cache" if "cache" in inspect.signature(LlamaModel.forward).parameters else "past_key_values"


@torch.no_grad()
def decode(
    model: Model, prompts: Sequence[Tokens], draws: torch.Tensor, temperature: float, stop_tokens: Collection[int]
) -> Iterator[tuple[int, list[int]]]:
    """Yields each prompt's index and new tokens as it finishes.

    `draws` has a row of uniform random numbers for each prompt, one for each token that it may write.
    """
    draws = draws.to(model.device)
    max_tokens = draws.shape[1]
    logits, mask, cache = _prefill(model, prompts)
    rows = list(range(len(prompts)))
    unfinished: dict[int, list[int]] = {row: [] for row in rows}
    for step in range(max_tokens):
        tokens = _pick(logits, draws[rows, step], temperature)
        for row, token in zip(rows, tokens.tolist(), strict=True):
            if row in unfinished:
                unfinished[row].append(token)
                if token in stop_tokens or step == max_tokens - 1:
                    yield row, unfinished.pop(row)
        if not unfinished:
            return
        if len(unfinished) <= len(rows) * (1 - DROP_SHARE):
            kept = torch.tensor([place for place, row in enumerate(rows) if row in unfinished], device=model.device)
            rows, tokens, mask = list(unfinished), tokens[kept], mask[kept]
            cache.reorder_cache(kept)  # type: ignore[arg-type]
        mask = pad(mask, (0, 1), value=1)
        logits = _next_logits(model, tokens[:, None], mask, cache)


def _pick(logits: torch.Tensor, draws: torch.Tensor, temperature: float) -> torch.Tensor:
    """Inverts the cumulative distribution. `torch.multinomial` would draw a number for every word in the vocabulary."""
    if temperature == 0:
        return logits.argmax(-1)
    cumulative = (logits.float() / temperature).softmax(-1).cumsum_(-1)
    return torch.searchsorted(cumulative, (1 - draws[:, None]) * cumulative[:, -1:])[:, 0]


def _next_logits(model: Model, tokens: torch.Tensor, mask: torch.Tensor, cache: Cache) -> torch.Tensor:
    positions = (mask.cumsum(-1) - 1).clamp_(min=0)[:, -tokens.shape[1] :]
    return _logits(model, cache, input_ids=tokens, attention_mask=mask, position_ids=positions, logits_to_keep=1)[:, 0]


def _logits(model: Model, cache: Cache, **inputs: Any) -> torch.Tensor:
    with mixed_precision(model):
        logits: torch.Tensor = model(**inputs, **{CACHE_ARGUMENT: cache}, use_cache=True).logits
    return logits


def _prefill(model: Model, prompts: Sequence[Tokens]) -> tuple[torch.Tensor, torch.Tensor, Cache]:
    """Reads the prompts. Returns their first logits, their left-padded mask and their cache."""
    cache = DynamicCache(config=model.config)
    if not can_pack(model):
        tokens, mask = _left_padded(prompts, model.device)
        return _next_logits(model, tokens, mask, cache), mask, cache
    distinct = list(dict.fromkeys(prompts))
    packing = pack(distinct, model.device)
    paths = dict(zip(distinct, packing.rows.tolist(), strict=True))
    rows, mask = _left_padded([paths[prompt][: len(prompt)] for prompt in prompts], model.device)
    logits = _logits(model, cache, **packing.inputs(), logits_to_keep=rows[:, -1])[0]
    for number, layer in enumerate(cache.layers):
        cache.layers[number] = _GrowingLayer(layer, rows)
    return logits, mask, cache


def _left_padded(rows: Sequence[Sequence[int]], device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    width = max(map(len, rows))
    padded = torch.tensor([[-1] * (width - len(row)) + list(row) for row in rows], device=device)
    return padded.clamp(min=0), (padded >= 0).long()


class _GrowingLayer(DynamicLayer):
    """One layer's keys and values, with spare room so that a step copies nothing."""

    def __init__(self, packed: Any, rows: torch.Tensor) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._length = rows.shape[1]
        self._keys, self._values = unpack(packed.keys, rows).contiguous(), unpack(packed.values, rows).contiguous()
        self.is_initialized = True

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if missing := self._next_width() - self._keys.shape[2]:
            self._keys, self._values = pad(self._keys, (0, 0, 0, missing)), pad(self._values, (0, 0, 0, missing))
        self._keys[:, :, self._length] = key_states[:, :, 0]
        self._values[:, :, self._length] = value_states[:, :, 0]
        self._length += 1
        # The spare room is masked out. Slicing it off would make the matrix products copy their inputs.
        return self._keys, self._values

    def _next_width(self) -> int:
        width = self._keys.shape[2]
        return width if self._length < width else width + SPARE_CACHE_TOKENS

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        return self._next_width(), 0

    def get_seq_length(self) -> int:
        return self._length

    def reorder_cache(self, beam_idx: torch.Tensor) -> None:
        self._keys, self._values = self._keys.index_select(0, beam_idx), self._values.index_select(0, beam_idx)
