"""Chooses the next token."""

from typing import Any

import torch
from transformers import MinPLogitsWarper, RepetitionPenaltyLogitsProcessor, TopKLogitsWarper, TopPLogitsWarper

from sayable_server.chat.request import ChatRequest
from sayable_server.wire import Json

# As in vLLM, a field that the request leaves out comes from the model's generation_config.json, and then from here.
_NEUTRAL: Json = {"temperature": 1.0, "top_p": 1.0, "top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0}


class Sampler:
    def __init__(self, request: ChatRequest, model_defaults: Json, choice: int) -> None:
        values = _NEUTRAL | model_defaults | request.model_dump(include=set(_NEUTRAL), exclude_none=True)
        self._request = request
        self._temperature = values["temperature"]
        self._repetition: Any = None
        if values["repetition_penalty"] != 1:
            self._repetition = RepetitionPenaltyLogitsProcessor(float(values["repetition_penalty"]))
        self._filters: list[Any] = []
        if values["min_p"] > 0:
            self._filters.append(MinPLogitsWarper(values["min_p"]))
        if values["top_k"] > 0:
            self._filters.append(TopKLogitsWarper(values["top_k"]))
        if values["top_p"] < 1:
            self._filters.append(TopPLogitsWarper(values["top_p"]))
        self._random = torch.Generator()
        if request.seed is None:
            self._random.seed()
        else:
            self._random.manual_seed((request.seed + choice) % 2**64)

    def pick(self, logits: torch.Tensor, prompt: list[int], generated: list[int], barred: list[int]) -> int:
        scores = self._penalised(logits.clone(), prompt, generated)
        scores[barred] = -torch.inf
        if self._temperature < 1e-5:
            return int(scores.argmax())
        scores = scores[None] / self._temperature
        for narrow in self._filters:
            scores = narrow(None, scores)
        cumulative = scores[0].softmax(0).cumsum(0, dtype=torch.float64)
        point = torch.rand(1, generator=self._random, dtype=torch.float64) * cumulative[-1]
        return min(int(torch.searchsorted(cumulative, point, right=True)), len(cumulative) - 1)

    def _penalised(self, scores: torch.Tensor, prompt: list[int], generated: list[int]) -> torch.Tensor:
        request = self._request
        if request.logit_bias:
            scores[[int(token) for token in request.logit_bias]] += torch.tensor(list(request.logit_bias.values()))
        if self._repetition is not None:
            scores = self._repetition(torch.tensor([prompt + generated]), scores[None])[0]
        if generated and (request.frequency_penalty or request.presence_penalty):
            tokens, counts = torch.tensor(generated).unique(return_counts=True)
            scores[tokens] -= counts * (request.frequency_penalty or 0.0) + (request.presence_penalty or 0.0)
        return scores
