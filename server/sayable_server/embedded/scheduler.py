"""The loop that owns the model. Each step takes every running reply one token further, and reads some new prompt."""

import queue
import threading

import torch

from sayable_server.embedded.cache import PrefixCache
from sayable_server.embedded.model import BatchedModel, Work
from sayable_server.embedded.sequence import Sequence
from sayable_server.errors import unexpected

# Prompt tokens in one step. Fewer while replies run, since a long step is a gap in their speech.
PROMPT_TOKENS_ALONE = 512
PROMPT_TOKENS_IN_COMPANY = 128


class Scheduler:
    def __init__(self, model: BatchedModel, cache: PrefixCache, max_running: int) -> None:
        self._model = model
        self._cache = cache
        self._max_running = max_running
        self.waiting: queue.SimpleQueue[Sequence] = queue.SimpleQueue()
        self.running: list[Sequence] = []

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    @torch.inference_mode()
    def _run(self) -> None:
        while True:
            try:
                self._step()
            except Exception as error:  # Most likely out of memory. The next requests may fit.
                failure = unexpected(error)
                for sequence in self.running:
                    sequence.deliver(failure)
                self.running = []

    def _step(self) -> None:
        for sequence in [sequence for sequence in self.running if sequence.over]:
            self.running.remove(sequence)
            self._cache.keep(sequence.memory)  # An interrupted caller comes back with the same prompt.
        planned = sorted(self._plan(), key=lambda item: id(item[0].lora))
        if not planned:
            return
        logits = self._model.logits([Work(tokens, sequence.memory, sequence.lora) for sequence, tokens in planned])
        for (sequence, _), row in zip(planned, logits, strict=True):
            if len(sequence.memory.tokens) >= len(sequence.prompt):
                try:
                    sequence.advance(row)
                except Exception as error:  # One request's odd settings must not end the others' replies.
                    sequence.over = True
                    sequence.deliver(unexpected(error))

    def _plan(self) -> list[tuple[Sequence, list[int]]]:
        planned = [(sequence, sequence.unread()) for sequence in self.running if sequence.generated]
        budget = PROMPT_TOKENS_IN_COMPANY if planned else PROMPT_TOKENS_ALONE
        reading = [sequence for sequence in self.running if not sequence.generated]
        # A prompt is let in only when its turn comes, so that it can start from those that were read before it.
        while budget > 0 and (sequence := reading.pop(0) if reading else self._admit()):
            tokens = sequence.unread()[:budget]
            planned.append((sequence, tokens))
            budget -= len(tokens)
        return planned

    def _admit(self) -> Sequence | None:
        while len(self.running) < self._max_running:
            try:
                sequence = self.waiting.get(block=not self.running)
            except queue.Empty:
                break
            if not sequence.over:
                others = [other.memory for other in self.running]
                self.running.append(sequence)
                self._cache.fill(sequence.memory, sequence.prompt, others)
                sequence.cached_tokens = len(sequence.memory.tokens)
                return sequence
        return None
