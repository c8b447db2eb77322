"""Replies from a local model to many chat prompts at once."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import jinja2
import torch

from sayable.errors import SayableError
from sayable_training.decoding import Tokens, decode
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
    def load(cls, name: str, adapter: Path | str | None = None) -> Self:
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
        self._check_lengths(encoded, max_tokens)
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

    def _check_lengths(self, prompts: Sequence[Tokens], max_tokens: int) -> None:
        limit = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        longest = max(map(len, prompts), default=0)
        if limit and longest + max_tokens > limit:
            raise SayableError(
                f"A prompt of {longest} tokens and a reply of {max_tokens} don't fit the model's {limit}. Shorten it."
            )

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
        memory = torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else CPU_CACHE_BYTES
        return int(memory // bytes_a_token)


def encode(tokenizer: Tokenizer, prompt: Messages) -> Tokens:
    """The tokens that a model reads before it replies."""
    try:
        return tuple(tokenizer.apply_chat_template(list(prompt), add_generation_prompt=True, return_dict=False))
    except jinja2.TemplateError as error:
        raise SayableError(f"The model's chat template refuses a prompt: {error}") from error


def _seeds(prompts: Sequence[Tokens], seed: int) -> list[int]:
    seen: Counter[Tokens] = Counter()
    seeds = []
    for prompt in prompts:
        seen[prompt] += 1
        seeds.append(random.Random(f"{seed} {seen[prompt]} {prompt}").getrandbits(63))
    return seeds


def _draws(seed: int, count: int) -> torch.Tensor:
    return torch.rand(count, generator=torch.Generator().manual_seed(seed))
