"""One reply being generated."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from tokenizers.decoders import DecodeStream

from sayable_server.chat.request import ChatRequest
from sayable_server.embedded.cache import Memory
from sayable_server.embedded.model import Lora
from sayable_server.embedded.sampling import Sampler
from sayable_server.wire import Json


class Step(NamedTuple):
    """What one token adds to a choice."""

    choice: int
    text: str
    logprobs: Json | None
    finish_reason: str | None


@dataclass(eq=False)
class Sequence:
    request: ChatRequest
    choice: int
    prompt: list[int]
    max_tokens: int
    end_tokens: list[int]
    lora: Lora | None
    memory: Memory
    sampler: Sampler
    tokenizer: Any
    deliver: Callable[[Step | Exception], object]
    generated: list[int] = field(default_factory=list)
    cached_tokens: int = 0
    over: bool = False  # Also set from the server's thread, when the client leaves.
    _held_text: str = ""
    _decoder: Any = field(init=False)

    def __post_init__(self) -> None:
        self._decoder = DecodeStream(skip_special_tokens=self.request.skip_special_tokens is not False)

    def unread(self) -> list[int]:
        """The tokens that the model has yet to see."""
        return self.generated[-1:] or self.prompt[len(self.memory.tokens) :]

    def advance(self, logits: torch.Tensor) -> None:
        too_short = len(self.generated) < (self.request.min_tokens or 0)
        token = self.sampler.pick(logits, self.prompt, self.generated, self.end_tokens if too_short else [])
        self.generated.append(token)
        finish_reason = "length" if len(self.generated) >= self.max_tokens else None
        if token in self.end_tokens:
            finish_reason = "stop"
        else:
            self._held_text += self._decoder.step(self.tokenizer.backend_tokenizer, token) or ""

        stops = [] if too_short else self.request.stop or []
        text = self._held_text
        if found := [(place, stop) for stop in stops if (place := text.find(stop)) >= 0]:
            place, stop = min(found)
            ready, finish_reason = place + (len(stop) if self.request.include_stop_str_in_output else 0), "stop"
        else:
            ready = len(text) if finish_reason else _before_possible_stop(text, stops)
        self._held_text = text[ready:]
        if finish_reason:
            self.over = True
        logprobs = self._logprobs(logits, token) if self.request.logprobs else None
        self.deliver(Step(self.choice, text[:ready], logprobs, finish_reason))

    def _logprobs(self, logits: torch.Tensor, token: int) -> Json:
        logprobs = logits.log_softmax(0)

        def entry(token: int) -> Json:
            text = self.tokenizer.decode([token])
            return {"token": text, "logprob": max(float(logprobs[token]), -9999.0), "bytes": list(text.encode())}

        likeliest = logprobs.topk(self.request.top_logprobs or 0).indices.tolist()
        return entry(token) | {"top_logprobs": [entry(rival) for rival in likeliest]}


def _before_possible_stop(text: str, stops: list[str]) -> int:
    starts = (place for place in range(len(text)) if any(stop.startswith(text[place:]) for stop in stops))
    return next(starts, len(text))
