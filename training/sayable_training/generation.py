"""Replies from a local model to many chat prompts at once."""

import math
import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import jinja2
import torch

from sayable.errors import SayableError
from sayable_training.data import Message
from sayable_training.decoding import Tokens, decode
from sayable_training.device import free_memory
from sayable_training.models import Model, Tokenizer, load_model, load_tokenizer
from sayable_training.progress import Progress

Messages = Sequence[Mapping[str, Any]]

MAX_BATCH_ROWS = 384
CPU_CACHE_BYTES = 4 * 2**30


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool
    tokens: list[int]


class LocalModel:
    """Samples from the whole distribution, as vLLM does by default. Temperature 0 is greedy.

    A reply's random numbers come from the seed and its prompt, so a resumed job draws the same ones. A prompt that is
    given several times gets a different reply each time, and is read only once.
    """

    def __init__(self, model: Model, tokenizer: Tokenizer) -> None:
        self.model, self.tokenizer = model, tokenizer
        configured = model.generation_config.eos_token_id
        self._stop_tokens = {tokenizer.eos_token_id, *(configured if isinstance(configured, list) else [configured])}

    @classmethod
    def load(cls, name: str, adapter: Path | None = None) -> Self:
        tokenizer = load_tokenizer(name)
        return cls(load_model(name, adapter), tokenizer)

    def generate(
        self,
        prompts: Sequence[Messages],
        *,
        temperature: float = 0.7,
        max_tokens: int = 256,
        seed: int = 0,
        label: str | None = None,
    ) -> list[Reply]:
        """One reply for each prompt, in order. A label turns progress on."""
        replies = dict(self.stream(prompts, temperature=temperature, max_tokens=max_tokens, seed=seed, label=label))
        return [replies[index] for index in range(len(prompts))]

    def stream(
        self,
        prompts: Sequence[Messages],
        *,
        temperature: float = 0.7,
        max_tokens: int = 256,
        seed: int = 0,
        label: str | None = None,
    ) -> Iterator[tuple[int, Reply]]:
        """Each prompt's index and reply, as soon as it is finished."""
        encoded = [encode(self.tokenizer, prompt) for prompt in prompts]
        if (longest := max(map(len, encoded), default=0)) > self.room(max_tokens):
            raise SayableError(f"a prompt of {longest} tokens leaves the model no room for a reply of {max_tokens}.")
        seeds = _seeds(encoded, seed)
        was_training = self.model.training
        self.model.eval()
        try:
            with Progress(label, len(prompts)) as progress:
                for batch in self._batches(encoded, max_tokens):
                    draws = torch.stack([_draws(seeds[index], max_tokens) for index in batch])
                    batch_prompts = [encoded[index] for index in batch]
                    for row, tokens in decode(self.model, batch_prompts, draws, temperature, self._stop_tokens):
                        progress.advance()
                        text = self.tokenizer.decode(tokens, skip_special_tokens=True)
                        yield batch[row], Reply(text, tokens[-1] not in self._stop_tokens, tokens)
        finally:
            self.model.train(was_training)

    def room(self, max_tokens: int) -> float:
        """The most tokens that a prompt may have."""
        limit = getattr(self.model.config.get_text_config(), "max_position_embeddings", None) or math.inf
        if max_tokens >= limit:
            raise SayableError(f"replies of {max_tokens} tokens don't fit the model's {limit}. Allow fewer.")
        return limit - max_tokens

    def _batches(self, prompts: Sequence[Tokens], max_tokens: int) -> Iterator[list[int]]:
        """Indexes of prompts of like length, as many at a time as memory allows."""
        budget = self._cache_tokens()
        batch: list[int] = []
        for index in sorted(range(len(prompts)), key=lambda index: (len(prompts[index]), prompts[index])):
            width = len(prompts[index]) + max_tokens
            # Every row attends over the width of the longest, so a far longer prompt starts a batch of its own.
            if batch and (
                len(batch) == MAX_BATCH_ROWS
                or (len(batch) + 1) * width > budget
                or width > 1.5 * (len(prompts[batch[0]]) + max_tokens)
            ):
                yield batch
                batch = []
            batch.append(index)
        if batch:
            yield batch

    def _cache_tokens(self) -> int:
        config, device = self.model.config.get_text_config(), self.model.device
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        head_width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        bytes_a_token = 2 * config.num_hidden_layers * heads * head_width * self.model.dtype.itemsize
        memory = free_memory(device) // 2 if device.type == "cuda" else CPU_CACHE_BYTES
        return int(memory // bytes_a_token)


def encode(tokenizer: Tokenizer, prompt: Messages) -> Tokens:
    """The tokens that a model reads before it replies."""
    try:
        return tuple(tokenizer.apply_chat_template(list(prompt), add_generation_prompt=True, return_dict=False))
    except jinja2.TemplateError as error:
        raise SayableError(f"the model's chat template refuses a prompt: {error}") from error


def shortened(tokenizer: Tokenizer, prompt: list[Message], most_tokens: float) -> tuple[list[Message], int] | None:
    """The prompt less as many of its oldest turns as it takes, and its length. None if the last turn doesn't fit."""
    system = [message for message in prompt if message["role"] == "system"]
    turns = prompt[len(system) :]
    while (length := len(encode(tokenizer, system + turns))) > most_tokens:
        if len(turns) <= 2:
            return None
        turns = turns[2 * max(1, len(turns) // 16) :]  # in larger steps while there are many, as each try reads all
    return system + turns, length


def _seeds(prompts: Sequence[Tokens], seed: int) -> list[int]:
    seen: Counter[Tokens] = Counter()
    seeds = []
    for prompt in prompts:
        seen[prompt] += 1
        seeds.append(random.Random(f"{seed} {seen[prompt]} {prompt}").getrandbits(63))
    return seeds


def _draws(seed: int, count: int) -> torch.Tensor:
    return torch.rand(count, generator=torch.Generator().manual_seed(seed))
