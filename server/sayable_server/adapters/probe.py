"""A short completion that warms an adapter, and shows whether the engine really applies it."""

import math

from sayable_server.engine.client import Engine
from sayable_server.engine.failures import broken_reply

# Sharing a batch with other calls moves a bfloat16 log probability by up to about this much.
NOISE = 0.3
_REQUEST = {
    "messages": [{"role": "user", "content": "How do I make a good cup of tea?"}],
    "temperature": 0,
    "max_tokens": 4,
}

Step = tuple[str, dict[str, float]]


async def warm(engine: Engine, model: str) -> None:
    await engine.complete({**_REQUEST, "model": model, "max_tokens": 2})


async def effect(engine: Engine, model: str) -> float:
    """How far the adapter moves the log probability of any likely token, while its text is the base model's."""
    largest = 0.0
    plain, adapted = await _steps(engine, engine.base.id), await _steps(engine, model)
    for (plain_token, before), (adapted_token, after) in zip(plain, adapted, strict=False):
        shifts = (abs(before[token] - after[token]) for token in before.keys() & after.keys())
        largest = max(largest, max(shifts, default=math.inf))
        if plain_token != adapted_token:
            break
    return largest


async def _steps(engine: Engine, model: str) -> list[Step]:
    response = await engine.complete({**_REQUEST, "model": model, "logprobs": True, "top_logprobs": 10})
    try:
        return [
            (step["token"], {rival["token"]: rival["logprob"] for rival in step["top_logprobs"]})
            for step in response["choices"][0]["logprobs"]["content"]
        ]
    except (LookupError, TypeError):
        raise broken_reply("gives no log probabilities, so the adapter can't be checked. Push with --force") from None
