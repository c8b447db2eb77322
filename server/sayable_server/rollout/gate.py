"""The gate: a new version and the live one answer the same prompts, and their faults are compared."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sayable
from sayable_server.engine.failures import broken_reply
from sayable_server.errors import ApiError
from sayable_server.rollout.faults import NO_FAULT, Fault, faults_of
from sayable_server.rollout.probes import Prompt
from sayable_server.wire import Json

MAX_TOKENS = 200  # About a minute of speech.
AT_ONCE = 8  # Callers share the engine meanwhile.
# How many standard deviations make a difference clear. Silence and loops are rarely chance, and never harmless.
_CLEAR = {Fault.LIST: 2.0, Fault.EMPTY: 1.4, Fault.LOOPING: 1.4, Fault.CUT_OFF: 2.0}
_WORDING = {Fault.LIST: "had a list", Fault.EMPTY: "were empty", Fault.LOOPING: "looped", Fault.CUT_OFF: "were cut off"}

Ask = Callable[[Json], Awaitable[Any]]


@dataclass(frozen=True)
class Result:
    new: list[Fault]
    live: list[Fault] | None = None

    @property
    def worse(self) -> list[Fault]:
        return [fault for fault in _CLEAR if self._is_worse(fault)]

    def _is_worse(self, fault: Fault) -> bool:
        """McNemar's test. A handful of prompts could never pass it, so being worse on half of them also counts."""
        pairs = zip(self.new, self.live or [NO_FAULT] * len(self.new), strict=True)
        differences = [(fault in new) - (fault in live) for new, live in pairs]
        chance = math.sqrt(sum(map(abs, differences)))
        return sum(differences) >= max(1, min(_CLEAR[fault] * chance, len(differences) / 2))

    def __str__(self) -> str:
        def figure(fault: Fault) -> str:
            beside = f" (live: {sum(fault in reply for reply in self.live)})" if self.live else ""
            return f"{sum(fault in reply for reply in self.new)} {_WORDING[fault]}{beside}"

        lur = sum(Fault.LIST in reply for reply in self.new) / len(self.new)
        return f"Of {len(self.new)} replies, {', '.join(map(figure, _CLEAR))}. Its raw LUR is {lur:.0%}."


async def compare(ask_new: Ask, ask_live: Ask, prompts: Sequence[Prompt]) -> Result:
    alone = Result(await _answers(ask_new, prompts))
    # If it isn't worse than a faultless version, the live one needn't be asked.
    return Result(alone.new, await _answers(ask_live, prompts)) if alone.worse else alone


async def _answers(ask: Ask, prompts: Sequence[Prompt]) -> list[Fault]:
    turn = asyncio.Semaphore(AT_ONCE)

    async def answer(prompt: Prompt) -> Fault:
        async with turn:
            match await ask({"messages": prompt, "temperature": 0, "max_tokens": MAX_TOKENS}):
                case {"choices": [{"message": {"content": str() | None as text}} as choice]}:
                    return faults_of(text or "", sayable.score(text or ""), choice.get("finish_reason") or "stop")
        raise broken_reply("sent a response that is not a chat completion")

    tasks = [asyncio.create_task(answer(prompt)) for prompt in prompts]
    try:
        return await asyncio.gather(*tasks)
    except ApiError as error:
        message = f"The gate could not compare the versions. {error.message} To go without it: --skip gate."
        raise ApiError(error.status, error.code, message) from None
    finally:
        for task in tasks:
            task.cancel()
