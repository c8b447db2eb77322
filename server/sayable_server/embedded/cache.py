"""Attention keys and values, kept after a reply so that the conversation's next turn starts from them."""

from collections.abc import Iterable

import torch

_HEADROOM = 256


class Memory:
    """What each layer has computed for a run of tokens, under one adapter."""

    def __init__(self, owner: tuple[str, str | None]) -> None:
        self.owner = owner  # The model's name and the request's cache salt: only the same pair may share it.
        self.tokens: list[int] = []
        self._layers: dict[int, torch.Tensor] = {}  # Each is [keys and values, heads, room for tokens, size].

    @property
    def size(self) -> int:
        return sum(layer.nbytes for layer in self._layers.values())

    def extend(self, layer: int, new: torch.Tensor) -> torch.Tensor:
        """Add the keys and values of the tokens that follow `tokens`, and return those of all."""
        start = len(self.tokens)
        end = start + new.shape[2]
        held = self._layers.get(layer)
        if held is None or held.shape[2] < end:
            larger = new.new_empty(2, new.shape[1], end + _HEADROOM, new.shape[3])
            if held is not None:
                larger[:, :, :start] = held[:, :, :start]
            held = self._layers[layer] = larger
        held[:, :, start:end] = new
        return held[:, :, :end]

    def start_from(self, other: "Memory", length: int) -> None:
        for layer, held in other._layers.items():
            self.extend(layer, held[:, :, :length])
        self.tokens = other.tokens[:length]


class PrefixCache:
    def __init__(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._kept: list[Memory] = []  # The oldest comes first.

    def fill(self, memory: Memory, prompt: list[int], running: Iterable[Memory]) -> None:
        """Copy in the longest known start of the prompt. Its last token is left, since it yields the first logits."""
        candidates = (other for other in (*self._kept, *running) if other.owner == memory.owner)
        matches = ((_shared(other.tokens, prompt[:-1]), other) for other in candidates)
        length, best = max(matches, key=lambda match: match[0], default=(0, memory))
        if length:
            memory.start_from(best, length)

    def keep(self, memory: Memory) -> None:
        self._kept = [
            other
            for other in self._kept
            if other.owner != memory.owner or memory.tokens[: len(other.tokens)] != other.tokens
        ]
        self._kept.append(memory)
        size = sum(other.size for other in self._kept)
        while size > self._limit_bytes:
            size -= self._kept.pop(0).size


def _shared(first: list[int], second: list[int]) -> int:
    differences = (place for place, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
